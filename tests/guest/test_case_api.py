"""The case API: its names, how it meets each release's drift, and what its comparisons catch."""

import inspect
import re
from math import inf, nan
from textwrap import indent

import numpy as np
import pytest

import quantrepro as api
from quantrepro import Case, Raises, Warns, normal, save_graph
from quantrepro.cases.history import read_history
from quantrepro.engine.job import Job
from quantrepro.guest.case import Scenario
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.jobs import run_scenario
from quantrepro.guest.numbers.measures import largest_difference, relative_error
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.derived import overridden
from tests.support.places import REPOSITORY
from tests.support.small_cases import BROKEN, LATEST, write_case

OLDEST = "1.5.1"
MANUAL = (REPOSITORY / "docs/writing-a-case.md").read_text(encoding="utf-8")

# Other people's cases call these. Add to them, and change nothing.
SIGNATURES = {
    "Case": "(*, url, reported_on, claims=(), bug=True, limit=None, may_refuse=False, "
    "runtime='cpu', survey=False)",
    "Case.model": "(*, stack=None, memory_gib=2.0, seconds=900, downloads=False)",
    "Case.scenario": "(model, *, symptom, **options)",
    "Case.workaround": "(cures, **options)",
    "Claim": "(said, measured)",
    "Crashes": "(signal='SIGSEGV', *, given=())",
    "Hangs": "()",
    "IgnoresOption": "(option, text='')",
    "Raises": "(type, text='', *, inside=(), via=(), in_file=(), via_file=(), "
    "unless=(), given=(), means='', when='')",
    "Warns": "(text, *, unless=(), given=(), means='', when='')",
    "WrongNumbers": "(description, *, judged=(), given=())",
    "normal": "(*shape, seed=0, scale=1.0)",
    "save_graph": "(path, text, weights={}, /, *, opset=11, **more)",
    "Trial.quantize_static": "(batches, model=None, **options)",
    "Trial.quantize_dynamic": "(model=None, **options)",
    "Trial.quantize_qat": "(model=None, **options)",
    "Trial.quantize_nbits": "(model=None, **options)",
    "Trial.convert_float16": "(model=None, **options)",
    "Trial.pre_process": "(model=None, **options)",
    "Trial.using": "(**options)",
    "Trial.require": "(module, name)",
    "Trial.unsupported_if": "(*texts)",
    "Trial.run": "(model, batch, *, optimize=True, config={})",
    "Trial.run_all": "(model, batches, *, optimize=True, config={}, as_reference=False)",
    "Trial.assert_close": "(quantized, *batches, tolerance=0.1, symptom=None)",
    "Trial.assert_equal": "(actual, expected, *, within=0, step=None, symptom=None)",
    "Trial.assert_optimizer_agrees": (
        "(batch, model=None, *, within=0, step=None, symptom=None, config={})"
    ),
    "Trial.transform": "(name, batches, model=None, **options)",
    "Trial.run_reference": "(batches, *, optimize=True, other_shape=True)",
    "Trial.assert_sound": "(quantized, reference, *, allow_saturation=False)",
    "Trial.assert_matches": "(quantized, reference, *, tolerance, symptom=None)",
    "Trial.assert_honours": "(quantized, *options)",
    "Trial.assert_matters": "(quantized, option)",
    "Trial.matters": "(quantized, option)",
    "Trial.within": "(seconds)",
    "Trial.weights": "(model)",
}
OPTIONS = {
    "same_as": None,
    "control": None,
    "stacks": (),
    "dependencies": {},
    "documents": {},
    "cpu": {},
    "memory_gib": 2,
    "disk_gib": 0,
    "needs_on": {},
    "seconds": 120,
    "fresh": False,
    "opt_in": False,
    "cures": None,
    "code": None,
}


def test_the_exported_names_are_these():
    names = {name.split(".")[0] for name in SIGNATURES} | {"QDQ_UINT8", "Unsupported"}
    assert set(api.__all__) == names
    assert Scenario._field_defaults == OPTIONS
    assert api.QDQ_UINT8 == {
        "quant_format": "QDQ",
        "activation_type": "QUInt8",
        "weight_type": "QUInt8",
    }


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature_is_kept(name):
    owner, _, method = name.partition(".")
    function = getattr(getattr(api, owner), method) if method else getattr(api, owner)
    parameters = list(inspect.signature(function).parameters.values())[bool(method) :]
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    assert str(bare) == SIGNATURES[name]


