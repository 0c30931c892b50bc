"""What the locks say of each platform: which stacks lack a wheel, and what the others take."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from packaging.tags import platform_tags

from quantrepro.cache import Cache
from quantrepro.core.errors import NoWheel
from quantrepro.core.progress import silent
from quantrepro.stacks import platforms
from quantrepro.stacks.declared import DECLARATIONS, declared, stack_named
from quantrepro.stacks.derived import overridden
from quantrepro.stacks.inventory import INVENTORY, lock_digest, pins_in, shipped
from quantrepro.stacks.making import Stacks
from quantrepro.stacks.platforms import USUAL, Platform
from quantrepro.stacks.runtimes import locked_stacks
from quantrepro.stacks.stack import HOST
from quantrepro.stacks.stocktaking import take_stock
from quantrepro.stacks.wheels import footprint, in_words, lacking, no_wheel_notice, this_platform
from tests.support.local_index import pretend_to_be_on
from tests.support.places import REPOSITORY, SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST

MODEL = SAMPLES / "mlp_opset21.onnx"
MAC = "macOS arm64"
NOTICE = f"On {MAC}, wheels are missing for {BROKEN}"
TARGETS = {
    "Linux x86-64": "x86_64-manylinux_2_39",
    "Linux aarch64": "aarch64-manylinux_2_39",
    "macOS arm64": "aarch64-apple-darwin",
    "macOS x86-64": "x86_64-apple-darwin",
    "Windows x86-64": "x86_64-pc-windows-msvc",
    "Windows ARM64": "aarch64-pc-windows-msvc",
}
"""What uv calls each platform."""


def without_wheels(on):
    return [stack for stack in declared().values() if lacking(stack, on)]


def test_the_inventory_fits_every_lock_and_has_no_address():
    locks = {stack.name: stack.lock.read_text() for stack in locked_stacks(DECLARATIONS)}
    assert shipped().locks == {name: lock_digest(lock) for name, lock in locks.items()}, (
        "Run `quantrepro lock --no-discover`."
    )
    pins = [pin for lock in locks.values() for pin in pins_in(lock)]
    assert len(pins) == sum(len(re.findall(r"(?m)^\w", lock)) for lock in locks.values())
    assert {pin.requirement for pin in pins} == shipped().files.keys()
    assert all(shipped().files_of(pin) for pin in pins)
    assert "/" not in INVENTORY.read_text()


@pytest.mark.slow
def test_lock_lists_the_wheels_of_a_new_release(tmp_path):
    declarations = Path(shutil.copy(DECLARATIONS, tmp_path))
    shutil.copytree(DECLARATIONS.with_name("locks"), tmp_path / "locks")
    older = re.sub(r'(?m)^"(ort-1.20.1|onnxruntime==1.20.1)":.*\n', "", INVENTORY.read_text())
    (tmp_path / INVENTORY.name).write_text(older)
    assert take_stock(declarations, silent).read_text() == INVENTORY.read_text() != older
    assert take_stock(declarations, silent) is None


@pytest.mark.parametrize(
    ("name", "last_without", "first_with"),
    [
        ("Linux aarch64", "1.8.1", "1.9.0"),
        ("macOS arm64", "1.14.0", "1.14.1"),
        ("macOS x86-64", "1.24.1", "1.23.2"),
        ("Windows ARM64", "1.24.1", "1.24.2"),
    ],
)
def test_uv_agrees_on_both_sides_of_each_edge(engine, tmp_path, name, last_without, first_with):
    def uv_installs(stack):
        shutil.copy(stack.lock, tmp_path / "lock.txt")
        dry = ["pip", "install", "--dry-run", "--target=t", "--no-deps", "--require-hashes"]
        where = [f"--python-platform={TARGETS[name]}", f"--python-version={stack.python}"]
        try:
            engine.stacks.uv.run([*dry, *where, "--only-binary=:all:", "-r", "lock.txt"], tmp_path)
        except subprocess.CalledProcessError:
            return False
        return True

    stacks = [stack_named(last_without), stack_named(first_with)]
    ours = [not lacking(stack, USUAL[name]) for stack in stacks]
    assert ours == [*map(uv_installs, stacks)] == [False, True]


def test_the_manual_has_each_platform_as_the_locks_have_it():
    manual = (REPOSITORY / "docs/environments.md").read_text(encoding="utf-8")
    for name, each in USUAL.items():
        missing = without_wheels(each)
        releases = in_words(stack for stack in missing if stack.release) or "None"
        tools = in_words(stack for stack in missing if not stack.release) or "None"
        assert f"| {name} | {releases} | {tools} |" in manual


def test_a_package_counts_only_where_its_marker_holds():
    # pywin32 has wheels for Windows alone, and the lock asks for it only there.
    stack = stack_named("neural-compressor-1.12")
    assert "pywin32" not in lacking(stack, USUAL[MAC])
    assert "pywin32" in lacking(stack, USUAL["Windows ARM64"])


@pytest.mark.parametrize(
    ("on", "said"),
    [
        (Platform("Linux", "x86_64", (2, 17)), "On Linux x86-64 with glibc 2.17, "),
        (Platform("Linux", "x86_64", musl=True), "On Linux x86-64 with musl, .* No release can."),
        (Platform("Darwin", "arm64", (12, 0)), "On macOS 12 arm64, "),
        (Platform("Linux", "s390x"), "No release can."),
        (Platform("FreeBSD", "amd64"), "No release can."),
    ],
)
def test_an_old_or_rare_system_is_named(monkeypatch, on, said):
    monkeypatch.setattr(platforms, "here", lambda: on)
    assert re.search(said, no_wheel_notice([stack_named(LATEST)]))


def test_this_machine_takes_the_wheels_that_packaging_says():
    assert set(platforms.here().wheel_platforms()) == set(platform_tags())


@pytest.mark.parametrize(
    ("system", "machine", "macos", "found"),
    [
        ("Darwin", "arm64", "14.5", Platform("Darwin", "arm64", (14, 5))),
        ("Darwin", "x86_64", "10.16", USUAL["macOS x86-64"]),
        ("Windows", "AMD64", "", USUAL["Windows x86-64"]),
    ],
)
def test_the_platform_is_read_from_the_interpreter(monkeypatch, system, machine, macos, found):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "mac_ver", lambda: (macos, (), machine))
    assert (platforms.here(), this_platform()) == (found, found.name)


def test_a_derived_stack_answers_for_what_it_keeps_of_its_base(monkeypatch):
    pretend_to_be_on(monkeypatch, MAC)
    base = stack_named(BROKEN)
    assert {*lacking(base)} - {*lacking(overridden(base, {"onnx": "1.13.0"}))} == {"onnx"}
    assert no_wheel_notice([HOST, stack_named(LATEST)]) == ""


def test_a_stack_without_a_wheel_is_refused_before_any_download(monkeypatch, tmp_path):
    pretend_to_be_on(monkeypatch, MAC)
    monkeypatch.setenv("QUANTREPRO_CACHE", str(tmp_path))
    base = stack_named(BROKEN)
    with Cache() as cache:
        stacks = Stacks(cache, silent)
        for stack in (base, overridden(base, {"scipy": None})):
            with pytest.raises(NoWheel, match=f"{MAC} lacks .*onnxruntime"):
                stacks.get(stack)
            assert not stacks.is_made(stack)
    assert {path.name for path in tmp_path.iterdir()} == {"runs", "mutexes"}


def test_the_footprint_is_that_of_real_stacks(engine):
    stacks = [stack_named(release) for release in (BROKEN, FIXED, LATEST)]
    made = [engine.stacks.get(stack) for stack in stacks]
    assert all(map(engine.stacks.is_made, stacks))
    for stack, environment in zip(stacks, made, strict=True):
        real = sum(path.stat().st_size for path in environment.site.rglob("*"))
        assert footprint([stack]).disk_bytes == pytest.approx(real, rel=0.25)


def test_a_shared_wheel_counts_once():
    first, second = stack_named("1.17.0"), stack_named("1.17.1")
    alone, both = footprint([second]), footprint([first, second, second])
    added = footprint([first, second], made=[first])
    assert 20e6 < added.download_bytes < alone.download_bytes - 20e6  # numpy differs, but not onnx
    assert both.download_bytes == footprint([first]).download_bytes + added.download_bytes
    assert footprint([HOST, first], made=[first]) == (0, 0)


@pytest.mark.parametrize(
    "arguments",
    [
        ["hunt", f"--ort={BROKEN},{LATEST}"],
        ["hunt", f"--baseline={BROKEN}"],
        ["reduce", MODEL, "--dynamic", f"--ort={BROKEN}", "-o", "small.onnx"],
        ["triage", MODEL, "--dynamic", f"--ort={BROKEN},{LATEST}", "--spans-only"],
        ["triage", MODEL, "--dynamic", f"--ort={LATEST}", f"--quantize-on={BROKEN}"],
    ],
)
def test_no_command_passes_a_release_that_has_no_wheel(command, monkeypatch, arguments):
    pretend_to_be_on(monkeypatch, MAC)
    printed = command(*arguments, status=3)
    assert NOTICE in printed
    assert f"Releases that can run here: 1.14.1–{LATEST}." in printed


def test_pytest_says_so_before_it_runs_and_fails(python, tmp_path):
    (tmp_path / "conftest.py").write_text(
        "from quantrepro.stacks import platforms\n"
        f"platforms.here = lambda: platforms.USUAL[{MAC!r}]\n"
    )
    case = REPOSITORY / "cases/static/relu_dropped.py"
    for file in (case, case.with_suffix(".history.toml")):
        shutil.copy(file, tmp_path)
    ran = python("pytest", "-q", "-pquantrepro.pytest_plugin", f"--ort={BROKEN}", case.name)
    assert ran.status == 1
    assert ran.out.index(NOTICE) < ran.out.index("[100%]")
