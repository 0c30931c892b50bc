"""The page's answer to a pasted text, against triage's."""

import json
import re

import pytest

from benchmark.logs import SHAPES, text_of
from benchmark.pasting import (
    FORMS,
    disagreements,
    opened_page,
    page_answers,
    stored_outputs,
    triage_answer,
)
from quantrepro.cases.catalog import select
from quantrepro.inputs.files import MIB
from quantrepro.inputs.log import read_text
from quantrepro.known import first_aid, log_rules
from quantrepro.known.conditions import rule
from quantrepro.known.log_symptoms import Likeness
from quantrepro.known.symptoms import load_known
from quantrepro.reports import pasting
from quantrepro.reports.contents import measured, recorded
from quantrepro.reports.javascript import literal
from quantrepro.reports.local_paths import shareable
from quantrepro.reports.page import page as page_in_pieces
from quantrepro.reports.pasting import paste_table
from quantrepro.stacks.declared import releases
from tests.support.made_up_histories import HOSTILE, atlas, recorded_case, result
from tests.support.places import SAMPLES
from tests.support.small_cases import needs
from tests.support.small_scripts import CONV_WORK

pytestmark = [pytest.mark.slow, needs("chromium")]

DAG = "AssertionError: Graph is not a DAG"
NO_KERNEL = "Could not find an implementation for ConvInteger(10) node with name 'c'"
SHAPE = "Expected shape from model of {} does not match actual shape of {} for output {}"
ZERO_D = "TypeError: iteration over a 0-d array"
ADVICE = "WARNING:root:Please consider to run pre-processing before quantization."
ANOTHER_CASES = {
    # Each of these is met on the way, and has a case of its own.
    "reducemin_warnings.NAN_ZERO_POINT",
    "tf2onnx_dynamic_conv.INTEGER_REDUCE_MIN",
    "tf2onnx_dynamic_conv.INTEGER_WEIGHT",
    # Within a subgraph on 1.17.0, its traceback fits branches_share_embedding more closely.
    "shared_tensor_dequantize.NO_SCALE",
    # The judge's words name it only beside options, which a log lacks.
    "qnn_int4_conv.WRONG",
}


def raised_in(path, function, error):
    return f'Traceback (most recent call last):\n  File "{path}", line 3, in {function}\n{error}\n'


@pytest.fixture(scope="module")
def page():
    with opened_page() as opened:
        yield opened


@pytest.fixture(scope="module")
def known():
    return load_known(None)[0]


@pytest.fixture(scope="module")
def outputs():
    return stored_outputs()


@pytest.fixture
def page_of(page, tmp_path):
    other = page.context.browser.new_page()

    def opened(report):
        (path := tmp_path / "report.html").write_bytes(b"".join(page_in_pieces(report)))
        other.goto(path.as_uri())
        return other

    yield opened
    other.close()


def names_in(answer):
    return [name for name, *_ in answer["matches"]]


def words_of(answer):
    return " ".join([*answer["sentences"], *(answer["step"] or [])]).split()


def test_every_symptom_in_a_history_has_a_stored_output(known, outputs):
    """If this fails, add the case's outputs, with `benchmark.pasting`."""
    on_record = {
        entry.symptom
        for module in {one.module for one in known}
        for scenario in module.case.scenarios.values()
        for entry in module.history.scenarios.get(scenario.name, {}).values()
        if not scenario.opt_in
    }
    assert on_record & {one.name for one in known} <= {output.symptom for output in outputs}


def test_every_recorded_output_gets_triages_answer(page, known, outputs):
    assert disagreements(page, [*map(FORMS["with its release"], outputs)], known) == []


def test_each_symptom_is_found_in_its_own_output_and_quoted_from_it(page, known, outputs):
    cases = {one.name: one.module.name for one in known}
    crashes = {one.name for one in known if not one.symptom.texts}
    own = [output for output in outputs if output.symptom in cases]
    missed = set()
    for output, answer in zip(own, page_answers(page, [o.text for o in own]), strict=True):
        if cases[output.symptom] not in [cases[name] for name in names_in(answer)]:
            missed.add(output.symptom)
        for matched in answer["matched"]:
            for quoted in re.split(r" ?… ?| ?\(in \S+\)$", matched):
                assert quoted in " ".join(output.text.split()), matched
            assert len(matched) > 10, matched
    assert missed <= ANOTHER_CASES | crashes


@pytest.mark.parametrize("form", FORMS)
def test_an_output_gets_triages_answer_whatever_it_has_been_through(page, known, outputs, form):
    """Each form takes another third of the symptoms. `benchmark.logs` tries all in all forms."""
    by_symptom = [*{output.symptom: output for output in outputs}.values()]
    chosen = by_symptom[[*FORMS].index(form) % 3 :: 3]
    assert disagreements(page, [*map(FORMS[form], chosen)], known) == []


