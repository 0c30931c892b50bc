"""An export's README, for someone who has never heard of quantrepro."""

from collections.abc import Iterator

from quantrepro.cases.module import CaseModule
from quantrepro.generate.scenario_source import MODELS, SCRIPT, STATUSES_IN_WORDS, SUPPORT
from quantrepro.guest.case import Scenario
from quantrepro.reports import answers
from quantrepro.reports.contents import Row
from quantrepro.reports.document import Heading, Paragraph, Part, Table, Verbatim, code
from quantrepro.stacks.declared import releases
from quantrepro.stacks.stack import Stack

_COMMANDS = """\
python{python} -m venv venv
venv/bin/python -m pip install --no-deps -r requirements.txt
venv/bin/python {script}"""


def readme(module: CaseModule, scenario: Scenario, stack: Stack) -> Iterator[Part]:
    row = Row(scenario.name, scenario, module.history.scenarios.get(scenario.name, {}))
    yield Heading(module.title, 1)
    if module.case.url:
        yield Paragraph("", module.case.url)
    yield Paragraph(f"This is the scenario {code(scenario.name)}. {row.description}")
    yield Paragraph(", ".join(["The symptom that it looks for", *answers.conditions(row)]) + ":")
    yield Verbatim("\nor ".join(map(str, scenario.symptom.parts())))
    yield Heading("Run it", 2)
    yield Verbatim(_COMMANDS.format(python=stack.python, script=SCRIPT), language="sh")
    yield Paragraph(
        f"{STATUSES_IN_WORDS} It also runs on releases other than the pinned {stack.column}."
    )
    yield Paragraph(
        f"`{SCRIPT}` has the steps, `{MODELS}/model.onnx` is the model, and `{SUPPORT}` passes"
        " the options on to ONNX Runtime and compares the outputs."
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
