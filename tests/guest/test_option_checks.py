"""`assert_honours` tells an option that is ignored from a graph that is merely rewritten."""

from tests.support.small_cases import LATEST, write_case

EXCLUDED = '''
IGNORED = IgnoresOption("nodes_to_exclude", "a Gemm is quantized all the same")


@case.model()
def transposed(path):
    graph = """(float[N,8] x) => (float[N,4] y) {
        hidden = MatMul(x, first)
        y = Gemm<transB=1>(hidden, second)
    }"""
    save_graph(path, graph, first=normal(8, 8), second=normal(4, 8, seed=1))


def exclude(trial, *names):
    quantized = trial.quantize_dynamic(weight_type="QUInt8", nodes_to_exclude=list(names))
    trial.assert_honours(quantized, "nodes_to_exclude")
    trial.assert_close(quantized, X)


@case.scenario(transposed, symptom=IGNORED)
def quantized(trial):
    exclude(trial, "Gemm_y")


@case.scenario(transposed, symptom=IGNORED)
def left_in_float(trial):
    exclude(trial, "Gemm_y", "Gemm_y_MatMul")


@case.model()
def shared(path):
    graph = "(float[N,8] x) => (float[N,8] y) { hidden = Gemm(x, w) y = Gemm(hidden, w) }"
    save_graph(path, graph, w=normal(8, 8))


@case.scenario(shared, symptom=IGNORED)
def both_readers(trial):
    exclude(trial, "Gemm_hidden", "Gemm_y")


@case.scenario(shared, symptom=IGNORED)
def one_reader(trial):
    types = {"activation_type": "QUInt8", "weight_type": "QUInt8"}
    quantized = trial.quantize_static([X], nodes_to_exclude=["Gemm_y"], **types)
    trial.assert_honours(quantized, "nodes_to_exclude")
    trial.assert_close(quantized, X)
'''

DEAD_CHANNEL = """
@case.model()
def dead_channel(path):
    weights = normal(8, 4)
    weights[:, 0] = 0
    save_graph(path, "(float[N,8] x) => (float[N,4] y) { y = MatMul(x, w) }", opset=13, w=weights)


@case.scenario(dead_channel, symptom=IgnoresOption("WeightSymmetric"))
def symmetric(trial):
    options = {"weight_type": "QUInt8", "extra_options": {"WeightSymmetric": True}}
    quantized = trial.quantize_dynamic(per_channel=True, **options)
    trial.assert_honours(quantized, "WeightSymmetric")
    trial.assert_close(quantized, X)
"""


def test_a_channel_of_zeros_needs_no_symmetric_range(quantrepro, tmp_path):
    ran = quantrepro("run", write_case(tmp_path, DEAD_CHANNEL), "--ort", LATEST)
    assert ran.verdicts["symmetric", LATEST] == "clean"


def test_a_gemm_is_called_quantized_only_if_no_rewriting_explains_it(quantrepro, tmp_path):
    ran = quantrepro("run", write_case(tmp_path, EXCLUDED), "--ort", LATEST)
    assert ran.verdicts["quantized", LATEST] == "reproduced"
    assert ran.verdicts["left_in_float", LATEST] == "clean"
    assert ran.verdicts["both_readers", LATEST] == "reproduced"
    assert ran.verdicts["one_reader", LATEST] == "clean"
