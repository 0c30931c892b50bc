"""Applying the rewrites, and onnx's converter of opsets, to a model's file."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

from quantrepro.guest.models import summarize
from quantrepro.guest.rewrites import REWRITES


def rewritten(model: Path, names: Sequence[str], target: Path, *, apart: bool = False) -> Path:
    """The weights go to a file of their own if they were in one, or if asked to lie `apart`."""
    import onnx

    proto, apart = onnx.load(str(model)), apart or summarize(model).external_data
    for name in names:
        REWRITES[name](proto)
    return saved(proto, target, apart=apart)


def converted(model: Path, opset: int, target: Path | None = None) -> Path:
    import onnx.version_converter

    target = target or model.with_name("converted.onnx")
    # The converter serializes the model, so large weights must stay in their file.
    beside = model.parent == target.parent
    proto = onnx.load(str(model), load_external_data=not beside)
    onnx.save(onnx.version_converter.convert_version(proto, opset), str(target))
    return target


def saved(proto: Any, target: Path, *, apart: bool) -> Path:
    """With its weights apart, a model's graph is read and its shapes are inferred at no cost."""
    import onnx

    if not apart:
        onnx.save(proto, str(target))
        return target
    data = target.with_name(f"{target.name}.data")
    data.unlink(missing_ok=True)  # onnx would add to it
    onnx.save(proto, str(target), save_as_external_data=True, location=data.name)
    return target