@pytest.mark.parametrize("every", [60, pytest.param(1, marks=pytest.mark.thorough)])
def test_each_symptom_gets_triages_answer_on_each_picked_release(page, known, outputs, every):
    """It is pasted as it was printed, and as its bare message. A sample varies by release."""
    printed = {output.symptom: output.text for output in outputs}
    texts = [printed[one.name] for one in known if one.name in printed]
    texts += [text.replace("...", "x") for one in known for text in one.symptom.texts[:1]]
    for number, release in enumerate(releases()):
        assert disagreements(page, texts[number % every :: every], known, release) == []


def test_the_logs_of_threads_get_triages_answer(page, known):
    assert disagreements(page, [*map(read_text, (SAMPLES / "logs").iterdir())], known) == []


@pytest.mark.parametrize(
    "text",
    ["ORT 1.16\nValueError: cannot convert float NaN to integer", f"# ORT 1.16.3\n{CONV_WORK}"],
    ids=["two causes", "a script"],
)
def test_the_command_prints_what_the_page_says(page, command, tmp_path, text):
    (tmp_path / "FILE").write_text(text)
    printed = command("triage", "FILE", "--json=a.jsonl")
    lines = map(json.loads, (tmp_path / "a.jsonl").read_text("utf-8").splitlines())
    [answer] = page_answers(page, [text])
    assert printed.split()[: len(words_of(answer))] == words_of(answer)
    for _, when, cause, _, (step, _) in answer["causes"]:
        assert f"- If {when}: {cause} {step}" in " ".join(printed.split())
    assert [(name, likeness, answer["release"]) for name, likeness, _ in answer["matches"]] == [
        (*line["known"], line["likeness"], line["ort"]) for line in lines
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"onnxruntime-gpu 1.32.0\n{NO_KERNEL}", "do not show it on 1.32.0"),
        (f"quantize_dynamic(m, q)\n{SHAPE.format('{}', '{1}', 'a_ReduceMin')}", "needs static"),
        (f"from a import quantize_static\nand then {NO_KERNEL}", "Possibly known bug"),
        (f"ORT 1.15.1 or ORT 1.16.0\nONNX Runtime version: 1.16\n{NO_KERNEL}", "on 1.16.0"),
        (f"{NO_KERNEL}\nFail: [ONNXRuntimeError] : 1 : FAIL : CUDA failure 700", "nothing in"),
        (f"{ADVICE}\nIgnore MatMul due to non constant B: /[m]", "explains no error"),
        (f"quantize_static(m, q, reader) prints\n{ADVICE}\nKilled", "want of memory"),
        ("Could not find an implementation for the node c:Celu(12)", "not Celu"),
        (raised_in("q.py", "main", ""), "stops before its last line"),
        (raised_in("tools/symbolic_shape_infer.py", "f", "KeyError: 7"), "skip_symbolic_shape"),
        ("python -m onnxruntime.quantization.preprocess\nfails oddly", "skip_symbolic_shape"),
        (raised_in(r"C:\quantization\operators\gemm.py", "f", "KeyError: 7"), '=["Conv"]'),
        ("Fail: [ONNXRuntimeError] : 1 : FAIL : QLinearConcat is odd", "quantized `Concat`"),
        ("Fail: [ONNXRuntimeError] : 1 : FAIL : QLinearConv is odd", "To learn the cause"),
        ("convert_float_to_float16(m)\nError while running Tile node", "Tile left in float32"),
        ("With Entropy it is\nan odd failure", "MinMax"),
        ("onnxruntime==1.4.0\nKeyError: 7", "Your 1.4.0 is older"),
        (CONV_WORK, "holds a script"),
        (f"ORT 1.16.3\n1. Run\n   ~~~\n   import onnx  # {DAG}\n   ~~~", "holds a script"),
        (f"> ```\n> import onnx\n> ```\n\n{raised_in('q.py', 'f', 'KeyError: 7')}", "Read the"),
        ("Try:\n\n`import onnx`\n`onnx.load('m')`\nand so on, you see", "holds a script"),
        ("```\nimport onnx\nOutput:\nall is well\n```", "holds a script"),
        (f"# {DAG}\nimport onnx\n\ndef f():\n    print({DAG!r})\n", "holds a script"),
        (f"import onnx\nonnx.load('m')\n{raised_in('m.py', 'topological_sort', DAG)}", "3 causes"),
        (f"import onnx\r\n\r\nonnx.load('m')\r\n{NO_KERNEL}\r\n", "Possibly known bug"),
        (raised_in("q.py", "\n<module>", "    import x\nKeyError: 7"), "To learn the cause"),
        (f"{NO_KERNEL}\n{raised_in('m.py', 'collect_absolute_value', ZERO_D)}", "Known bug"),
        ("the int8 model is slower than float", "To time it"),
        ("We import it\nand it fails", "nothing in"),
        (f"İÉ\x85{DAG.upper()}\u2028\u2003", "Possibly known"),
        (DAG.replace(" ", "\u3000").replace("not", "&#110;o\u200bt"), "Possibly known"),
        ("Traceback (most recent call last):\n" + raised_in("q.py", "排序", DAG), "another place"),
        ("\0".join(f"\\u001b[31m{DAG}"), "Possibly known"),
        (f"{'😭' * 200} `Expected shape from model of {{}} … {{1,1,1}}`", "rank is unknown"),
        ("ModuleNotFoundError: No module named 'sympy", "sympy"),
    ],
    ids=lambda value: value.encode("unicode_escape").decode()[:30],
)
def test_each_kind_of_answer_is_triages(page, known, text, said):
    assert disagreements(page, [text], known) == []
    assert said in " ".join(words_of(page_answers(page, [text])[0]))


