"""`quantrepro list` and `quantrepro diff`."""

import re

import pytest

from quantrepro.commands import run_command
from tests.support.made_up_histories import ESCAPES, HOSTILE, LATEST, atlas, recorded_case


@pytest.fixture
def ask(tmp_path, capsys):
    """Run a command on the small atlas, check its status, and return all that it printed."""
    atlas(tmp_path)

    def run(*arguments, status=0):
        assert run_command([*arguments, "--cases", str(tmp_path)]) == status
        return "".join(capsys.readouterr())

    return run


def sections(printed):
    """The cases under each of a diff's headings."""
    parts = re.split(r"(?m)^(Go away|Arrive|Change|On both)", printed)[1:]
    cases = [re.findall(r"(?m)^(\w+)  ", part) for part in parts[1::2]]
    return {heading: found for heading, found in zip(parts[::2], cases, strict=True) if found}


def test_the_shipped_cases_are_listed_without_installing_anything(quantrepro, tmp_path):
    ran = quantrepro("list", QUANTREPRO_CACHE=tmp_path / "cache")
    assert ran.status == 0
    assert "resnet50_dag" in ran.out
    assert not (tmp_path / "cache").exists()


def test_list_gives_spans_and_scenarios(ask):
    printed = ask("list")
    assert f"3 cases, as recorded. 1 alive on {LATEST}." in printed
    assert "1.11.0–1.11.1" in printed
    assert "reported, minimal, workaround_uint8" in printed


def test_list_on_a_release_gives_what_is_alive_and_what_is_hidden(ask):
    alive, hidden = ask("list", "--ort", "v1.12").split("not known to be absent")
    assert re.findall(r"(?m)^(\w+)  ", alive) == ["alive"]
    assert "workaround_uint8: Cure: It fails." in alive
    assert "hidden" in hidden
    assert "gone" not in hidden


def test_a_workaround_is_offered_only_where_it_held(ask):
    printed = ask("list", "--ort", "1.13.1")
    assert "workaround_uint8" not in printed
    assert "No workaround is recorded to hold on 1.13.1." in printed


def test_diff_does_not_count_a_blocked_bug_as_gone(ask):
    printed = ask("diff", "1.11.1", "1.12.0")
    assert sections(printed) == {"Go away": ["gone"], "Arrive": ["alive"], "Change": ["hidden"]}
    assert "reported: reproduced -> blocked by gone.SYMPTOM" in printed
    assert printed.count("workaround_uint8") == 2


def test_diff_works_backwards_and_in_place(ask):
    backwards = {"Go away": ["alive"], "Arrive": ["gone"], "Change": ["hidden"]}
    assert sections(ask("diff", "1.12.0", "1.11.1")) == backwards
    assert ask("diff", "latest", LATEST).endswith("On both: alive\n")


def test_an_unrun_release_is_not_shown_as_measured(ask, tmp_path):
    spans = {"1.8.0": "reproduced", "1.10.0": "reproduced", "1.12.0": "clean"}
    recorded_case(tmp_path, "sparse", reported=spans)
    assert "presumably reproduced (not run) -> clean" in ask("diff", "1.9.0", "1.12.0")
    assert "sparse (presumably: not run on both)" in ask("diff", "1.8.0", "1.9.0")
    assert "sparse" in sections(ask("diff", "1.10.0", "1.11.0"))["Change"]


def test_a_verdict_that_depends_on_the_cpu_says_so(ask, tmp_path):
    spans = {"1.5.1": "clean", "1.5.2-": "reproduced"}
    recorded_case(tmp_path, "sums", options='cpu={"vnni": False}', reported=spans)
    for arguments in (["list"], ["list", "--ort", "latest"], ["diff", "1.5.1", "1.5.2"]):
        assert "only on a CPU without vnni" in ask(*arguments)
    assert "sums (only on a CPU without vnni)" in ask("diff", "1.6.0", "1.7.0")


def test_text_stays_text_in_the_terminal(ask, tmp_path):
    spans = {"reported": {"1.5.1": "clean", "1.5.2": "reproduced"}}
    recorded_case(tmp_path, "nasty", text=f"{HOSTILE} {ESCAPES}", **spans)
    for arguments in (["list"], ["list", "--ort", "1.5.2"], ["diff", "1.5.1", "1.5.2"]):
        printed = ask(*arguments)
        assert rf"{HOSTILE} red \x1b]0;title\x07 \x1b[2J [bold]rich[/bold]" in printed
        assert "\x1b" not in printed


