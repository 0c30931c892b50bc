"""The manual: the commands of its three task pages, as they stand there, and its links."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from quantrepro.cases.module import load_case
from tests.support.buggy_models import operators
from tests.support.places import REPOSITORY
from tests.support.small_cases import BROKEN, FIXED, LATEST
from tests.support.small_scripts import write_script

PAGES = ["your-error.md", "guard-your-model.md", "maintaining.md"]
MARKDOWN = sorted(
    path.relative_to(REPOSITORY).as_posix()
    for folder in (".", "docs", "benchmark")
    for path in (REPOSITORY / folder).glob("*.md")
)


def follow(page, command, python, folder):
    """Write a page's Python files and run its shell commands. Return what each printed."""
    printed = []
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    for language, block in re.findall(r"(?s)```(sh|python)\n(.*?)```", text):
        if language == "python":
            write_script(folder, block, block.split()[1])
        for words in map(shlex.split, block.splitlines() if language == "sh" else []):
            printed.append(" ".join(run(words, command, python).split()))
    return printed


def run(words, command, python):
    match words:
        case ["echo", text, "|", *rest]:
            arguments = [sys.executable, "-m", *rest]
            return subprocess.check_output(arguments, input=text, encoding="utf-8")
        case ["uvx", *rest]:
            return subprocess.check_output([find_uv_bin(), "tool", "run", *rest], encoding="utf-8")
        case ["quantrepro", *arguments]:
            return command(*arguments)
    ran = python(*words)
    assert ran.status == 0, ran.out + ran.err
    return ran.out


def test_someone_with_an_error_gets_the_answer_that_the_page_shows(command, python, tmp_path):
    answer, page, _, tried = follow(PAGES[0], command, python, tmp_path)
    text = (REPOSITORY / "docs" / PAGES[0]).read_text(encoding="utf-8")
    assert answer.startswith(" ".join(re.search(r"(?s)```text\n(.*?)```", text)[1].split()))
    assert "report.html" in page
    assert all(words in tried for words in ("convinteger_not_implemented", "QUInt8"))


@pytest.mark.thorough
def test_a_model_from_the_hub_is_tuned_and_then_guarded(command, python, tmp_path):
    shutil.copy(REPOSITORY / "benchmark/tuning/data/reviews_evaluation.csv", tmp_path / "texts.csv")
    printed = follow(PAGES[1], command, python, tmp_path)
    _, tuned, broken, checked, runtimes, customers, listed, upgrade, tested = printed
    assert "`minilm.int8.onnx` meets `cosine>=0.99` and `size<=0.3`" in tuned
    assert all(text in broken for text in ("attention_mask", "worked, with a cosine of 0.99"))
    assert all(text in checked for text in ("No fault was found", "same neighbour"))
    assert "works on cpu and wasm" in runtimes
    assert ("1.23.2" in customers, "reproduced" in customers) == (True, False)
    assert all("likeness" in said and "quantrepro triage" in said for said in (listed, upgrade))
    assert "2 passed" in tested


def test_a_maintainer_gates_a_release_and_makes_a_report_a_test(command, python, tmp_path):
    printed = follow(PAGES[2], command, python, tmp_path)
    backlog, why, gated, _, triaged, _, _, _, tested = printed
    assert backlog.index("real models meet with ORT's defaults") < backlog.index("Silent bugs")
    assert ("1 line of" in why, "UINT8" in (tmp_path / "fix.patch").read_text()) == (True, True)
    assert "All as recorded" in gated
    assert "resnet50_dag" in triaged
    assert operators(tmp_path / "small.onnx") == ["Concat", "Relu"]
    history = load_case(tmp_path / "cases/concat_relu.py").history.scenarios["minimal"]
    verdicts = {release: entry.verdict for release, entry in history.items()}
    assert verdicts == {BROKEN: "reproduced", FIXED: "clean", LATEST: "clean"}
    assert "3 passed" in tested
    assert python("ruff", "check", "--line-length=100", "--select=E,F,W", "cases").status == 0


def test_the_pages_can_be_followed_in_one_folder():
    texts = [(REPOSITORY / "docs" / page).read_text(encoding="utf-8") for page in PAGES]
    folders = re.findall(r"quantrepro export .* --out (\S+)", "".join(texts))
    assert len(set(folders)) == len(folders) > 1


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    readme = prose_of(REPOSITORY / "README.md")
    pages = [name for name in MARKDOWN if name.startswith("docs/")] + ["benchmark/README.md"]
    assert [name for name in pages if f"({name}" not in readme] == []


@pytest.mark.parametrize("name", MARKDOWN)
def test_every_relative_link_and_anchor_resolves(name):
    page = REPOSITORY / name
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), (file, anchor)
