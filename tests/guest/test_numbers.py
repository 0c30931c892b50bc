"""The judge of numbers on real releases: faults, collapses, ordinary loss, and nothing learnt."""

import json

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.cases.module import load_case
from quantrepro.core.cpu import native_cpu
from quantrepro.guest.numbers.faults import optimizers_cause
from quantrepro.stacks.spec import parse_spec
from quantrepro.trials.plan import plan
from quantrepro.trials.runner import Runner
from tests.support.buggy_models import operators, run_script, save_dag
from tests.support.places import SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST
from tests.support.small_models import DYNAMIC, STATIC, edit, save_mlp

ATTENTION = """(float[N,16] x, float[N,16] mask) => (float[N,16] y) {
    scores = MatMul(x, w)
    kept = Sub(mask, one)
    penalty = Mul(kept, huge)
    masked = Add(scores, penalty)
    shares = Softmax(masked)
    mixed = MatMul(shares, w)
    y = Add(mixed, x)
}"""

PRE_PROCESSED = '''"""A stand-in for pre-processing makes the weights a tenth larger."""
from quantrepro import Case, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)
WRONG = WrongNumbers("the quantizer is at fault in the outputs: pre-processing changes them")
GRAPH = "(float[4,8] x) => (float[4,8] y) { y = MatMul(x, w) }"

@case.model()
def product(path):
    save_graph(path, GRAPH, w=normal(8, 8))
    save_graph(path.with_name("prepared.onnx"), GRAPH, w=normal(8, 8) * 1.1)

@case.scenario(product, symptom=WRONG)
def it(trial):
    reference = trial.run_reference([normal(4, 8, seed=1)])
    prepared = trial.model.with_name("prepared.onnx")
    trial.assert_sound(trial.quantize_dynamic(prepared, weight_type="QUInt8"), reference)
'''


def save_attention(path, huge):
    constants = {"one": np.float32(1), "huge": np.float32(huge)}
    save_graph(path, ATTENTION, constants, w=normal(16, 16, scale=0.5), opset=13)


def test_a_detector_whose_confidences_are_lost_has_collapsed(ask):
    answer = ask(SAMPLES / "detector.onnx", "--static", remedies=True)
    assert answer.flaw == ("collapse", "Concat", "its inputs share one range")
    assert (answer["verdict"], answer["known"]) == (
        "reproduced",
        ["detector_scores_zero.CONFIDENCES_LOST"],
    )
    assert answer["measured"]["relative error"] < 0.01
    assert "nothing of `conf`" in answer.said
    assert "come from `xy`" in answer.said
    assert "op_types_to_quantize=['Conv']" in answer["remedies"]
    assert all(cure["measured"]["size ratio"] < 1 for cure in answer["cures"])


def test_outputs_of_another_length_are_compared_by_their_content(ask):
    for limit in ([], ["--tolerance=0.5"]):
        answer = ask(SAMPLES / "ragged.onnx", "--dynamic", "--data", SAMPLES / "ragged.npz", *limit)
        assert answer["verdict"] == "reproduced"
        assert answer["measured"]["relative error"] == pytest.approx(1)


def test_labels_are_compared_by_agreement(ask):
    answer = ask(SAMPLES / "label.onnx", "--static")
    assert (answer["verdict"], answer.flaw[2]) == ("reproduced", "an offset sets the range")
    assert answer["measured"]["labels that agree"] < 0.3


@pytest.mark.parametrize("limit", [[], ["--tolerance=0.05"]])
def test_integers_are_compared_by_value(ask, limit):
    answer = ask(SAMPLES / "intout.onnx", *DYNAMIC, *limit)
    assert answer["verdict"] == "clean"
    assert 0.002 < answer["measured"]["relative error"] < 0.02


