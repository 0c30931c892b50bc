"""The rules by which a log matches a known symptom. The command and the page both run these.

In each list, the first rule that applies decides. `conditions.py` says how to read one. A symptom's
fields are in `log_symptoms.py`, and those of the log and of a match are in `logs.py`.
"""

import re
from typing import NamedTuple

from quantrepro.inputs.log import IN_ONNX
from quantrepro.known.conditions import Rule, Sign, conditions, rule
from quantrepro.known.log_symptoms import Likeness
from quantrepro.known.setting import OTHER_SETTING
from quantrepro.known.symptoms import OTHER_RELEASE


class Ruling(NamedTuple):
    likeness: Likeness | None
    doubt: str = ""


Rules = list[Rule[Ruling | None]]

_KEEP, _DROP = None, Ruling(None)
_SYMPTOM, _MESSAGE = Ruling(Likeness.SYMPTOM), Ruling(Likeness.MESSAGE)
_PART, _BESIDE = Ruling(Likeness.PART), Ruling(Likeness.BESIDE)


def _only_alike(doubt: str) -> Ruling:
    return Ruling(Likeness.RESEMBLANCE, doubt)


_EXCLUDED = _only_alike("this log has the mark of another cause")
_ELSEWHERE = _only_alike("that is raised in another place")
_OTHER_OPERATOR = _only_alike("that is about {known_operators}, not {quoted_operators}")
_OTHER_WORDS = _only_alike("its message goes on in other words")
_OTHER_METHOD = _only_alike(OTHER_SETTING.format(needs="{needed_method}", has="{method}"))
_OTHER_FORMAT = _only_alike(OTHER_SETTING.format(needs="{needed_format}", has="{format}"))
_OTHER_RELEASE = _only_alike(OTHER_RELEASE)
_OFF_TOPIC = _only_alike("nothing here shows that it came from the quantizer")
_OUTDONE = _only_alike("another case fits better")
_TOO_FEW_WORDS = _only_alike("so few words fit other cases")
_ONLY_KILLED = _only_alike(
    "a process is most often killed for want of memory, but no error confirms that here"
)

# quantize_static(model, output, reader)
_ON_TOPIC = re.compile(
    r"quant|calibrat|onnxruntime|optimum|int8|pre.?process|ortrun|createasession"
)
LOG_SIGNS = {
    "on_topic": Sign("squeezed", _ON_TOPIC),
    "frames_on_topic": Sign("last_frames", re.compile(_ON_TOPIC.pattern, re.IGNORECASE)),
    "ends_in_native_error": Sign("last_message", re.compile(r"\[ONNXRuntimeError\]|ERROR_MESSAGE")),
}
PASSAGE_SIGNS = {
    # IndexError: list index out of range, which says nothing of where it comes from
    "is_everyday": Sign("message", re.compile(r"index out of range|No such file or directory")),
    # Expected shape from model of {} … {1,1,1}
    "has_omission": Sign("message", re.compile(r"\.\.\.|…")),
    "in_onnx": Sign("innermost_file", IN_ONNX),
    "is_runtime_error": Sign("type_name", re.compile(r"^RuntimeError$")),
}

IN_EXCEPTION: Rules = [
    rule(_EXCLUDED, "unless in message"),
    rule(_EXCLUDED, "unless in functions"),
    # C# and Java, and Python's own wrappers, give ORT's messages classes of their own.
    rule(_MESSAGE, "not types in type", "is_native", "not places"),
    rule(_MESSAGE, "not types in type", "is_runtime_error", "not functions"),
    rule(_ELSEWHERE, "not types in type"),
    rule(_ELSEWHERE, "functions", "inside", "not inside in innermost"),
    rule(_ELSEWHERE, "functions", "in_file", "not in_file in innermost_file"),
    rule(_ELSEWHERE, "functions", "whole", "via", "not via in functions"),
    rule(_ELSEWHERE, "functions", "whole", "via_file", "not via_file in files"),
    rule(_ELSEWHERE, "functions", "is_import", "not in_onnx"),
    # Too little of the traceback is there to confirm the place.
    rule(_MESSAGE, "inside", "not functions"),
    rule(_MESSAGE, "in_file", "not functions"),
    rule(_MESSAGE, "via", "not via in functions"),
    rule(_MESSAGE, "via_file", "not via_file in files"),
    rule(_SYMPTOM),
]
"""For an exception that has the symptom's message."""

