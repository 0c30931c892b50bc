"""Which methods of quantization, and which operators, can reach a case's bug.

Hiding a bug from someone whom it can reach is the worse mistake. So a scenario whose facts point
to no method counts for every method, and one that gave ORT no model counts for every operator.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from quantrepro.cases.facts import Facts
from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import Column
from quantrepro.judge.verdict import Verdict

METHODS = ("static", "dynamic", "nbits", "float16")
ANY_OPERATOR = "*"

_QLINEAR = (
    *("Add", "AveragePool", "Concat", "Conv", "ConvTranspose", "GlobalAveragePool", "LeakyRelu"),
    *("MatMul", "Mul", "ReduceMean", "Sigmoid", "Softmax", "Where"),
)
_QUANTIZED: dict[str, tuple[str | None, set[str]]] = {
    "QuantizeLinear": (None, {"static"}),
    "DequantizeLinear": (None, {"static", "dynamic", "nbits"}),
    **{f"QLinear{name}": (name, {"static"}) for name in _QLINEAR},
    "QGemm": ("Gemm", {"static"}),
    "QAttention": ("Attention", {"static", "dynamic"}),
    "QEmbedLayerNormalization": ("EmbedLayerNormalization", {"static", "dynamic"}),
    "DynamicQuantizeLinear": (None, {"dynamic"}),
    "DynamicQuantizeLSTM": ("LSTM", {"dynamic"}),
    "DynamicQuantizeMatMul": ("MatMul", {"dynamic"}),
    "ConvInteger": ("Conv", {"dynamic"}),
    "MatMulInteger": ("MatMul", {"dynamic"}),
    "MatMulIntegerToFloat": ("MatMul", {"dynamic"}),
    "MatMulNBits": ("MatMul", {"nbits"}),
    "MatMulBnb4": ("MatMul", {"nbits"}),
    "GatherBlockQuantized": ("Gather", {"nbits"}),
}
"""Each quantized operator: the float one that it stands for, and the methods that lead to it."""
_INTEGER_PRODUCTS = frozenset(
    [
        "MatMulInteger",
        "MatMulIntegerToFloat",
        "ConvInteger",
        "QLinearMatMul",
        "QLinearConv",
        "QGemm",
    ]
)
"""These operators share one kernel for the product of 8-bit matrices."""


@dataclass(frozen=True)
class Reach:
    methods: frozenset[str]
    """Every one of `METHODS` that can reach the bug."""
    operators: frozenset[str]
    """Every name under which it is found, float and quantized alike, as ONNX spells it.

    It holds `ANY_OPERATOR` if the bug strikes whatever operators a model has.
    """


def reach_of(module: CaseModule, release: Column | None = None) -> Reach | None:
    """Return what reaches the scenarios that show the bug: on `release`, or else anywhere.

    It is `None` if one of them has no facts, or if no scenario has any. On a release where the bug
    does not show, both sets are empty.
    """
    facts = [module.history.facts.get(name) for name in scenarios_showing(module, release)]
    if not (module.history.facts and all(facts)):
        return None
    reaches = [scenario_reach(each) for each in facts if each]
    return Reach(
        frozenset().union(*(each.methods for each in reaches)),
        frozenset().union(*(each.operators for each in reaches)),
    )


def can_reach(reach: Reach | None, methods: Collection[str], operators: Collection[str]) -> bool:
    """Whether one of `methods`, and one of `operators`, reaches it. Giving none means any.

    A case without facts is never ruled out.
    """
    return reach is None or (
        (not methods or not reach.methods.isdisjoint(methods))
        and (not operators or not reach.operators.isdisjoint([*operators, ANY_OPERATOR]))
    )


def scenarios_showing(module: CaseModule, release: Column | None = None) -> list[str]:
    """Return the scenarios that reproduce on a release, or else anywhere. Workarounds never do."""
    history = module.history
    return [
        name
        for name, scenario in module.case.scenarios.items()
        for columns in [[release] if release else history.scenarios.get(name, {})]
        if not scenario.cures
        and any(history.expected(name, column) == Verdict.REPRODUCED for column in columns)
    ]


def scenario_reach(facts: Facts) -> Reach:
    names = {*facts.operators, *facts.quantized}
    quantized = names & _QUANTIZED.keys()
    methods: set[str] = {step for step in facts.steps if step in METHODS}
    if methods:
        methods.update(facts.also)
    elif "run" in facts.steps and quantized and quantized <= _INTEGER_PRODUCTS:
        names |= _INTEGER_PRODUCTS
        methods = {method for name in _INTEGER_PRODUCTS for method in _QUANTIZED[name][1]}
    elif "pre-process" not in facts.steps:
        methods = methods_behind(quantized)
    if "float16" in facts.features and (methods or "pre-process" not in facts.steps):
        methods.add("float16")
    # A float32 model that does not load, whether it is damaged or too new, is met by everyone.
    if facts.invalid_model or not names or (facts.steps == ("load",) and not methods):
        names.add(ANY_OPERATOR)
    if facts.invalid_model or not methods:
        methods = set(METHODS)
    if "load" in facts.steps:  # ORT fuses operators as it loads, so no file need name its kernels
        names |= quantized_names(names, methods)
    return Reach(frozenset(methods), frozenset(names | float_names(names)))


def methods_behind(operators: Iterable[str]) -> set[str]:
    """Return the methods that could have made a model with these operators."""
    found = [_QUANTIZED[name][1] for name in operators if name in _QUANTIZED] or [set()]
    # Where no one method leads to all of them, the model has been through several.
    return set.intersection(*found) or set.union(*found)


def float_names(operators: Iterable[str]) -> set[str]:
    """Return the operators that the quantized ones among these stand for."""
    return {name for each in operators if each in _QUANTIZED and (name := _QUANTIZED[each][0])}


def quantized_names(operators: Collection[str], methods: Iterable[str]) -> set[str]:
    """Return the operators into which these methods may turn the float ones among these."""
    chosen = set(methods)
    return {name for name, (of, ways) in _QUANTIZED.items() if of in operators and ways & chosen}
