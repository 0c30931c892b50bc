"""Python's data and regular expressions, as JavaScript that may stand inside a `<script>`."""

import json
import re
from typing import Any

_WORD = r"\p{L}\p{N}_"
_CLASS_MEMBERS = {
    r"\w": _WORD,
    r"\d": r"\p{Nd}",
    r"\s": r"\p{White_Space}\x1c-\x1f",
}
"""Python's classes take in all of Unicode. JavaScript's `\\w`, `\\d` and `\\b` do not."""
_OUTSIDE_A_CLASS = {
    **{name: f"[{members}]" for name, members in _CLASS_MEMBERS.items()},
    **{name.upper(): f"[^{members}]" for name, members in _CLASS_MEMBERS.items()},
    r"\b": f"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))",
    ".": r"[^\n]",
}
_ANCHORS = {"^": "^", "$": r"(?=\n?$)"}
_LINE_ANCHORS = {"^": r"(?<![^\n])", "$": r"(?![^\n])"}
# \x1b, \w, [^"], (?P<name>, (?<!, (, {1,2}+, *?, or any one character
_TOKEN = re.compile(
    r"\\x..|\\u....|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?P<\w+>|\?<?[:=!])?"
    r"|(?P<repeat>[*+?]|\{\d+,?\d*\})(?P<mode>[+?]?)|.",
    re.DOTALL,
)


def literal(value: Any) -> str:
    """Return JSON in ASCII, with no `<` that could end the element or start a comment in it.

    A set becomes a list, and a pattern an object with the `source` and `flags` of a `RegExp`.
    """

    def convert(item: Any) -> Any:
        if isinstance(item, re.Pattern):
            return {"source": source_of(item), "flags": "iu" if item.flags & re.IGNORECASE else "u"}
        return sorted(item)

    return json.dumps(value, default=convert, separators=(",", ":")).replace("<", r"\u003c")


def source_of(pattern: re.Pattern[str]) -> str:
    """Return what matches the same texts in JavaScript, under the flag `u`.

    Each capturing group is named `g1`, `g2` and so on, as others have to be added: JavaScript has
    no possessive repeat, but never goes back into a lookahead. What this does not know, such as an
    atomic group, is a syntax error there.
    """
    meanings = _OUTSIDE_A_CLASS | (_LINE_ANCHORS if pattern.flags & re.MULTILINE else _ANCHORS)
    atoms: list[str] = []
    opened: list[int] = []
    groups = 0
    for token in _TOKEN.finditer(re.sub(r"^\(\?[im]+\)", "", pattern.pattern)):
        text = token[0]
        if token["mode"] == "+":
            name = f"kept{token.start()}"
            atoms[-1] = rf"(?=(?<{name}>{atoms[-1]}{token['repeat']}))\k<{name}>"
        elif token["repeat"]:
            atoms[-1] += text
        elif text.startswith("("):
            captures = text == "(" or text.startswith("(?P")
            groups += captures
            opened.append(len(atoms))
            atoms.append(f"(?<g{groups}>" if captures else text)
        elif text == ")":
            start = opened.pop()
            atoms[start:] = ["".join(atoms[start:]) + text]
        elif text.startswith("["):
            atoms.append(re.sub(r"\\.", lambda found: _written(found[0], _CLASS_MEMBERS), text))
        else:
            atoms.append(_written(text, meanings))
    return "".join(atoms)


def _written(token: str, meanings: dict[str, str]) -> str:
    """Python lets a backslash stand before any sign, and JavaScript before only some."""
    return (
        rf"\u{{{ord(token[1]):x}}}" if re.fullmatch(r"\\\W", token) else meanings.get(token, token)
    )
