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

_WRITTEN_BY = {
    "DequantizeLinear": {"static", "dynamic", "nbits"},
    **{name: {"static"} for name in ("QuantizeLinear", "QGemm")},
    **{name: {"nbits"} for name in ("MatMulNBits", "MatMulBnb4", "GatherBlockQuantized")},
    **{name: {"static", "dynamic"} for name in ("QAttention", "QEmbedLayerNormalization")},
    **{
        name: {"dynamic"}
        for name in (
            *("DynamicQuantizeLinear", "DynamicQuantizeLSTM", "DynamicQuantizeMatMul"),
            *("ConvInteger", "MatMulInteger", "MatMulIntegerToFloat"),
        )
    },
}
"""The methods that put each quantized operator in a model. `QLinear…` operators are static."""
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
_FLOAT_NAMES = {
    "ConvInteger": "Conv",
    "DynamicQuantizeLSTM": "LSTM",
    "GatherBlockQuantized": "Gather",
    **{f"Q{name}": name for name in ("Attention", "EmbedLayerNormalization", "Gemm")},
    **{name: "MatMul" for name in _WRITTEN_BY if "MatMul" in name},
}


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
    quantized = {name for name in names if methods_writing(name)}
    methods: set[str] = {step for step in facts.steps if step in METHODS}
    if methods:
        methods.update(METHODS if facts.invalid_model else facts.also)
    elif "run" in facts.steps and quantized and quantized <= _INTEGER_PRODUCTS:
        names |= _INTEGER_PRODUCTS
        methods = {method for name in _INTEGER_PRODUCTS for method in methods_writing(name)}
    elif "pre-process" not in facts.steps:
        methods = methods_behind(names, facts.features)
    if facts.invalid_model or not names:
        names.add(ANY_OPERATOR)
    return Reach(frozenset(methods or METHODS), frozenset([*names, *map(float_name, names)]))


def methods_behind(operators: Iterable[str], features: Collection[str]) -> set[str]:
    """Return the methods that could have made a model. A float32 model has none."""
    writers = [methods for methods in map(methods_writing, operators) if methods] or [set()]
    # Where no one method writes all of its operators, the model has been through several.
    found = set.intersection(*writers) or set.union(*writers)
    return found | {"float16"} if "float16" in features else found


def methods_writing(operator: str) -> set[str]:
    return {"static"} if operator.startswith("QLinear") else set(_WRITTEN_BY.get(operator, ()))


def float_name(operator: str) -> str:
    """Return the operator that a quantized one stands for. Any other is returned as it is."""
    return _FLOAT_NAMES.get(operator, operator.removeprefix("QLinear"))
