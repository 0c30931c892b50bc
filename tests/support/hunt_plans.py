"""Plans and findings for the tests of `hunt`."""

import json

from quantrepro.hunt.graphs.assembly import Layout
from quantrepro.hunt.plans import Plan
from quantrepro.hunt.steering import Steering


def plan(*pieces, quantizer="dynamic", settings=("uint8 weights",), seed=1, opset=13):
    return Plan(seed, Layout(pieces, opset), quantizer, settings)


def steer_to(monkeypatch, *plans):
    """Make a hunt in this process try these, and return the option that ends it after them."""
    left = iter(plans)
    monkeypatch.setattr(Steering, "next_plan", lambda self: next(left))
    return f"--graphs={len(plans)}"


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def searched_in(folder):
    return json.loads((folder / "hunt.json").read_text(encoding="utf-8"))["searches"][0]
