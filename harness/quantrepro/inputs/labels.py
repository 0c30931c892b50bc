"""A data set's labels, as the numbers of a model's classes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quantrepro.core.text import counted, listed, one_line

NO_LABEL = -1
_WHOLE = re.compile(r"(-?\d{1,9})([.,]0*)?([eE]\+?0+)?")
_WORDS = {"false": 0, "true": 1, **dict.fromkeys(["nan", "na", "n/a", "null"], NO_LABEL)}


def class_numbers(labels: Sequence[str], config: Mapping[str, Any]) -> tuple[NDArray[Any], str]:
    """Return the labels as numbers, or else as they were written, and any note on them.

    Names are looked up in the `id2label` of the model's configuration.
    """
    numbers = dict(_WORDS)
    for number, names in (config.get("id2label") or {}).items():
        # ImageNet's classes have several names, as in "tabby, tabby cat".
        for name in [*reversed(str(names).split(",")), str(names)] if number.isdecimal() else []:
            numbers[_plain(name)] = int(number)
    numbers |= {_plain(x): int(found[1]) for x in labels if (found := _WHOLE.fullmatch(x))}
    numbers[""] = NO_LABEL
    if unknown := [label for label in dict.fromkeys(labels) if _plain(label) not in numbers]:
        shown = listed([f"`{one_line(label, 40).replace('`', chr(39))}`" for label in unknown], 3)
        return np.array(labels), (
            f"Accuracy is not measured, since the model's config.json has no class {shown}. "
            "Give each class's number as its label."
        )
    classes = np.array([numbers[_plain(label)] for label in labels])
    lacking = int((classes < 0).sum())
    note = f"Accuracy leaves out {counted(lacking, 'sample')} with no label, or a negative one."
    return classes, note if lacking else ""


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").lower().split())
