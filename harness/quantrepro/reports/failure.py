"""The account of a trial that did not go as recorded, for pytest and the command line alike."""

from textwrap import indent

from quantrepro.core.text import plain
from quantrepro.trials.result import Result


def account(result: Result) -> str:
    symptom = f" ({result.symptom})" if result.symptom else ""
    lines = [
        f"expected: {result.expected or 'nothing recorded'}",
        f"observed: {result.verdict}{symptom}",
        result.detail,
        result.problem,
        _section(f"traceback in {result.stack}", result.traceback),
        _section("end of file descriptor 2", "\n".join(result.stderr[-3000:].splitlines()[-15:])),
        f"rerun: {result.rerun}",
    ]
    return plain("\n".join(filter(None, lines)))


def _section(title: str, text: str) -> str:
    return f"{title}:\n{indent(text.rstrip(), '  ')}" if text.strip() else ""
