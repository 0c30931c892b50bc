"""A plugin that pytest loads by itself, so that `pytest --ort ../candidate.whl` works.

pytest looks for its configuration and for `conftest.py` before it knows our options, and so takes a
value that is an existing path for the tests to run. This starts it again with `--ort=PATH`.
"""

import os
from collections.abc import Sequence

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    if _is_misread(early_config):
        args.clear()
        early_config.known_args_namespace.noconftest = True


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not _is_misread(config):
        return None
    given = config.invocation_params
    return pytest.main(_joined(given.args), list(given.plugins or ()))


def _is_misread(config: pytest.Config) -> bool:
    return len(_joined(config.invocation_params.args)) < len(config.invocation_params.args)


def _joined(arguments: Sequence[str]) -> list[str]:
    """Return the arguments with `=` between each option of ours and a value that is a path too."""
    joined: list[str] = []
    for word in map(str, arguments):
        counts = joined[-1:] in (["--repeat"], ["--jobs"]) and word.isdecimal()
        if (counts or joined[-1:] == ["--ort"]) and os.path.exists(word):
            word = f"{joined.pop()}={word}"
        joined.append(word)
    return joined
