"""Time the page in Chromium, with the shipped cases and as many copies as make up `--cases`."""

import argparse
import statistics
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from benchmark.pasting import chromium
from quantrepro.cases.catalog import select
from quantrepro.reports.contents import recorded
from quantrepro.reports.writing import write_pages

ROUNDS = 5
TYPE = "search.value = {!r}; search.dispatchEvent(new Event('input', {{ bubbles: true }}))"
STEPS = {
    "Picking a release": "go('#?ort=1.18.1')",
    "Comparing two": "go('#?ort=1.16.3&to=1.32.0')",
    "Opening a cell": "go('#resnet50_dag/minimal/1.11.0')",
    "Back to the map": "go('#')",
    "A word of a search": TYPE.format("conv"),
    "Pasting an error": TYPE.format("AssertionError: Graph is not a DAG"),
}
# A timer that is set within a frame fires once that frame has been painted.
UNTIL_PAINTED = """async () => {{
    const search = byId("search"), start = {start};
    {step};
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}}"""


def written_page(folder: Path, cases: int) -> Path:
    report = recorded(select().cases)
    shipped = len(report.sections)
    sections = [
        section if n < shipped else replace(section, name=f"{section.name}_{n}")
        for n, section in enumerate(islice(cycle(report.sections), cases))
    ]
    return write_pages(folder, replace(report, sections=sections))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200)
    times: dict[str, list[float]] = {name: [] for name in ("Opening the page", *STEPS)}
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        path = written_page(Path(folder), parser.parse_args().cases)
        print(f"The page has {path.stat().st_size / 1e6:.1f} MB.")
        for _ in range(ROUNDS):
            page = browser.new_page()
            page.goto(path.as_uri())
            times["Opening the page"].append(page.evaluate(UNTIL_PAINTED.format(start=0, step="")))
            for name, step in STEPS.items():
                timed = UNTIL_PAINTED.format(start="performance.now()", step=step)
                times[name].append(page.evaluate(timed))
            page.close()
    for name, taken in times.items():
        print(f"{name}: {statistics.median(taken):.0f} ms")


if __name__ == "__main__":
    main()