IN_TEXT: Rules = [
    rule(_DROP, "unless in message", "is_warning"),
    rule(_EXCLUDED, "unless in message"),
    rule(_MESSAGE, "types"),
    rule(_SYMPTOM),
]
"""For a log that has the message, but in no exception."""

IN_QUOTATION: Rules = [
    rule(_DROP, "unless in text"),
    rule(
        _OTHER_OPERATOR,
        *("known_operators", "quoted_operators", "not known_operators in quoted_operators"),
    ),
    rule(_DROP, "functions"),
    rule(_DROP, "type", "not types in type"),
    rule(_OTHER_WORDS, "failed", "not has_omission", "not quotation in known_message"),
    rule(_PART),
]
"""For a short text that shares a phrase with the message."""

WITHOUT_MESSAGE: Rules = [rule(_ONLY_KILLED, "killed", "is_out_of_memory", "given in methods")]
"""Where the system kills a process first, a want of memory leaves no exception."""

_UNRELATED: Rules = [
    # With no message to go by, the class and the function must both be there.
    rule(_DROP, "not known_message", "type", "not is_symptom"),
    # Another program's traceback.
    rule(
        _DROP,
        *("not counts", "functions", "is_everyday"),
        *("not in_onnx", "not on_topic", "not frames_on_topic"),
    ),
]
_CONTRADICTED: Rules = [
    rule(_DROP, "phrase", some_match=["counts", "not phrase"]),
    rule(_KEEP, "not counts"),
    rule(_OTHER_RELEASE, "release in ruled_out_on"),
    rule(_OTHER_METHOD, "methods", "needed_methods", "not needed_methods in methods"),
    rule(_OTHER_FORMAT, "formats", "needed_formats", "not needed_formats in formats"),
    # A symptom names a function where any program might have its message.
    rule(_OFF_TOPIC, "places", "not is_symptom", "not on_topic", "is_everyday", "not in_onnx"),
    rule(_OFF_TOPIC, "places", "not is_symptom", "not on_topic", "has_context"),
]
_SUPERSEDED: Rules = [
    # If ORT's last word is another error, the known one is only part of the story.
    rule(_KEEP, some_match=["is_last"]),
    rule(_KEEP, some_match=["counts", "phrase"]),
    rule(_BESIDE, "counts", "ends_in_native_error"),
]
_RIVAL = ("is_symptom", "same_exception")
_OUTRANKED: Rules = [
    # A mere notice gives way to a bug, to an error and to a later notice.
    rule(_BESIDE, "is_warning", "not is_bug", some_match=["counts", "is_bug"]),
    rule(_BESIDE, "is_warning", "not is_bug", some_match=["counts", "not is_warning"]),
    rule(_BESIDE, "is_warning", "not is_bug", some_match=["counts", "ahead"]),
    # No warning explains a failure, unless that failure is of its own case.
    rule(_KEEP, "is_warning", some_match=["counts", "same_case", "type"]),
    rule(_BESIDE, "is_warning", "failed"),
    rule(_BESIDE, "is_warning", "killed"),
    rule(_KEEP, "not counts"),
    rule(_OUTDONE, "functions", "not is_symptom", some_match=_RIVAL),
    rule(_OUTDONE, some_match=[*_RIVAL, "outdoes", "not behind"]),
    rule(_OUTDONE, some_match=[*_RIVAL, "outdoes_if_ahead", "ahead"]),
    rule(_TOO_FEW_WORDS, "phrase", some_match=["counts", "not same_case", "not behind"]),
]
WEIGHING = [_UNRELATED, _CONTRADICTED, _SUPERSEDED, _OUTRANKED]
"""Each list in turn is applied to all the matches that are left."""

LESS_LIKELY = [
    conditions("is_warning"),
    conditions("not scenarios"),
    conditions("release", "not release in shown_on"),
    conditions("places", "not is_symptom"),
    # A misuse that nobody has reported, with a method that the text does not mention.
    conditions("not is_bug", "not is_reported", "needed_methods", "not methods"),
]
"""Among matches of one likeness, what puts one later, from the weightiest down.

Of those that are still equal, the first has more words in its message, and then more releases.
"""
