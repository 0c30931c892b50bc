"""The function that `--check` names."""

import ast
from pathlib import Path

from quantrepro.core.decoding import decode
from quantrepro.core.errors import BadInput
from quantrepro.guest.check_options import CheckName
from quantrepro.inputs.files import MIB, read_bytes


def check_named(typed: str) -> CheckName:
    file, _, function = typed.rpartition(":")
    path = Path(file.removesuffix(":")).expanduser()  # pytest's FILE.py::FUNCTION too
    if not (path.suffix.lower() == ".py" and function.isidentifier()):
        raise BadInput(f"--check takes FILE.py:FUNCTION, such as check.py:cosine, not {typed!r}.")
    source = decode(read_bytes(path, "check", 16 * MIB), path, any_code_page=True)
    try:
        ast.parse(source, path.name)
    except (SyntaxError, ValueError) as error:
        raise BadInput(
            f"The check {path} does not import: {type(error).__name__}: {error}."
        ) from None
    return CheckName(str(path.absolute()), function, str(Path.cwd()), source)
