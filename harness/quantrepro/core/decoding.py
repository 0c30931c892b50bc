"""Bytes to text, for every file that a user hands over."""

from pathlib import Path

from charset_normalizer import from_bytes

from quantrepro.core.errors import BadInput

_UNICODE = ["utf_8", "utf_16", "utf_32"]


def decode(content: bytes, path: Path, *, any_code_page: bool = False) -> str:
    """Return the text of the file at `path`, without its byte order mark.

    A log may be in `any_code_page`, which is guessed. A guess can misread a short text, so files
    of names and records must be in Unicode, as every editor and PowerShell can save them.
    """
    if (
        found := from_bytes(content, cp_isolation=None if any_code_page else _UNICODE).best()
    ) is None:
        raise BadInput(f"{path} is not text in UTF-8 or UTF-16. Save it as UTF-8.")
    return str(found).removeprefix("\ufeff")


def decode_samples(content: bytes, path: Path) -> tuple[str, str]:
    """Return a file of samples, and the name of its code page if it is not in Unicode.

    Only the one that Excel writes in the West is taken: a guess among many would garble texts.
    """
    if (found := from_bytes(content, cp_isolation=[*_UNICODE, "cp1252"]).best()) is None:
        raise BadInput(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    is_western = found.encoding == "cp1252" and not content.isascii()
    return str(found).removeprefix("\ufeff"), "Windows-1252" if is_western else ""
