"""Choosing, locking and making stacks."""

import re
import shutil
from pathlib import Path

import pytest

from quantrepro.core.errors import BadInput
from quantrepro.stacks.declared import DECLARATIONS, releases, stack_named
from quantrepro.stacks.new_releases import discover, is_stale, relock
from quantrepro.stacks.runtime_kinds import npm_lock
from quantrepro.stacks.runtimes import locked_stacks, releases_of
from quantrepro.stacks.spec import parse_spec
from tests.support.small_cases import LATEST


def pins(lock):
    return re.findall(r"(?m)^[\w.-]+==[^\s;]+", lock.read_text())


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("1.11", ["1.11.0"]),
        (" v1.11.0 ", ["1.11.0"]),
        ("onnxruntime==1.11.0", ["1.11.0"]),
        ("ort-1.11.0", ["1.11.0"]),
        ("1.12.0, 1.9.0,1.12,", ["1.9.0", "1.12.0"]),
        (">=1.10, <1.12", ["1.10.0", "1.11.0", "1.11.1"]),
        ("==1.14.*", ["1.14.0", "1.14.1"]),
        ("Latest", [releases()[-1]]),
    ],
)
def test_a_spec_as_people_type_it(text, chosen):
    spec = parse_spec(text)
    assert ([stack.release for stack in spec.stacks], spec.tools) == (chosen, ())


def test_tools_run_under_all_edges_or_their_own_name():
    lpot = stack_named("lpot-1.5.1")
    assert all(lpot in parse_spec(text).tools for text in ("all", "edges", "lpot-1.5.1"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.17.2", "Nearest: 1.17.1, 1.17.3."),
        ("99.0", "`quantrepro lock` looks for newer ones"),
        ("newest", "is not a release"),
        (">=99", "No release is in"),
        (">>1", "is not a range"),
        (",", "is empty"),
        ("nowhere.whl", "There is no wheel at nowhere.whl"),
    ],
)
def test_a_bad_spec_names_the_cause(text, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        parse_spec(text)


def test_a_truncated_wheel_is_refused(tmp_path):
    wheel = tmp_path / "onnxruntime-9.0-cp311-cp311-linux_x86_64.whl"
    wheel.write_bytes(b"PK\3\4")
    with pytest.raises(BadInput, match="truncated"):
        parse_spec(str(wheel))


def test_every_stack_has_a_current_hashed_lock_without_addresses():
    assert len(releases()) >= 51
    stacks = locked_stacks(DECLARATIONS)
    of_npm = {npm_lock(DECLARATIONS, "onnxruntime-web", each) for each in releases_of("wasm")}
    assert {stack.lock for stack in stacks} | of_npm == {*DECLARATIONS.with_name("locks").iterdir()}
    for stack in stacks:
        text = stack.lock.read_text()
        assert not is_stale(stack), stack.name
        assert "://" not in text
        assert text.count("--hash=sha256:") >= len(pins(stack.lock))
        assert not stack.ort or f"onnxruntime=={stack.ort}" in pins(stack.lock)


def test_a_new_release_is_discovered_and_locked_as_of_its_day(engine, tmp_path):
    declarations = Path(shutil.copy(DECLARATIONS, tmp_path))
    shutil.copytree(DECLARATIONS.with_name("locks"), tmp_path / "locks")
    declarations.write_text(re.sub(r'"1.20.1" = .*\n', "", declarations.read_text()))
    (tmp_path / "locks/ort-1.20.1.txt").unlink()

    assert "1.20.1" in discover(declarations)
    assert discover(declarations) == []
    locked = next(relock(declarations, engine.stacks))
    assert (locked.name, locked.as_of) == ("ort-1.20.1", stack_named("1.20.1").as_of)
    assert pins(locked.lock) == pins(stack_named("1.20.1").lock)


def test_a_stack_holds_exactly_what_its_lock_says(engine):
    stack = stack_named(LATEST)
    installed = engine.stacks.get(stack).packages
    assert {f"{name}=={version}" for name, version in installed.items()} <= {*pins(stack.lock)}
    assert installed["onnxruntime"] == LATEST
