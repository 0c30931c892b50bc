"""Finding known symptoms in a log, by the rules in `log_rules.py`.

Nothing is run, so each match says how sure it is. This module holds no rule: it finds the patterns
and names the fields, as `templates/matching.js` does for the page.
"""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from quantrepro.core.columns import Column
from quantrepro.inputs.log import Log, Raised, squeezed
from quantrepro.known import log_rules
from quantrepro.known.conditions import Fields, all_hold, filled, first_result, with_signs
from quantrepro.known.log_rules import Rules, Ruling
from quantrepro.known.log_symptoms import Likeness, Match, fields_of, operators_in, precedence
from quantrepro.known.setting import FORMATS, SETTING_IN_WORDS, TRANSFORMS, Setting
from quantrepro.known.spellings import (
    LONGEST_QUOTE,
    Spelling,
    patterns_of,
    phrases_in,
    shared_phrase,
)
from quantrepro.known.symptoms import Known

MOST_EXCEPTIONS = 200
"""Of the distinct ones that hold a symptom's words, the last so many are looked at."""
LEAST_CONTEXT = 80
"""So many characters around a message would mention the quantizer, if it came from there."""
TELLING_START = 60
"""Two messages that share so many first characters are taken for the same."""


class _Find(NamedTuple):
    """A place where a log has a symptom's message, or some of it."""

    rules: Rules
    raised: Raised | None = None
    lead: int = 0
    """Of two finds, the one with more is `ahead`: its function is deeper in the traceback, it comes
    later in the text, or its phrase is longer."""
    words: int = 0
    phrase: str = ""


class _Candidate(NamedTuple):
    match: Match
    find: _Find
    fields: Fields


def match_log(
    log: Log, known: Iterable[Known], reported: Column | None = None, setting: Setting = frozenset()
) -> list[Match]:
    """Return the likeliest first."""
    fields = log_fields(log, reported, setting)
    found = [candidate for one in known if (candidate := _best_candidate(one, log, fields))]
    for rules in log_rules.WEIGHING:
        found = [kept for each in found if (kept := _weighed(each, rules, found))]
    return [candidate.match for candidate in sorted(found, key=_rank)]


def log_fields(log: Log, reported: Column | None, setting: Setting) -> Fields:
    methods, formats = (
        [word for word in kind if word in setting] for kind in (TRANSFORMS, FORMATS)
    )
    quotation, last = _quotation(log), log.exceptions[-1] if log.exceptions else None
    return with_signs(
        log_rules.LOG_SIGNS,
        text=log.text,
        squeezed=log.squeezed,
        exceptions=bool(log.exceptions),
        last_message=last.message if last else "",
        last_start=squeezed(last.first_line)[:TELLING_START] if last else "",
        last_frames=" ".join(log.frames),
        failed=log.failed,
        killed=log.killed,
        cut_short=log.cut_short,
        quotation=[quotation],
        quoted_phrases=phrases_in(quotation),
        quoted_operators=operators_in(quotation),
        release=[reported] if reported else [],
        methods=methods,
        formats=formats,
        method=[SETTING_IN_WORDS[word] for word in methods],
        format=[SETTING_IN_WORDS[word] for word in formats],
    )


def _quotation(log: Log) -> str:
    if len(log.text) > LONGEST_QUOTE:
        return ""
    return log.exceptions[0].message if log.exceptions else log.text


def _best_candidate(one: Known, log: Log, of_log: Fields) -> _Candidate | None:
    candidates = (_candidate(one, find, log, of_log) for find in _finds(one, log, of_log))
    return min(filter(None, candidates), key=_surety, default=None)


def _finds(one: Known, log: Log, of_log: Fields) -> list[_Find]:
    patterns = patterns_of(one.symptom)
    present = [each for each in patterns.in_exception if each.start_in(log.squeezed) is not None]
    if finds := [*islice(_in_exceptions(one, present, log), MOST_EXCEPTIONS)]:
        return finds
    for spelling in patterns.in_text if present or not patterns.in_exception else ():
        if (start := spelling.start_in(log.squeezed)) is not None:
            return [_Find(log_rules.IN_TEXT, None, start, spelling.words)]
    if phrase := shared_phrase(of_log["quoted_phrases"], patterns.phrases):
        raised = log.exceptions[0] if log.exceptions else None
        return [_Find(log_rules.IN_QUOTATION, raised, len(phrase), phrase=phrase)]
    return [_Find(log_rules.WITHOUT_MESSAGE)]


def _in_exceptions(one: Known, present: Sequence[Spelling], log: Log) -> Iterator[_Find]:
    """Yield the last first."""
    for raised in log.distinct_exceptions if present else ():
        if found := next((s for s in present if s.start_in(raised.squeezed) is not None), None):
            places = fields_of(one)["places"]
            depth = max((n for n, f in enumerate(raised.functions) if f in places), default=-1)
            yield _Find(log_rules.IN_EXCEPTION, raised, depth, found.words)


def _candidate(one: Known, find: _Find, log: Log, of_log: Fields) -> _Candidate | None:
    raised = find.raised
    frames = [frame.replace("\\", "/") for frame in raised.frames] if raised else []
    # A title may quote the whole message, and the traceback under it be cut short.
    is_last = raised and of_log["last_start"] in raised.squeezed
    own_length = len(raised.first_line) if raised else fields_of(one)["longest_text"]
    of_passage = with_signs(
        log_rules.PASSAGE_SIGNS,
        message=raised.message if raised else log.text,
        type=[raised.type] if raised else [],
        type_name=raised.type if raised else "",
        functions=raised.functions if raised else [],
        innermost=raised.functions[-1:] if raised else [],
        files="\n".join(frames),
        innermost_file="".join(frames[-1:]),
        whole=raised and raised.whole,
        is_last=is_last,
        has_context=len(log.text) - own_length > LEAST_CONTEXT,
        phrase=find.phrase,
    )
    fields = ChainMap(of_passage, of_log, fields_of(one))
    ruling = first_result(find.rules, fields)
    return _ruled(one, find, fields, ruling) if ruling else None


def _weighed(one: _Candidate, rules: Rules, found: Sequence[_Candidate]) -> _Candidate | None:
    ruling = first_result(rules, one.fields, [_beside(each, one) for each in found])
    return _ruled(one.match.known, one.find, one.fields, ruling) if ruling else one


def _ruled(one: Known, find: _Find, fields: Fields, ruling: Ruling) -> _Candidate | None:
    if not (likeness := ruling.likeness):
        return None
    match = Match(one, likeness, filled(ruling.doubt, fields), find.raised)
    standing = {"counts": likeness.counts, "is_symptom": likeness == Likeness.SYMPTOM}
    return _Candidate(match, find, ChainMap(standing, fields))


def _beside(one: _Candidate, other: _Candidate) -> Fields:
    """Return the fields of the first, with how it stands to the other."""
    ours, theirs = one.match.known, other.match.known
    same_exception = one.find.raised is not None and one.find.raised is other.find.raised
    relation = {
        "same_case": ours.module.path == theirs.module.path,
        "same_exception": same_exception,
        "ahead": one.find.lead > other.find.lead,
        "behind": one.find.lead < other.find.lead,
    }
    return ChainMap(relation, precedence(ours, theirs) if same_exception else {}, one.fields)


def _surety(candidate: _Candidate) -> int:
    return list(Likeness).index(candidate.match.likeness)


def _rank(candidate: _Candidate) -> tuple[int, ...]:
    doubts = (all_hold(each, candidate.fields) for each in log_rules.LESS_LIKELY)
    return _surety(candidate), *doubts, -candidate.find.words, -len(candidate.fields["shown_on"])
