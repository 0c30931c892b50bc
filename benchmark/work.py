"""The benchmark's work: tiny reproducers, as cases for quantrepro and as models for its peers."""

from pathlib import Path

from quantrepro.cases.module import load_case

RELEASES = ("1.8.1", "1.11.0", "1.14.1", "1.18.1", "1.23.2", "1.32.0")
REPRODUCERS = 20

_CALLS = {
    "static": 'quantize_static([X], activation_type="QUInt8", weight_type="QUInt8")',
    "dynamic": 'quantize_dynamic(weight_type="QUInt8")',
}
_CASE = '''"""A tiny network."""
from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="{release}")
WRONG = WrongNumbers("wrong")


@case.model()
def network(path):
    graph = """(float[N,16] x) => (float[N,8] y) {{
        a = MatMul(x, w1)
        b = Add(a, bias)
        c = Relu(b)
        y = MatMul(c, w2)
    }}"""
    save_graph(path, graph, w1=normal(16, 32, seed={seed}), bias=normal(32), w2=normal(32, 8))
'''
_SCENARIO = """

@case.scenario(network, symptom=WRONG, documents={{"{release}": "clean"}})
def copy_{copy}(trial):
    X = normal(4, 16)
    trial.assert_close(trial.{call}, X, symptom=WRONG)
"""


def write_cases(folder: Path, copies: int = 1) -> list[Path]:
    """A module for each reproducer, with its scenario `copies` times."""
    folder.mkdir()
    for seed in range(REPRODUCERS):
        kind = list(_CALLS)[seed % 2]
        text = _CASE.format(release=RELEASES[0], seed=seed)
        for copy in range(copies):
            text += _SCENARIO.format(release=RELEASES[0], copy=copy, call=_CALLS[kind])
        (folder / f"{kind}_{seed}.py").write_text(text)
    return sorted(folder.glob("*.py"))


def write_models(cases: list[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    for case in cases:
        load_case(case).case.models["network"].build(folder / f"{case.stem}.onnx")
    return sorted(folder.iterdir())
