"""What to say of a text that no case explains, as rules that the command and the page both run.

Where the log shows which part of ORT failed, the step takes that part out of the way. It names no
cause, and was not run on the reporter's model.
"""

import re
from typing import NamedTuple

from quantrepro.inputs.log import IN_BROWSER
from quantrepro.known.advice import Step
from quantrepro.known.conditions import Rule, Sign, rule
from quantrepro.stacks.declared import releases


class Aid(NamedTuple):
    step: Step
    language: str = "python"
    """That of the step's code."""
    opening: str = ""
    """What to say in place of the usual opening."""


def _sign(field: str, pattern: str) -> Sign:
    return Sign(field, re.compile(pattern))


def _older_than(release: str) -> str:
    major, minor = map(int, release.split(".")[:2])
    older = [*map(str, range(major)), *(rf"{major}\.{n}" for n in range(minor))]
    return rf"^(?:{'|'.join(older)})\b"


REPORT_SIGNS = {
    # "Fatal error", "Load model from q.onnx failed" or "size == 1 was false"
    "trouble": _sign("text", r"(?i)error|fail|was false"),
    "in_shape_inference": _sign("last_frames", r"symbolic_shape_infer"),
    "in_calibration": _sign("last_frames", r"calibrate\.py"),
    # onnxruntime/quantization/operators/pad.py
    "operator_file": _sign("last_frames", r"quantization[/\\]operators[/\\](\w+\.py)"),
    "conv_file": _sign("last_frames", r"quantization[/\\]operators[/\\]conv\.py"),
    "product_file": _sign("last_frames", r"quantization[/\\]operators[/\\](?:gemm|matmul)\.py"),
    # QLinearConcat, QAttention, DynamicQuantizeLSTM
    "quantized_operator": _sign(
        "error", r"\b(?:QLinear([A-Z]\w++)|Q(Attention)|DynamicQuantize(LSTM))"
    ),
    "static_conv": _sign("error", r"\bQLinearConv\b"),
    "dynamic_conv": _sign("error", r"\bConvInteger"),
    "product": _sign("error", r"\b(?:Q(Gemm)|(?:QLinear|DynamicQuantize)(MatMul)|(MatMul)Integer)"),
    # "of operator (Resize)", "running Add node", "of Optype (Mul)" or "for Range(11)"
    "operator": _sign(
        "error", r"(?:operator \(|running |Optype \(|implementation for )([A-Z]\w++)"
    ),
    # python -m onnxruntime.quantization.preprocess
    "pre_processes": _sign("report", r"quantization\.preprocess|quant_pre_process"),
    "loads": _sign("report", r"Load model from"),
    # calibrate_method=CalibrationMethod.Entropy
    "histograms": _sign("report", r"(?i)\b(?:entropy|percentile|histogram ?calibrat)"),
    "static": _sign("setting", r"\bstatic\b"),
    "float16": _sign("setting", r"\bfloat16\b"),
    "from_a_browser": Sign("report", IN_BROWSER),
    "illegal_instruction": _sign("text", r"Illegal instruction|SIGILL"),
    "too_old": _sign("version", _older_than(releases()[0])),
    # "the int8 model is slower", "the file did not get smaller", "accuracy drops to 10%"
    "slow": _sign(
        "text", r"(?i)\bslow|latency|speed-?up|\b(?:not|no|n't) (?:\w+ ){0,2}faster|takes longer"
    ),
    "large": _sign(
        "text", r"(?i)\b(?:larger|bigger|shrink|same size|(?:file|model) size|smaller)\b"
    ),
    "inaccurate": _sign(
        "text",
        r"(?i)accura|garbage|gibberish|nonsense|perplexity|\bnan\b|all zero|quality|\bworse\b"
        r"|\b(?:wrong|incorrect|different|bad|random) (?:\w+ )?"
        r"(?:answer|output|result|prediction|text)"
        r"|\b(?:answer|output|result|prediction)s? (?:\w+ ){0,2}(?:wrong|incorrect|differ|bad)",
    ),
}


def _untried(clause: str, code: str = "") -> Aid:
    return Aid(Step(f"This was not run on your model, but {clause}.", code))


def _leave_in_float(operator: str, kept: str = '"Conv", "Gemm", "MatMul"') -> Aid:
    return _untried(
        f"the error is at {operator}, which stays in float if you quantize again with "
        f"`op_types_to_quantize=[{kept}]`"
    )


def _measure(sentence: str, options: str = "") -> Aid:
    command = f"quantrepro triage quantized.onnx --reference model.onnx --ort latest{options}"
    opening = "Not known from words alone: this text holds no error, so the model must be measured."
    return Aid(Step(sentence, command), "sh", opening)


