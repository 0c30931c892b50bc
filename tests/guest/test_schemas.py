"""What we hold of ORT's operators, types and options, set against the releases themselves."""

import json
import re
import subprocess

import numpy as np
import onnx
import pytest

from quantrepro.engine.job import worker_variables
from quantrepro.guest.models import is_quantized
from quantrepro.guest.numbers.operators import SIGNATURES
from quantrepro.guest.numbers.packing import NOT_IN_NUMPY, decoded
from quantrepro.guest.numbers.rounding import FLOAT_TYPES, rounding_to
from quantrepro.inputs.names import ort_names
from quantrepro.stacks.declared import stack_named
from tests.support.places import SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST

ASK = """
import inspect, json, re, pathlib, onnxruntime.quantization as q
from onnxruntime.capi import _pybind_state as state
schemas = sorted(getattr(state, "get_all_operator_schema", list)(), key=lambda s: s.since_version)
kernels = getattr(state, "get_all_opkernel_def", list)()
source = "".join(path.read_text() for path in pathlib.Path(q.__file__).parent.rglob("*.py"))
print(json.dumps({
    "inputs": {s.name: [i.name for i in s.inputs] for s in schemas if "nhwc" not in s.domain},
    "cpu": [kernel.op_name for kernel in kernels if "CPU" in kernel.provider],
    "static": list(inspect.signature(q.quantize_static).parameters)[3:],
    "dynamic": list(inspect.signature(q.quantize_dynamic).parameters)[2:],
    "extra": re.findall(r'extra_options(?:\\.get\\(|\\[)"([A-Z]\\w+)"', source),
}))
"""
NOT_FROM_A_QUANTIZER = {"QMoE", "QLinearReduceMean", "QLinearConvTranspose"}


def asked(engine, release):
    python = engine.stacks.get(stack_named(release)).python
    return json.loads(subprocess.check_output([python, "-c", ASK], env=worker_variables()))


def test_each_scale_and_zero_point_is_where_the_schema_has_it(engine):
    inputs = asked(engine, LATEST)["inputs"]
    for operator, signature in SIGNATURES.items():
        names = inputs[operator]
        places = [each for each in signature.inputs if not isinstance(each, int)]
        scales = {scale for _, scale, _ in places} | {signature.output}
        zeros = {zero for _, _, zero in places} | {signature.output and signature.output + 1}
        if operator != "QLinearConcat":  # whose inputs are one list of any length
            assert scales - {None} == places_of("scale|absmax", names), operator
            assert zeros - {None} == places_of("zero", names), operator


def places_of(pattern, names):
    return {place for place, name in enumerate(names) if re.search(pattern, name, re.IGNORECASE)}


def test_every_quantized_operator_with_a_cpu_kernel_has_a_signature(engine):
    nodes = (onnx.NodeProto(op_type=name) for name in asked(engine, LATEST)["cpu"])
    assert {n.op_type for n in nodes if is_quantized(n)} - {*SIGNATURES} <= NOT_FROM_A_QUANTIZER


@pytest.mark.parametrize("release", [BROKEN, FIXED, "1.20.1", LATEST])
def test_no_name_that_a_release_knows_is_called_misspelt(engine, release):
    found, ours = asked(engine, release), ort_names()
    standard = {schema.name for schema in onnx.defs.get_all_schemas()}
    assert set(found["cpu"]) <= {*ours["operators"].split(), *standard}
    assert set(found["extra"]) <= set(ours["extra_options"].split())
    for mode in ("static", "dynamic"):
        assert set(found[mode]) <= set(ours["options"][mode].split())


def test_list_refuses_a_misspelt_option(command):
    model = SAMPLES / "matmul.onnx"
    said = command("list", "--model", model, "--static", "--option=per_chanel=True", status=2)
    assert "Nearest: per_channel" in " ".join(said.split())


@pytest.mark.parametrize("kind", sorted(NOT_IN_NUMPY))
def test_every_code_of_a_narrow_type_is_read_as_onnx_reads_it(kind):
    content = bytes(range(256))
    count = next(n for n in (128, 256, 512, 1024) if is_size_of(content, kind, n))
    tensor = onnx.TensorProto(data_type=kind, dims=[count], raw_data=content)
    expected = onnx.numpy_helper.to_array(tensor).astype(np.float32)
    assert np.array_equal(decoded(tensor), expected, equal_nan=True)


def is_size_of(content, kind, count):
    zeros = np.zeros(count).astype(onnx.helper.tensor_dtype_to_np_dtype(kind))
    return len(onnx.numpy_helper.from_array(zeros).raw_data) == len(content)


@pytest.mark.parametrize("kind", sorted(FLOAT_TYPES))
def test_a_narrow_float_is_rounded_as_its_own_type_rounds(kind):
    values = np.random.default_rng(0).normal(size=4096) * 10.0 ** np.linspace(-3, 1, 4096)
    rounding = rounding_to(kind, 0.5)
    values = rounding.clipped(values.astype(np.float32))
    narrow = (values * 2).astype(onnx.helper.tensor_dtype_to_np_dtype(kind))
    assert np.array_equal(rounding.rounded(values), narrow.astype(np.float32) / 2)