@pytest.mark.parametrize(
    ("text", "symptoms"),
    [
        (SHAPE.format("{1,2}", "{8,2}", "logits"), ["xlmr_dynamic_axes.STALE_SHAPE"]),
        (SHAPE.format("{1}", "{8}", "label"), ["xlmr_dynamic_axes.STALE_SHAPE"]),
        (SHAPE.format("{1}", "{0}", "roi_ReduceMax"), ["resnet50_dag.EMPTY_WARNING"]),
        (SHAPE.format("{1,80,-1}", "{4,80,9}", "499"), ["xlmr_dynamic_axes.STALE_SHAPE"]),
        (SHAPE.format("{}", "{1,1,1}", "7_ReduceMax"), ["reducemin_warnings.RANK_WARNING"]),
        (SHAPE.format("{}", "{1,1}", "7_ReduceMin\n") * 2, ["reducemin_warnings.RANK_WARNING"]),
        (
            raised_in("trial.py", "_check", "quantrepro.guest.observing.Mismatch: ")[:-1]
            + "negative values pass where the Relu was: error is 0.7",
            ["relu_dropped.NO_RELU"],
        ),
        (raised_in("/venv/sympy/core/expr.py", "<module>", "KeyError: 'sympy'"), []),
        (raised_in("/me/app.py", "convert", "IndexError: list index out of range"), []),
        (raised_in("/me/app.py", "load", "FileNotFoundError: No such file or directory: 'a'"), []),
    ],
)
def test_a_message_is_known_with_other_names_and_another_programs_is_not(
    page, known, text, symptoms
):
    [answer] = page_answers(page, [text])
    assert names_in(answer) == symptoms
    assert answer["sentences"][0].startswith("Known" if symptoms else "Not known")
    assert symptoms or (answer["alike"], "resembles" in answer["sentences"][0]) == ([], False)
    assert disagreements(page, [text], known) == []


def test_an_everyday_error_alone_is_no_match(page, known):
    text = "IndexError: list index out of range"
    assert page_answers(page, [text])[0]["matches"] == triage_answer(text, known)["matches"] == []
    assert page_answers(page, [f"quantize_static says\n{text}"])[0]["matches"]


def test_what_matched_is_in_the_readers_own_words(page):
    texts = [
        raised_in("m.py", "topological_sort", "AssertionError: Graph is NOT a DAG"),
        "12:00 loading\n12:01 could NOT find an implementation for ConvInteger(10) node\nbye",
    ]
    assert [answer["matched"][0] for answer in page_answers(page, texts)] == [
        "AssertionError: Graph is NOT a DAG (in topological_sort)",
        "implementation for ConvInteger(10)",
    ]


def test_search_words_are_not_answered_but_a_short_error_is(page):
    words = ["", " ", "sympy", "1.18.1", "IndexError", "per channel conv", "t5_over_2gb\n"]
    assert page_answers(page, words) == [None] * len(words)
    assert all(page_answers(page, ["Graph is not a DAG", "KeyError: 7"]))


def test_the_page_says_what_only_the_command_can_do(page):
    page.get_by_role("searchbox").fill(f"# onnxruntime==1.16.3\n{CONV_WORK}")
    assert "This page runs nothing" in page.inner_text("#answer")
    assert page.inner_text("#answer pre") == "quantrepro triage FILE --reported 1.16.3 --run"
    huge = page.evaluate(f"answerPaste('x'.repeat({5 * MIB}))")
    assert "at most 4 MiB" in huge["sentences"][0]
    assert huge["step"][1] == "quantrepro triage error.txt"


