"""Writing a report's files."""

from pathlib import Path

from quantrepro.core.authorship import SignedText
from quantrepro.core.writer import Writer
from quantrepro.reports.contents import Report
from quantrepro.reports.markdown_report import markdown_report
from quantrepro.reports.page import page

_KINDS = {
    "report.md": SignedText("report", "# ONNX Runtime quantization bugs\n"),
    "report.html": SignedText(
        "page", "(?s)<!doctype html>.{,999}<title>ONNX Runtime quantization bugs<", "<!-- {} -->"
    ),
}


def claim_pages(writer: Writer, out: Path) -> None:
    for name, kind in _KINDS.items():
        writer.claim([out / name], kind, "--out")


def write_pages(out: Path, report: Report, writer: Writer | None = None) -> list[Path]:
    """Write report.md and report.html, and return their paths."""
    contents = markdown_report(report).encode(errors="replace"), b"".join(page(report))
    for (name, kind), content in zip(_KINDS.items(), contents, strict=True):
        (writer or Writer()).write({out / name: kind.signed(content)}, kind)
    return [out / name for name in _KINDS]
