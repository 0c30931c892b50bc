"""Rules as data, so that the command and the page can run the same ones.

A rule is a list of conditions on named fields. A field is a flag, a text or a list of texts:

    "whole"                 the field `whole` is true, or is not empty
    "via in functions"      some item of the list `via` is in the list or the text `functions`
    "not via in functions"  none is

The page's `templates/matching.js` evaluates them as this module does.
"""

import re
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

Fields = MutableMapping[str, Any]
T = TypeVar("T")


class Condition(NamedTuple):
    wanted: bool
    field: str
    within: str

    def holds(self, fields: Fields) -> bool:
        value = fields[self.field]
        if value and self.within:
            value = any(item in fields[self.within] for item in value)
        return bool(value) == self.wanted


class Rule(NamedTuple, Generic[T]):
    result: T
    conditions: Sequence[Condition]
    on_some_match: Sequence[Condition]
    """What must also hold for one of the log's matches, as it stands beside this one."""


class Sign(NamedTuple):
    """A field that lists what a pattern finds in another field, by its groups if it has any."""

    field: str
    pattern: re.Pattern[str]

    def found_in(self, fields: Fields) -> list[str]:
        found = self.pattern.search(fields[self.field])
        return ["".join(found.groups("")) or found[0]] if found else []


class LazyFields(dict[str, Any]):
    """Fields that are worked out when a rule first asks for them, since few ever are."""

    def __init__(self, work_out: Callable[[str], Any]) -> None:
        self._work_out = work_out

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self._work_out(name))


def conditions(*written: str) -> list[Condition]:
    return [
        Condition(not text.startswith("not "), field, within)
        for text in written
        for field, _, within in [text.removeprefix("not ").partition(" in ")]
    ]


def rule(result: T, *when: str, some_match: Sequence[str] = ()) -> Rule[T]:
    return Rule(result, conditions(*when), conditions(*some_match))


def all_hold(required: Iterable[Condition], fields: Fields) -> bool:
    return all(condition.holds(fields) for condition in required)


def first_result(
    rules: Iterable[Rule[T]], fields: Fields, matches: Sequence[Fields] = ()
) -> T | None:
    """Return the result of the first rule that applies."""
    for result, required, on_some_match in rules:
        if all_hold(required, fields) and (
            not on_some_match or any(all_hold(on_some_match, match) for match in matches)
        ):
            return result
    return None


def with_signs(signs: Mapping[str, Sign], **fields: Any) -> Fields:
    found = LazyFields(lambda name: signs[name].found_in(fields))
    found.update(fields)
    return found


def filled(template: str, fields: Fields) -> str:
    """Return a text with a field, or a list's first item, in place of each `{name}`."""

    def value(name: re.Match[str]) -> str:
        field = fields[name[1]]
        return str(field[0] if isinstance(field, list) else field)

    return re.sub(r"\{(\w+)\}", value, template)
