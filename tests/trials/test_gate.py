"""A gate passes only if the release that it names was imported and tried."""

import os
import subprocess
import sys

import pypi_simple
import pytest
from packaging.tags import platform_tags

from quantrepro.engine import engine as engine_module
from quantrepro.stacks.spec import parse_spec
from tests.support.local_index import empty_wheel, index, repack
from tests.support.small_cases import BROKEN, FIXED, LATEST, write_case, write_dag

PLUGIN = "-pquantrepro.pytest_plugin"
HERE = next(iter(platform_tags()))


@pytest.mark.parametrize(
    "tag", ["cp311-cp311-macosx_14_0_ppc", "cp311-cp311-win_ia64", f"pp310-pypy310_pp73-{HERE}"]
)
def test_a_wheel_that_cannot_run_here_fails_the_gate(quantrepro, python, tmp_path, tag):
    case, wheel = write_dag(tmp_path), empty_wheel(tmp_path, tag)
    for ran in (
        quantrepro("run", case, "--ort", wheel),
        python("pytest", PLUGIN, case, f"--ort={wheel}"),
    ):
        assert (ran.status, "cannot run here" in ran.out + ran.err) == (3, True)


@pytest.mark.parametrize(
    ("tag", "python"),
    [
        (f"cp313-cp313-{HERE}", "3.13"),
        (f"cp314-cp314t-{HERE}", "3.14t"),
        (f"cp39-abi3-{HERE}", "3.11"),
        (f"cp312-abi3-{HERE}", "3.12"),
        (f"cp312.cp313-cp312.cp313-win_ia64.{HERE}", "3.12"),
        ("py3-none-any", "3.11"),
    ],
)
def test_a_wheels_tags_choose_its_python(tmp_path, tag, python):
    assert parse_spec(str(empty_wheel(tmp_path, tag))).stacks[0].python == python


@pytest.mark.parametrize(("abi", "version"), [("cp313", "3.13"), ("cp314t", "3.14t")])
def test_a_real_wheel_for_a_newer_python_runs(quantrepro, tmp_path, abi, version):
    with pypi_simple.PyPISimple(
        os.environ.get("UV_DEFAULT_INDEX", pypi_simple.PYPI_SIMPLE_ENDPOINT)
    ) as client:
        files = client.get_project_page("onnxruntime").packages
        ours = (f for f in files if any(f"{p}." in f.filename for p in platform_tags()))
        file = next(
            f for f in ours if f.version == LATEST and f"-{abi}-" in f.filename.partition("-cp")[2]
        )
        client.download_package(file, tmp_path / file.filename)
    ran = quantrepro("run", write_dag(tmp_path), "--ort", tmp_path / file.filename)
    assert (ran.status, [(r["verdict"], r["python"]) for r in ran.results]) == (
        0,
        [("clean", version)],
    ), ran.out


def test_a_candidate_that_cannot_be_installed_is_no_answer(quantrepro, engine, tmp_path):
    def impossible(metadata):
        return metadata.replace(b"Requires-Dist:", b"Requires-Dist: numpy<1,>2\nRequires-Dist:", 1)

    wheel = repack(engine, tmp_path / "wheel", impossible, file="METADATA")
    case = write_dag(tmp_path, [(BROKEN, "reproduced"), (FIXED, "unsupported")])
    ran = quantrepro("run", case, "--ort", wheel)
    assert (ran.status, [result["verdict"] for result in ran.results]) == (3, ["error"])


def test_pytest_fails_if_a_wheel_was_given_and_no_trial_ran(python, tmp_path):
    (tmp_path / "test_other.py").write_text("def test_other():\n    assert True\n")
    ran = python("pytest", PLUGIN, ".", f"--ort={empty_wheel(tmp_path, 'py3-none-any')}")
    assert (ran.status, "No trial ran" in ran.out) == (3, True)
    assert python("pytest", PLUGIN, ".").status == 0


def test_a_shard_without_trials_fails(quantrepro, tmp_path):
    ran = quantrepro("run", write_dag(tmp_path), "--ort", BROKEN, "--shard", "2/2")
    assert (ran.status, "No trial ran" in ran.out, ran.results) == (3, True, [])


def test_a_release_without_a_wheel_for_the_platform_fails_unless_expected(python, tmp_path):
    def only_for_a_mac(path):
        name = "onnxruntime-1.20.1-cp311-cp311-macosx_14_0_ppc.whl"
        found = path.endswith("/onnxruntime/")
        return (
            (200, "text/html", f'<a href="/{name}">{name}</a>') if found else (404, "text/html", "")
        )

    with index(only_for_a_mac) as (address, _):
        variables = {"UV_INDEX": f"http://{address}/simple", "QUANTREPRO_CACHE": tmp_path / "cache"}

        def statuses(recorded, ort):
            case = write_dag(tmp_path, [("1.20.1", recorded), (LATEST, "clean")])
            run = python("quantrepro", "run", case, "--ort", ort, **variables)
            assert [r["no_wheel"] for r in run.results if r["ort"] == "1.20.1"] == [True]
            report = python("quantrepro", "report")
            return (
                run.status,
                report.status,
                python("pytest", PLUGIN, case, f"--ort={ort}", **variables).status,
            )

        assert statuses("clean", "1.20.1") == (3, 3, 1)
        assert statuses("unsupported", "1.20.1") == (3, 3, 3)  # no trial ran at all


def test_a_skip_that_the_history_expects_passes(quantrepro, tmp_path):
    ran = quantrepro("run", write_dag(tmp_path, [("1.6.0", "unsupported")]), "--ort", "1.6.0")
    assert (ran.status, ran.results[0]["status"]) == (0, "skipped")


def test_an_import_that_hangs_is_an_error(command, engine, monkeypatch, tmp_path):
    def hanging(source):
        return b"import time; time.sleep(600)\n" + source

    wheel = repack(engine, tmp_path / "wheel", hanging, file="quantization/__init__.py")
    monkeypatch.setattr(engine_module, "LEAST_IMPORT_SECONDS", 1)
    scenario = "@case.scenario(matmul, symptom=BOOM, seconds=2)\ndef it(trial):\n    passes(trial)"
    printed = command("run", f"{write_case(tmp_path, scenario)}::it", "--ort", wheel, status=3)
    assert "passed its limit of 2 s" in printed


@pytest.mark.parametrize("verb", ["run", "record"])
@pytest.mark.slow
def test_a_reader_that_leaves_early_costs_no_file(tmp_path, verb):
    case = write_dag(tmp_path, [(BROKEN, "reproduced")])
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "quantrepro", verb, case, f"--ort={BROKEN},{FIXED}"]
    done = subprocess.run(command, cwd=tmp_path, stdout=writing, stderr=writing)
    os.close(writing)
    written = "quantrepro-report/report.md" if verb == "run" else "dag.history.toml"
    assert (done.returncode, "clean" in (tmp_path / written).read_text("utf-8")) == (141, True)
