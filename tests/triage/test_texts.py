"""Whole issues and logs as people paste them, and what the reporter is told."""

import json
import re
import shlex

import pytest

from quantrepro import normal, save_graph
from quantrepro.inputs.issue import parse_issue, version_in
from quantrepro.known.advice import what_is_wrong, what_to_do, where_it_shows
from quantrepro.known.symptoms import load_known
from quantrepro.known.text_answer import read_report
from quantrepro.triage import answer as answers
from quantrepro.triage.log_answer import log_answer
from tests.support.places import SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST, write_case
from tests.support.small_models import Answer
from tests.support.small_scripts import CONV_WORK, NO_KERNEL, opening_of, write_conv, write_script

ERROR = (
    "onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented: [ONNXRuntimeError] : 9 : "
    "NOT_IMPLEMENTED : Could not find an implementation for ConvInteger(10) node with name 'c'"
)
ISSUE = f"""### Describe the issue

It worked with onnxruntime 1.10.0, and now I get:

```
{ERROR}
```

### To reproduce

```python
open("{{ran}}", "w").close()
{CONV_WORK}
```

and then

```
work()
```

### ONNX Runtime Version or Commit ID

{FIXED}
"""
ADVICE = (SAMPLES / "logs/audonnx-67.txt").read_text()


@pytest.fixture
def read(command, tmp_path):
    """The names that a text gets, and its answer's opening words and code."""

    def triage(text, *options):
        path = tmp_path / "text.md"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        command("triage", path.name, *options, "--json=a.jsonl", "--markdown=a.md")
        lines = (tmp_path / "a.jsonl").read_text("utf-8").splitlines()
        return {json.loads(line)["case"] for line in lines}, *opening_of(tmp_path / "a.md")

    return triage


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("audonnx-67", {"not_pre_processed"}),
        ("onnx-6547", {"matmulinteger_weight_type"}),
        ("onnxruntime-12800", {"per_channel_transposed"}),
        ("onnxruntime-14937", {"shared_weight_dag"}),
        ("onnxruntime-17330", {"qlinearconv_not_implemented"}),
        ("onnxruntime-22532", {"incomplete_symbolic_shapes"}),
        ("optimum-1901", {"qdq_static_removed"}),
        ("optimum-2186", {"fused_tensor_type"}),
        ("optimum-97", {"attention_mask", "nan_in_calibration"}),
        ("segment-anything-611", {"optimize_model_removed"}),
        ("segment-anything-645", {"matmul_not_constant"}),
        ("topk_on_1.32.0", {"reducemax_no_len"}),
        ("utf16_progress_bars", {"convinteger_not_implemented"}),
        ("utf16_russian", {"convinteger_not_implemented"}),
        ("gbk_chinese", {"convinteger_not_implemented"}),
        ("inside_json", {"convinteger_not_implemented"}),
    ],
)
def test_a_common_log_gets_its_cases_and_no_other(read, name, cases):
    assert read((SAMPLES / f"logs/{name}.txt").read_bytes())[0] == cases


@pytest.mark.parametrize(
    "text",
    [
        ERROR.replace(" ", "\xa0"),
        f"{'x' * 50_000} : {ERROR}",
        f"blob: {'ab12' * 50_000}\n{ERROR}",
        json.dumps({"error": f"Traceback (most recent call last):\n{ERROR}\n"}),
        f'Traceback (most recent call last): File "a.py", line 1, in f work() {ERROR}',
        f"{ADVICE}\n{ERROR}",
    ],
    ids=["non-breaking", "long line", "hex dump", "json", "run together", "after a warning"],
)
def test_an_error_is_known_whatever_is_around_it(read, text):
    cases, words, _ = read(text)
    assert (cases, words.startswith("Known bug: ")) == ({"convinteger_not_implemented"}, True)


