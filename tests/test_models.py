"""A model is built once, and again only when something that decides it has changed."""

import pytest
from casework import HEADER, LATEST, write_case

from quantrepro.cases.module import load_case
from quantrepro.trials.models import Models

CASE = """
WIDTH = 4


def weights():
    from ._shapes import ROWS

    with open(os.path.join(os.path.dirname(__file__), "scale.txt")) as scale:
        return normal(ROWS, WIDTH) * float(scale.read())


@case.model()
def sized(path):
    save_graph(path, "(float[N,K] x) => (float[N,M] y) { y = MatMul(x, w) }", w=weights())


@case.scenario(sized, symptom=BOOM)
def it(trial):
    passes(trial)  # a comment
"""


def built(engine, folder):
    module = load_case(folder / "mine.py")
    return Models(engine).is_built(module, module.case.models["sized"])


@pytest.mark.parametrize(
    ("file", "old", "new", "kept"),
    [
        ("mine.py", "# a comment", "; print()", True),
        ("mine.py", "WIDTH = 4", "# wide\nWIDTH  =  4", True),
        ("mine.py", "WIDTH = 4", "WIDTH = 5", False),
        ("mine.py", "ROWS, WIDTH", "ROWS, WIDTH, seed=1", False),
        ("mine.py", "@case.model()\ndef sized", "@case.model(stack='1.11.0')\ndef sized", False),
        ("_shapes.py", "8", "9", False),
        ("scale.txt", "2", "3", False),
    ],
)
def test_the_key_covers_the_code_and_the_stack(engine, tmp_path, file, old, new, kept):
    (tmp_path / "_shapes.py").write_text("ROWS = 8\n")
    (tmp_path / "scale.txt").write_text("2")
    module = load_case(write_case(tmp_path, CASE))
    Models(engine).get(module, module.case.models["sized"])
    assert built(engine, tmp_path)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert built(engine, tmp_path) == kept


def test_a_model_that_does_not_build_is_no_answer(quantrepro, tmp_path):
    case = write_case(tmp_path, header=HEADER.replace("MatMul(x, w)", "MatMul(x, w"))
    ran = quantrepro("run", case, "--ort", LATEST)
    [result] = ran.results
    assert (ran.status, result["verdict"]) == (3, "error")
    assert "the model matmul was not built" in result["detail"]
