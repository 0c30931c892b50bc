"""Keeping a user's comments in a TOML file that is written anew."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher

_STRING = r'"""(?s:.*?)"""|' + r"'''(?s:.*?)'''|" + r'"(?:\\.|[^"\\\n])*"|' + r"'[^'\n]*'"
# A string may hold a `#`, or run over several lines.
_LINE = re.compile(rf"((?:{_STRING}|[^#\n])*)(#.*)?\n")


@dataclass
class _Line:
    code: str
    above: list[str] = field(default_factory=list)
    beside: str = ""


def with_comments(new: str, old: str) -> str:
    """Return `new`, with each comment of `old` at its line or at the line that took its place."""
    before, after = _lines(old), _lines(new)
    present = {comment.strip() for line in after for comment in line.above}
    matcher = SequenceMatcher(a=[*map(_key, before)], b=[*map(_key, after)], autojunk=False)
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        for offset, line in enumerate(before[start:end]):
            target = after[min(new_start + offset, max(new_start, new_end - 1), len(after) - 1)]
            target.above += [comment for comment in line.above if comment.strip() not in present]
            if change == "delete" or target.beside:
                target.above += filter(None, [line.beside])
            else:
                target.beside = line.beside
    written = (
        text for line in after for text in [*line.above, f"{line.code}  {line.beside}".rstrip()]
    )
    return "\n".join(written).rstrip("\n") + "\n"


def _lines(text: str) -> list[_Line]:
    """The last has no code, and holds the comments at the end of the file."""
    lines = [_Line("")]
    for code, comment in _LINE.findall(text.rstrip() + "\n"):
        if comment and not code.strip():
            lines[-1].above.append(code + comment)
        else:
            lines[-1].code, lines[-1].beside = code.rstrip(), comment
            lines.append(_Line(""))
    return lines


def _key(line: _Line) -> str:
    return "".join(line.code.split())
