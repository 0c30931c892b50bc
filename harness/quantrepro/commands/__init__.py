"""The `quantrepro` command. Each subcommand is a module here, imported only when it is used."""

import gc
import signal
import sys
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from quantrepro.commands.pipes import outlive_readers, reader_left
from quantrepro.core.errors import BadInput, NoAnswer, NotInstallable
from quantrepro.core.text import plain

COMMANDS = {
    "list": "List the known bugs, or those alive on a release.",
    "diff": "Show which known bugs go and which arrive between two releases.",
    "run": "Run cases on real releases, compare with their histories and write a report.",
    "record": "Run cases and write their histories.",
    "report": "Write the report from result files, or from the recorded histories.",
    "export": "Write a reproducer that runs without quantrepro.",
    "why": "Find the change in ORT that brought a bug or fixed it, and write it as a patch.",
    "triage": "Answer a new report from its script, notebook, attachment, model, text or log.",
    "tune": "Find the smallest quantized file that meets your targets, and save it.",
    "hunt": "Search random graphs for bugs, or for what is new in a candidate build.",
    "reduce": "Shrink a failing model to its smallest reproducer.",
    "new": "Turn a reduced model into a case.",
    "lock": "Discover new ORT releases and lock their stacks.",
    "cache": "Show what the cache holds, or prune it.",
}


def build_app() -> App:
    app = App(
        name="quantrepro",
        help="Reproduce ONNX Runtime quantization bugs on every release.",
        version=lambda: import_module("importlib.metadata").version("quantrepro"),
        default_parameter=Parameter(negative=(), json_list=False),
        help_format="plaintext",
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"{__name__}.{name}:command", name=name, help=summary, sort_key=place)
    return app


def run_command(arguments: list[str]) -> int:
    """Return the exit status. Each failure that has an explanation is worded here, once."""
    try:
        return build_app()(arguments, exit_on_error=False, result_action="return_value") or 0
    except CycloptsError:
        return 2  # cyclopts has printed it
    except (BadInput, NoAnswer, NotInstallable, OSError) as error:
        print(f"quantrepro: {plain(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 3
    except KeyboardInterrupt:
        print("quantrepro: interrupted.", file=sys.stderr)
        return 130


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled CI job is a Ctrl-C
    outlive_readers()
    gc.set_threshold(50_000)  # importing and reporting make many objects, and few cycles
    status = run_command(sys.argv[1:])
    gc.freeze()  # or Python would spend a tenth of a short command on its last collections
    sys.exit(141 if reader_left() else status)
