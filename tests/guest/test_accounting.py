"""No `clean` without a look: every quantized node and weight is judged, or named."""

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.commands import run_command
from quantrepro.guest.graphs import initializers_within
from quantrepro.judge.figures import QUANTIZED_SHARE
from tests.support.places import SAMPLES
from tests.support.small_cases import LATEST
from tests.support.small_models import DYNAMIC, STATIC, edit, save_mlp

SUBGRAPHS = "--option=EnableSubgraph=True"
FLOAT8 = [f"--option={key}_type=QFLOAT8E4M3FN" for key in ("activation", "weight")]


@pytest.mark.parametrize(
    ("model", "reference", "verdict"),
    [
        ("loop_seq_x1.4", "loop_seq", "reproduced"),
        ("fp8_scale_x1.3", "matmul", "reproduced"),
        ("pair_int4_dtype", "matmul", "clean"),
    ],
)
def test_sequences_and_every_type_are_judged(ask, model, reference, verdict):
    answer = ask(SAMPLES / f"{model}.onnx", "--reference", SAMPLES / f"{reference}.onnx")
    assert (answer["verdict"], answer["judged"], answer["not_judged"]) == (verdict, 1, [])
    assert [flaw["operator"] for flaw in answer["flaws"]] == ["MatMul"] * (verdict != "clean")


def test_a_fused_operators_bias_is_not_taken_for_its_scales(ask):
    assert ask(SAMPLES / "attention.onnx", *DYNAMIC)["verdict"] == "clean"


def test_a_cause_is_named_only_if_the_graph_shows_it(ask):
    recipe = "--static", *FLOAT8, "--option=calibrate_method=Distribution"
    answer = ask(SAMPLES / "float8_scalar.onnx", *recipe, "--data", SAMPLES / "float8_scalar.npz")
    assert answer.flaw == ("quantizer", "Add", "a scale is 0")
    assert answer["known"] == ["float8_zero_scale.CONSTANT_LOST"]


def test_a_node_that_is_there_is_not_called_lost(ask, tmp_path):
    graph = "(float[N,32] x) => (float[N,32] y) { p = MatMul(x, w) y = Add(p, b) }"
    save_graph(tmp_path / "m.onnx", graph, w=normal(32, 32, scale=0.2), b=normal(32))
    ask("m.onnx", *DYNAMIC, "--save=q.onnx")
    edit(tmp_path / "q.onnx", "b", np.zeros_like)
    assert ask("q.onnx", "--reference=m.onnx").flaw == ("quantizer", "Add", "")


def save_branches(path):
    def branch(name):
        return f"""{name} () => (float[N,32] {name}_y) {{
            {name}_p = MatMul(x, {name}_w)
            {name}_t = Tanh({name}_p)
            {name}_y = MatMul({name}_t, w)
        }}"""

    graph = f"""(float[N,32] x, bool choice) => (float[N,32] y) {{
        y = If(choice)<then_branch = {branch("a")}, else_branch = {branch("b")}>
    }}"""
    names = ("w", "a_w", "b_w")
    save_graph(path, graph, {n: normal(32, 32, seed=s, scale=0.2) for s, n in enumerate(names)})


def test_a_branch_is_judged_node_by_node_or_named_as_never_run(ask, tmp_path):
    save_branches(tmp_path / "m.onnx")
    answer = ask("m.onnx", *DYNAMIC, SUBGRAPHS, "--save=q.onnx")
    assert (answer["verdict"], answer["judged"]) == ("clean", 2)
    assert [n["node"] for n in answer["not_judged"]] == ["MatMul_a_p_quant", "MatMul_a_y_quant"]
    assert "Not judged, since this data never runs that branch" in answer.said
    model = onnx.load(tmp_path / "q.onnx")
    for tensor in [*model.graph.initializer, *initializers_within(model.graph.node)]:
        if tensor.name == "b_w_scale":
            larger = onnx.numpy_helper.to_array(tensor) * np.float32(1.1)
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(larger), tensor.name))
    onnx.save(model, tmp_path / "faulty.onnx")
    assert ask("faulty.onnx", "--reference=m.onnx")["flaws"][0]["nodes"] == ["MatMul_b_p"]


