"""The host never imports ORT, and what runs in a stack never imports the host."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import quantrepro

PACKAGE = Path(quantrepro.__file__).parent
GUEST = [
    PACKAGE / "__init__.py",
    *sorted([*PACKAGE.glob("guest/**/*.py"), *PACKAGE.glob("judge/*.py")]),
]
OURS = ("quantrepro.guest", "quantrepro.judge")
IN_STACKS_ONLY = {"onnxruntime", "torch", "tensorflow", "transformers"}


def imports(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("path", GUEST, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_guest_module_needs_only_python_3_8(path):
    tree = ast.parse(path.read_bytes(), feature_version=(3, 8))
    for name in imports(tree.body):
        assert name.split(".")[0] in sys.stdlib_module_names or name.startswith(OURS)
    for name in imports(ast.walk(tree)):
        assert not name.startswith("quantrepro") or name.startswith(OURS)


def test_no_host_module_imports_what_belongs_in_a_stack():
    host = set(PACKAGE.rglob("*.py")) - set(GUEST) - set(PACKAGE.rglob("templates/*"))
    names = {name for path in host for name in imports(ast.walk(ast.parse(path.read_bytes())))}
    assert "msgspec" in names
    assert not {name.split(".")[0] for name in names if name} & IN_STACKS_ONLY


def test_loading_every_case_imports_nothing_heavy():
    code = "import sys, quantrepro.cases.catalog as c; c.select(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert any(name.endswith(".resnet50_dag") for name in loaded)
    assert not {*loaded} & {*IN_STACKS_ONLY, "onnx"}
