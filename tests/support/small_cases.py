"""Small cases for tests to write, around real bugs and real releases."""

import shutil
from textwrap import dedent

import pytest

BROKEN, FIXED, LATEST = "1.11.0", "1.13.1", "1.32.0"
"""Releases on either side of the bug in `DAG`, and the newest."""

HEADER = f'''"""A case of the tests.

It has no cause.
"""
import os, signal, subprocess, sys, time
from quantrepro import *

case = Case(url=None, reported_on="{FIXED}")
BOOM = Raises("RuntimeError", "boom", inside="explode")
X = normal(4, 8)


def explode():
    raise RuntimeError("boom")


def passes(trial):
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), X)


@case.model()
def matmul(path):
    save_graph(path, "(float[N,8] x) => (float[N,4] y) {{ y = MatMul(x, w) }}", w=normal(8, 4))


@case.scenario(matmul, symptom=BOOM)
def first(trial):
    explode()
'''

DAG = f'''"""The Relu behind a Concat breaks the graph."""
from quantrepro import *

case = Case(url=None, reported_on="{BROKEN}")
NOT_A_DAG = Raises("AssertionError", "Graph is not a DAG", inside="topological_sort")


@case.model()
def concat_relu(path):
    graph = """(float[1,3,4,4] x) => (float[1,2,4,4] y) {{
        a = Conv(x, wa)
        b = Conv(x, wb)
        joined = Concat<axis=1>(a, b)
        positive = Relu(joined)
        y = Conv(positive, w)
    }}"""
    branches = dict(wa=normal(2, 3, 1, 1), wb=normal(2, 3, 1, 1, seed=1))
    save_graph(path, graph, branches, w=normal(2, 4, 1, 1))


@case.scenario(concat_relu, symptom=NOT_A_DAG)
def minimal(trial):
    options = dict(quant_format="QDQ", activation_type="QUInt8", weight_type="QUInt8")
    trial.assert_close(trial.quantize_static([normal(1, 3, 4, 4)], **options))
'''


def write_case(folder, scenarios="", name="mine", header=HEADER):
    path = folder / f"{name}.py"
    path.write_text(f"{header}\n\n{dedent(scenarios)}", encoding="utf-8")
    return path


def write_dag(folder, spans=((BROKEN, "reproduced"), (FIXED, "clean"))):
    """The DAG case, with a history that by default is right."""
    rows = ", ".join(f'{{ on = "{on}", verdict = "{verdict}" }}' for on, verdict in spans)
    releases = " ".join(on for on, _ in spans)
    history = f'format = 1\nreleases = "{releases}"\n[scenarios]\nminimal = [{rows}]\n'
    (folder / "dag.history.toml").write_text(history)
    return write_case(folder, name="dag", header=DAG)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")
