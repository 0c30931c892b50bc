"""What came with a report, in whatever form, as a text, a script or the path of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.inputs.archive import choose_member, unpack
from quantrepro.inputs.files import STANDARD_INPUT
from quantrepro.inputs.issue import Issue, parse_issue, version_in
from quantrepro.inputs.log import read_text
from quantrepro.inputs.script import Script, read_script, script_of
from quantrepro.reports.document import code
from quantrepro.stacks.declared import releases
from quantrepro.stacks.stack import package_of
from quantrepro.triage.dependencies import is_ort

_MODELS = (".onnx", ".ort", ".pt", ".pth", ".tflite", ".gguf", ".safetensors", ".h5", ".engine")
"""The others are too large to be read as a log, and are refused by name of their format."""


@dataclass
class Attachment:
    content: Issue | Script | Path
    version: str | None = None
    """The reporter's version of ORT, if it gives one."""
    taken: list[str] = field(default_factory=list)
    """What was taken from it, in sentences for the answer."""

    @property
    def release(self) -> Column | None:
        """The release of that version, if there is one."""
        return next((r for r in releases() if r in (self.version, f"{self.version}.0")), None)


def open_attachment(
    path: Path,
    scratch: Path,
    *,
    arguments: Sequence[str] = (),
    member: str | None = None,
    is_model: bool = False,
    run: bool = False,
) -> Attachment:
    """An archive is unpacked into `scratch`. With `run`, a text stands for the script in it."""
    archive, taken = None, []
    if path.suffix.lower() == ".zip":
        files, archive = unpack(path, scratch), scratch
        inner = choose_member(path, scratch, files, member, wants_model=is_model)
        name = inner.relative_to(scratch).as_posix()
        taken.append(f"{code(name)} was taken from {code(path.name)}, of {len(files)} files.")
        path = inner
    elif member is not None:
        raise BadInput(f"--member is for a .zip archive, which {path} is not.")
    if path.suffix.lower() in (".py", ".ipynb"):
        script = read_script(path)
        # A pin under `# /// script` is a dependency like any other, and says nothing of a report.
        pins = (line for line in script.requires if script.cells and is_ort(package_of(line)))
        version = version_in(" ".join(pins))
    elif path.suffix.lower() in _MODELS or is_model:
        return Attachment(path, None, taken)
    else:
        issue = parse_issue(read_text(STANDARD_INPUT if str(path) == "-" else path))
        if not run:
            return Attachment(issue, issue.version, taken)
        if not issue.script:
            raise BadInput(f"{path} holds no Python script, so there is nothing to --run.")
        script, version = replace(script_of(issue.script, path), printed=issue.text), issue.version
        taken.append(f"The script was taken from the text of {code(path.name)}.")
    return Attachment(replace(script, arguments=arguments, archive=archive), version, taken)
