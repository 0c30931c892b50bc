"""Triage as a library call: try every release, and then whatever their verdicts call for."""

from quantrepro.engine.engine import Engine
from quantrepro.inputs.script import Script
from quantrepro.triage.models import triage_model
from quantrepro.triage.release_sweep import FirstNews
from quantrepro.triage.request import Request
from quantrepro.triage.result import Triage
from quantrepro.triage.scripts import triage_script


def triage(engine: Engine, request: Request, first_news: FirstNews = lambda _: None) -> Triage:
    """Raises `BadInput` if the input cannot be tried. After Ctrl-C, returns what it had."""
    found = Triage(request)
    try:
        if isinstance(request.given, Script):
            triage_script(engine, request.given, found, first_news)
        else:
            triage_model(engine, request.given, found, first_news)
    except KeyboardInterrupt:
        if not found.trials:
            raise
        found.interrupted = True
    return found