@pytest.mark.parametrize("limit", [[], ["--tolerance=0.5"]])
@pytest.mark.parametrize(
    ("last", "why"), [(None, "is empty"), ("Exp(big)", "overflows"), ("Sub(t, t)", "is all zero")]
)
def test_nothing_compared_is_not_clean(ask, tmp_path, last, why, limit):
    graph = f"(float[N,8] x) => (float[N,8] y) {{ t = MatMul(x, w) big = Add(t, b) y = {last} }}"
    if last:
        save_graph(tmp_path / "m.onnx", graph, w=normal(8, 8), b=np.float32(1000))
    answer = ask("m.onnx" if last else SAMPLES / "empty.onnx", "--dynamic", *limit, status=3)
    assert answer["verdict"] == "unexplained"
    assert f"nothing was compared: on this data, `y` {why}" in answer.said


def test_almost_nothing_quantized_is_not_clean(ask, tmp_path):
    graph = "(float[N,8,4,4] x) => (float[N,16,2,2] y) { a = Conv(x, big) y = MatMul(a, small) }"
    save_graph(tmp_path / "m.onnx", graph, big=normal(16, 8, 3, 3), small=normal(2, 2))
    answer = ask("m.onnx", *DYNAMIC, "--option=op_types_to_quantize=MatMul", status=3)
    assert answer["verdict"] == "unexplained"
    assert "almost nothing was quantized" in answer["detail"]
    assert "those of Conv" in answer["detail"]


@pytest.mark.parametrize("bias", [1, 0.05])
def test_a_lost_beta_is_the_quantizers_fault_however_small_the_error(ask, tmp_path, bias):
    (tmp_path / "m.onnx").write_bytes((SAMPLES / "gemm_beta.onnx").read_bytes())
    edit(tmp_path / "m.onnx", "b", lambda old: old * bias**0.5)
    answer = ask("m.onnx", *STATIC)
    assert answer.flaw == ("quantizer", "Gemm", "its beta is lost")
    assert answer["known"] == ["gemm_beta_lost.BETA_LOST"]
    assert (answer["measured"]["relative error"] < 0.3) == (bias < 1)


@pytest.mark.parametrize("huge", [10000, 3.4e38])
def test_the_attention_mask_is_known_and_cured(ask, tmp_path, huge):
    save_attention(tmp_path / "m.onnx", huge)
    answer = ask("m.onnx", *STATIC, remedies=True)
    assert answer.flaw[:2] == ("collapse", "Softmax")
    assert answer["known"] == ["attention_mask.SCORES_LOST"]
    assert "come from `huge` (a constant)" in answer.said
    assert any("Softmax_shares" in change for change in answer["remedies"])
    assert 1 < len(answer["remedies"]) <= 4


def test_a_remedys_python_makes_the_model_that_was_checked(ask, engine, tmp_path):
    save_graph(
        tmp_path / "model.onnx",
        "(float[N,16] x) => (float[N,4] y) { y = MatMul(x, w) }",
        w=normal(16, 4) * np.float32([1000, 1, 1, 1]),
    )
    answer = ask("model.onnx", *DYNAMIC, remedies=True)
    assert answer.flaw == ("collapse", "MatMul", "one scale covers the whole weight")
    [cure] = [cure for cure in answer["cures"] if "reduce_range=True" in cure["change"]]
    (tmp_path / "paste.py").write_text(f"import os\nos.chdir({str(tmp_path)!r})\n{cure['python']}")
    assert run_script(engine, tmp_path / "paste.py", LATEST).returncode == 0
    pasted = ask("quantized.onnx", "--reference=model.onnx")
    assert (pasted["verdict"], pasted["measured"]) == ("clean", cure["measured"])


def lose_alpha(node):
    if node.op_type.endswith("LeakyRelu"):
        del node.attribute[:]


