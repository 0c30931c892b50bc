"""Upload days, from the package index."""

import os
from datetime import date

from packaging.version import Version

from quantrepro.core.errors import NoAnswer


def upload_days(package: str) -> dict[Version, date]:
    """The day of each release's first file, leaving out yanked ones."""
    import pypi_simple  # slow to import, and seldom needed

    index = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
    try:
        with pypi_simple.PyPISimple(index or pypi_simple.PYPI_SIMPLE_ENDPOINT) as client:
            files = client.get_project_page(package, timeout=60).packages
    except (OSError, pypi_simple.NoSuchProjectError) as error:
        raise NoAnswer(f"The package index did not answer for {package}: {error}") from error
    days: dict[Version, date] = {}
    for file in files:
        if (
            file.package_type == "wheel"
            and file.version
            and file.upload_time
            and not file.is_yanked
        ):
            version, day = Version(file.version), file.upload_time.date()
            days[version] = min(day, days.get(version, day))
    return days
