"""A zip attachment: unpacked within limits, and searched for the file to triage."""

import re
import shutil
import stat
import sys
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from quantrepro.core.errors import BadInput
from quantrepro.inputs.files import MIB

MOST_UNPACKED = 2048 * MIB
MOST_MEMBERS = 2000
_UTF8 = 0x800
"""The flag by which a member says that its name is in UTF-8."""
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
_SCRIPTS, _MODELS, _TEXTS = (".py", ".ipynb"), (".onnx",), (".txt", ".log", ".md")


def unpack(path: Path, folder: Path) -> list[Path]:
    """Return the files that were written. Nothing is written if any member is refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            _check_limits(path, members)
            places = {member: folder.joinpath(*_parts(path, member)) for member in members}
            for member, place in places.items():
                is_folder = member.filename.endswith(("/", "\\"))
                (place if is_folder else place.parent).mkdir(parents=True, exist_ok=True)
                if not is_folder:
                    # zipfile reads no more of a member than the size that it declares.
                    with archive.open(member) as packed, place.open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
    except _DAMAGED as error:
        raise BadInput(f"{path} is truncated, or is not a zip archive: {error}.") from error
    except OSError as error:
        raise BadInput(f"{path} cannot be unpacked: {error.strerror}.") from error
    return sorted(
        {p for p in places.values() if p.is_file() and not _is_clutter(p.relative_to(folder))}
    )


def choose_member(
    path: Path, folder: Path, files: Sequence[Path], asked: str | None, *, wants_model: bool
) -> Path:
    """Return the one that was asked for, or else the one script, model or text, in that order."""
    if asked is not None:
        kinds = [[f for f in files if f == folder / asked] or [f for f in files if f.name == asked]]
    else:
        scripts, models, texts = (
            [file for file in files if file.suffix.lower() in suffixes]
            for suffixes in (_SCRIPTS, _MODELS, _TEXTS)
        )
        kinds = [models] if wants_model else [_entry_points(scripts), models, texts]
    candidates = next(filter(None, kinds), [])
    if len(candidates) == 1:
        return candidates[0]
    names = [file.relative_to(folder).as_posix() for file in candidates or files]
    listed = ", ".join(names[:20]) + (", …" if names[20:] else "")
    if candidates:
        raise BadInput(f"{path} holds {listed}. Choose one with --member.")
    lacks = asked or ("model" if wants_model else "script, notebook, model or log")
    raise BadInput(f"{path} holds no {lacks}. It holds {listed or 'nothing'}.")


def _check_limits(path: Path, members: Sequence[zipfile.ZipInfo]) -> None:
    if len(members) > MOST_MEMBERS:
        raise BadInput(f"{path} has {len(members):,} members, over the limit of {MOST_MEMBERS:,}.")
    if sum(member.file_size for member in members) > MOST_UNPACKED:
        raise BadInput(
            f"{path} unpacks to over the limit of {MOST_UNPACKED // MIB:,} MiB. If you trust it, "
            "unpack it yourself, and triage the script or the model."
        )


def _parts(path: Path, member: zipfile.ZipInfo) -> tuple[str, ...]:
    spelt = member.filename
    with suppress(UnicodeError):  # zip on Linux and macOS writes UTF-8, and does not say so
        spelt = spelt if member.flag_bits & _UTF8 else spelt.encode("cp437").decode()
    name = PureWindowsPath(spelt)  # which splits at both kinds of slash
    if name.anchor or ".." in name.parts or any(PureWindowsPath(p).drive for p in name.parts):
        raise BadInput(f"{path} is refused: {member.filename!r} would land outside its folder.")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise BadInput(f"{path} is refused: {member.filename!r} is a link, which may lead outside.")
    if member.flag_bits & 1:
        raise BadInput(f"{path} has a password. Unpack it yourself, and triage what is in it.")
    # As zipfile itself has it: on Windows, "10:00.txt" would be a hidden stream of the file "10".
    refused = str.maketrans(dict.fromkeys(':<>|"?*' if sys.platform == "win32" else "", "_"))
    return tuple(part.translate(refused) for part in name.parts)


def _is_clutter(member: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in member.parts)


def _entry_points(scripts: Sequence[Path]) -> list[Path]:
    """Return those that no other imports or names and, if any of them mention ORT, only those."""
    sources = {script: script.read_bytes() for script in scripts}

    def is_used(script: Path) -> bool:
        stem = re.escape(script.stem.encode(errors="replace"))
        uses = re.compile(rb"(?:import|from) [\w., ]{0,200}?\b%s\b|\b%s\.py\b" % (stem, stem))
        return any(uses.search(text) for other, text in sources.items() if other != script)

    unused = [s for s in scripts if s.name != "__init__.py" and not is_used(s)] or list(scripts)
    return [s for s in unused if re.search(rb"onnxruntime|optimum", sources[s])] or unused
