"""The folder that a hunt leaves: a folder for each finding, the page, and hunt.json."""

import filecmp
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from quantrepro.core.authorship import Author, FileKind, JsonLines, JsonRecord, SignedText
from quantrepro.core.decoding import decode
from quantrepro.core.errors import BadInput
from quantrepro.core.writer import Content, Writer, is_stream
from quantrepro.hunt.findings import KINDS, Finding, Hunted, joined
from quantrepro.hunt.page import junit_tests, page
from quantrepro.hunt.upstream_report import MODEL
from quantrepro.hunt.writing import REPORT, REPORT_TEXT
from quantrepro.inputs.files import MIB, read_bytes
from quantrepro.reduce import outputs
from quantrepro.reports.document import markdown
from quantrepro.reports.junit import JUNIT, JUNIT_FILE, junit

PAGE, RECORD = "findings.md", "hunt.json"
_PAGE_TEXT = SignedText("findings", "# Findings of quantrepro hunt\n")
_RECORD_JSON, _LINES = JsonRecord(Hunted), JsonLines(Finding)


class HuntFolder:
    """Where a hunt is saved, with the file of `--json`."""

    def __init__(self, writer: Writer, path: Path, json: Path | None) -> None:
        self._writer, self.path, self._json = writer, path, json
        self._copied: dict[str, Path] = {}
        """The source of each finding that this hunt has saved."""
        self._added: set[str] = set()
        """The findings whose folders it made."""

    def claim(self, merged: Hunted | None = None, *, gate: bool = False) -> None:
        """Raises `BadInput`, before any work, if writing here could lose something of the user's.

        A search may find any earlier finding again. What is `merged` is known beforehand.
        """
        self._writer.claim([self.path / PAGE], _PAGE_TEXT, "--out")
        self._writer.claim([self.path / RECORD], _RECORD_JSON, "--out")
        if gate or (merged and merged.is_gate):
            self._writer.claim([self.path / JUNIT_FILE], JUNIT, "--out")
        sources: dict[str, Path | None]
        if merged:
            sources = {each.name: Path(each.model).parent for each in merged.findings}
        else:
            sources = {model.parent.name: None for model in self.path.glob(f"*-*/{MODEL}")}
        for name, source in sources.items():
            target = self.path / name
            self._writer.claim(_files(source, target), _kind(source, target), "--out")
        self._writer.claim([self._json], _LINES, "--json")

    def checkpoint(self, hunted: Hunted) -> None:
        """Save an unfinished hunt. A mere lead does not replace the finding of an earlier hunt."""
        for finding in hunted.findings:
            if finding.reduced or not (self.path / finding.name).exists():
                self._copy(finding)
        self._describe(hunted, None if self._json and is_stream(self._json) else self._json)

    def save(self, hunted: Hunted) -> Hunted:
        """Copy each finding's files here, and return the hunt as it then is."""
        for finding in hunted.findings:
            self._copy(finding)
        saved = self._describe(hunted, self._json)
        if saved.is_gate:
            self._writer.write(
                {self.path / JUNIT_FILE: junit("new bugs", junit_tests(saved))}, JUNIT
            )
        for name in self._added.difference(finding.name for finding in hunted.findings):
            lead = self.path / name  # it did not hold up, or was reduced to another name
            self._writer.write(_files(None, lead), _kind(None, lead))
            with suppress(OSError):  # the user has put something there
                lead.rmdir()
        return saved

    def _copy(self, finding: Finding) -> None:
        source, target = Path(finding.model).parent, self.path / finding.name
        if self._copied.get(finding.name) != source:
            self._added |= set() if target.exists() else {finding.name}
            self._writer.write(_files(source, target), _kind(source, target))
            self._copied[finding.name] = source

    def _describe(self, hunted: Hunted, json: Path | None) -> Hunted:
        findings = [
            msgspec.structs.replace(each, model=str(self.path.resolve() / each.name / MODEL))
            for each in hunted.findings
        ]
        saved = Hunted(searches=hunted.searches, findings=findings)
        text = markdown(page(saved)).encode(errors="replace")
        self._writer.write({self.path / PAGE: _PAGE_TEXT.signed(text)}, _PAGE_TEXT)
        self._writer.write({self.path / RECORD: _RECORD_JSON.signed(saved)}, _RECORD_JSON)
        if json:
            self._writer.write({json: _LINES.encoded(findings)}, _LINES)
        return saved


def _files(source: Path | None, target: Path) -> dict[Path, Content]:
    """Return what makes a finding's folder a copy of `source`, with any files of the user's."""
    if source and source.resolve() == target.resolve():
        return {}
    files: dict[Path, Content] = dict.fromkeys([*outputs.files_of(target / MODEL), target / REPORT])
    if source:
        files |= {target / f.relative_to(source): f for f in source.rglob("*") if f.is_file()}
    return files


def _kind(source: Path | None, target: Path) -> FileKind:
    def author(path: Path) -> Author:
        twin = source and source / path.relative_to(target)
        if twin and twin.is_file() and filecmp.cmp(twin, path, shallow=False):
            return Author.QUANTREPRO  # whoever wrote it, the same takes its place
        if path in outputs.files_of(target / MODEL):
            return outputs.kind_of(target / MODEL)(path)
        return REPORT_TEXT(path) if path == target / REPORT else Author.USER

    return author


def read_folder(folder: Path) -> Hunted:
    """The folder may have moved."""
    record = folder / RECORD
    try:
        hunted = msgspec.json.decode(
            decode(read_bytes(record, "record", 64 * MIB), record), type=Hunted
        )
    except msgspec.DecodeError as error:
        raise BadInput(f"{record} is not the record of a hunt: {error}.") from error
    for finding in hunted.findings:
        finding.model = str(folder / finding.name / MODEL)
        if not finding.name.replace("-", "").isalnum() or finding.kind not in KINDS:
            raise BadInput(f"{record} has a finding that no hunt wrote: {finding.name}.")
        if not Path(finding.model).is_file():
            raise BadInput(f"{finding.model} is missing. Give each hunt's whole folder.")
    return hunted


def merge_folders(folders: Sequence[Path]) -> Hunted:
    return joined([read_folder(each) for each in dict.fromkeys(f.resolve() for f in folders)])
