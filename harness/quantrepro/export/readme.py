"""An export's README, for someone who has never heard of quantrepro."""

from quantrepro.cases.module import CaseModule
from quantrepro.export.script import MODELS, SCRIPT, STATUSES, SUPPORT
from quantrepro.guest.case import Scenario
from quantrepro.reports import answers
from quantrepro.reports import escaping as md
from quantrepro.reports.findings import Row
from quantrepro.stacks.declared import releases
from quantrepro.stacks.stack import Stack

_COMMANDS = """\
python{python} -m venv venv
venv/bin/python -m pip install --no-deps -r requirements.txt
venv/bin/python {script}"""


def readme(module: CaseModule, scenario: Scenario, stack: Stack) -> str:
    row = Row(scenario.name, scenario, module.history.scenarios.get(scenario.name, {}))
    parts = [
        f"# {md.prose(module.title)}",
        md.link(module.case.url) if module.case.url else "",
        f"This is the scenario {md.code(scenario.name)}. {md.prose(row.description)}".strip(),
        md.text(", ".join(["The symptom that it looks for", *answers.conditions(row)])) + ":",
        md.block("\nor ".join(map(str, scenario.symptom.parts()))),
        "## Run it",
        md.block(_COMMANDS.format(python=stack.python, script=SCRIPT), "sh"),
        f"{STATUSES} It also runs on releases other than the pinned {md.text(stack.column)}.",
        f"`{SCRIPT}` has the steps, `{MODELS}/model.onnx` is the model, and `{SUPPORT}` passes"
        " the options on to ONNX Runtime and compares the outputs.",
        *(["## Cause", *map(md.prose, module.cause.split("\n\n"))] if module.cause else []),
        *_history(row),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _history(row: Row) -> list[str]:
    known = releases()
    spans = [[md.text(span), md.text(outcome)] for outcome, span in answers.timeline(row, known)]
    if not spans:
        return []
    return [
        "## Recorded verdicts",
        "Each release ran with the dependencies of its day. `clean` means that the bug did not"
        " show, and `blocked` that another bug came first.",
        md.table(["On", "Verdict"], spans),
    ]
