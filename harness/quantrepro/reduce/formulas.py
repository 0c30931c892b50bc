"""Seeded or rounded numbers in place of long lists, so that a script stays short."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from quantrepro.generate.model_source import MOST_NUMBERS, Formulas, content_of, is_numeric
from quantrepro.reduce import made_up, surgery
from quantrepro.reduce.reproducer import Array, Reproducer
from quantrepro.reduce.search import Predicate

_LONGEST_LIST = 4
"""Up to this many numbers are no longer than an expression."""
_MOST_TENSORS = 40
"""With more than this, no script would be short."""
_FEW_VALUES = 4


class _Tensor(NamedTuple):
    name: str
    sample: int | None
    """`None` for a constant."""
    array: Array
    seed: int


def with_formulas(
    start: Reproducer, keeps_symptom: Predicate | None
) -> Iterator[tuple[Reproducer, Formulas]]:
    """Yield the reproducer as it is, then with fewer digits, then with its largest tensors seeded.

    Each comes with the expressions that give its tensors. Those that anonymizing made have one.
    """
    tensors = _tensors(start)
    formulas = {
        content_of(each.array): source
        for each in tensors
        for source in _anonymous(each.array, each.seed)
        if each.array.size > _LONGEST_LIST and np.array_equal(_value(source), each.array)
    }
    yield (current := start), dict(formulas)
    if not keeps_symptom:
        return
    listed = [each for each in tensors if content_of(each.array) not in formulas]
    few = sum(each.array.size for each in listed) <= MOST_NUMBERS
    floats = [each for each in listed if few and each.array.dtype.kind == "f"]
    for digits in (3, 2) if floats else ():
        rounded = start
        for tensor in floats:
            rounded = _replaced(rounded, tensor, _with_digits(tensor.array, digits))
        if keeps_symptom(rounded):
            yield (current := rounded), dict(formulas)
    for tensor in sorted(listed, key=lambda each: -each.array.size):
        for source in _alike(tensor) if tensor.array.size > _LONGEST_LIST else ():
            if keeps_symptom(candidate := _replaced(current, tensor, array := _value(source))):
                formulas[content_of(array)] = source
                yield (current := candidate), dict(formulas)
                break


def _tensors(reproducer: Reproducer) -> list[_Tensor]:
    seeds, constants = made_up.seeds_of(reproducer), surgery.constants(reproducer.model)
    lists = {name: tensor for name, tensor in constants.items() if tensor.size > 1}
    found = [
        _Tensor(name, number, array, seeds[name] + number)
        for number, sample in enumerate(reproducer.samples)
        for name, array in sample.items()
        if array.size > 1
    ]
    if len(found) + len(lists) > _MOST_TENSORS:
        return []
    found += [_Tensor(name, None, tensor.numpy(), seeds[name]) for name, tensor in lists.items()]
    return [
        each for each in found if is_numeric(each.array) and each.array.min() < each.array.max()
    ]


def _anonymous(real: Array, seed: int) -> Iterator[str]:
    """Yield the expressions for what `made_up` puts in such a tensor's place."""
    random, cast = f"np.random.RandomState({seed})", f".astype(np.{real.dtype.name})"
    if real.dtype in (np.int8, np.uint8):
        yield f"{random}.randint(256, size={real.shape}){cast}"
    elif real.dtype.kind == "f":
        normal = f"{random}.randn({', '.join(map(str, real.shape))})"
        sign = "" if (real >= 0).all() else "-" if (real <= 0).all() else None
        normal = normal if sign is None else f"abs({normal})"
        power = made_up.power_of_ten(real)
        for scale in dict.fromkeys([power, 10 * power, 1]):
            yield (sign or "") + (normal if scale == 1 else f"({normal} * {scale:g})") + cast


def _alike(tensor: _Tensor) -> Iterator[str]:
    """Yield expressions for other numbers of the same size, sign or range."""
    real, values = tensor.array, np.unique(tensor.array)
    dtype = "bool" if real.dtype == bool else f"np.{real.dtype.name}"
    finite = np.isfinite(values).all()
    for seed in range(tensor.seed, tensor.seed + 60, 20) if finite else ():
        random, rest = f"np.random.RandomState({seed})", f"{real.shape}).astype({dtype})"
        if len(values) <= _FEW_VALUES:
            yield f"{random}.choice([{', '.join(map(str, values))}], {rest}"
        elif real.dtype.kind == "f":
            yield next(_anonymous(real, seed))
            yield f"{random}.uniform({values[0]:.3g}, {values[-1]:.3g}, {rest}"
        elif max(-int(values[0]), int(values[-1]) + 1) < 2**31:  # what Windows can draw
            yield f"{random}.randint({values[0]}, {int(values[-1]) + 1}, {rest}"


def _with_digits(real: Array, digits: int) -> Array:
    return (
        np.array([f"{value:.{digits}g}" for value in real.flat])
        .astype(real.dtype)
        .reshape(real.shape)
    )


def _value(source: str) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(eval(source, {"np": np}))


def _replaced(current: Reproducer, tensor: _Tensor, array: Array) -> Reproducer:
    if tensor.sample is not None:
        values = [sample[tensor.name] for sample in current.samples]
        values[tensor.sample] = array
        return current.with_model(current.model, {tensor.name: values})
    model = current.model.clone()
    for value in surgery.values(model):
        if value.name == tensor.name and surgery.constant_of(value):
            surgery.set_constant(value, ir.tensor(array))
    return current.with_model(model)