FAULTS = {
    "a weight's scale": ({"weight": "second_scale", "change": lambda s: s * 1.1}, "MatMul", ""),
    "a zero point": ({"weight": "second_zero_point", "change": lambda z: z + 9}, "MatMul", ""),
    "an attribute": ({"nodes": lose_alpha}, "LeakyRelu", "its alpha is lost"),
    "a coarse range": (
        {"weight": "y_scale", "change": lambda s: s * 12},
        "MatMul",
        "its range is too wide",
    ),
    "a narrow range": (
        {"weight": "y_scale", "change": lambda s: s / 2},
        "MatMul",
        "its range is too narrow",
    ),
}


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named(ask, tmp_path, form, fault):
    save_mlp(tmp_path / "m.onnx", opset=13)
    made = ask("m.onnx", *STATIC, f"--option=quant_format={form}", "--data=x.npy", "--save=q.onnx")
    assert made["verdict"] == "clean"
    change, operator, cause = FAULTS[fault]
    edit(tmp_path / "q.onnx", **change)
    answer = ask("q.onnx", "--reference=m.onnx", "--data=x.npy")
    assert answer.flaw == ("quantizer", operator, cause)
    assert (answer["verdict"], answer["measured"]["relative error"] < 0.5) == ("reproduced", True)


def test_a_fault_is_found_among_tensors_that_were_renamed(ask, tmp_path):
    save_mlp(tmp_path / "m.onnx", opset=13)
    ask("m.onnx", *STATIC, "--data=x.npy", "--save=q.onnx")

    def rename(node):
        for names in (node.input, node.output):
            names[:] = [
                f"t_{n}" if n.startswith(("hidden", "bent")) and n not in kept else n for n in names
            ]

    kept = {tensor.name for tensor in onnx.load(tmp_path / "q.onnx").graph.initializer}
    edit(tmp_path / "q.onnx", nodes=rename)
    assert ask("q.onnx", "--reference=m.onnx", "--data=x.npy")["verdict"] == "clean"
    edit(tmp_path / "q.onnx", "second_scale", lambda scale: scale * 1.15)
    assert ask("q.onnx", "--reference=m.onnx", "--data=x.npy").flaw[0] == "quantizer"


def test_one_fault_is_found_in_a_deep_model_whose_rounding_adds_up(ask, tmp_path):
    layers = [
        f"p{n} = MatMul(t{n}, w{n}) a{n} = Tanh(p{n}) t{n + 1} = Add(t{n}, a{n})" for n in range(30)
    ]
    weights = {f"w{n}": normal(32, 32, seed=n, scale=0.1) for n in range(30)}
    save_graph(
        tmp_path / "m.onnx",
        f"(float[8,32] t0) => (float[8,32] t30) {{ {' '.join(layers)} }}",
        weights,
    )
    sound = ask("m.onnx", *STATIC, "--save=q.onnx")
    assert (sound["verdict"], sound["measured"]["relative error"] > 0.04) == ("clean", True)
    edit(tmp_path / "q.onnx", "w17_scale", lambda scale: scale * 1.4)
    answer = ask("q.onnx", "--reference=m.onnx")
    assert (answer.flaw[:2], answer["flaws"][0]["tensor"]) == (("quantizer", "MatMul"), "p17")
    assert answer["measured"]["relative error"] < 2 * sound["measured"]["relative error"]


def test_a_wrong_model_that_went_into_the_quantizer_is_found(engine, tmp_path):
    case = tmp_path / "mine.py"
    case.write_text(PRE_PROCESSED)
    [trial] = plan({(module := load_case(case)): [module.scenario("it")]}, parse_spec(LATEST))
    assert Runner(engine).run(trial).verdict == "reproduced"


def test_the_optimizer_is_told_from_the_quantizer(ask, tmp_path):
    graph = "(int8[4,8] q) => (float[32] y) { r = DequantizeLinear(q, scale) y = Reshape(r, to) }"
    save_graph(tmp_path / "q.onnx", graph, opset=13, scale=np.float32(0.5), to=np.array([32]))
    answer = ask("q.onnx")
    assert answer.flaw == ("optimizer", "Reshape", "negative values become zero")
    assert answer["known"] == ["negatives_become_zero.CLAMPED"]