_SKIP_INFERENCE = _untried(
    "most errors of pre-processing come from its symbolic shape inference, "
    "which `skip_symbolic_shape=True` (or `--skip_symbolic_shape True`) leaves out",
    "from onnxruntime.quantization.shape_inference import quant_pre_process\n\n"
    'quant_pre_process("model.onnx", "prepared.onnx", skip_symbolic_shape=True)',
)
_KEEP_FLOAT32 = _untried(
    "converting again with {operator} left in float32 takes that node out of the way",
    "from onnxruntime.transformers import float16\n\n"
    'blocked = [*float16.DEFAULT_OP_BLOCK_LIST, "{operator}"]\n'
    "model = float16.convert_float_to_float16(model, keep_io_types=True, op_block_list=blocked)",
)
_USE_MIN_MAX = _untried(
    "`calibrate_method=CalibrationMethod.MinMax` does without the histograms of Entropy and "
    "Percentile"
)
_UPGRADE = Step(
    "Your {version} is older than any release on record, so quantize the float model "
    "again after `pip install -U onnxruntime`."
)
_RUN_THE_SCRIPT = Step("Read the script, and then run it on every release with:", "{run_command}")
_BRING_MORE = Step(
    "To learn the cause and the releases that it affects, run `quantrepro triage` on the "
    "script or the model."
)
_TRY_IN_A_BROWSER = Step(
    "To learn whether the file or the runtime is at fault, and which releases run it:",
    "quantrepro triage model.onnx --on cpu,wasm,chromium,chromium:webgpu --ort latest",
)
_TRY_ON_ARM = Step(
    "The CPU lacks an instruction that ORT used. If it is a Raspberry Pi 4's, this finds the "
    "releases that run your model there:",
    "quantrepro triage model.onnx --on arm64:cortex-a72",
)
_TIME_IT = _measure("To time it against the float model, and see why it is slow:", " --speed")
_WEIGH_IT = _measure("To see which weights stayed float, and what keeps the file large:")
_JUDGE_IT = _measure(
    "To find the node at which its answers go wrong, on your own data:", " --data data.npz"
)
_IN_ITS_FILE = "the operator of `{operator_file}`"
_WITHOUT_CONV = '"Gemm", "MatMul"'
_WITHOUT_PRODUCTS = '"Conv"'
"""The dynamic quantizer turns a Gemm into a MatMul, so both are left out."""

OPENINGS = [
    rule(
        "Not known, but it resembles `{resembles}`; {doubt}. That one's cause: {cause}", "resembles"
    ),
    rule(
        "Not known yet: this text holds a script, and text alone is never run.",
        *("script", "not failed"),
    ),
    rule(
        "Not known: the traceback stops before its last line, which names the error.",
        *("cut_short", "not exceptions"),
    ),
    rule("Not known: nothing in this text matches an error or a warning on record."),
]

FIRST_AID: list[Rule[Aid | None]] = [
    rule(None, "not failed", "script"),
    rule(None, "not failed", "not trouble"),
    rule(Aid(_TRY_IN_A_BROWSER, "sh"), "from_a_browser"),
    rule(Aid(_TRY_ON_ARM, "sh"), "illegal_instruction"),
    rule(_SKIP_INFERENCE, "in_shape_inference"),
    rule(_SKIP_INFERENCE, "not last_frames", "not setting", "pre_processes", "not loads"),
    # Without its Convs, a statically quantized network has next to nothing quantized.
    rule(None, "static_conv"),
    rule(_leave_in_float("a quantized `Conv`", _WITHOUT_CONV), "dynamic_conv"),
    rule(_leave_in_float("a quantized `{product}`", _WITHOUT_PRODUCTS), "product"),
    rule(_leave_in_float("a quantized `{quantized_operator}`"), "quantized_operator"),
    rule(_leave_in_float(_IN_ITS_FILE, _WITHOUT_CONV), "conv_file"),
    rule(_leave_in_float(_IN_ITS_FILE, _WITHOUT_PRODUCTS), "product_file"),
    rule(_leave_in_float(_IN_ITS_FILE), "operator_file"),
    rule(_KEEP_FLOAT32, "float16", "operator"),
    rule(_USE_MIN_MAX, "in_calibration", "static", "histograms"),
    rule(_USE_MIN_MAX, "in_calibration", "not setting", "histograms"),
    rule(_USE_MIN_MAX, "not exceptions", "static", "histograms"),
    rule(_USE_MIN_MAX, "not exceptions", "not setting", "histograms"),
    rule(Aid(_UPGRADE), "too_old"),
]

NEXT_STEPS = [
    rule(Aid(_RUN_THE_SCRIPT, "sh"), "script"),
    rule(_TIME_IT, "not failed", "not resembles", "slow"),
    rule(_JUDGE_IT, "not failed", "not resembles", "inaccurate"),
    rule(_WEIGH_IT, "not failed", "not resembles", "large"),
    rule(Aid(_BRING_MORE)),
]
"""For a text that gets no first aid."""
