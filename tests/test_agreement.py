"""Every way to a verdict gives the same verdict and the same figure, on real releases."""

import json
import platform
import re
import xml.etree.ElementTree as ET

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from tests.support.buggy_models import UINT8, run_script, save_dag
from tests.support.small_cases import BROKEN, FIXED, LATEST

FIGURE = "relative error"
THOROUGH = pytest.mark.thorough


def figure(value):
    """To the six digits that a script prints."""
    return None if value is None else float(f"{float(value):.6g}")


def from_lines(path):
    lines = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return {line["ort"]: (line["verdict"], figure(line["measured"].get(FIGURE))) for line in lines}


def from_junit(path):
    found = {}
    for test in ET.parse(path).iter("testcase"):
        said = {each.get("name"): each.get("value") for each in test.iter("property")}
        found[said["stack"].removeprefix("ort-")] = said["verdict"], figure(said.get(FIGURE))
    return found


def from_script(done):
    shows = done.returncode < 0 or done.returncode == 1
    passes = done.returncode == 0 and "The bug does not show" in done.stdout
    printed = re.search(rf"(?m)^{FIGURE}: (\S+)$", done.stderr)
    return "reproduced" if shows else "clean" if passes else done, figure(printed and printed[1])


@pytest.fixture
def agreed(command, python, engine, tmp_path):
    """Reduce a model on the first release, check that all agree, and return what they say."""

    def run(model, options, releases, match=()):
        command("reduce", model, *options, *match, f"--ort={releases[0]}", "-o", "small.onnx")
        saved = json.loads((tmp_path / "small.json").read_text())
        same = [f"--option={key}={value}" for key, value in saved["options"].items()]
        same += [] if saved["mode"] == "optimizer" else [f"--{saved['mode']}"]
        same += [] if saved["judged"] else [f"--tolerance={saved['tolerance']}"]
        same += ["--data=small.npz", *match]
        ort = f"--ort={','.join(releases)}"
        reported = [f"--reported={releases[0]}", "--spans-only"]
        command("triage", "small.onnx", *same, *reported, ort, "--json=triage.jsonl")
        command("new", "mine", "--from=small.onnx", ort)
        command("run", "cases", ort, "--json=run.jsonl")
        python("pytest", "-pquantrepro.pytest_plugin", "cases", ort, "--junitxml=junit.xml")
        command("export", "cases/mine.py", "--out=export")
        answers = {
            "run": from_lines(tmp_path / "run.jsonl"),
            "pytest": from_junit(tmp_path / "junit.xml"),
            **{
                script: {r: from_script(run_script(engine, tmp_path / script, r)) for r in releases}
                for script in ("small.py", "export/repro.py")
            },
        }
        triaged = from_lines(tmp_path / "triage.jsonl")
        # small.py measures no error but for wrong numbers, and then that of the output which had
        # the bug. On another release, another output may be the worst.
        several = len(onnx.load(tmp_path / "small.onnx").graph.output) > 1
        figures = {r: (own, triaged[r][1]) for r, (_, own) in answers["small.py"].items()}
        assert all(own <= worst for own, worst in figures.values() if None not in (own, worst))
        may_be_lower = several and figures[releases[0]][0] == figures[releases[0]][1]
        if saved["symptom"]["kind"] != "wrong numbers" or may_be_lower:
            answers["small.py"] = {
                r: (v, triaged[r][1]) for r, (v, _) in answers["small.py"].items()
            }
        assert answers == dict.fromkeys(answers, triaged)
        return [triaged[release] for release in releases]

    return run


def an_exception(path):
    save_dag(path)
    return ["--static"], (BROKEN, FIXED)


def a_load_failure(path):
    graph = "(float[N,1,4,4] x) => (float[N,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, w=normal(2, 1, 1, 1))
    return ["--dynamic", "--option=weight_type=QInt8"], (FIXED, LATEST)


def a_crash(path):
    """The optimizer turns negative values into zero, and they are divisors."""
    if platform.machine() != "x86_64":
        pytest.skip("other CPUs divide by zero")
    graph = """(int8[2,2] q) => (int32[4] y) {
        real = DequantizeLinear(q, scale)
        flat = Reshape(real, shape)
        divisor = Cast<to=6>(flat)
        y = Div(numerator, divisor)
    }"""
    weights = {"scale": np.float32(1), "shape": np.array([4]), "numerator": np.int32(700)}
    save_graph(path, graph, weights, opset=13)
    np.save(path.with_suffix(".npy"), np.array([[-3, 5], [7, -9]], np.int8))
    return ["--data", path.with_suffix(".npy")], (BROKEN, "1.10.0")


def a_warning(path):
    graph = """(float[N,M,4] x) => (float[N,M,4] y) {
        shape = Shape(x)
        same = Reshape(x, shape)
        y = MatMul(same, w)
    }"""
    save_graph(path, graph, w=normal(4, 4))
    return ["--static", *UINT8], (BROKEN, FIXED), ["--match=ReduceMin"]


