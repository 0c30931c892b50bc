"""The commands of docs/guide.md, as they stand there."""

import re
import shlex

from casework import BROKEN, FIXED, LATEST, REPOSITORY
from reducework import operators

from quantrepro.cases.module import load_case


def test_the_guide_leads_from_a_report_to_a_regression_test(python, tmp_path):
    guide = (REPOSITORY / "docs/guide.md").read_text(encoding="utf-8")
    printed = {}
    for command in map(shlex.split, re.findall(r"(?s)```sh\n(.*?)```", guide)):
        ran = python(*command)
        assert ran.status == 0, ran.out + ran.err
        printed[command[1] if command[0] == "quantrepro" else command[0]] = ran.out

    assert list(printed) == ["export", "triage", "reduce", "new", "record", "pytest"]
    assert "resnet50_dag" in printed["triage"]
    assert operators(tmp_path / "small.onnx") == ["Concat", "Relu"]
    history = load_case(tmp_path / "cases/concat_relu.py").history.scenarios["minimal"]
    verdicts = {release: entry.verdict for release, entry in history.items()}
    assert verdicts == {BROKEN: "reproduced", FIXED: "clean", LATEST: "clean"}
    assert "3 passed" in printed["pytest"]
    assert python("ruff", "check", "--line-length=100", "--select=E,F,W", "cases").status == 0