def test_the_manual_names_all_of_it():
    code = " ".join(re.findall(r"`+([^`]+)`+", MANUAL))
    names = {*api.__all__, *OPTIONS, *(name.split(".")[-1] for name in SIGNATURES)}
    names |= {name for text in SIGNATURES.values() for name in re.findall(r"(\w+)=", text)}
    assert {name for name in names if not re.search(rf"\b{name}\b", code)} == set()


def test_the_manuals_example_records_its_bug(quantrepro, tmp_path):
    (tmp_path / "mine").mkdir()
    example = re.search(r"(?s)```python\n(.*?)```", MANUAL)[1]
    (tmp_path / "mine/conv_int8.py").write_text(example, encoding="utf-8")
    ran = quantrepro("record", "mine/conv_int8.py", "--ort", f"{BROKEN},{LATEST}")
    assert ran.status == 0, ran.out
    history = read_history(tmp_path / "mine/conv_int8.history.toml")
    assert {name: [e.verdict for e in on.values()] for name, on in history.scenarios.items()} == {
        "minimal": ["reproduced", "clean"],
        "workaround_uint8": ["clean", "clean"],
    }


class TestDeclaring:
    SYMPTOM = Raises("ValueError", "text")

    @pytest.fixture
    def case(self):
        case = Case(url=None, reported_on=BROKEN)

        @case.model()
        def model(path): ...

        @case.scenario(model, symptom=self.SYMPTOM, control=model, seconds=7, fresh=True)
        def first(trial): ...

        return case

    def test_only_the_first_scenario_is_held_to_the_reported_release(self, case):
        @case.scenario(case.models["model"], symptom=self.SYMPTOM)
        def second(trial): ...

        assert case.scenarios["first"].documents == {BROKEN: "reproduced"}
        assert second.documents == {}

    def test_a_workaround_inherits_all_but_the_control_and_the_documents(self, case):
        @case.workaround(case.scenarios["first"], fresh=False)
        def workaround_it(trial): ...

        assert workaround_it.symptom is self.SYMPTOM
        assert (workaround_it.cures, workaround_it.seconds) == ("first", 7)
        assert not workaround_it.fresh
        assert (workaround_it.control, workaround_it.documents) == (None, {})

    @pytest.mark.parametrize(
        ("mistake", "message"),
        [
            (lambda case, model: {"model": model.build}, "decorate it with @case.model"),
            (lambda case, model: {"symptom": "text"}, "not one of Raises"),
            (lambda case, model: {"controls": model}, "no option 'controls'"),
            (lambda case, model: {"control": case.scenarios["first"]}, r"first\.body"),
            (lambda case, model: {"control": "model"}, "a model or a function"),
            (lambda case, model: {"stacks": "lpot-1.5.1"}, "a list of names"),
        ],
    )
    def test_a_mistake_is_named_at_once(self, case, mistake, message):
        model = case.models["model"]
        with pytest.raises(TypeError, match=message):
            case.scenario(**{"model": model, "symptom": self.SYMPTOM, **mistake(case, model)})

    def test_a_name_is_declared_once(self, case):
        with pytest.raises(ValueError, match="model is declared twice"):
            case.model()(case.models["model"].build)

    def test_a_symptom_that_would_match_anything_is_refused(self):
        with pytest.raises(ValueError, match="a class alone"):
            Raises("ValueError")
        with pytest.raises(ValueError, match="needs a text"):
            Warns(("text", ""))


def test_a_dependency_override_changes_only_what_it_must():
    latest, old = stack_named(LATEST), stack_named(BROKEN)
    changed = overridden(latest, {"onnx": "1.18.0", "sympy": None})
    assert changed.name == f"ort-{LATEST}+onnx-1.18.0+no-sympy"
    assert set(changed.requires) == {*latest.requires, "onnx==1.18.0"} - {"onnx", "sympy"}
    assert (changed.lock, changed.like, changed.column) == (None, latest, LATEST)
    assert overridden(old, {"sympy": None}) is old


@pytest.mark.parametrize(
    ("actual", "expected", "relative", "largest"),
    [
        ([3, 5], [3, 4], 0.2, 1),
        (np.array([0], np.uint8), np.array([255], np.uint8), 1, 255),
        ([0, 0], [0, 0], 0, 0),
        ([0, 1], [0, 0], inf, 1),
        ([nan, 4], [3, 4], inf, inf),
        ([nan, -inf, 5], [nan, -inf, 4], 0.25, 1),
        ([[3, 4]], [3, 4], inf, inf),
        ([], [], 0, 0),
        (["cat"], ["cat"], 0, 0),
        (["cat"], ["dog"], inf, inf),
    ],
)
def test_distances(actual, expected, relative, largest):
    assert relative_error(actual, expected) == pytest.approx(relative)
    assert largest_difference(actual, expected) == largest


