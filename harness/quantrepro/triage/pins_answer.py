"""The sentences that open the answer where the user's own pins are the cause."""

from collections.abc import Iterator

from quantrepro.core.text import listed
from quantrepro.known.advice import Step
from quantrepro.reports.document import Part, code
from quantrepro.triage.answer_opening import opening
from quantrepro.triage.pins import WithoutPins


def pins_answer(found: WithoutPins) -> Iterator[Part]:
    """For a release that passes without them."""
    release, first = f"ONNX Runtime {found.failed.column}", found.pins[0]
    if found.pins[1:]:
        asked = listed([f"{pin.package} {pin.asked}" for pin in found.pins])
        cause = f"Together, {asked} do not suit {release}"
    else:
        age = "old" if first.too_old else "new"
        cause = f"{first.package} {first.asked} is too {age} for {release}"
    command = " ".join(f"{pin.package}=={pin.usual}" for pin in found.pins)
    yield from opening(
        f"{cause}, which fails with {code(found.failed.gist, 240)}.",
        step=Step(f"It passes after `pip install {command}`."),
    )
