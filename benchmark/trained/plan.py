"""The models, with their metrics, thresholds and recipes.

The thresholds were fixed before anything was measured. Do not move one to suit a result.
"""

from typing import Literal, NamedTuple

from benchmark.trained import metrics

RELEASE = "1.32.0"

Kind = Literal["static", "dynamic", "nbits", "float16"]
Truth = Literal["good", "marginal", "ruined"]
Option = bool | int | str | list[str]


class Recipe(NamedTuple):
    kind: Kind
    options: dict[str, Option]

    def arguments(self) -> list[str]:
        """Return the recipe as arguments of `quantrepro triage`."""
        words = [f"--{self.kind}"]
        for key, value in self.options.items():
            words += ["--option", f"{key}={','.join(value) if isinstance(value, list) else value}"]
        return words


class Model(NamedTuple):
    metric: metrics.Metric
    good: float
    ruined: float
    recipes: dict[str, Recipe]

    def truth(self, score: float) -> Truth:
        """Return what a score means. One that is not a number means a ruined model."""
        sign = 1 if self.good > self.ruined else -1  # a distance is better when it is lower
        if sign * score >= sign * self.good:
            return "good"
        return "marginal" if sign * score >= sign * self.ruined else "ruined"


def recipe(kind: Kind, **options: Option) -> Recipe:
    return Recipe(kind, options)


def unsigned(**options: Option) -> Recipe:
    """Return a static recipe in uint8 alone, whose products do not saturate on any CPU."""
    return recipe("static", activation_type="QUInt8", weight_type="QUInt8", **options)


def reduced(**options: Option) -> Recipe:
    """Return the static recipe that is usual for a CPU without VNNI: 7-bit weights per channel."""
    types = {"activation_type": "QUInt8", "weight_type": "QInt8"}
    return recipe("static", **types, per_channel=True, reduce_range=True, **options)


CONV_4_BIT = recipe(
    "static",
    activation_type="QUInt8",
    weight_type="QInt4",
    op_types_to_quantize=["Conv"],
)

MODELS = {
    "minilm": Model(
        metrics.embedding_cosine,
        good=0.98,
        ruined=0.90,
        recipes={
            "float16": recipe("float16"),
            "dynamic": recipe("dynamic"),
            "dynamic-reduced": recipe("dynamic", per_channel=True, reduce_range=True),
            "dynamic-per-channel": recipe("dynamic", per_channel=True),
            "4-bit": recipe("nbits", block_size=32),
            "static": recipe("static"),
            "static-matmul": unsigned(op_types_to_quantize=["MatMul"]),
        },
    ),
    "resnet": Model(
        metrics.top1_agreement,
        good=0.85,
        ruined=0.60,
        recipes={
            "float16": recipe("float16"),
            "dynamic-uint8": recipe("dynamic", weight_type="QUInt8"),
            "static": recipe("static"),
            "static-uint8": unsigned(),
            "static-reduced": reduced(),
            "qoperator-per-channel": recipe(
                "static", quant_format="QOperator", activation_type="QUInt8", per_channel=True
            ),
            "static-4-bit": recipe("static", activation_type="QUInt8", weight_type="QInt4"),
        },
    ),
    "detr": Model(
        metrics.box_f1,
        good=0.85,
        ruined=0.60,
        recipes={
            "float16": recipe("float16"),
            "dynamic-uint8": recipe("dynamic", weight_type="QUInt8"),
            "dynamic-matmul": recipe(
                "dynamic", op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
            ),
            "4-bit": recipe("nbits", block_size=32),
            "static": recipe("static"),
            "static-uint8": unsigned(),
            "static-conv": reduced(op_types_to_quantize=["Conv"]),
            "static-conv-4-bit": CONV_4_BIT,
        },
    ),
    "distilgpt2": Model(
        metrics.perplexity_ratio,
        good=1.1,
        ruined=2.0,
        recipes={
            "float16": recipe("float16"),
            "dynamic": recipe("dynamic"),
            "dynamic-reduced": recipe("dynamic", per_channel=True, reduce_range=True),
            "dynamic-uint8": recipe("dynamic", weight_type="QUInt8"),
            "8-bit": recipe("nbits", bits=8, block_size=32),
            "4-bit": recipe("nbits"),
            "static-gemm": reduced(op_types_to_quantize=["Gemm"]),
        },
    ),
    "piper": Model(
        metrics.mel_distance,
        good=2.0,
        ruined=5.0,
        recipes={
            "float16": recipe("float16"),
            "dynamic-uint8": recipe("dynamic", weight_type="QUInt8"),
            "dynamic-matmul": recipe("dynamic", op_types_to_quantize=["MatMul"]),
            "static": recipe("static"),
            "static-uint8": unsigned(),
            "static-conv": reduced(op_types_to_quantize=["Conv"]),
            "static-conv-4-bit": CONV_4_BIT,
        },
    ),
}
