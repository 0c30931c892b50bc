"""A user's own tests with the `ort_release` fixture, and the manual's page for them."""

import re
import shlex
import shutil

import pytest

from tests.support.places import SAMPLES
from tests.support.small_cases import FIXED, LATEST
from tests.support.small_models import save_mlp
from tests.support.small_scripts import write_script

TESTS = """
import enum
import numpy as np

QuantType = enum.Enum("QuantType", "QUInt8")
UINT8 = {"weight_type": QuantType.QUInt8, "activation_type": "QUInt8"}

def test_healthy(ort_release):
    batches = ({"x": rows} for rows in np.load("x.npy"))
    model = ort_release.quantize("m.onnx", "static", data=batches, eval_data="x.npy", **UINT8)
    model.assert_sound()
    assert len(model.actual) == len(model.batches) == 4
    np.testing.assert_allclose(model.actual, model.expected, atol=0.1)

def test_own_assertion(ort_release):
    model = ort_release.quantize("m.onnx", "dynamic", data={"x": np.ones((2, 16), "f")})
    assert model.measured["size ratio"] < 0.01

def test_collapse(ort_release):
    ort_release.quantize("the detector.onnx", "static", **UINT8).assert_sound()

def test_too_new_to_load(ort_release):
    ort_release.load("q.onnx", reference="new.onnx").assert_sound()

def test_four_bits(ort_release):
    ort_release.quantize("m.onnx", "nbits", block_size=16).assert_sound()

def test_slip(ort_release):
    ort_release.quantize("absent.onnx", "dynamic")
"""


@pytest.fixture
def project(command, tmp_path):
    write_script(tmp_path, 'pytest_plugins = ["quantrepro.pytest_plugin"]', "conftest.py")
    write_script(tmp_path, TESTS, "test_mine.py")
    shutil.copy(SAMPLES / "detector.onnx", tmp_path / "the detector.onnx")
    save_mlp(tmp_path / "m.onnx")
    save_mlp(tmp_path / "new.onnx", opset=21)
    recipe = ["--dynamic", "--option=weight_type=QUInt8"]
    command("triage", "new.onnx", *recipe, "--ort=latest", "--save=q.onnx")


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("workers", [pytest.param(0, marks=pytest.mark.thorough), 2])
def test_each_test_runs_on_each_release_and_a_failure_leads_to_triage(python, command, workers):
    ran = python("pytest", f"--ort={FIXED},latest", f"-n{workers}", "-rA", COLUMNS=300)
    outcomes = {
        (name, release): outcome
        for outcome, name, release in re.findall(
            r"(?m)^(\w+) \S+::test_(\w+)\[ort-(.+?)\]", ran.out
        )
    }
    assert outcomes == {
        **{("healthy", release): "PASSED" for release in (FIXED, LATEST)},
        **{
            (n, r): "FAILED" for n in ("own_assertion", "collapse", "slip") for r in (FIXED, LATEST)
        },
        ("too_new_to_load", FIXED): "FAILED",
        ("too_new_to_load", LATEST): "PASSED",
        ("four_bits", LATEST): "PASSED",
    }
    assert (ran.status, "1 skipped" in ran.out) == (1, True)
    assert re.search(r"E +assert 0\.\d+ < 0\.01", ran.out)
    assert f"On ORT {LATEST}, a collapse at Concat" in ran.out
    assert "guard.py" not in ran.out.partition("short test summary")[0]
    commands = [shlex.split(line)[1:] for line in re.findall("(?m)^quantrepro triage .*", ran.out)]
    assert len(commands) == 5
    for words in commands if workers else ():
        said = command(*words, "--spans-only")
        assert ("It shows on" in " ".join(said.split())) or "m.onnx" in words


@pytest.mark.usefixtures("project")
def test_the_latest_release_is_the_default_and_skipping_all_is_no_pass(python):
    ran = python("pytest", "-v", "-k", "four_bits")
    assert (ran.status, re.findall(r"\[ort-(.+)\] PASSED", ran.out)) == (0, [LATEST])
    assert python("pytest", "-k", "four_bits", f"--ort={FIXED}").status == 3