def test_a_scans_body_is_judged(ask, tmp_path):
    graph = """(float[4,32] h0, float[6,4,32] xs) => (float[4,32] h) {
        h = Scan<num_scan_inputs = 1, body = g (float[4,32] s, float[4,32] x) => (float[4,32] t) {
            both = Add(s, x)
            p = MatMul(both, w)
            t = Tanh(p)
        }>(h0, xs)
    }"""
    save_graph(tmp_path / "m.onnx", graph, w=normal(32, 32, scale=0.15))
    assert ask("m.onnx", *DYNAMIC, SUBGRAPHS, "--save=q.onnx")["judged"] == 1
    edit(tmp_path / "q.onnx", "w_scale", lambda scale: scale * 1.15)
    assert ask("q.onnx", "--reference=m.onnx").flaw[:2] == ("quantizer", "MatMul")


@pytest.mark.parametrize(
    ("head", "reason"),
    [
        ("t = Transpose(big) y = MatMul(p, t)", "does not look through Transpose"),
        ("t = Mul(big, big) y = MatMul(p, t)", "does not look through Mul"),
        ("y = Gemm(p, big)", "passes over Gemm"),
    ],
)
def test_a_model_that_stayed_float_is_not_clean(ask, tmp_path, head, reason):
    graph = f"(float[N,2] x) => (float[N,128] y) {{ p = MatMul(x, w) {head} }}"
    save_graph(tmp_path / "m.onnx", graph, w=normal(2, 128), big=normal(128, 128))
    answer = ask("m.onnx", "--nbits", status=3)
    [left] = answer["left_float"]
    assert (answer["verdict"], left["weights"]) == ("unexplained", ["big"])
    assert (reason in left["reason"], reason in answer.said) == (True, True)
    assert answer["measured"][QUANTIZED_SHARE] == pytest.approx(256 / (256 + 128 * 128))


def test_every_answer_says_what_stayed_float(ask, tmp_path):
    save_mlp(tmp_path / "m.onnx")
    answer = ask("m.onnx", "--nbits", "--option=op_types_to_quantize=MatMul,Gemm")
    assert (answer["verdict"], "with 33% of its weights quantized" in answer.said) == (
        "clean",
        True,
    )
    remarks = " ".join(answer["remarks"])
    assert "1 weight of Gemm stayed float, 67% of all" in remarks
    assert "Though it was asked for, Gemm stayed float in `Gemm_hidden`" in remarks
    assert "100% of the weights are quantized" in ask("m.onnx", *DYNAMIC).said
    excluded = ask("m.onnx", *STATIC, "--option=nodes_to_exclude=MatMul_y")
    assert "`nodes_to_exclude` leaves" in excluded["left_float"][0]["reason"]


def test_the_bias_of_a_quantized_operator_is_no_weight_that_stayed_float(ask, tmp_path):
    graph = "(float[5,2,16] x) => (float[5,1,2,8] y) { y = LSTM<hidden_size=8>(x, w, r, b) }"
    weights = {"w": normal(1, 32, 16), "r": normal(1, 32, 8), "b": normal(1, 64)}
    save_graph(tmp_path / "m.onnx", graph, **weights)
    answer = ask("m.onnx", "--dynamic", "--option=reduce_range=True")
    assert (answer["measured"][QUANTIZED_SHARE], answer["left_float"]) == (1, [])


def test_a_node_that_was_asked_for_and_stayed_float_is_named(ask, tmp_path):
    save_mlp(tmp_path / "m.onnx")
    answer = ask("m.onnx", *DYNAMIC, "--option=nodes_to_quantize=MatMul_y,LeakyRelu_bent")
    [remark] = [each for each in answer["remarks"] if "asked for" in each]
    assert "`LeakyRelu_bent`" in remark