MATMUL = ("(float[N,8] x) => (float[N,4] y) { y = MatMul(x, w) }", {"w": normal(8, 4)})
CLAMPED = (
    "(int8[2] x) => (float[1,2] y) { d = DequantizeLinear(x, scale) y = Reshape(d, shape) }",
    {"scale": np.float32(0.5), "shape": [1, 2]},
)
"""The optimizer turns its negative values into zero."""
FOUR_BITS = (
    """(float[N,16] x) => (float[N,1] y) {
        y = com.microsoft.MatMulNBits<K=16, N=1, bits=4, block_size=16>(x, w, scale)
    }""",
    {"w": np.full((1, 1, 8), 0x99, np.uint8), "scale": np.ones(1, np.float32)},
)


@pytest.fixture
def observe(engine, tmp_path):
    """Run some lines as a scenario on a real release."""

    def run(release, body, graph=MATMUL, opset=11):
        (tmp_path / "model").mkdir(exist_ok=True)
        save_graph(tmp_path / "model" / MODEL_FILE, *graph, opset=opset)
        head = "import numpy as np\n@case.scenario(matmul, symptom=BOOM)\ndef it(trial):\n"
        module = write_case(tmp_path, head + indent(inspect.cleandoc(body), "    "))
        arguments = {"module": str(module), "scenario": "it", "control": False}
        job = Job(run_scenario, arguments, files=tmp_path / "model")
        return engine.observe(stack_named(release), job)

    return run


def static(options):
    return f"trial.assert_close(trial.quantize_static([X], {options}))"


def dynamic(options):
    return f"trial.assert_close(trial.quantize_dynamic(weight_type='QUInt8', {options}), X)"


UINT8 = "activation_type='QUInt8', weight_type='QUInt8'"
LIMIT = "**QDQ_UINT8, extra_options={'CalibMaxIntermediateOutputs': 2}"


@pytest.mark.parametrize(
    ("release", "body"),
    [
        (OLDEST, static(f"quant_format='QOperator', calibrate_method='MinMax', {UINT8}")),
        (OLDEST, dynamic("optimize_model=False, extra_options={}")),
        (BROKEN, static("**QDQ_UINT8, extra_options={'ActivationSymmetric': True}")),
        (LATEST, static(f"{LIMIT}, optimize_model=False")),
        (LATEST, dynamic("activation_type='QUInt8'")),
        (LATEST, dynamic("model=trial.pre_process()")),
    ],
)
def test_an_argument_is_passed_or_dropped_where_that_means_the_same(observe, release, body):
    seen = observe(release, body)
    assert seen.trouble is None
    assert seen.compared
    assert 0 < seen.measured["relative error against the float model"] < 0.05


@pytest.mark.parametrize(
    ("release", "body", "lack"),
    [
        (OLDEST, static("**QDQ_UINT8"), "quantize_static has no quant_format"),
        (OLDEST, static("activation_type='QInt8'"), "only support uint8 for activation"),
        (OLDEST, dynamic("extra_options={'EnableSubgraph': True}"), "has no extra_options"),
        (BROKEN, static(LIMIT), "ignores the extra option CalibMaxIntermediateOutputs"),
        (BROKEN, static("weight_type='QUInt4'"), "has no QuantType.QUInt4"),
        (BROKEN, "trial.pre_process()", "has no onnxruntime.quantization.shape_inference"),
        (LATEST, dynamic("optimize_model=True"), "quantize_dynamic has no optimize_model"),
        (LATEST, dynamic("activation_type='QInt8'"), "has no activation_type"),
        (LATEST, "trial.quantize_qat()", "has no quantize_qat"),
        (
            OLDEST,
            "trial.run(trial.model, X, config={'session.disable_quant_qdq': '1'})",
            "ignores the config entry session.disable_quant_qdq",
        ),
        (
            LATEST,
            "trial.run(trial.model, X, config={'session.disable_quant': '1'})",
            "ignores the config entry session.disable_quant",
        ),
    ],
)
def test_what_a_release_lacks_or_would_ignore_is_unsupported(observe, release, body, lack):
    seen = observe(release, body)
    assert lack in (seen.unsupported or ""), seen.trouble


