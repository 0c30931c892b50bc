"""Writing an export's folder: the script, the model, the pins and a README."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement

from quantrepro.cases.code import data_files
from quantrepro.cases.module import CaseModule
from quantrepro.core.authorship import never_ours
from quantrepro.core.errors import BadInput
from quantrepro.core.syntax import parse
from quantrepro.core.writer import Content, Writer
from quantrepro.engine.engine import Engine
from quantrepro.generate.model_notes import without_local_notes
from quantrepro.generate.scenario_source import (
    MODELS,
    SCRIPT,
    STATUSES_IN_WORDS,
    script_files,
)
from quantrepro.generate.support import LIBRARY, SUPPORT, library_files
from quantrepro.guest.case import Scenario
from quantrepro.reports import answers
from quantrepro.reports.contents import Row
from quantrepro.reports.document import Heading, Paragraph, Part, Table, Verbatim, code, markdown
from quantrepro.stacks.declared import releases
from quantrepro.stacks.derived import overridden
from quantrepro.stacks.stack import Stack
from quantrepro.trials.models import Models


def write_export(
    folder: Path, module: CaseModule, scenario: Scenario, stack: Stack, engine: Engine
) -> None:
    """Export any case's scenario, pinned to `stack`. The folder must be absent or empty."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} already exists. Remove it, or choose another --out.")
    writer = Writer()
    writer.claim([folder / SCRIPT], never_ours, "--out")
    lock = engine.stacks.lock_of(overridden(stack, scenario.dependencies))
    texts = {
        **script_files(module, scenario),
        "requirements.txt": "".join(_pins(lock.read_text(encoding="utf-8"), stack.python)),
        "README.md": markdown(_readme(module, scenario, stack)),
    }
    built, home = Models(engine).get(module, scenario.model), module.path.parent
    files: dict[Path, Content] = {
        folder / MODELS / path.relative_to(built): without_local_notes(path)
        for path in filter(Path.is_file, built.rglob("*"))
    }
    files |= {folder / p.relative_to(home): p for p in data_files([parse(texts[SCRIPT])], home)}
    files |= {folder / path: original for path, original in library_files().items()}
    files |= {folder / name: text.encode(errors="replace") for name, text in texts.items()}
    writer.write(files, never_ours)


def _pins(lock: str, python: str) -> Iterator[str]:
    """Yield a lock's pins for this platform.

    Its markers would make another Python install nothing.
    """
    environment = {"python_version": python, "python_full_version": f"{python}.0"}
    for line in re.findall(r"(?m)^[\w.-]+==[^\\\n]+", lock):
        pin = Requirement(line)
        if not pin.marker or pin.marker.evaluate(environment):
            yield f"{pin.name}{pin.specifier}\n"


def _readme(module: CaseModule, scenario: Scenario, stack: Stack) -> Iterator[Part]:
    """It is for someone who has never heard of quantrepro."""
    row = Row(scenario.name, scenario, module.history.scenarios.get(scenario.name, {}))
    yield Heading(module.title, 1)
    if module.case.url:
        yield Paragraph("", module.case.url)
    yield Paragraph(f"This is the scenario {code(scenario.name)}. {row.description}")
    yield Paragraph(", ".join(["The symptom that it looks for", *answers.conditions(row)]) + ":")
    yield Verbatim("\nor ".join(map(str, scenario.symptom.parts())))
    yield Heading("Run it", 2)
    install = "venv/bin/python -m pip install --no-deps -r requirements.txt"
    commands = [f"python{stack.python} -m venv venv", install, f"venv/bin/python {SCRIPT}"]
    yield Verbatim("\n".join(commands), language="sh")
    yield Paragraph(
        f"On Windows, write `py -{stack.python}` for `python{stack.python}`, and"
        " `venv\\Scripts\\python` for `venv/bin/python`."
    )
    yield Paragraph(f"{STATUSES_IN_WORDS} It is pinned to {stack.column}, and runs on others too.")
    yield Paragraph(
        f"`{SCRIPT}` has the steps, `{MODELS}/model.onnx` is the model, and `{SUPPORT}` loads"
        f" the helpers in `{LIBRARY}/`, which pass the options on to ONNX Runtime and compare the"
        " outputs."
    )
    if module.cause:
        yield Heading("Cause", 2)
        yield from map(Paragraph, module.cause.split("\n\n"))
    if spans := answers.timeline(row, releases()):
        yield Heading("Recorded verdicts", 2)
        yield Paragraph(
            "Each release ran with the dependencies of its day. `clean` means that the bug did not"
            " show, and `blocked` that another bug came first."
        )
        yield Table(["On", "Verdict"], ([span, outcome] for outcome, span in spans))
