"""Faults that are planted in what a real runtime hands back, on its way to the trial."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from quantrepro.engine.runtime_processes import Loan
from quantrepro.guest.runtimes import wire

Array = NDArray[Any]
Fault = Callable[[Array], Array]


def _every(step: int, y: Array, value: float) -> Array:
    return np.where(np.arange(y.size).reshape(y.shape) % step == 0, value, y)


FAULTS: dict[str, Fault] = {
    "scaled by 1.3": lambda y: y * 1.3,
    "offset": lambda y: y + 0.4 * np.sqrt(np.mean(np.square(y, dtype=float))),
    "moved by one place": lambda y: np.roll(y, 1),
    "every eighth is zero": lambda y: _every(8, y, 0),
    "negatives lost": lambda y: np.maximum(y, 0),
    "all zero": np.zeros_like,
    "a NaN": lambda y: _every(max(y.size, 1), y, np.nan),
}


@contextmanager
def planted(fault: Fault) -> Iterator[None]:
    """Within the block, every float output of every runtime has the fault."""
    pass_on = Loan.pass_on

    def spoilt(value: Any) -> Any:
        is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size
        return fault(value).astype(value.dtype) if is_float else value

    def tampered(loan: Loan, request: bytes) -> bytes:
        header, data = wire.read_message(reply := pass_on(loan, request))
        if "outputs" not in header:
            return reply
        tensors: list[bytes] = []
        values = (spoilt(wire.decoded(value, data)) for value in header["outputs"])
        outputs = [wire.encoded(value, tensors) for value in values]
        return wire.message({**header, "outputs": outputs}, tensors)

    with patch.object(Loan, "pass_on", tampered):
        yield