def test_a_megabyte_that_repeats_a_messages_start_is_answered(page, known):
    """With a regular expression for each symptom, this does not end in hours."""
    text = "does not match expected type (tensor(float))\n" + text_of(
        SHAPES["a message's start"], MIB
    )
    assert disagreements(page, [text], known) == []


def test_a_report_on_one_case_knows_them_all(page_of):
    report = measured(select(["relu_dropped"]).cases, [result("relu_dropped", "1.11.0", "clean")])
    [answer] = page_answers(page_of(report), [NO_KERNEL])
    assert names_in(answer) == ["convinteger_not_implemented.NO_KERNEL"]


def test_a_run_makes_the_table_once_and_does_without_a_cache(monkeypatch, tmp_path):
    report, made = measured([], []), []
    monkeypatch.setattr(
        pasting, "for_symptoms", lambda _: made.append(1) or select(["relu_dropped"])
    )
    monkeypatch.setenv("QUANTREPRO_CACHE", str(tmp_path / "cache"))
    table = paste_table(report)
    assert (paste_table(report), len(made)) == (table, 1)
    monkeypatch.setattr(pasting, "SHIPPED", tmp_path / "edited")
    assert (paste_table(report), len(made)) == (table, 2)
    (tmp_path / "file").touch()
    monkeypatch.setenv("QUANTREPRO_CACHE", str(tmp_path / "file"))
    assert (paste_table(report), len(made)) == (table, 3)


def test_a_rule_that_is_written_once_changes_both_answers(page_of, monkeypatch, tmp_path):
    cases = atlas(tmp_path)
    doubtful = rule(log_rules.Ruling(Likeness.RESEMBLANCE, "it is {release}"), "release")
    monkeypatch.setattr(log_rules, "WEIGHING", [*log_rules.WEIGHING, [doubtful]])
    monkeypatch.setattr(first_aid, "OPENINGS", [rule("Hardly, as {doubt}.")])
    page, text = page_of(recorded(cases)), "AssertionError: Graph x is not a DAG"
    assert page_answers(page, [text], "1.11.0")[0]["sentences"] == ["Hardly, as it is 1.11.0."]
    assert disagreements(page, [text], load_known(tmp_path)[0], "1.11.0") == []


def test_a_report_on_a_users_case_knows_their_folder(page_of, tmp_path):
    folder = tmp_path / "my cases"
    text = f"<!--<script>{HOSTILE} {{release}} $& \u2028 é"
    symptom = f'Raises("ValueError", {HOSTILE!r})'
    spans = {"reported": {"1.11.0-": "reproduced"}, "workaround_uint8": {"1.11.0-": "clean"}}
    recorded_case(folder, "hostile", text=text, symptom=symptom, **spans)
    [_, alive, _] = atlas(folder)
    (folder / "broken.py").write_text("case = Case(\n")
    page = page_of(report := recorded([alive]))
    texts = [f"ORT 1.12.0\nValueError: {HOSTILE.replace('&', '&amp;')}", "Graph x is not a DAG"]
    answers = page_answers(page, [*texts, NO_KERNEL])
    assert [*map(names_in, answers)] == [["hostile.SYMPTOM"], ["gone.SYMPTOM"], []]
    page.get_by_role("searchbox").fill(texts[0])
    assert f"triage error.txt --cases '{shareable(str(folder))}'" in page.inner_text("#answer")
    assert str(tmp_path) not in paste_table(report)
    assert disagreements(page, texts, load_known(folder)[0]) == []


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        (r"a++ab|(?:x\.)*+x", ["aaab", "x.x.", "x.x"]),
        (r"\b\w+\b", ["é排_1 b", "…", "😭a"]),
        (r"\d\s\S", ["٣\x1cé", "1\ufeff ", "1\x85x"]),
        (r"^a.b$", ["a\rb\n", "a\nb", "x\na.b"]),
        (r"(?m)^a$", ["x\na\nx", "x\ra", "a\u2028"]),
        (r"(?i)[\w-]{2}\"\-[\]\"]", ['é-"-]', 'AB"-"']),
    ],
)
def test_a_pattern_matches_in_the_browser_as_in_python(page, pattern, texts):
    search = f"{{ const {{source, flags}} = {literal(re.compile(pattern))};"
    search += "return texts.map((text) => new RegExp(source, flags).exec(text)?.[0] ?? null) }"
    expected = [found[0] if (found := re.search(pattern, text)) else None for text in texts]
    assert page.evaluate(f"texts => {search}", texts) == expected
