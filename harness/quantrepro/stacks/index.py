"""Files and their upload days, from the package indexes that uv would ask."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from typing import TYPE_CHECKING

from packaging.version import InvalidVersion, Version

from quantrepro.core.errors import NoAnswer
from quantrepro.stacks.settings import NO_INDEX, is_on, redacted, uv_environment

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage, PyPISimple
    from requests import Session


def upload_days(package: str) -> dict[Version, date]:
    """Return the day of each release's first wheel."""
    days: dict[Version, date] = {}
    with listing(package) as (files, _):
        for file in files:
            if file.package_type == "wheel" and file.upload_time and not file.is_yanked:
                with suppress(InvalidVersion):
                    version, day = Version(file.version or ""), file.upload_time.date()
                    days[version] = min(day, days.get(version, day))
    if not days:
        raise NoAnswer(f"The package index lists no wheel of {package} with an upload time.")
    return days


@contextmanager
def listing(package: str) -> Iterator[tuple[list["DistributionPackage"], "PyPISimple"]]:
    """Give a package's files on the first index that has it, and the client for that index."""
    import pypi_simple  # slow to import, and seldom needed

    settings = uv_environment()
    for name, setting in {"UV_OFFLINE": "offline", NO_INDEX: "no-index"}.items():
        if is_on(name, settings):
            raise NoAnswer(f"The package index was not asked for {package}: uv's {setting} is set.")
    for url, credentials in _indexes(settings, pypi_simple.PYPI_SIMPLE_ENDPOINT):
        try:
            with pypi_simple.PyPISimple(url, credentials, _session(url, settings)) as client:
                yield client.get_project_page(package, timeout=60).packages, client
                return
        except pypi_simple.NoSuchProjectError:
            continue
        except Exception as error:  # an odd reply fails in any of three libraries
            said = redacted(f"{type(error).__name__}: {error}", settings)[:600]
            raise NoAnswer(f"The package index did not answer for {package}. {said}") from None
    raise NoAnswer(f"The package index does not have {package}.")


def _session(url: str, settings: dict[str, str]) -> "Session":
    """Return a client with uv's proxies, certificates and retries."""
    from requests import Session, adapters, utils

    session = Session()
    session.trust_env = False  # or its own variables would overrule uv's
    session.auth = utils.get_netrc_auth(url)
    variables = {name.upper(): value for name, value in settings.items() if value}
    if not utils.should_bypass_proxies(url, variables.get("NO_PROXY")):
        names = {scheme: f"{scheme.upper()}_PROXY" for scheme in ("http", "https", "all")}
        session.proxies = {key: variables[name] for key, name in names.items() if name in variables}
    trusted = map(variables.get, ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"))
    session.verify = next(filter(None, trusted), True)
    retries = adapters.Retry(
        int(variables.get("UV_HTTP_RETRIES", 3)),
        backoff_factor=0.5,
        status_forcelist=(408, 429, 500, 502, 503, 504),
    )
    for scheme in ("http://", "https://"):
        session.mount(scheme, adapters.HTTPAdapter(max_retries=retries))
    return session


def _indexes(settings: dict[str, str], usual: str) -> Iterator[tuple[str, tuple[str, str] | None]]:
    """Yield each index's URL, with the user name and password that are set for its name."""
    first = f"{settings.get('UV_INDEX', '')} {settings.get('UV_EXTRA_INDEX_URL', '')}".split()
    for index in [
        *first,
        settings.get("UV_DEFAULT_INDEX") or settings.get("UV_INDEX_URL") or usual,
    ]:
        named = re.fullmatch(r"([\w.-]+)=(.+)", index)  # mirror=https://host/simple
        start = f"UV_INDEX_{re.sub('[.-]', '_', named[1]).upper()}" if named else ""
        user, password = (settings.get(f"{start}_{part}", "") for part in ("USERNAME", "PASSWORD"))
        yield named[2] if named else index, (user, password) if user or password else None
