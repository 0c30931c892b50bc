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

_WEIGHTED = ("Conv", "Gemm", "MatMul")
# QLinearConcat, QGemm, MatMulInteger, DynamicQuantizeLSTM
_QUANTIZED_OPERATOR = re.compile(
    r"\b(?:QLinear([A-Z]\w++)|Q(Gemm|Attention)|(Conv|MatMul)Integer|DynamicQuantize(LSTM|MatMul))"
)
# "of operator (Resize)", "running Add node", "of Optype (Mul)" or "for Range(11)"
_ANY_OPERATOR = re.compile(r"(?:operator \(|running |Optype \(|implementation for )([A-Z]\w++)")
# onnxruntime/quantization/operators/pad.py
_OPERATORS_FILE = re.compile(r"quantization[/\\]operators[/\\](\w+)\.py")
_HISTOGRAMS = re.compile(r"(?i)\b(?:entropy|percentile|histogram ?calibrat)")
_UNTRIED = "This was not run on your model, but"


def first_aid(log: Log, text: str, setting: Setting, version: str | None) -> Step | None:
    """`text` is the whole report, and `version` the one of ORT that it gives."""
    frames = " ".join(log.frames)
    error = " ".join(raised.message for raised in log.exceptions[-1:]) or log.text
    failed = log.failed or re.search(r"(?i)error|fail|was false", log.text)
    if not failed:
        return None
    if "symbolic_shape_infer" in frames or (not frames and _only_pre_processes(text, setting)):
        return Step(
            f"{_UNTRIED} most errors of pre-processing come from its symbolic shape inference, "
            "which `skip_symbolic_shape=True` (or `--skip_symbolic_shape True`) leaves out.",
            "from onnxruntime.quantization.shape_inference import quant_pre_process\n\n"
            'quant_pre_process("model.onnx", "prepared.onnx", skip_symbolic_shape=True)',
        )
    if found := _QUANTIZED_OPERATOR.search(error):
        # Without its Convs, a statically quantized network has next to nothing quantized.
        return None if found[1] == "Conv" else _without("".join(filter(None, found.groups())))
    if found := _OPERATORS_FILE.search(frames):
        return _without(found[1])
    if "float16" in setting and (found := _ANY_OPERATOR.search(error)):
        return Step(
            f"{_UNTRIED} converting again with {found[1]} left in float32 takes that node out of "
            "the way.",
            "from onnxruntime.transformers import float16\n\n"
            f'blocked = [*float16.DEFAULT_OP_BLOCK_LIST, "{found[1]}"]\n'
            "model = float16.convert_float_to_float16(model, keep_io_types=True, "
            "op_block_list=blocked)",
        )
    calibrates = "calibrate.py" in frames or not log.exceptions
    if calibrates and _HISTOGRAMS.search(text) and ("static" in setting or not setting):
        return Step(
            f"{_UNTRIED} `calibrate_method=CalibrationMethod.MinMax` does without the histograms "
            "of Entropy and Percentile."
        )
    if version and Version(version).release[:2] < Version(releases()[0]).release[:2]:
        return Step(
            f"Your {version} is older than any release on record, so quantize the float model "
            "again after `pip install -U onnxruntime`."
        )
    return None


def _only_pre_processes(text: str, setting: Setting) -> bool:
    """Whether that is all that the report does, and the error is not of loading the result."""
    later = setting or "Load model from" in text
    return not later and ("quantization.preprocess" in text or "quant_pre_process" in text)


def _without(operator: str) -> Step:
    operator = operator[0].upper() + operator[1:]
    kept = [name for name in _WEIGHTED if name.lower() != operator.lower()]
    if operator.lower() in ("gemm", "matmul"):  # the dynamic quantizer turns one into the other
        kept = ["Conv"]
    listed = ", ".join(f'"{name}"' for name in kept)
    return Step(
        f"{_UNTRIED} the error is at a quantized `{operator}`, which stays in float if you "
        f"quantize again with `op_types_to_quantize=[{listed}]`."
    )