def test_a_kernel_is_told_from_the_quantizer(ask, tmp_path):
    """Every weight is the code 10, less the zero point of 8, at a scale of 0.5."""
    graph = "(float[N,512] x) => (float[N,4] y) {{ y = {} }}".format
    save_graph(tmp_path / "m.onnx", graph("MatMul(x, w)"), w=np.ones((512, 4), "f"))
    product = "com.microsoft.MatMulNBits<K=512, N=4, bits=4, block_size=512>(x, w_Q4, w_scales)"
    codes, scales = np.full((4, 1, 256), 0xAA, np.uint8), np.full(4, 0.5, "f")
    save_graph(tmp_path / "q.onnx", graph(product), w_Q4=codes, w_scales=scales)
    answer = ask("q.onnx", "--reference=m.onnx", "--ort=1.26.0,latest")
    assert answer.verdicts == {"1.26.0": "reproduced", LATEST: "clean"}
    assert answer.lines["1.26.0"]["detail"].startswith("a kernel is at fault in MatMul")


@pytest.mark.parametrize("recipe", [["--dynamic"], ["--static"]])
def test_saturation_is_a_kernels_fault_on_the_cpus_that_have_it(ask, tmp_path, recipe):
    graph = "(float[N,16] x) => (float[N,8] y) { y = MatMul(x, w) }"
    save_graph(tmp_path / "m.onnx", graph, w=np.sign(normal(16, 8)))
    answer = ask("m.onnx", *recipe, remedies=True)
    if native_cpu().fits({"avx2": True, "vnni": False}):
        assert answer.flaw == ("kernel", "MatMul", "sums of int8 products saturate")
        assert answer["known"] == ["saturated_sums.SATURATED"]
        assert "reduce_range=True" in answer["remedies"]
    else:
        assert answer["verdict"] == "clean"


@pytest.mark.parametrize(
    ("body", "recipe"),
    [
        ("p = Transpose(x) q = MatMul(p, x) y = MatMul(x, q)", ["--static"]),
        (
            """y = If(yes) <
                then_branch = a () => (float[16,16] p) { p = MatMul(x, w) },
                else_branch = b () => (float[16,16] q) { q = Identity(x) }
            >""",
            ["--dynamic", '--option=extra_options={"EnableSubgraph": true}'],
        ),
    ],
    ids=["of activations", "in a subgraph"],
)
def test_saturation_is_not_blamed_on_the_optimizer_or_the_quantizer(ask, tmp_path, body, recipe):
    graph = f"(float[16,16] x) => (float[16,16] y) {{ {body} }}"
    save_graph(tmp_path / "m.onnx", graph, w=np.sign(normal(16, 16)), yes=np.array(True))
    np.save(tmp_path / "x.npy", np.sign(normal(2, 16, 16, seed=1)))
    answer = ask("m.onnx", "--data=x.npy", *recipe)
    saturates = native_cpu().fits({"avx2": True, "vnni": False})
    assert answer["known"] == ["saturated_sums.SATURATED"] * saturates
    assert answer["verdict"] == ("reproduced" if saturates else "clean")


def test_outputs_that_are_all_lost_are_not_taken_for_clamped_ones():
    negative, mixed = np.float32([-3, -2, -1]), np.float32([-3, -2, 1])
    assert optimizers_cause([mixed.clip(0)], [mixed]) == "negative values become zero"
    assert optimizers_cause([negative * 0], [negative]) is None


