"""Of uv's settings, only those of the index, proxies and certificates count, and none is shown."""

import base64
import json
import os
import re
import threading
import zipfile
from datetime import date

import pytest
from packaging.version import Version

from quantrepro.core.errors import NoAnswer
from quantrepro.engine.engine import Engine
from quantrepro.stacks import installer
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.index import upload_days
from quantrepro.stacks.settings import redacted
from tests.support.local_index import index, separate_cache
from tests.support.small_cases import BROKEN, LATEST, write_dag
from tests.support.small_scripts import triage, write_script

JSON = "application/vnd.pypi.simple.v1+json"
FILE = {"filename": "a-1.0-py3-none-any.whl", "url": "a.whl", "hashes": {}, "size": 1}
PAGE = {
    "meta": {"api-version": "1.1"},
    "name": "a",
    "versions": ["1.0"],
    "files": [{**FILE, "upload-time": "2024-05-06T00:00:00Z"}],
}


@pytest.fixture
def settings(monkeypatch, tmp_path):
    """Set variables in this process, in place of the user's own for uv."""
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return lambda **values: [monkeypatch.setenv(name, value) for name, value in values.items()]


@pytest.mark.parametrize("where", ["variables", "uv.toml"])
def test_no_setting_changes_a_stack(quantrepro, tmp_path, where):
    (tmp_path / "limits.txt").write_text("idna<3\nnumpy<1\n")
    variables = {
        "UV_LINK_MODE": "symlink",
        "UV_VENV_SEED": "1",
        "UV_RESOLUTION": "lowest",
        "UV_CONSTRAINT": tmp_path / "limits.txt",
    }
    if where == "uv.toml":
        (tmp_path / "uv").mkdir()
        (tmp_path / "uv/uv.toml").write_text('link-mode = "symlink"\nresolution = "lowest"\n')
        variables = {"XDG_CONFIG_HOME": tmp_path}
    script = write_script(
        tmp_path, "import os, onnxruntime as o\nassert not os.path.islink(o.__file__)"
    )
    options = ["--ort", LATEST, "--with", "idna"]
    _, _, lines = triage(quantrepro, script, *options, **separate_cache(tmp_path), **variables)
    packages = lines[LATEST]["packages"]
    assert (lines[LATEST]["verdict"], "pip" in packages) == ("clean", False)
    assert Version(packages["idna"]) > Version("3.9")


@pytest.mark.parametrize("password", ["hunter2", "hunter%402", "hunter2/x"])
@pytest.mark.parametrize("arguments", [["lock"], ["run", "dag.py", "--ort", LATEST]])
def test_a_password_is_never_shown(quantrepro, tmp_path, arguments, password):
    write_dag(tmp_path)
    with index(lambda path: (403, "text/plain", "no")) as (address, _):
        url = f"http://me:{password}@{address}/simple"
        if "/" in password:  # no URL at all, so only the parser's complaint is at stake
            url = url.replace("http://me:", "http://[me:")
        cache = {"QUANTREPRO_CACHE": tmp_path / "cache", "UV_CACHE_DIR": tmp_path / "downloads"}
        ran = quantrepro(*arguments, UV_DEFAULT_INDEX=url, **cache)
    written = "".join(path.read_text("utf-8") for path in tmp_path.glob("quantrepro-report/*"))
    assert ran.status == 3
    assert "hunter" not in ran.out + ran.err + written
    # The page holds a traceback's first line as a pattern, but none of its frames.
    assert not re.search(r'File \\?"[^"]+\.py\\?", line \d', ran.out + ran.err + written)


def test_credentials_are_taken_out_of_any_text():
    settings = {"UV_INDEX": "a=https://TOKEN@host/simple", "UV_INDEX_B_PASSWORD": "sesame"}
    text = "https://me:p@ss@host:8080/x, http://host:80/a@b, TOKEN and sesame"
    assert redacted(text, settings) == "https://***@host:8080/x, http://host:80/a@b, *** and ***"


@pytest.mark.parametrize(
    "setting",
    [
        {"UV_DEFAULT_INDEX": "mirror={url}"},
        {"UV_INDEX": "mirror={url}"},
        {"uv.toml": '[[index]]\nname = "mirror"\nurl = "{url}"\ndefault = true'},
        {"uv.toml": '[[index]]\nname = "mirror"\nurl = "{url}"'},
    ],
)
def test_an_index_is_asked_however_it_is_set(settings, tmp_path, setting):
    with index(lambda path: (200, JSON, json.dumps(PAGE))) as (address, requests):
        [(name, value)] = setting.items()
        value = value.format(url=f"http://{address}/simple")
        if name == "uv.toml":
            (tmp_path / "uv").mkdir()
            (tmp_path / "uv/uv.toml").write_text(value)
        else:
            settings(**{name: value})
        settings(UV_INDEX_MIRROR_USERNAME="me", UV_INDEX_MIRROR_PASSWORD="sesame")
        assert upload_days("a") == {Version("1.0"): date(2024, 5, 6)}
    assert requests == [("/simple/a/", f"Basic {base64.b64encode(b'me:sesame').decode()}")]


