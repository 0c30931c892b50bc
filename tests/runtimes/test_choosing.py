"""What `--on` and `--ort` select, and what is said where a runtime cannot run."""

import base64
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from quantrepro.cases.history import Entry, History, read_histories, write_history
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks import npm, platforms
from quantrepro.stacks.declared import DECLARATIONS
from quantrepro.stacks.runtime_kinds import node_stack, npm_lock
from quantrepro.stacks.runtimes import parse_runtimes, releases_of
from quantrepro.stacks.spec import parse_spec_on
from quantrepro.stacks.wheels import why_not
from tests.support.places import REPOSITORY
from tests.support.runtime_models import save_qdq_matmul


def test_all_is_every_declared_runtime_and_a_name_keeps_its_spelling():
    every = ["cpu", "wasm", "chromium", "webgpu", "openvino", "qnn", "arm64"]
    assert parse_runtimes("all") == every
    assert parse_runtimes(" WASM, arm64:cortex-a76,arm64,provider:CUDA") == [
        *("wasm", "arm64:cortex-a76", "provider:CUDA")
    ]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("", "--on is empty"),
        ("cuda", "provider:NAME"),
        ("wasm:simd", "no variants"),
        ("arm64:cortex-a73", "cortex-a72"),
        ("provider", "provider:CUDA"),
    ],
)
def test_a_name_that_is_no_runtime_is_bad_input(typed, said):
    with pytest.raises(BadInput, match=said):
        parse_runtimes(typed)


def test_ort_counts_in_each_runtimes_own_releases():
    spec = parse_spec_on("latest", ["cpu", "wasm", "openvino"])
    assert [stack.label for stack in spec.stacks] == [
        "ort-1.32.0",
        "wasm-1.31.1",
        "openvino-1.24.1",
    ]
    assert [stack.ort for stack in spec.stacks] == ["1.32.0", "1.31.1", "1.24.1"]
    some = parse_spec_on("1.11.1", ["cpu", "wasm"])
    assert ([s.label for s in some.stacks], len(some.left_out)) == (["ort-1.11.1"], 1)
    with pytest.raises(BadInput, match=r"of wasm\. Nearest: 1\.11\.0, 1\.12\.1"):
        parse_spec_on("1.11.1", ["wasm"])


def test_every_release_of_the_web_package_has_a_lock_without_an_address():
    for release in releases_of("wasm"):
        lock = npm_lock(DECLARATIONS, "onnxruntime-web", release)
        assert release in {each.version for each in npm.read_lock(lock)}
        assert "://" not in lock.read_text(encoding="utf-8")


def test_a_stored_history_stays_the_cpus_beside_another_runtimes(tmp_path):
    path = tmp_path / "mine.history.toml"
    path.write_bytes((REPOSITORY / "tests/stored/cases/concat_relu.history.toml").read_bytes())
    [(name, before)] = read_histories(path).items()
    idle = History({"minimal": {"1.31.1": Entry(Verdict.UNSUPPORTED, fell_back=True)}})
    write_history(path, idle, releases_of("cpu"), "wasm")
    after = read_histories(path)
    assert (name, after["cpu"], after["wasm"].scenarios) == ("cpu", before, idle.scenarios)


def test_a_missing_chromium_is_named_and_gives_no_answer(quantrepro, tmp_path):
    save_qdq_matmul(tmp_path / "q.onnx")
    for words in (["triage", "q.onnx"], ["run", "web_scale_rank"], ["hunt"]):
        ran = quantrepro(*words, "--on=chromium", "--ort=latest", QUANTREPRO_CHROMIUM="absent")
        assert (ran.status, "needs Chromium" in " ".join((ran.out + ran.err).split())) == (3, True)


def test_a_platform_that_lacks_a_runtime_says_so(command, monkeypatch, tmp_path):
    mac = platforms.USUAL["macOS arm64"]
    monkeypatch.setattr(platforms, "here", lambda: mac)
    [stack] = parse_spec_on("latest", ["qnn"]).stacks
    assert "needs Linux x86-64, and this is macOS arm64" in why_not(stack)
    save_qdq_matmul(tmp_path / "q.onnx")
    assert "provider:NAME" in command("triage", "q.onnx", "--on=qnn", "--ort=latest", status=3)


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """A registry with one package, each of whose scripts would leave a file behind."""
    touch = f"node -e \"require('fs').writeFileSync('{(tmp_path / 'ran').as_posix()}', '')\""
    hooks = ("preinstall", "install", "postinstall", "prepack", "prepare")
    manifest = {"name": "eager", "version": "1.0.0", "scripts": dict.fromkeys(hooks, touch)}
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as files:
        (member := tarfile.TarInfo("package/package.json")).size = len(json.dumps(manifest))
        files.addfile(member, io.BytesIO(json.dumps(manifest).encode()))
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(archive.getvalue()).digest()).decode()}"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            dist = {"tarball": f"{address}/eager.tgz", "integrity": integrity}
            index = {"name": "eager", "versions": {"1.0.0": {**manifest, "dist": dist}}}
            self.send_response(200)
            self.end_headers()
            is_archive = self.path.endswith(".tgz")
            self.wfile.write(archive.getvalue() if is_archive else json.dumps(index).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in ("npm_config_registry", "NPM_CONFIG_REGISTRY"):
            monkeypatch.setenv(name, address)
        monkeypatch.setenv("npm_config_noproxy", "127.0.0.1")
        yield npm.Package("node_modules/eager", "1.0.0", integrity, 0, 0)
        server.shutdown()


def test_no_script_of_a_package_runs_and_another_package_is_refused(engine, registry, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    installer = npm.Npm(engine.stacks.get(node_stack()), scratch)
    installer.install([registry], tmp_path / "target")
    assert (tmp_path / "target/node_modules/eager/package.json").exists()
    assert not (tmp_path / "ran").exists()
    with pytest.raises(NoAnswer, match="not the one in the lock"):
        installer.install([registry._replace(integrity="sha512-other")], tmp_path / "other")