def test_ordinary_loss_in_a_float16_model_is_no_fault(ask, tmp_path):
    """Its float weights stay for the Gather, so it has more float16 tensors than before."""
    graph = """(float16[N,32] x) => (float16[N,32] y) {
        product = MatMul(x, w)
        row = Gather(w, index)
        y = Add(product, row)
    }"""
    save_graph(tmp_path / "m.onnx", graph, w=normal(32, 32).astype("e"), index=np.array(5))
    answer = ask("m.onnx", "--nbits")
    assert answer["verdict"] == "clean"
    assert answer["measured"]["relative error"] > 0.03


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_four_bit_weights_in_a_subgraph_may_err_as_four_bits_do(ask, tmp_path, form):
    graph = """(float[N,32] x) => (float[N,32] y) {
        y = If(yes) <
            then_branch = a () => (float[N,32] p) { p = MatMul(x, w) },
            else_branch = b () => (float[N,32] q) { q = Identity(x) }
        >
    }"""
    save_graph(tmp_path / "m.onnx", graph, opset=21, w=normal(32, 32), yes=np.array(True))
    answer = ask("m.onnx", "--nbits", f"--option=quant_format={form}")
    assert answer["verdict"] == "clean"
    assert answer["measured"]["relative error"] > 0.03


def test_a_scale_that_float16_cannot_hold_is_named(ask, tmp_path):
    graph = "(int64[4] i) => (float16[4,32] y) { y = Gather(w, i) }"
    save_graph(tmp_path / "m.onnx", graph, opset=21, w=normal(8, 32, scale=1e-7).astype("e"))
    np.save(tmp_path / "i.npy", np.arange(8).reshape(2, 4))
    answer = ask("m.onnx", "--nbits", "--data=i.npy", '--option=op_types_to_quantize=["Gather"]')
    assert answer.flaw == ("quantizer", "Gather", "its scale is too small for float16")


@pytest.mark.parametrize(("size", "verdict"), [(1e-7, "reproduced"), (1e-2, "clean")])
def test_a_float_bias_that_the_optimizer_loses_is_named(ask, tmp_path, size, verdict):
    """No option asks for it: the quantizer leaves a bias in a Constant node in float."""
    graph = """(float[N,8] x) => (float[N,2] y) {
        bias = Constant<value = float[2] {3.0, 2.0}>()
        y = Gemm(x, w, bias)
    }"""
    save_graph(tmp_path / "m.onnx", graph, opset=13, w=normal(8, 2, scale=size))
    answer = ask(
        "m.onnx", "--static", "--option=weight_type=QUInt8", "--option=activation_type=QUInt8"
    )
    assert answer["verdict"] == verdict
    assert answer["known"] == ["float_bias_overflow.BIAS_LOST"] * (verdict == "reproduced")


def test_saturation_does_not_hide_that_an_exception_has_gone(ask, tmp_path):
    answer = ask(save_dag(tmp_path / "dag.onnx"), "--static", f"--reported={BROKEN}")
    assert answer.verdicts == {BROKEN: "reproduced", LATEST: "clean"}
    saturates = native_cpu().fits({"avx2": True, "vnni": False})
    assert ("sums of int8 products saturate" in answer.said) == saturates


@pytest.mark.parametrize(
    ("body", "output", "cause"),
    [
        ("p = MatMul(x, uneven) y = Identity(p)", "N,8", "a few large values set the range"),
        (
            "a = Mul(x, sizes) b = Div(a, sizes) y = MatMul(b, w)",
            "N,8",
            "a few large values set the range",
        ),
        ("a = Add(x, far) b = Sub(a, far) y = MatMul(b, w)", "N,8", "an offset sets the range"),
        (
            "a = Mul(x, far) j = Concat<axis=1>(a, x) t = Tanh(j) p = MatMul(t, tall) y = Neg(p)",
            "N,8",
            "its inputs share one range",
        ),
    ],
)
def test_a_collapse_on_the_way_names_what_set_the_range(ask, tmp_path, body, output, cause):
    sizes = np.float32([2000, *[1] * 7])
    weights = {"w": normal(8, 8), "tall": normal(16, 8), "uneven": normal(8, 8) * sizes}
    weights |= {"sizes": sizes, "far": np.float32(2000)}
    used = {name: value for name, value in weights.items() if f" {name})" in body}
    save_graph(
        tmp_path / "m.onnx", f"(float[N,8] x) => (float[{output}] y) {{ {body} }}", used, opset=13
    )
    per_channel = ["--option=per_channel=True", "--option=reduce_range=True"]
    answer = ask("m.onnx", "--static", *per_channel, "--shape=N=16")
    assert (answer["verdict"], answer.flaw[0], answer.flaw[2]) == ("reproduced", "collapse", cause)


