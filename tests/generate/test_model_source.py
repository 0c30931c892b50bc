"""A script's own lines make the very model and data that they were written from."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx import TensorProto, helper, numpy_helper

from quantrepro import normal
from quantrepro.generate.model_source import NotInlinable, inline_source
from quantrepro.generate.source import with_lists_filled
from quantrepro.guest.recipe import Recipe
from quantrepro.reduce import made_up
from quantrepro.reduce.formulas import with_formulas
from quantrepro.reduce.storage import reproducer_of

ODD_NAME = 'a"""\n{b}\\, é\''
HEAD = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]> main '
WIDE = HEAD + "(float[N,64] x) => (float[N,64] y) { a = MatMul(x, w) y = Add(a, b) }"


def rebuilt(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "onnx": onnx, "helper": helper, "numpy_helper": numpy_helper}
    exec(with_lists_filled(source), names := {**names, "TensorProto": TensorProto})
    names["save_model"]()
    return onnx.load("model.onnx"), names["BATCHES"]


def test_every_part_of_a_model_comes_back(tmp_path, monkeypatch):
    model = onnx.parser.parse_model(
        HEAD
        + """(float[N,?,3] x, seq(int64[2]) many, bool flag) => (float[] y) <float[3] c> {
            c = Constant<value = float[3] {0.1, -2.5, 3e-20}>()
            g = com.microsoft.Odd<alpha = 0.3, at = [0.5], mode = "a b", pads = [1, 2]>(x, "", c)
            y = If<
                else_branch = no () => (float[] b) <float[2] w = {3, 4}> { b = Add(g, w) },
                then_branch = yes () => (float[] a) <float[2] w = {1, 2}> { a = Add(g, w) }
            >(flag)
        }"""
    )
    model.graph.node[1].name = ODD_NAME
    arrays = {
        ODD_NAME: normal(5, 9),
        "ends": np.array([np.inf, -np.inf, np.nan, -0.0], np.float16),
        "same": np.full((40, 50), 7, np.int8),
        "words": np.array([ODD_NAME, "b"], object),
        "one": np.array(True),
    }
    model.graph.initializer.extend(map(numpy_helper.from_array, arrays.values(), arrays))
    model.graph.initializer.append(helper.make_tensor("q", TensorProto.INT4, [3], b"\x1f\2", True))
    batch = {"x": normal(2, 2, 3, scale=1e-9), "flag": np.array(False)}
    made, [fed] = rebuilt(inline_source(model, [batch], {}), tmp_path, monkeypatch)
    assert onnx.printer.to_text(made) == onnx.printer.to_text(model)
    assert made.graph.initializer == model.graph.initializer
    assert {k: (v.dtype, v.tolist()) for k, v in fed.items()} == {
        k: (v.dtype, v.tolist()) for k, v in batch.items()
    }


def wide(tmp_path):
    model = onnx.parser.parse_model(WIDE)
    arrays = {"w": abs(normal(64, 64, seed=5)) / 500, "b": normal(64, seed=6)}
    model.graph.initializer.extend(map(numpy_helper.from_array, arrays.values(), arrays))
    return reproducer_of(
        model, tmp_path, [{"x": normal(9, 64, seed=n)} for n in (7, 8)], Recipe("static")
    )


@pytest.mark.parametrize("keeps_size", [False, True])
def test_anonymous_numbers_take_one_line_each_and_need_no_run(tmp_path, monkeypatch, keeps_size):
    real = wide(tmp_path)
    seeds = made_up.seeds_of(real)
    [(anonymous, formulas)] = with_formulas(
        made_up.with_made_up_values(seeds, keeps_size, real, [*seeds]), None
    )
    proto = ir.to_proto(anonymous.model)
    source = inline_source(proto, anonymous.samples, formulas)
    made, batches = rebuilt(source, tmp_path, monkeypatch)
    assert (source.count("RandomState"), made.graph.initializer) == (4, proto.graph.initializer)
    np.testing.assert_equal(batches, anonymous.samples)


def test_real_numbers_are_replaced_only_where_the_symptom_stays(tmp_path):
    real = wide(tmp_path)

    def weight(reproducer):
        return reproducer.model.graph.initializers["w"].const_value.numpy()

    *_, (last, formulas) = with_formulas(real, lambda other: (weight(other) == weight(real)).all())
    assert (len(formulas), (weight(last) == weight(real)).all()) == (3, True)
    with pytest.raises(NotInlinable):
        inline_source(ir.to_proto(last.model), last.samples, formulas)
