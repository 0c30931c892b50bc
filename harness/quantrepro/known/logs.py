"""Weighing a log's matches against the rest of the report, and against each other."""

import re
from collections.abc import Iterable, Sequence

from quantrepro.core.columns import Column
from quantrepro.inputs.log import Log, Raised, squeezed
from quantrepro.judge.symptoms import Raises, Warns
from quantrepro.known.log_symptoms import Likeness, Match, match_symptom
from quantrepro.known.setting import Setting
from quantrepro.known.spellings import first_place, texts_in
from quantrepro.known.symptoms import Known, outdoes

LEAST_CONTEXT = 80
"""So many characters around a message would mention the quantizer, if it came from there."""
TELLING_START = 60
"""Two messages that share so many first characters are taken for the same."""
NATIVE_MARK = "[ONNXRuntimeError]"
# quantize_static(model, output, reader)
ON_TOPIC = re.compile(r"quant|calibrat|onnxruntime|optimum|int8|pre.?process")
# IndexError: list index out of range, which says nothing of where it comes from
EVERYDAY_ERROR = re.compile(r"index out of range|No such file or directory")
# "Graph", "is" and "DAG"
WORD = re.compile(r"[A-Za-z]+")

OFF_TOPIC = "nothing here shows that it came from the quantizer"
OUTDONE = "another case fits better"
TOO_FEW_WORDS = "so few words fit other cases"
ONLY_KILLED = "a process is most often killed for want of memory, but no error confirms that here"


def match_log(
    log: Log, known: Iterable[Known], reported: Column | None = None, setting: Setting = frozenset()
) -> list[Match]:
    """Return the likeliest first."""
    matches = [m for one in known if (m := match_symptom(one, log) or _killed(one, log, setting))]
    if any(match.likeness in (Likeness.SYMPTOM, Likeness.MESSAGE) for match in matches):
        matches = [match for match in matches if match.raised or match.likeness != Likeness.PART]
    matches = [match for match in matches if not _is_another_programs(match, log)]
    for number, match in enumerate(matches):
        doubt = match.known.contradiction(reported, setting) or _off_topic(match, log)
        if match.counts and doubt:
            matches[number] = match._replace(likeness=Likeness.RESEMBLANCE, doubt=doubt)
    last = log.exceptions[-1] if log.exceptions else None
    if last and NATIVE_MARK in last.message and not _is_matched(last, matches):
        # ORT's last word is another error, so the known one is only part of the story.
        matches = [m._replace(likeness=Likeness.BESIDE) if m.counts else m for m in matches]
    matches = [_among(match, [m for m in matches if m.counts], log) for match in matches]
    return sorted(matches, key=lambda match: _rank(match, log, reported))


def _rank(match: Match, log: Log, reported: Column | None) -> tuple[object, ...]:
    """The surest goes first, and then the one with the most words and the most releases."""
    one, symptom = match.known, match.known.symptom
    unseen = bool(reported) and reported not in one.shown_on
    found = [match.phrase, *texts_in(log.squeezed, symptom.texts)]
    words = max(len(WORD.findall(text)) for text in found)
    doubts = isinstance(symptom, Warns), not one.scenarios, unseen, _lacks_its_place(match)
    return list(Likeness).index(match.likeness), *doubts, -words, -len(one.shown_on)


def _lacks_its_place(match: Match) -> bool:
    """Whether the symptom names a function, which the log does not confirm."""
    symptom = match.known.symptom
    placed = isinstance(symptom, Raises) and bool(symptom.inside or symptom.via)
    return placed and match.likeness != Likeness.SYMPTOM


def _is_another_programs(match: Match, log: Log) -> bool:
    """Whether an everyday error has a traceback that has nothing to do with quantization."""
    raised = match.raised
    if match.counts or not (raised and raised.functions and EVERYDAY_ERROR.search(raised.message)):
        return False
    places = squeezed(" ".join([*log.frames, *raised.functions]))
    return not (raised.in_onnx or ON_TOPIC.search(places) or ON_TOPIC.search(log.squeezed))


def _off_topic(match: Match, log: Log) -> str | None:
    """A symptom names a function where any program might have its message."""
    if not _lacks_its_place(match) or ON_TOPIC.search(log.squeezed):
        return None
    message = match.raised.first_line if match.raised else max(match.known.symptom.texts, key=len)
    everyday = EVERYDAY_ERROR.search(message if match.raised else log.text)
    if everyday and not (match.raised and match.raised.in_onnx):
        return OFF_TOPIC
    return OFF_TOPIC if len(log.text) - len(message) > LEAST_CONTEXT else None


def _is_matched(raised: Raised, matches: Sequence[Match]) -> bool:
    """A title may quote the whole message, and the traceback under it be cut short."""
    matched = (match.raised for match in matches if match.raised)
    start = squeezed(raised.first_line)[:TELLING_START]
    return any(start in each.squeezed for each in matched) or any(
        match.likeness == Likeness.PART for match in matches
    )


def _among(match: Match, counting: Sequence[Match], log: Log) -> Match:
    """Return the match as it stands beside the others."""
    one, others = match.known, [other for other in counting if other is not match]
    if isinstance(one.symptom, Warns):
        own_error = any(m.known.module is one.module and m.raised for m in others)
        # Of several notices, the reporter is likeliest to ask about the one that came last.
        graver = any(
            m.known.module.case.bug
            or not isinstance(m.known.symptom, Warns)
            or _first_at(m.known, log) > _first_at(one, log)
            for m in others
        )
        if ((log.failed or log.killed) and not own_error) or (graver and not one.module.case.bug):
            return match._replace(likeness=Likeness.BESIDE)
    elif match.counts and match.raised:
        rivals = [m for m in others if m.raised is match.raised and m.likeness == Likeness.SYMPTOM]
        functions = match.raised.functions
        if any(
            outdoes(m.known, one, functions) or (functions and match.likeness != Likeness.SYMPTOM)
            for m in rivals
        ):
            return match._replace(likeness=Likeness.RESEMBLANCE, doubt=OUTDONE)
    if match.likeness == Likeness.PART and any(
        m.known.module is not one.module and len(m.phrase) >= len(match.phrase) for m in others
    ):
        return match._replace(likeness=Likeness.RESEMBLANCE, doubt=TOO_FEW_WORDS)
    return match


def _first_at(known: Known, log: Log) -> int:
    place = first_place(log.squeezed, known.symptom)
    return -1 if place is None else place


def _killed(one: Known, log: Log, setting: Setting) -> Match | None:
    """Where the system kills a process first, a want of memory leaves no exception."""
    symptom = one.symptom
    exhausts = isinstance(symptom, Raises) and "MemoryError" in symptom.types
    fits = exhausts and not setting.isdisjoint(symptom.given) and log.killed
    return Match(one, Likeness.RESEMBLANCE, ONLY_KILLED) if fits else None
