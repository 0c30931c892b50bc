"""The one writer of scripts that run a scenario without quantrepro, for `export` and `reduce`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple
from pathlib import Path
from textwrap import fill

from quantrepro.core.syntax import parse
from quantrepro.core.text import one_line, plain
from quantrepro.generate.bundle import bundle
from quantrepro.generate.source import attributes_in, names_in, tidied
from quantrepro.generate.steps import literal, steps_source, symptom_source
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.standalone import Statuses
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.stacks.stack import Environment, package_of

_HELPERS = "Helpers, which call any release's quantizer, compare outputs and judge the outcome."
_SCRIPT = '''"""{docstring}
"""

from __future__ import annotations

import sys

# A failure to start, such as a missing package, is not the bug.
sys.excepthook = lambda *error: sys.__excepthook__(*error) or sys.exit({statuses.fails_otherwise})

from pathlib import Path
{code}

if __name__ == "__main__":
    _folder = Path(__file__).resolve().parent
    {setup}
    run_standalone({arguments}, {statuses!r})
'''


def standalone_script(
    paragraphs: Iterable[str], code: str, arguments: str, statuses: Statuses, setup: str = ""
) -> str:
    """`arguments` are the first four of `run_standalone`, and may use the script's `_folder`."""
    wrapped = (fill(p, 96, break_long_words=False, break_on_hyphens=False) for p in paragraphs)
    docstring = plain("\n\n".join(wrapped)).replace("\\", "\\\\").replace('"""', r"\"\"\"")
    return _SCRIPT.format(
        docstring=docstring, code=code, setup=setup, arguments=arguments, statuses=statuses
    )


def support_module(names: Collection[str], users: Iterable[str]) -> str:
    """Return a module with the helpers that `names` reach, for the sources in `users`."""
    imports, helpers = bundle(frozenset(names), frozenset(attributes_in(map(parse, users))))
    return tidied(f'"""{_HELPERS}"""\nfrom __future__ import annotations\n{imports}\n{helpers}')


def reduced_script(
    recipe: Recipe,
    fingerprint: Fingerprint,
    model_files: Sequence[Path],
    environment: Environment,
    tidy: bool,
) -> str:
    """Return a script in one file, for a model, its external data and the samples beside them."""
    samples = model_files[0].with_suffix(".npz")
    data, model, *external = (f"_folder / {literal(f.name)}" for f in [samples, *model_files])
    scenario = f"def scenario(trial: Trial) -> None:\n{steps_source(recipe, fingerprint)}"
    setup = f"SAMPLES = read_batches({data})\n    SYMPTOM = {symptom_source(fingerprint)}"
    used = [parse(f"{scenario}\n    {setup}")]
    names = frozenset({*names_in(used), "Statuses", "run_standalone"})
    imports, helpers = bundle(names, frozenset(attributes_in(used)))
    symptom = one_line(": ".join(filter(None, astuple(fingerprint)[:3])), 400)
    script = standalone_script(
        [f"On onnxruntime {environment.stack.column}: {symptom}", "It prints whether that shows."],
        f"{imports}\n{scenario}\n\n# {_HELPERS}\n\n{helpers}",
        f"scenario, SYMPTOM, {model}, [{', '.join(external)}]",
        Statuses(shows=1, warns=0, fails_otherwise=1, unsupported=1),
        setup,
    )
    needed = [f"{name}=={version}" for name, version in sorted(environment.packages.items())]
    if environment.stack.wheel:  # its first requirement is the wheel, whose version names no build
        home = f"{Path.home().resolve().as_uri()}/"  # which pip and uv both fill in
        wheel = environment.stack.requires[0].replace(home, "file://${HOME}/")
        needed = [wheel if package_of(line) == package_of(wheel) else line for line in needed]
    pins = "".join(f'#   "{line}",\n' for line in needed)
    python = f'# requires-python = "=={environment.stack.python}.*"'
    script = tidied(script) if tidy else script
    return f"# /// script\n{python}\n# dependencies = [\n{pins}# ]\n# ///\n{script}"