def test_a_broken_case_is_named_and_the_rest_are_listed(ask, tmp_path):
    (tmp_path / "broken.py").write_text("case = Case(\n")
    printed = ask("list", status=2)
    assert "The case broken does not import" in printed
    assert "3 cases" in printed


def test_an_unknown_release_names_the_nearest(ask):
    assert "Nearest: 1.17.1, 1.17.3" in ask("diff", "1.17.2", "1.18.0", status=2)


def test_a_bug_that_goes_only_in_part_says_so(ask, tmp_path):
    spans = {"1.8.0": "reproduced", "1.8.1": "reproduced"}
    cure = {"1.8.0": "clean"}
    minimal = {**spans, "1.8.1": "clean"}
    recorded_case(tmp_path, "partly", reported=spans, minimal=minimal, workaround_uint8=cure)
    printed = ask("diff", "1.8.0", "1.8.1")
    assert "minimal: reproduced -> clean\n  but on both releases: reported\n" in printed
    assert "workaround_uint8 (tried on reported)" in printed


def names(printed):
    return re.findall(r"(?m)^(\w+)  ", printed)


@pytest.fixture
def kinds(tmp_path):
    """Beside the silent `alive`, a case of each other kind, named to come before it."""
    spans = {"reported": {"1.5.1-1.11.1": "clean", "1.12.0-": "reproduced"}}
    recorded_case(tmp_path, "ab_loud", **spans)
    recorded_case(tmp_path, "z_ignored", symptom='IgnoresOption("per_channel")', **spans)
    misuse = recorded_case(tmp_path, "aa_misuse", symptom='WrongNumbers("it is off")', **spans).path
    misuse.write_text(misuse.read_text().replace("Case(", "Case(bug=False, "))


@pytest.mark.usefixtures("kinds")
def test_list_puts_silent_bugs_first_and_what_is_no_bug_apart(ask):
    printed = ask("list", "--ort", "1.12.0")
    headline = "4 of 6 cases alive on 1.12.0, as recorded. Bugs: 3, of which 2 silent. No bug: 1.\n"
    assert printed.startswith(headline)
    groups = re.split(r"(?m)^(?:Silent bugs|Bugs with|No bug|Blocked)", printed)[1:]
    assert list(map(names, groups)) == [["alive", "z_ignored"], ["ab_loud"], ["aa_misuse"], []]


@pytest.mark.usefixtures("kinds")
def test_diff_marks_silent_bugs_and_puts_them_first(ask):
    order = ["alive", "z_ignored", "ab_loud", "aa_misuse"]
    for old, new, section in [("1.11.1", "1.12.0", "Arrive"), ("1.12.0", "1.11.1", "Go away")]:
        printed = ask("diff", old, new)
        assert sections(printed)[section] == order
        assert re.findall(r"(?m)^(\w+)  .*\(Silent.\)$", printed) == order[:2]
    printed = ask("diff", "1.12.0", "latest")
    assert "0 going, 0 arriving, 2 staying." in printed
    assert printed.endswith(f"On both: {', '.join(order)}\n")


def test_a_case_is_headed_by_the_symptom_that_the_release_has(command):
    def heading(*arguments):
        [paragraph] = [p for p in command(*arguments).split("\n\n") if p.startswith("reducemin_w")]
        return paragraph.splitlines()[0], paragraph

    for arguments in (["list", "--ort=1.18.1"], ["list", "--ort=1.11.0"]):
        first, paragraph = heading(*arguments)
        assert first.endswith("The mask leaves the attention scores no range. (Silent.)")
        opening = "Also" if "1.11.0" in arguments[1] else "Found beside"
        assert f"\n  {opening}: Static quantization of BERT floods the log" in paragraph
    assert "floods the log" not in heading("diff", "1.17.3", "1.18.0")[0]


def test_an_upgrade_that_helps_only_for_a_while_is_named(command, tmp_path):
    spans = {"1.8.0-1.9.0": "reproduced", "1.10.0-1.11.1": "clean", "1.12.0": "reproduced"}
    recorded_case(tmp_path, "twice", reported={**spans, "1.12.1-": "clean"})
    early, late = (command("list", "--ort", r, "--cases", tmp_path) for r in ("1.9.0", "1.12.0"))
    assert "clean on 1.10.0 to 1.11.1, and then back; first fixed: 1.12.1" in early
    assert "reproduced; first fixed: 1.12.1" in late


def test_a_workaround_that_names_a_function_comes_with_it(command):
    assert "\n      def plain_ranges(" in command("list", "--ort=1.18.1")