def test_orts_message_is_known_under_another_languages_class(read):
    text = "Error: Can't create a session. " + ERROR.partition("IMPLEMENTED : ")[2]
    assert read(text)[0] == {"convinteger_not_implemented"}


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (ERROR, [f"--reported={LATEST}"], f"do not show it on {LATEST}"),
        (f"onnxruntime=={LATEST}\n{ERROR}", [], f"do not show it on {LATEST}"),
        (ERROR.replace("ConvInteger", "Celu"), [], "Not known"),
        ("Could not find an implementation for Celu(12)", [], "Not known"),
        (f"{ADVICE}\nKeyError: 'odd'", [], "Not known"),
        (
            'File "/me/a.py", line 1, in <module>\nModuleNotFoundError: No module named "six"',
            [],
            "",
        ),
        ("ModuleNotFoundError: No module named 'onnx_tf'", [], ""),
        (f"I had {ERROR}\n\nNow:\nFail: [ONNXRuntimeError] : 1 : FAIL : CUDA failure 700", [], ""),
    ],
    ids=["release", "in the text", "operator", "quoted", "warning", "own import", "name", "solved"],
)
def test_a_case_that_the_log_contradicts_gets_no_line(read, text, options, said):
    cases, words, _ = read(text, *options)
    assert (cases, words.startswith("Not known"), said in words) == (set(), True, True)


def test_a_case_that_is_clean_on_the_reporters_release_is_not_their_bug(read):
    log = (SAMPLES / "logs/topk_on_1.32.0.txt").read_text().replace("_infer_TopK", "_infer_Other")
    assert "reducemean_no_len" in read(log, "--reported=1.20.1")[0]
    assert "reducemean_no_len" not in read(log, f"--reported={LATEST}")[0]


def test_a_process_that_is_killed_while_it_calibrates_may_be_out_of_memory(read):
    cases, words, _ = read(f"quantize_static(model, output, reader) prints\n{ADVICE}\nKilled")
    assert (cases, "resembles `calibration_out_of_memory`" in words) == (set(), True)
    assert "resembles" not in read("My training run says: Killed")[1]


@pytest.mark.parametrize(
    ("graph", "call", "said"),
    [
        (
            "p = MatMul(x, w) y = Concat<axis=0>(p)",
            "quantize_static('m.onnx', 'q.onnx', reader, quant_format=QuantFormat.QOperator, "
            "weight_type=QuantType.QUInt8, activation_type=QuantType.QUInt8, **dict({}))",
            "op_types_to_quantize",
        ),
        (
            "y = MatMul(x, w)",
            "quantize_static('m.onnx', 'q.onnx', reader, "
            "**dict(dict(calibrate_method=CalibrationMethod.Entropy), {}))",
            "calibrate_method",
        ),
    ],
    ids=["one operator", "histograms"],
)
def test_first_aid_for_an_unknown_error_works(read, ask, tmp_path, graph, call, said):
    """The error is real, and unknown only in that no shipped case is looked at."""
    (tmp_path / "own").mkdir()
    write_case(tmp_path / "own")
    save_graph(
        tmp_path / "m.onnx", f"(float[N,8] x) => (float[N,4] y) {{ {graph} }}", w=normal(8, 4)
    )
    script = f"""
        import numpy as np, onnxruntime, types
        from onnxruntime.quantization import *
        batches = ({{{{"x": np.random.rand(n, 8).astype("f")}}}} for n in (2, 3))
        reader = types.SimpleNamespace(get_next=lambda: next(batches, None))
        {call}
        onnxruntime.InferenceSession("q.onnx")
    """
    line = ask(write_script(tmp_path, script.format("")), f"--ort={BROKEN}").lines[BROKEN]
    cases, words, _ = read(f"{call}\n{line['traceback']}", "--cases=own")
    assert (cases, words.startswith("Not known"), "not run on your" in words) == (set(), True, True)
    advice = re.search(f"`({said}=.*?)`", words)[1]
    mended = ask(write_script(tmp_path, script.format(advice)), f"--ort={BROKEN}")
    assert mended.verdicts == {BROKEN: "clean"}


def test_an_unknown_error_of_symbolic_shape_inference_can_be_skipped(read):
    log = (
        (SAMPLES / "logs/topk_on_1.32.0.txt").read_text().replace("TypeError: object", "OddError: ")
    )
    cases, _, code = read(log)
    assert (cases, "skip_symbolic_shape=True" in code) == (set(), True)


def test_several_causes_are_told_apart(read, tmp_path):
    _, words, _ = read((SAMPLES / "logs/optimum-97.txt").read_bytes())
    assert words.startswith("Possibly known")
    assert (tmp_path / "a.md").read_text("utf-8").count("\n- If ") == 2