@pytest.mark.parametrize(("axis", "shape"), [(0, "4,8"), (1, "8,4")])
def test_a_lost_input_of_a_concat_is_found_along_any_axis(ask, tmp_path, axis, shape):
    graph = f"""(float[4,16] x) => (float[{shape}] y) {{
        large = MatMul(x, w)
        small = MatMul(x, v)
        both = Concat<axis={axis}>(large, small)
        y = Transpose(both)
    }}"""
    save_graph(tmp_path / "m.onnx", graph, w=normal(16, 4, scale=100), v=normal(16, 4, scale=0.05))
    assert ask("m.onnx", *STATIC).flaw == ("collapse", "Concat", "its inputs share one range")
    assert ask("m.onnx", *DYNAMIC)["verdict"] == "clean"


@pytest.mark.parametrize("last", ["Softmax(t)", "Sigmoid(low)", "Relu(low)", "ArgMax<axis=1>(t)"])
def test_rare_classes_and_idle_channels_are_no_collapse(ask, tmp_path, last):
    output = "int64[N,1]" if "Arg" in last else "float[N,100]"
    graph = f"(float[N,16] x) => ({output} y) {{ t = MatMul(x, w) low = Sub(t, b) y = {last} }}"
    save_graph(tmp_path / "m.onnx", graph, w=normal(16, 100), b=np.linspace(0, 30, 100, dtype="f"))
    assert ask("m.onnx", *STATIC, "--shape=N=16")["verdict"] == "clean"


@pytest.mark.parametrize("classes", [1, 2])
def test_a_sure_softmax_may_end_one_step_below_one(ask, tmp_path, classes):
    graph = f"(float[64,{classes}] x) => (float[64,{classes}] y) {{ y = Softmax(x) }}"
    save_graph(tmp_path / "m.onnx", graph, opset=13)
    np.save(tmp_path / "sure.npy", np.tile(np.float32([10, -10][:classes]), (64, 1)))
    answer = ask("m.onnx", *STATIC, "--option=quant_format=QOperator", "--data=sure.npy")
    assert answer["verdict"] == "clean"


@pytest.mark.parametrize("last", ["y = ArgMax<axis=1>(t)", "u = Transpose(t) y = ArgMax(u)"])
def test_an_argmax_may_read_levels_that_are_never_dequantized(ask, tmp_path, last):
    graph = f"(float[64,16] x) => (int64[A,B] y) {{ t = MatMul(x, w) {last} }}"
    save_graph(tmp_path / "m.onnx", graph, w=normal(16, 10))
    assert ask("m.onnx", *STATIC, "--option=quant_format=QOperator")["verdict"] == "clean"


@pytest.mark.parametrize(
    "recipe",
    [
        STATIC,
        [*STATIC, "--option=quant_format=QOperator"],
        [*STATIC, "--option=calibrate_method=Percentile"],
        ["--static", "--option=per_channel=True", "--option=reduce_range=True", "--pre-process"],
        DYNAMIC,
        ["--nbits"],
        ["--float16"],
        ["--float16", "--option=keep_io_types=False"],
    ],
)
def test_ordinary_loss_is_clean_on_old_and_new_releases(ask, tmp_path, recipe):
    graph = """(float[N,3,8,8] x) => (float[N,10] y) {
        c = Conv<pads=[1,1,1,1]>(x, filters)
        n = BatchNormalization(c, gain, shift, shift, gain)
        r = Relu(n)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
        f = Flatten(p)
        y = MatMul(f, w)
    }"""
    weights = {"filters": normal(4, 3, 3, 3, scale=0.2), "w": normal(64, 10, scale=0.2)}
    gain = np.float32([0.5, 1, 2, 3])
    save_graph(tmp_path / "m.onnx", graph, weights, gain=gain, shift=normal(4, scale=0.2), opset=13)
    answer = ask("m.onnx", *recipe, f"--ort=1.8.0,{FIXED},1.18.1,latest")
    assert answer["verdict"] == "clean"
    assert set(answer.verdicts.values()) <= {"clean", "unsupported"}
    assert "judged as a whole" not in answer.said


