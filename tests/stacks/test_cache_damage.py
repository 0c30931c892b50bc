"""A damaged cache is mended, or is an error. It is never blamed on ORT."""

import os
from pathlib import Path

import pytest

from quantrepro.cache import cache_root
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.integrity import unlike_their_wheels
from tests.support.local_index import separate_cache
from tests.support.small_cases import BROKEN, LATEST, write_dag
from tests.support.small_scripts import triage, verdicts, write_script

QUANTIZER = "lib/*/site-packages/onnxruntime/quantization/onnx_model.py"


def test_a_stack_that_lost_a_file_is_made_again(quantrepro, tmp_path):
    cache, case = (
        separate_cache(tmp_path),
        write_dag(tmp_path, [(BROKEN, "reproduced"), (LATEST, "clean")]),
    )
    assert quantrepro("record", case, "--ort", LATEST, **cache).status == 0
    history = (tmp_path / "dag.history.toml").read_text()
    script = write_script(tmp_path, "import onnxruntime.quantization")
    for lost in (QUANTIZER, "lib/*/site-packages/numpy/__init__.py", "pyvenv.cfg"):
        next(tmp_path.glob(f"cache/stacks/*/{lost}")).unlink()
        _, _, lines = triage(quantrepro, script, "--ort", LATEST, **cache)
        assert verdicts(lines) == {LATEST: "clean"}
    next(tmp_path.glob(f"cache/stacks/*/{QUANTIZER}")).unlink()
    assert quantrepro("record", case, "--ort", LATEST, **cache).status == 0
    assert (tmp_path / "dag.history.toml").read_text() == history


def test_a_file_that_was_overwritten_is_not_taken_from_the_downloads_again(quantrepro, tmp_path):
    """The stack's file is a link to uv's, so this cache has downloads of its own."""
    cache = {"QUANTREPRO_CACHE": tmp_path / "cache", "UV_CACHE_DIR": tmp_path / "downloads"}
    arguments = ["run", write_dag(tmp_path), "--ort", LATEST]
    assert quantrepro(*arguments, **cache).status == 0
    file = next(tmp_path.glob(f"cache/stacks/*/{QUANTIZER}"))
    sound = file.read_bytes()
    file.write_bytes(sound.replace(b"import onnx", b"import oops"))
    os.utime(file, (0, file.stat().st_mtime + 5))
    assert (quantrepro(*arguments, **cache).status, file.read_bytes() == sound) == (0, True)


def test_a_new_download_that_is_wrong_about_itself_is_not_fetched_twice(tmp_path):
    (tmp_path / "odd-1.0.dist-info").mkdir()
    (tmp_path / "odd-1.0.dist-info/RECORD").write_text("odd.py,sha256=AAAA,99\n")
    (tmp_path / "odd.py").write_text("")
    os.utime(tmp_path / "odd.py", (0, 1000))
    assert unlike_their_wheels(tmp_path, by_hash=False, unpacked_after=999) == []
    assert unlike_their_wheels(tmp_path, by_hash=False, unpacked_after=1001) == ["odd"]
    assert unlike_their_wheels(tmp_path, by_hash=True, unpacked_after=999) == ["odd"]


def test_a_stack_that_changes_under_a_trial_gives_no_verdict(quantrepro, tmp_path):
    text = """
        import os, onnxruntime
        os.remove(os.path.join(onnxruntime.__path__[0], "quantization", "onnx_model.py"))
        import onnxruntime.quantization
    """
    script = write_script(tmp_path, text)
    ran, said, lines = triage(
        quantrepro, script, "--ort", LATEST, "--no-sandbox", **separate_cache(tmp_path)
    )
    assert (ran.status, verdicts(lines)) == (3, {LATEST: "error"})
    assert "were changed while it was in use" in said


@pytest.mark.thorough
def test_a_fetched_python_has_its_certificates_and_is_mended(engine, quantrepro, tmp_path):
    if not engine.stacks.get(stack_named(BROKEN)).python.resolve().is_relative_to(cache_root()):
        pytest.skip("this machine has a Python 3.8 of its own")
    text = """
        import os, ssl, onnxruntime
        for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
            os.environ.pop(name, None)
        assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 50
    """
    script, cache = write_script(tmp_path, text), separate_cache(tmp_path)
    for _ in range(2):
        _, _, lines = triage(quantrepro, script, "--ort", BROKEN, "--no-sandbox", **cache)
        assert verdicts(lines) == {BROKEN: "clean"}
        Path(tmp_path, "cache/pythons/3.8/lib/python3.8/ssl.py").unlink()
