"""Candidate wheels, caches of a test's own, and a package index on this machine."""

import os
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from quantrepro.cache import cache_root
from quantrepro.stacks import platforms
from quantrepro.stacks.declared import stack_named
from tests.support.small_cases import LATEST


def pretend_to_be_on(monkeypatch, name):
    """Have this process take itself for one of `platforms.USUAL`, such as "macOS arm64".

    A stack that has wheels there is still made, and run, with this machine's.
    """
    monkeypatch.setattr(platforms, "here", lambda: platforms.USUAL[name])


def repack(engine, folder, edit=bytes, *, file="onnx_model.py", tag=None):
    """A wheel of the latest release, with one file's content passed through `edit`."""
    site = engine.stacks.get(stack_named(LATEST)).site
    own = (site / f"onnxruntime-{LATEST}.dist-info/WHEEL").read_text().split("Tag: ")[1].split()[0]
    folder.mkdir()
    wheel = folder / f"onnxruntime-{LATEST}-{tag or own}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path in sorted(site.glob("onnxruntime*/**/*")):
            if path.is_file() and path.suffix != ".pyc":
                name = path.relative_to(site).as_posix()
                data = edit(path.read_bytes()) if name.endswith(file) else path.read_bytes()
                archive.writestr(zipfile.ZipInfo(name), data)
    return wheel


def empty_wheel(folder, tag):
    wheel = folder / f"onnxruntime-9.0.0-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("onnxruntime/__init__.py", "")
    return wheel


def separate_cache(tmp_path):
    """The variables for an empty cache that still has the usual one's downloads."""
    downloads = os.environ.get("UV_CACHE_DIR", cache_root() / "downloads/uv")
    return {"QUANTREPRO_CACHE": tmp_path / "cache", "UV_CACHE_DIR": downloads}


@contextmanager
def index(reply):
    """Serve `reply(path)`, a status, a content type and a text. Gives the address and requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers.get("Authorization")))
            status, kind, text = reply(self.path)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
