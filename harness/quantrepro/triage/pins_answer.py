"""The sentences that open the answer where the user's own pins are the cause."""

from quantrepro.core.text import listed
from quantrepro.known.advice import Step
from quantrepro.reports.document import code
from quantrepro.triage.answer import Answer
from quantrepro.triage.pins import WithoutPins


def pins_answer(found: WithoutPins) -> Answer:
    """For a release that passes without them."""
    release, first = f"ONNX Runtime {found.failed.column}", found.pins[0]
    if found.pins[1:]:
        asked = listed([f"{pin.package} {pin.asked}" for pin in found.pins])
        cause = f"Together, {asked} do not suit {release}"
    else:
        age = "old" if first.too_old else "new"
        cause = f"{first.package} {first.asked} is too {age} for {release}"
    command = " ".join(f"{pin.package}=={pin.usual}" for pin in found.pins)
    said = f"{cause}, which fails with {code(found.failed.gist, 240)}."
    return Answer([said], Step(f"It passes after `pip install {command}`."))