@pytest.mark.parametrize("release", [BROKEN, "1.16.3", LATEST])
def test_a_config_key_is_found_however_the_compiler_stored_it(observe, release):
    body = "trial.run(trial.model, X, config={{{!r}: 'ONNX'}})"
    assert observe(release, body.format("session.load_model_format")).trouble is None
    for typo in ("session.load_model", "session.load_model_fromat", "session.load_model_formats"):
        assert typo in observe(release, body.format(typo)).unsupported


def test_qdq_uint8_gives_that_format_and_those_types(observe):
    body = """
        import onnx

        quantized = trial.quantize_static([X], **QDQ_UINT8)
        print(*sorted({node.op_type for node in onnx.load(str(quantized)).graph.node}))
        print(*sorted({str(value.dtype) for value in trial.weights(quantized).values()}))
    """
    for release in (BROKEN, LATEST):
        lines = observe(release, body).stdout.splitlines()
        assert lines == ["DequantizeLinear MatMul QuantizeLinear", "float32 uint8"]


def test_too_new_a_model_is_unsupported(observe):
    assert "lacks opset 19" in observe(BROKEN, "passes(trial)", opset=19).unsupported
    assert observe(LATEST, "passes(trial)", opset=19).trouble is None


def test_only_a_missing_contrib_operator_excuses_a_failure(observe):
    body = "trial.assert_equal(trial.run(trial.model, np.ones((1, 16), 'float32'))[0], [[{}]])"
    old = observe(BROKEN, body.format(16), FOUR_BITS)
    assert old.unsupported == "this release lacks the operator MatMulNBits"
    assert observe(LATEST, body.format(16), FOUR_BITS).trouble is None
    assert observe(LATEST, body.format(17), FOUR_BITS).failure.type == "Mismatch"


def test_only_a_refusal_that_the_scenario_expects_is_unsupported(observe):
    body = """
        with trial.unsupported_if("never said", {!r}):
            trial.run(trial.model, X.astype("float64"))
    """
    refused = observe(LATEST, body.format("Unexpected input ... type"))
    assert refused.unsupported == "this release says: Unexpected input data type"
    assert observe(LATEST, body.format("Invalid rank")).failure.type == "InvalidArgument"


def test_the_reader_asks_for_each_batch_once_and_only_when_it_is_needed(observe):
    body = """
        import onnxruntime

        run = onnxruntime.InferenceSession.run
        onnxruntime.InferenceSession.run = lambda *arguments: print("run") or run(*arguments)
        trial.quantize_static((print("read") or X for _ in range(2)), **QDQ_UINT8)
    """
    assert observe(LATEST, body).stdout.split() == ["read", "run", "read", "run"]


def test_a_comparison_names_only_the_symptom_that_it_was_given(observe):
    body = "trial.assert_close(trial.quantize_static([X], **QDQ_UINT8), X, 10 * X, {})"
    named = observe(LATEST, body.format("symptom=WrongNumbers('clipped')"))
    assert named.failure.wrong_numbers == "clipped"
    assert named.measured["relative error against the float model"] > 0.5
    unnamed = observe(LATEST, body.format(""))
    assert (unnamed.failure.type, unnamed.failure.wrong_numbers) == ("Mismatch", None)
    assert observe(LATEST, body.format("tolerance=1")).trouble is None


@pytest.mark.parametrize(
    ("options", "steps", "passes"),
    [
        ("", 3, False),
        ("within=2.9", 3, False),
        ("within=3", 3, True),
        ("config={'session.disable_quant_qdq': '1'}", 0, True),
    ],
)
def test_the_optimizer_is_compared_in_steps(observe, options, steps, passes):
    body = f"trial.assert_optimizer_agrees(np.array([-3, 5], 'int8'), step=0.5, {options})"
    seen = observe(BROKEN, body, CLAMPED)
    assert seen.measured == {"largest difference in steps": steps}
    assert (seen.trouble is None) == passes


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("with trial.unsupported_if(): pass", "needs a text"),
        ("trial.quantize_static(X)", "a list of batches, not one batch"),
        ("trial.assert_close(trial.quantize_dynamic())", "needs a batch to run"),
    ],
)
def test_a_misused_trial_says_so(observe, body, message):
    assert message in observe(LATEST, body).failure.message
