"""Triage as a library call: try every release, and then whatever their verdicts call for."""

from quantrepro.engine.engine import Engine
from quantrepro.inputs.script import Script
from quantrepro.triage.listener import Listener
from quantrepro.triage.models import triage_model
from quantrepro.triage.request import Request
from quantrepro.triage.result import Triage
from quantrepro.triage.scripts import triage_script


def triage(engine: Engine, request: Request, listener: Listener = Listener()) -> Triage:  # noqa: B008
    """Raises `BadInput` if the input cannot be tried. After Ctrl-C, returns what it had."""
    found = Triage(request)
    try:
        if isinstance(request.given, Script):
            triage_script(engine, request.given, found, listener.first_news)
        else:
            triage_model(engine, request.given, found, listener)
    except KeyboardInterrupt:
        if not found.trials:
            raise
        found.interrupted = True
    return found
