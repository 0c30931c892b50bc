"""The file of `--accept`, which names the changes that a gate lets through."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from quantrepro.core.decoding import decode
from quantrepro.hunt.findings import Hunted
from quantrepro.inputs.files import MIB, read_bytes


def read_accepted(path: Path) -> list[str]:
    """Return the first word of each line, which is a finding's name or a pattern with `*`."""
    empty = path.is_file() and not path.stat().st_size
    text = "" if empty else decode(read_bytes(path, "list of accepted findings", MIB), path)
    lines = (line.partition("#")[0].lstrip(" \t-").split() for line in text.splitlines())
    return [words[0].strip("`'\",:") for words in lines if words]


def accept(hunted: Hunted, patterns: Sequence[str]) -> list[str]:
    """Mark the new findings that these name, and return those that name none."""
    new = [finding for finding in hunted.findings if finding.new]
    for finding in new:
        finding.accepted |= any(fnmatchcase(finding.name, pattern) for pattern in patterns)
    return [each for each in patterns if not any(fnmatchcase(f.name, each) for f in new)]
