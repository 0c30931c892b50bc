"""What to try for an error that no case knows, by where its log says that it comes from.

Each step takes that part of ORT out of the way. It names no cause, and was not run on the
reporter's model.
"""

import re

from packaging.version import Version

from quantrepro.inputs.log import Log
from quantrepro.known.advice import Step
from quantrepro.known.setting import Setting
from quantrepro.stacks.declared import releases

WEIGHTED = ("Conv", "Gemm", "MatMul")
INTERCHANGED = ("gemm", "matmul")
"""The dynamic quantizer turns one into the other."""
# "Fatal error", "Load model from q.onnx failed" or "size == 1 was false"
TROUBLE = re.compile(r"(?i)error|fail|was false")
# onnxruntime/tools/symbolic_shape_infer.py
INFERENCE_FILE = re.compile(r"symbolic_shape_infer")
# python -m onnxruntime.quantization.preprocess
PRE_PROCESSES = re.compile(r"quantization\.preprocess|quant_pre_process")
# Load model from q.onnx failed
LOADS = re.compile(r"Load model from")
# QLinearConcat, QGemm, MatMulInteger, DynamicQuantizeLSTM
QUANTIZED_OPERATOR = re.compile(
    r"\b(?:QLinear([A-Z]\w++)|Q(Gemm|Attention)|(Conv|MatMul)Integer|DynamicQuantize(LSTM|MatMul))"
)
INDISPENSABLE = "QLinearConv"
"""Without its Convs, a statically quantized network has next to nothing quantized."""
# "of operator (Resize)", "running Add node", "of Optype (Mul)" or "for Range(11)"
ANY_OPERATOR = re.compile(r"(?:operator \(|running |Optype \(|implementation for )([A-Z]\w++)")
# onnxruntime/quantization/operators/pad.py
OPERATORS_FILE = re.compile(r"quantization[/\\]operators[/\\](\w+)\.py")
# onnxruntime/quantization/calibrate.py
CALIBRATION_FILE = re.compile(r"calibrate\.py")
# calibrate_method=CalibrationMethod.Entropy
HISTOGRAMS = re.compile(r"(?i)\b(?:entropy|percentile|histogram ?calibrat)")

_UNTRIED = "This was not run on your model, but"
SKIP_INFERENCE = Step(
    f"{_UNTRIED} most errors of pre-processing come from its symbolic shape inference, "
    "which `skip_symbolic_shape=True` (or `--skip_symbolic_shape True`) leaves out.",
    "from onnxruntime.quantization.shape_inference import quant_pre_process\n\n"
    'quant_pre_process("model.onnx", "prepared.onnx", skip_symbolic_shape=True)',
)
LEAVE_OUT = Step(
    f"{_UNTRIED} the error is at a quantized `{{operator}}`, which stays in float if you "
    "quantize again with `op_types_to_quantize=[{kept}]`."
)
KEEP_FLOAT32 = Step(
    f"{_UNTRIED} converting again with {{operator}} left in float32 takes that node out of "
    "the way.",
    "from onnxruntime.transformers import float16\n\n"
    'blocked = [*float16.DEFAULT_OP_BLOCK_LIST, "{operator}"]\n'
    "model = float16.convert_float_to_float16(model, keep_io_types=True, op_block_list=blocked)",
)
USE_MIN_MAX = Step(
    f"{_UNTRIED} `calibrate_method=CalibrationMethod.MinMax` does without the histograms "
    "of Entropy and Percentile."
)
TOO_OLD = Step(
    "Your {version} is older than any release on record, so quantize the float model "
    "again after `pip install -U onnxruntime`."
)


# "the int8 model is slower", "the file did not get smaller", "accuracy drops to 10%"
SLOW = re.compile(r"(?i)\bslow|latency|speed-?up|\b(?:not|no|n't) (?:\w+ ){0,2}faster|takes longer")
LARGE = re.compile(r"(?i)\b(?:larger|bigger|shrink|same size|(?:file|model) size|smaller)\b")
INACCURATE = re.compile(
    r"(?i)accura|garbage|gibberish|nonsense|perplexity|\bnan\b|all zero|quality|\bworse\b"
    r"|\b(?:wrong|incorrect|different|bad|random) (?:\w+ )?(?:answer|output|result|prediction|text)"
    r"|\b(?:answer|output|result|prediction)s? (?:\w+ ){0,2}(?:wrong|incorrect|differ|bad)"
)
_ON_BOTH = "quantrepro triage quantized.onnx --reference model.onnx --ort latest"
TIME_IT = Step("To time it against the float model, and see why it is slow:", f"{_ON_BOTH} --speed")
WEIGH_IT = Step("To see which weights stayed float, and what keeps the file large:", _ON_BOTH)
JUDGE_IT = Step(
    "To find the node at which its answers go wrong, on your own data:",
    f"{_ON_BOTH} --data data.npz",
)


def measuring_step(log: Log) -> Step | None:
    """Return the command that looks into a complaint, for a text that holds no error."""
    steps = [(SLOW, TIME_IT), (INACCURATE, JUDGE_IT), (LARGE, WEIGH_IT)]
    return None if log.failed else next((s for said, s in steps if said.search(log.text)), None)


def first_aid(log: Log, text: str, setting: Setting, version: str | None) -> Step | None:
    """`text` is the whole report, and `version` the one of ORT that it gives."""
    frames = " ".join(log.frames)
    error = " ".join(raised.message for raised in log.exceptions[-1:]) or log.text
    if not (log.failed or TROUBLE.search(log.text)):
        return None
    only_pre_processes = not (frames or setting or LOADS.search(text)) and PRE_PROCESSES.search(
        text
    )
    if INFERENCE_FILE.search(frames) or only_pre_processes:
        return SKIP_INFERENCE
    if found := QUANTIZED_OPERATOR.search(error):
        return None if found[0] == INDISPENSABLE else _without("".join(found.groups("")))
    if found := OPERATORS_FILE.search(frames):
        return _without(found[1])
    if "float16" in setting and (found := ANY_OPERATOR.search(error)):
        return KEEP_FLOAT32.filled(operator=found[1])
    calibrates = CALIBRATION_FILE.search(frames) or not log.exceptions
    if calibrates and HISTOGRAMS.search(text) and ("static" in setting or not setting):
        return USE_MIN_MAX
    if version and Version(version).release[:2] < Version(releases()[0]).release[:2]:
        return TOO_OLD.filled(version=version)
    return None


def _without(operator: str) -> Step:
    dropped = INTERCHANGED if operator.lower() in INTERCHANGED else (operator.lower(),)
    kept = ", ".join(f'"{name}"' for name in WEIGHTED if name.lower() not in dropped)
    return LEAVE_OUT.filled(operator=operator[0].upper() + operator[1:], kept=kept)