def test_a_bare_message_gets_a_list_of_causes_with_the_likeliest_first(read, tmp_path):
    _, words, _ = read("Graph is not a DAG")
    assert words.startswith("Possibly known: 3 causes fit this text")
    first_screen, _, evidence = (tmp_path / "a.md").read_text("utf-8").partition("<details>")
    items = [line for line in first_screen.splitlines() if line.startswith("- ")]
    assert all(item.startswith("- If ") and "(this held on " in item for item in items)
    assert [re.search(r"\[`(\w+)`: ", item)[1] for item in items] == [
        *("resnet50_dag", "shared_weight_dag", "broken_graph_dag")
    ]
    assert "def unshare_weights" in evidence


def test_the_answer_to_any_known_message_fits_one_screen():
    known = load_known(None)[0]
    for text in {text.replace("...", "x") for one in known for text in one.symptom.texts[:1]}:
        report = read_report(parse_issue(text), known, None, "")
        screen = answers.for_terminal(log_answer(report), verbose=False)
        assert len(screen.plain.splitlines()) <= 30, text


def test_the_workaround_is_the_one_that_held_on_the_reporters_release():
    [one] = [k for k in load_known(None)[0] if k.name == "t5_over_2gb.TOO_BIG_TO_INFER"]
    history = one.module.history
    assert history.expected("workaround_disable_inference", "1.8.1") != "clean"
    assert "DisableShapeInference" in what_to_do(one, "1.11.1").sentence
    assert "DisableShapeInference" not in what_to_do(one, "1.8.1").sentence


def test_every_known_symptom_reads_plainly(tmp_path):
    for one in load_known(None)[0]:
        step = what_to_do(one, None)
        answer = answers.Answer([what_is_wrong(one), f"{where_it_shows(one)}."], step)
        (tmp_path / "a.md").write_text(answers.for_thread(answer), "utf-8")
        words, _ = opening_of(tmp_path / "a.md")
        assert "not explained" not in words, one.name
        compile(step.code if step else "", one.name, "exec")


def test_an_issue_gives_its_release_its_log_and_its_script(read, command, tmp_path):
    write_conv(tmp_path)
    cases, words, _ = read(ISSUE.replace("{ran}", str(tmp_path / "ran")).replace("\n", "\r\n"))
    assert (cases, f"this held on {FIXED}" in words) == ({"convinteger_not_implemented"}, True)
    evidence = (tmp_path / "a.md").read_text("utf-8")
    assert all(s in evidence for s in (f"The release: {FIXED}", "The log, ", "A script of "))
    assert not (tmp_path / "ran").exists()
    [given] = [line for line in evidence.splitlines() if line.startswith("quantrepro triage")]
    printed = command(*shlex.split(given)[1:], f"--ort={FIXED}", "--spans-only", "--json=b.jsonl")
    assert Answer(printed, tmp_path / "b.jsonl").lines[FIXED]["known"] == [NO_KERNEL]
    assert not (tmp_path / "ran").exists()  # it ran in the sandbox


def test_a_script_in_a_text_file_is_named_and_not_run(command, tmp_path):
    (tmp_path / "repro.py.txt").write_text(f"{CONV_WORK}\nopen({str(tmp_path / 'ran')!r}, 'w')")
    assert "quantrepro triage repro.py.txt --run" in command("triage", "repro.py.txt")
    assert "add --run" in command("triage", "repro.py.txt", "--ort=latest", status=2)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "script"),
    [
        (
            "Try:\n\nimport onnx\nonnx.load('m')\n\nIt fails.\n### Urgency",
            "import onnx\nonnx.load('m')",
        ),
        ("`import onnx`\n`onnx.load('m')`\nand so on, you see", "import onnx\nonnx.load('m')"),
        (
            "```\n!pip install onnx\nimport onnx\n```\n```\nKeyError: 'x'\n```",
            "!pip install onnx\nimport onnx",
        ),
        ('```\n  File "a.py", line 1, in <module>\n    import onnx\nImportError: no\n```', ""),
    ],
)
def test_the_script_is_told_from_prose_and_logs(text, script):
    assert (parse_issue(text).script or "").strip() == script


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("- **ONNX Runtime version**: 1.8\n- Python version: 3.8", "1.8"),
        ("onnx 1.15.0\nonnxruntime-gpu      1.17.1\nonnxruntime-extensions 0.9.0", "1.17.1"),
        ("It works with ORT 1.15.1, and not with onnxruntime==1.16.0.", None),
        ("### ONNX Runtime Version or Commit ID\n\nmain\n\n### Python\n\n3.11", None),
    ],
)
def test_the_release_is_taken_only_where_it_is_plain(text, version):
    assert version_in(text) == version