def test_uv_itself_asks_the_index_of_uv_toml(quantrepro, tmp_path):
    with index(lambda path: (404, "text/plain", "")) as (address, requests):
        (tmp_path / "my.toml").write_text(f'index-url = "http://{address}/simple"\n')
        cache = {"QUANTREPRO_CACHE": tmp_path / "cache", "UV_CACHE_DIR": tmp_path / "downloads"}
        unset = {"UV_DEFAULT_INDEX": "", "UV_INDEX_URL": ""}
        case = write_dag(tmp_path)
        ran = quantrepro("run", case, "--ort", LATEST, UV_CONFIG_FILE="my.toml", **cache, **unset)
    assert (ran.status, bool(requests)) == (3, True)


@pytest.mark.parametrize(
    "reply",
    [
        (200, "text/plain", "Sign in"),
        (200, JSON, "{"),
        (200, JSON, '{"files": 7}'),
        (200, "text/html", "<p>Sign in</p>"),
        (404, "text/html", ""),
    ],
)
def test_an_odd_reply_is_a_sentence(settings, reply):
    with index(lambda path: reply) as (address, _):
        settings(UV_DEFAULT_INDEX=f"http://{address}/simple")
        with pytest.raises(NoAnswer, match="The package index"):
            upload_days("a")


@pytest.mark.slow
def test_uv_is_looked_for_before_any_thread_needs_it(monkeypatch, tmp_path):
    """Looking asks sysconfig, whose first call is not safe from two threads at once."""
    askers, find = [], installer.find_uv_bin
    monkeypatch.setattr(
        installer, "find_uv_bin", lambda: askers.append(threading.get_ident()) or find()
    )
    with Engine() as engine:
        thread = threading.Thread(target=engine.stacks.uv.run, args=(["--version"], tmp_path))
        thread.start()
        thread.join()
        assert engine.stacks.get(stack_named(BROKEN))
    assert askers == [threading.get_ident()]


def write_settings(folder, text):
    (folder / "uv").mkdir()
    (folder / "uv/uv.toml").write_text(text)


def test_a_busy_index_is_asked_again(settings):
    replies = iter([(503, "text/plain", "busy"), (200, JSON, json.dumps(PAGE))])
    with index(lambda path: next(replies)) as (address, requests):
        settings(UV_DEFAULT_INDEX=f"http://{address}/simple")
        assert (len(upload_days("a")), len(requests)) == (1, 2)


def test_the_proxy_of_uv_toml_is_used(settings, tmp_path):
    with (
        index(lambda path: (200, JSON, json.dumps(PAGE))) as (proxy, through_it),
        index(lambda path: (404, "text/plain", "")) as (address, directly),
    ):
        write_settings(tmp_path, f'http-proxy = "http://{proxy}"')
        settings(UV_DEFAULT_INDEX=f"http://{address}/simple", NO_PROXY="", no_proxy="")
        assert upload_days("a")
    assert (through_it, directly) == ([(f"http://{address}/simple/a/", None)], [])


@pytest.mark.parametrize(
    "text", ["", "offline = true", "no-index = true", "[pip]\nno-index = true"]
)
def test_no_index_is_asked_when_offline(settings, tmp_path, text):
    write_settings(tmp_path, text)
    with index(lambda path: (200, JSON, json.dumps(PAGE))) as (address, requests):
        settings(UV_DEFAULT_INDEX=f"http://{address}/simple", UV_OFFLINE="" if text else "1")
        with pytest.raises(NoAnswer, match="was not asked"):
            upload_days("a")
    assert requests == []


def test_the_certificates_that_uv_trusts_are_the_ones_used(settings, tmp_path):
    with index(lambda path: (200, JSON, json.dumps(PAGE))) as (address, _):
        missing = str(tmp_path / "company.pem")
        settings(UV_DEFAULT_INDEX=f"https://{address}/simple", SSL_CERT_FILE=missing)
        with pytest.raises(NoAnswer, match=r"company\.pem"):
            upload_days("a")


@pytest.mark.parametrize(
    "text",
    [
        'no-index = true\nfind-links = ["../wheels"]',
        '[[index]]\nurl = "../wheels"\nformat = "flat"\ndefault = true',
    ],
)
def test_a_folder_of_wheels_stands_in_for_the_index(settings, engine, tmp_path, text):
    write_settings(tmp_path, text)
    (tmp_path / "wheels").mkdir()
    with zipfile.ZipFile(tmp_path / "wheels/only_here-1.0-py3-none-any.whl", "w") as wheel:
        metadata = "Metadata-Version: 2.1\nName: only-here\nVersion: 1.0\n"
        wheel.writestr("only_here-1.0.dist-info/METADATA", metadata)
    (work := tmp_path / "work/here").mkdir(parents=True)
    (work / "in.txt").write_text("only-here")
    with index(lambda path: (404, "text/plain", "")) as (address, requests):
        settings(UV_DEFAULT_INDEX=f"http://{address}/simple")
        assert "only-here==1.0" in engine.stacks.uv.run(["pip", "compile", "in.txt"], work)
    assert requests == []
