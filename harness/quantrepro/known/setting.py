"""How a report's model was quantized, as far as it says, and which symptoms that rules out."""

import re
from collections.abc import Iterable

from quantrepro.judge.symptoms import Raises, Symptom, Warns

Setting = frozenset[str]
"""Some of the words that a symptom's `given` takes."""

TRANSFORMS = {
    "static": ("quantize_static", "static quantiz", "statically quantiz", "is_static=true"),
    "dynamic": ("quantize_dynamic", "dynamic quantiz", "dynamically quantiz", "is_static=false"),
    "nbits": ("bitsquantizer", "bits_quantizer"),
    "float16": ("convert_float_to_float16", "convert_model_float32_to_float16"),
}
FORMATS = {"quant_format=QDQ": ("qdq",), "quant_format=QOperator": ("qoperator",)}
# from onnxruntime.quantization import quantize_dynamic, quantize_static
FROM_IMPORT = re.compile(r"(?m)^[ \t]*+from [\w.]++ import (?:\([^()]*+\)|.*)")
SETTING_IN_WORDS = {
    "static": "static quantization",
    "dynamic": "dynamic quantization",
    "nbits": "weight-only quantization",
    "float16": "conversion to float16",
    "quant_format=QDQ": "the QDQ format",
    "quant_format=QOperator": "the QOperator format",
}
OTHER_SETTING = "that needs {needs}, and this report has {has}"


def setting_in(text: str) -> Setting:
    """Return all that a log, an issue or a script mentions. An import alone says nothing."""
    text = FROM_IMPORT.sub("", text).lower()
    spellings = TRANSFORMS | FORMATS
    return frozenset(word for word in spellings if any(each in text for each in spellings[word]))


def ruled_out(symptom: Symptom, setting: Iterable[str]) -> str | None:
    """Return why a report with this setting cannot show the symptom, if it cannot."""
    for alternatives in (TRANSFORMS, FORMATS) if isinstance(symptom, Raises | Warns) else ():
        needed = [word for word in alternatives if word in symptom.given]
        found = [word for word in alternatives if word in setting]
        if needed and found and set(needed).isdisjoint(found):
            needs = " or ".join(SETTING_IN_WORDS[word] for word in needed)
            return OTHER_SETTING.format(needs=needs, has=SETTING_IN_WORDS[found[0]])
    return None
