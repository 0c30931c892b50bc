"""A model is built once, and again only when something that decides it has changed."""

import pytest

from quantrepro import normal, save_graph
from quantrepro.cases.module import load_case
from quantrepro.trials.models import Models
from tests.support.small_cases import HEADER, LATEST, write_case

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


READS = {
    "copied": "shutil.copyfile(SOURCE, path)",
    "loaded": "onnx.save(onnx.load(str(SOURCE)), str(path))",
    "linked": "path.symlink_to(SOURCE)",
    "hard-linked": "os.link(SOURCE, path)",
    "by another program": "subprocess.run(['cp', SOURCE, path], check=True)",
    "by native code": "source = str(SOURCE); system(f'cat {source} > {path}'.encode())",
    "found in its folder": "shutil.copyfile(max(SOURCE.parent.glob('*.onnx')), path)",
    "read on import": "path.write_bytes(CONTENT)",
}
READING = """
import ctypes, shutil
from pathlib import Path

SOURCE = Path(__file__).parent.parent.joinpath("models", "m" + ".onnx")
{constant}

@case.model()
def theirs(path):
    import onnx
    system = ctypes.CDLL(None).system
    {reading}
"""


@pytest.mark.parametrize("how", READS)
def test_a_model_is_rebuilt_when_a_file_that_it_read_changes(engine, tmp_path, how):
    for folder in ("cases", "models"):
        (tmp_path / folder).mkdir()
    constant = "CONTENT = SOURCE.read_bytes()" if how == "read on import" else ""
    write_case(tmp_path / "cases", READING.format(reading=READS[how], constant=constant))
    source, copies = tmp_path / "models/m.onnx", []
    for seed in (0, 0, 1):
        if seed and how == "found in its folder":
            source = source.with_name("newer.onnx")
        save_graph(source, "(float[2] x) => (float[2] y) { y = Add(x, w) }", w=normal(2, seed=seed))
        module = load_case(tmp_path / "cases/mine.py")
        copies.append(Models(engine).is_built(module, module.case.models["theirs"]))
        built = Models(engine).get(module, module.case.models["theirs"]) / "model.onnx"
        assert built.read_bytes() == source.read_bytes()
        assert source.stat().st_mtime > 1e9 + 1
    assert copies == [False, True, False]


def test_two_projects_with_the_same_case_each_get_their_own_model(engine, tmp_path):
    for seed, project in enumerate([tmp_path / "first", tmp_path / "second"]):
        for folder in ("cases", "models"):
            (project / folder).mkdir(parents=True)
        source = project / "models/m.onnx"
        save_graph(source, "(float[2] x) => (float[2] y) { y = Add(x, w) }", w=normal(2, seed=seed))
        case = write_case(project / "cases", READING.format(reading=READS["copied"], constant=""))
        module = load_case(case)
        built = Models(engine).get(module, module.case.models["theirs"]) / "model.onnx"
        assert built.read_bytes() == source.read_bytes()


def test_a_model_that_does_not_build_is_no_answer(quantrepro, tmp_path):
    case = write_case(tmp_path, header=HEADER.replace("MatMul(x, w)", "MatMul(x, w"))
    ran = quantrepro("run", case, "--ort", LATEST)
    [result] = ran.results
    assert (ran.status, result["verdict"]) == (3, "error")
    assert "the model matmul was not built" in result["detail"]