def test_rows_of_a_table_may_keep_the_whole_tables_range(ask, tmp_path):
    graph = "(int64[N] ids) => (float[N,8] y) { rows = Gather(table, ids) y = MatMul(rows, w) }"
    table = normal(20, 8) * np.float32([1] * 19 + [5])[:, None]
    save_graph(tmp_path / "m.onnx", graph, table=table, w=normal(8, 8), opset=13)
    np.save(tmp_path / "ids.npy", np.arange(16))
    assert ask("m.onnx", *STATIC, "--data=ids.npy")["verdict"] == "clean"


def test_an_overflow_of_float16_is_a_collapse(ask, tmp_path):
    graph = "(float[N,8] x) => (float[N,8] y) { p = MatMul(x, w) y = Mul(p, big) }"
    save_graph(tmp_path / "m.onnx", graph, w=normal(8, 8), big=np.float32(30000), opset=13)
    assert "On a GPU it would overflow" in ask("m.onnx", "--float16").said
    answer = ask("m.onnx", "--float16", "--option=keep_io_types=False")
    assert answer.flaw == ("collapse", "Mul", "its values are too large for the type")


def test_a_file_that_grew_says_why_and_what_shrinks_it(ask):
    form = ["--option=quant_format=QOperator"]
    answer = ask(SAMPLES / "constant_weights.onnx", *STATIC, *form, remedies=True)
    assert (answer["verdict"], answer["measured"]["size ratio"] > 1) == ("clean", True)
    assert answer.said.startswith(f"On {LATEST}, the file grew to 1.02 times")
    assert "most of its weights are in Constant nodes" in answer.said
    [cure] = answer["cures"]
    assert "quant_pre_process" in cure["change"]
    assert cure["measured"]["size ratio"] == pytest.approx(0.25, abs=0.06)


def test_four_bit_weights_lead_to_the_quantizer_that_makes_them(ask):
    options = ["--dynamic", "--option=weight_type=QInt4"]
    answer = ask(SAMPLES / "mlp_opset21.onnx", *options, remedies=True)
    [cure] = [cure for cure in answer["cures"] if "MatMulNBits" in cure["change"]]
    assert cure["measured"]["size ratio"] < 0.2
    assert "MatMulNBitsQuantizer" in answer.said


def test_reduce_keeps_the_fault_and_its_case_knows_it_in_another_model(ask, command, tmp_path):
    graph = """(float[N,16] x) => (float[N,16] y) {
        a = MatMul(x, w)
        t = Tanh(a)
        g = Gemm<beta=2.0>(t, w2, b)
        y = MatMul(g, w3)
    }"""
    weights = {name: normal(16, 16, seed=n, scale=0.25) for n, name in enumerate(["w", "w2", "w3"])}
    save_graph(tmp_path / "m.onnx", graph, weights, b=normal(16, scale=0.2))
    said = command("reduce", "m.onnx", *STATIC, f"--ort={LATEST}", "-o", "small.onnx")
    assert "the quantizer is at fault in Gemm: its beta is lost" in said
    assert operators(tmp_path / "small.onnx") == ["Gemm"]
    saved = json.loads((tmp_path / "small.json").read_text())
    assert saved["symptom"]["text"] == "the quantizer is at fault in Gemm: its beta is lost"
    command("new", "mine", "--from=small.onnx", f"--ort={BROKEN},{LATEST}")
    assert ask(SAMPLES / "gemm_beta.onnx", *STATIC, "--cases=cases")["known"] == ["mine.SYMPTOM"]
    assert ask(SAMPLES / "detector.onnx", *STATIC, "--cases=cases")["known"] == []
