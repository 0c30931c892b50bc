"""Writing a report's files."""

from pathlib import Path

from quantrepro.reports.contents import Report
from quantrepro.reports.markdown_report import markdown_report
from quantrepro.reports.page import page


def write_pages(out: Path, report: Report) -> list[Path]:
    """Write report.md and report.html, and return their paths."""
    out.mkdir(parents=True, exist_ok=True)
    (out / "report.md").write_bytes(markdown_report(report).encode(errors="replace"))
    with (out / "report.html").open("wb") as file:
        file.writelines(page(report))
    return [out / "report.md", out / "report.html"]
