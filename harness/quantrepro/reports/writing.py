"""Writing a report's files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from quantrepro.cases.module import CaseModule
from quantrepro.reports.contents import Report, measured
from quantrepro.reports.markdown_report import markdown_report
from quantrepro.reports.page import page
from quantrepro.trials.result import Result


def write_report(out: Path, cases: Iterable[CaseModule], results: Sequence[Result]) -> list[Path]:
    """Write report.md and report.html from a run's results, and return their paths."""
    return write_pages(out, measured(cases, results))


def write_pages(out: Path, report: Report) -> list[Path]:
    out.mkdir(parents=True, exist_ok=True)
    (out / "report.md").write_bytes(markdown_report(report).encode(errors="replace"))
    with (out / "report.html").open("wb") as file:
        file.writelines(page(report))
    return [out / "report.md", out / "report.html"]