def wrong_numbers_from_the_quantizer(path):
    """The Relu is dropped."""
    graph = "(float[N,3,4,4] x) => (float[N,4,4,4] y) { a = Conv(x, w) y = Relu(a) }"
    save_graph(path, graph, w=normal(4, 3, 1, 1))
    symmetric = ["--option=ActivationSymmetric=True", "--option=quant_format=QOperator"]
    return ["--static", *UINT8, *symmetric], (BROKEN, FIXED)


def wrong_numbers_from_the_optimizer(path):
    graph = "(int8[4,8] q) => (float[32] y) { r = DequantizeLinear(q, scale) y = Reshape(r, to) }"
    save_graph(path, graph, opset=13, scale=np.float32(0.5), to=np.array([32]))
    return [], (BROKEN, "1.10.0")


@pytest.mark.parametrize(
    "save",
    [
        an_exception,
        a_load_failure,
        a_crash,
        a_warning,
        wrong_numbers_from_the_quantizer,
        wrong_numbers_from_the_optimizer,
    ],
)
def test_all_agree_on_a_failing_and_a_passing_release(agreed, tmp_path, save):
    failing, passing = agreed("model.onnx", *save(tmp_path / "model.onnx"))
    assert (failing[0], passing[0]) == ("reproduced", "clean")
    assert passing[1] < 0.2
    assert (failing[1] is not None) == save.__name__.startswith(("wrong", "a_warning"))


def random_model(path, chance):
    """A MatMul and up to three more nodes, with one to three outputs, and its batches."""
    rows = chance.choice(["N", "3"])
    lines, weights = ["t0 = MatMul(x, w0)"], {"w0": chance.normal(size=(6, 6))}
    for n in range(1, chance.integers(2, 5)):
        x, y = (f"t{chance.integers(n)}" for _ in "xy")
        calls = [f"Tanh({x})", f"Add({x}, {y})", f"Softmax({x})", f"MatMul({x}, w{n})"]
        lines.append(f"t{n} = {chance.choice(calls)}")
        if f"w{n}" in lines[-1]:
            weights[f"w{n}"] = chance.normal(size=(6, 6)) * 10.0 ** chance.integers(-2, 3)
    outputs = [f"float[{rows},6] t{n}" for n in sorted({len(lines) - 1, chance.integers(2)})]
    if chance.random() < 0.5:
        lines.append("label = ArgMax<axis=1>(t0)")
        outputs.append(f"int64[{rows},1] label")
    graph = f"(float[{rows},6] x) => ({', '.join(outputs)}) {{ {' '.join(lines)} }}"
    save_graph(path, graph, {name: value.astype("f") for name, value in weights.items()})
    scales = 10.0 ** chance.permutation([1, 0, -1, -3])[: chance.integers(2, 5)]
    batches = {f"{n}/x": chance.normal(size=(3, 6)) * scale for n, scale in enumerate(scales)}
    np.savez(path.with_suffix(".npz"), **batches)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=THOROUGH) for n in (2, 3))])
def test_all_agree_on_random_graphs_options_and_data(agreed, tmp_path, seed):
    chance = np.random.default_rng(seed)
    random_model(tmp_path / "model.onnx", chance)
    static = ["--static", *UINT8, f"--option=quant_format={chance.choice(['QDQ', 'QOperator'])}"]
    dynamic = ["--dynamic", f"--option=weight_type={chance.choice(['QInt8', 'QUInt8'])}"]
    options = [*(static, dynamic)[seed % 2], f"--option=reduce_range={chance.random() < 0.5}"]
    # Any rounding is over this tolerance, and the timeout keeps the graph as it was drawn.
    options += ["--data=model.npz", "--tolerance=1e-6", "--timeout=1e-9"]
    older, latest = agreed("model.onnx", options, (FIXED, LATEST))
    assert (older[0], latest[0], latest[1] > 1e-6) == ("reproduced", "reproduced", True)


def test_batches_of_uneven_scale_have_one_measure(agreed, tmp_path):
    """The small batch rounds to zero: its own error is 1, and that of both together is small."""
    graph = "(float[4,4] x) => (float[4,4] y) { y = MatMul(x, w) }"
    save_graph(tmp_path / "model.onnx", graph, w=np.eye(4, dtype="f"))
    batches = np.stack([normal(4, 4), normal(4, 4) / 1000])
    np.save(tmp_path / "x.npy", batches)
    options = ["--static", *UINT8, "--data=x.npy", "--tolerance=0.001", "--timeout=1e-9"]
    options += ["--no-anonymize"]
    [(_, error)] = agreed("model.onnx", options, [LATEST])
    step = (batches.max() - batches.min()) / 255
    rounded = np.round(batches / step) * step
    assert error == pytest.approx(np.linalg.norm(rounded - batches) / np.linalg.norm(batches), 0.05)
