"""The user's settings that reach uv: where packages come from, and nothing that changes a stack."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from quantrepro.core.errors import NoAnswer

NO_INDEX = "UV_NO_INDEX"
"""uv has no such variable, so whoever runs it passes `--no-index` instead."""
_FROM_FILES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "index-strategy": "UV_INDEX_STRATEGY",
    "find-links": "UV_FIND_LINKS",
    "keyring-provider": "UV_KEYRING_PROVIDER",
    "allow-insecure-host": "UV_INSECURE_HOST",
    "native-tls": "UV_NATIVE_TLS",
    "system-certs": "UV_SYSTEM_CERTS",
    "offline": "UV_OFFLINE",
    "no-index": NO_INDEX,
    "http-proxy": "HTTP_PROXY",
    "https-proxy": "HTTPS_PROXY",
    "no-proxy": "NO_PROXY",
}
"""The keys of uv.toml that count, and the variable that says the same."""
_KEPT = (
    *_FROM_FILES.values(),
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_HTTP_", "UV_CREDENTIALS_DIR"),
    *("UV_CACHE_DIR", "UV_PYTHON_INSTALL_DIR"),
)
_WITHHELD = ("UV_", "PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX")
# The "me:secret" of https://me:secret@host/simple, where a password may hold "@" or "/"
_CREDENTIALS = re.compile(r"(?<=://)(?:[^\s/@:]*:(?!\d+/)[^\s]*|[^\s/]+)(?=@)")


def uv_environment() -> dict[str, str]:
    """Return this process's environment, with only those of uv's settings that are safe."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if (value and name.startswith(_KEPT)) or not name.startswith(_WITHHELD)
    }
    configured = _configured()
    if {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} & kept.keys():
        configured = {
            n: v for n, v in configured.items() if n not in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")
        }
    return {**configured, **kept}


def is_on(name: str, environment: Mapping[str, str]) -> bool:
    return environment.get(name, "").lower() in ("1", "true", "t", "yes", "y", "on")


def redacted(text: str, environment: dict[str, str]) -> str:
    """Return the text without the credentials of any URL, or any password in the settings."""
    secrets = {value for name, value in environment.items() if re.match("UV_.*_PASSWORD", name)}
    for name, value in environment.items():
        if name.startswith("UV_") or name.upper().endswith("_PROXY"):
            secrets |= {found.partition(":")[2] or found for found in _CREDENTIALS.findall(value)}
    # A parser that stumbles over a password quotes it only up to that place.
    pieces = {piece for secret in secrets for piece in re.findall(r"[^/?#@]{4,}", secret)}
    for secret in sorted({*secrets, *pieces, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return _CREDENTIALS.sub("***", text)


def _configured() -> dict[str, str]:
    """Return the settings of the system's and the user's uv.toml, as variables."""
    table: dict[str, Any] = {}
    for path in _config_files():
        try:
            own = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise NoAnswer(f"uv's settings in {path} cannot be read: {error}") from error
        own |= own.get("pip", {})
        for index in own.setdefault("index", []):
            index["url"] = _located(index.get("url", ""), path)
        links = [_located(place, path) for place in own.get("find-links", [])]
        table |= {**own, "index": own["index"] + table.get("index", [])}
        table |= {"find-links": links} if links else {}
    found = {name: _spelt(name, table[key]) for key, name in _FROM_FILES.items() if key in table}
    for index in table.get("index", []):
        named = "=".join(filter(None, [index.get("name"), index.get("url")]))
        if index.get("format") == "flat":  # a folder or a page of wheels, as `find-links` takes
            places = [found.get("UV_FIND_LINKS"), None if index.get("explicit") else index["url"]]
            found["UV_FIND_LINKS"] = ",".join(filter(None, places))
            found |= {NO_INDEX: "true"} if index.get("default") else {}
        elif index.get("default"):
            found.setdefault("UV_DEFAULT_INDEX", named)
        elif not index.get("explicit"):
            found["UV_INDEX"] = f"{found.get('UV_INDEX', '')} {named}".strip()
    return {name: value for name, value in found.items() if value}


def _located(place: str, settings: Path) -> str:
    """A relative path starts at the file that holds it."""
    return place if "://" in place else os.path.abspath(settings.parent / place)


def _config_files() -> list[Path]:
    variables = os.environ
    if chosen := variables.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if is_on("UV_NO_CONFIG", variables):
        return []
    if os.name == "nt":
        folders = [variables.get("PROGRAMDATA", ""), variables.get("APPDATA", "")]
    else:
        folders = ["/etc", *variables.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")[::-1]]
        folders.append(variables.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    return [path for folder in folders if (path := Path(folder, "uv/uv.toml")).is_file()]


def _spelt(name: str, value: Any) -> str:
    if isinstance(value, list):
        return ("," if name in ("NO_PROXY", "UV_FIND_LINKS") else " ").join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