@pytest.mark.parametrize("command_", ["triage", "list --model", "reduce -o s.onnx"])
@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("op_types_to_quantize=MatMul,Cnov", "Unknown operator 'Cnov'. Nearest: Conv"),
        ("op_types_to_quantize=matmul", "Nearest: MatMul"),
        ("nodes_to_exclude=MatMul_z", "Unknown node 'MatMul_z'. Nearest: MatMul_y"),
        ("nodes_to_quantize=hidden", "Nearest: Gemm_hidden"),
    ],
)
def test_a_misspelt_name_is_bad_input(command, tmp_path, command_, option, said):
    save_mlp(tmp_path / "m.onnx")
    words = *command_.split(), "m.onnx", "--dynamic", f"--option={option}", f"--ort={LATEST}"
    assert said in " ".join(command(*words, status=2).split())


def test_nothing_quantized_names_the_option_that_reaches_subgraphs(ask):
    said = ask(SAMPLES / "tied_embedding.onnx", "--dynamic", status=3).said
    assert ("EnableSubgraph=True" in said, "check the model" in said) == (True, False)


def save_attention(folder, mask):
    graph = """(float[N,16,32] x, float[N,1,16] m) => (float[N,16,32] y) {
        k = Transpose<perm = [0, 2, 1]>(x)
        q = MatMul(x, w)
        scores = MatMul(q, k)
        masked = Add(scores, m)
        p = Softmax<axis = 2>(masked)
        y = MatMul(p, x)
    }"""
    save_graph(folder / "m.onnx", graph, w=normal(32, 32, scale=0.05))
    masks = np.where(np.arange(16) < 12, 0, mask).astype("f") * np.ones((4, 1, 1), "f")
    np.savez(folder / "d.npz", x=normal(4, 16, 32), m=masks)


@pytest.mark.parametrize("mask", [-1e4, np.finfo("f").min])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_quantized_mask_shows_in_the_file_alone(ask, tmp_path, mask, form):
    save_attention(tmp_path, mask)
    recipe = *STATIC, f"--option=quant_format={form}", "--data=d.npz"
    ask("m.onnx", *recipe, "--tolerance=1e9", "--save=q.onnx")
    alone, both = (ask("q.onnx", "--data=d.npz", *more) for more in ([], ["--reference=m.onnx"]))
    assert alone["verdict"] == both["verdict"] == "reproduced"
    assert alone.flaw == both.flaw


def test_without_the_float_model_the_verdict_is_the_same_or_cannot_be_told(ask, tmp_path):
    """On a CPU without VNNI, ORT's default types saturate here."""
    save_mlp(tmp_path / "m.onnx")
    ask("m.onnx", "--static", "--data=x.npy", "--tolerance=1e9", "--save=q.onnx")
    verdict = ask("q.onnx", "--data=x.npy", "--reference=m.onnx")["verdict"]
    status = run_command(["triage", "q.onnx", "--data=x.npy", f"--ort={LATEST}"])
    alone = ask("q.onnx", "--data=x.npy", status=status)
    assert "cannot tell without the float model" in alone.said or alone["verdict"] == verdict
    assert "worked" not in alone.said


def test_the_figures_of_a_file_alone_say_what_they_are_measured_against(ask):
    file, reference = SAMPLES / "pair_int4_dtype.onnx", SAMPLES / "matmul.onnx"
    alone, both = ask(file), ask(file, "--reference", reference)
    assert alone["verdict"] == both["verdict"] == "clean"
    error = alone["measured"]["relative error"]
    assert f"error of {error:.2g} against itself with the optimizer off" in alone.said
    assert "Figures against itself" in alone.said
    assert "against itself" not in both.said
