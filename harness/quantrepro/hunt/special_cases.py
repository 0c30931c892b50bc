"""The special cases by which failures are one bug, or several, whatever their fingerprints say.

In a table of `SpecialCase`, the first row that applies gives the key. Keys are stored in
`hunt.json` and digested into the names of findings, which users' `--accept` files hold, so they
never change.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import onnx

from quantrepro.guest.graphs import OLDEST_OPSET, nodes_of
from quantrepro.guest.models import MULTIPLYING
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import Dynamic, NBits
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.judge.flaws import CAUSES_IN_A_RANGE, Cause, Flaw, FlawKind
from quantrepro.judge.observation import Observation, Stage

_FOUR_BIT_OPSET = 21
_WITH_WEIGHTS = (*MULTIPLYING, "Gather", "LSTM", "Attention")
_USUAL_VALUES = ("QUInt8", "QInt8", "MinMax", False, None)
REMOVABLE = {"Relu", "Clip"}
"""The quantizer drops these where a range does their work."""
SAVING_MEMORY = ("CalibMaxIntermediateOutputs", "CalibStridedMinMax")
"""These options promise the same model as without them."""
_ONLY_CHOOSES = (
    *("quant_format", "block_size", "is_symmetric", "ForceQuantizeNoInputCheck"),
    *("op_types_to_quantize", "nodes_to_quantize", "nodes_to_exclude"),
)
_KEEP_A_RANGE_WIDE = (
    *("ActivationSymmetric", "CalibTensorRangeSymmetric", "OpTypesToExcludeOutputQuantization"),
    "TensorQuantOverrides",
)
# of Optype (Pad), of operator (Max), In Node, ("Attention_y_quant", QAttention, ...
_NAMED_OPERATOR = re.compile(r'(?:of Optype \(|of operator \(|In Node, \("[^"]*", )(\w+)')
# stl_vector.h:1130: ... Assertion '__n < this->size()' failed.\nFatal Python error: Aborted
_LAST_WORDS = re.compile(r"(?m)^(.*(?:Assertion|what\(\):).*)\nFatal Python error: Aborted")


@dataclass(frozen=True)
class FailedGraph:
    fingerprint: Fingerprint
    seen: Observation
    operators: Sequence[str]
    recipe: Recipe
    opset: int
    reduced: bool = False
    """If so, every one of its operators is needed."""
    modes: Collection[str] = ()
    """The values of its nodes' string attributes."""

    @property
    def flaw(self) -> Flaw:
        return self.seen.diagnosis.flaws[0]

    @property
    def has_flaw(self) -> bool:
        return self.fingerprint.kind == "wrong numbers" and bool(self.seen.diagnosis.flaws)

    @property
    def options(self) -> dict[str, Any]:
        return flat_options(self.recipe.options)

    def options_among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.options]

    @property
    def weighted(self) -> list[str]:
        return [name for name in self.operators if name in _WITH_WEIGHTS]


class SpecialCase(NamedTuple):
    applies: Callable[[FailedGraph], object]
    key: Callable[[FailedGraph], str | None]


def key_in(table: Sequence[SpecialCase], graph: FailedGraph) -> str | None:
    return next((row.key(graph) for row in table if row.applies(graph)), None)


SAME_MESSAGES = (
    # What ORT puts before a message, to say in which node or subgraph it arose
    (
        re.compile(
            r"^(?:.*Graph attribute inferencing failed: |Exception during initialization\.\.\."
            r"|Node\.\.\.Op\.\.\.)+|This is an invalid model\. (?:In Node.*?Error )?"
            r"|Non-zero status code returned while running (?:(?:If|Loop) node.*?(?=Non-zero))?"
        ),
        "",
    ),
    (
        re.compile(r"(?:Could not find an implementation|Failed to find kernel) for (\w+).*"),
        r"no kernel for \1",
    ),
    (re.compile(r".*(was inserted using the NHWC format).*"), r"a node \1"),
    # One kernel missing at an opset means that its inverse is missing too.
    (re.compile("Deq"), "Q"),
)
"""Replacements, all applied in turn, after which the messages of one bug are the same."""

WITHOUT_A_REASON = ("Failed to compose Qnn graph", "Failed to finalize QNN graph", "Uncaught")
"""How a runtime's messages start that fit any bug, so that only operators tell those apart."""

SAME_IN_ANY_OPERATOR = (
    SpecialCase(lambda g: g.flaw.cause == Cause.SATURATION, lambda g: g.flaw.cause_name),
    SpecialCase(lambda g: g.options.get("weight_type") == "QFLOAT8E4M3FN", lambda g: "float8"),
    SpecialCase(
        lambda g: g.flaw.cause in CAUSES_IN_A_RANGE and g.options_among(SAVING_MEMORY),
        lambda g: g.options_among(SAVING_MEMORY)[0],
    ),
    # The quantizer removes a Relu or a Clip, and the harm may show in the node before or after.
    SpecialCase(
        lambda g: g.flaw.kind == FlawKind.QUANTIZER and REMOVABLE & _suspects(g),
        lambda g: f"removed activation {_how_removed(g)}",
    ),
    SpecialCase(lambda g: g.flaw.cause and not g.flaw.part, lambda g: g.flaw.cause_name),
    SpecialCase(
        lambda g: g.recipe.mode == Dynamic.name and g.opset < OLDEST_OPSET,
        lambda g: "dynamic without DynamicQuantizeLinear",
    ),
)
"""Flaws that any operator can suffer. Any other is a bug of its own operator."""

VARIANTS = (
    # A Where and a subgraph each fail to get their input dequantized, in code of their own.
    SpecialCase(
        lambda g: g.fingerprint.text == "Invalid model with unknown" and "Where" in g.operators,
        lambda g: "Where",
    ),
    # A fingerprint leaves out names and shapes, and numpy's messages have little else.
    SpecialCase(
        lambda g: g.fingerprint.kind == "exception",
        lambda g: _refused_operator(g) or _why_a_bias_misfits(g),
    ),
    SpecialCase(lambda g: g.fingerprint.type == "weight_type", lambda g: _reader_of_weights(g)),
    SpecialCase(lambda g: not g.has_flaw, lambda g: None),
    # A removed activation is left to a range, which fails to clamp for several reasons.
    SpecialCase(
        lambda g: g.flaw.operator in REMOVABLE,
        lambda g: "".join(g.options_among(_KEEP_A_RANGE_WIDE)[:1]) or g.flaw.operator,
    ),
    SpecialCase(lambda g: g.flaw.operator == "EmbedLayerNormalization", lambda g: "embedding"),
    # These write values of their own, whatever the range of their input.
    SpecialCase(
        lambda g: g.flaw.cause == Cause.RANGE_TOO_NARROW and g.flaw.operator in ("Pad", "Resize"),
        lambda g: g.flaw.operator,
    ),
    SpecialCase(
        lambda g: g.flaw.cause == Cause.RANGE_TOO_NARROW and REMOVABLE & {*g.operators},
        lambda g: "activation",
    ),
    SpecialCase(
        lambda g: g.flaw.operator == "Resize" and "tf_crop_and_resize" in g.modes,
        lambda g: "crop",
    ),
)
"""What tells apart different bugs that the tables above, or their fingerprints, take for one."""

TRIGGERS = (
    # It raises the opset and converts nothing, so any operator that has changed since fails.
    SpecialCase(
        lambda g: g.recipe.mode == NBits.name and g.opset < _FOUR_BIT_OPSET and _blames_a_float(g),
        lambda g: "weight-only, with an operator of an older opset",
    ),
    SpecialCase(
        lambda g: g.fingerprint.kind == "crash" and last_words(g.seen),
        lambda g: f"{g.seen.stage.value}: {last_words(g.seen)}",
    ),
    # The optimizer fuses a product only if its result is quantized, so a reader gets the blame.
    SpecialCase(
        lambda g: g.has_flaw and g.flaw.kind == FlawKind.OPTIMIZER and g.weighted,
        lambda g: f"optimizer {g.weighted[-1].removesuffix('Transpose')}",
    ),
    # One bug surfaces in several messages, as the shapes decide which line meets it first.
    SpecialCase(lambda g: g.fingerprint.kind == "exception", lambda g: _what_it_needs(g)),
)
"""What a reduced finding needs, where others that need the same are likely one bug."""


def unusual_options(recipe: Recipe) -> list[str]:
    options = flat_options(recipe.options)
    return [
        key for key in options if options[key] not in _USUAL_VALUES and key not in _ONLY_CHOOSES
    ]


def last_words(seen: Observation) -> str:
    """Return what native code said as it aborted the process, if anything."""
    said = _LAST_WORDS.search(seen.stderr)
    return said[1] if said else ""


def _refused_operator(graph: FailedGraph) -> str | None:
    """Any that is refused for its float16 counts as one."""
    message = graph.seen.failure.message if graph.seen.failure else ""
    named = [] if "tensor(float16)" in message else _NAMED_OPERATOR.findall(message)
    return named[-1].replace("Dequantize", "Quantize") if named else None


def _why_a_bias_misfits(graph: FailedGraph) -> str | None:
    """Return what gives the weights other scales than the bias needs, if not the bias's shape."""
    at_a_bias = graph.fingerprint.inside.startswith("quantize_bias")
    present = {*graph.options, *graph.operators} if at_a_bias else set()
    return next((each for each in ("BlockSize", "ConvTranspose") if each in present), None)


def modes_in(model: onnx.ModelProto) -> set[str]:
    attributes = (each for node in nodes_of(model.graph) for each in node.attribute)
    return {each.s.decode() for each in attributes if each.s}


def _reader_of_weights(graph: FailedGraph) -> str | None:
    ignored = graph.seen.failure and graph.seen.failure.ignored
    return ignored.reader if ignored else None


def _suspects(graph: FailedGraph) -> set[str]:
    return set(graph.operators) if graph.reduced else {graph.flaw.operator}


def _how_removed(graph: FailedGraph) -> object:
    return "range" if graph.flaw.cause in CAUSES_IN_A_RANGE else graph.options.get("quant_format")


def _blames_a_float(graph: FailedGraph) -> bool:
    """Whether the judge, or ORT's refusal to load, names an operator that has no weights."""
    seen = graph.seen
    blamed = {flaw.operator for flaw in seen.diagnosis.flaws[:1]} - {"If", "Loop"}
    if seen.stage == Stage.LOAD:
        blamed = set(re.findall("[A-Za-z]+", seen.failure.message if seen.failure else ""))
    return bool(blamed & set(graph.operators) - set(graph.weighted))


def _what_it_needs(graph: FailedGraph) -> str | None:
    options, weighted = unusual_options(graph.recipe), graph.weighted
    if "per_channel" in options:  # then the types only decide which line meets the wrong shape
        options = [key for key in options if not key.endswith("_type")]
    if graph.recipe.pre_process is not None:
        in_it = graph.seen.failure and "quant_pre_process" in graph.seen.failure.functions
        options, weighted = [*options, "pre-processing"], [] if in_it else weighted
    # Without weights, it is the first operator whose result the later ones trip over.
    operators = sorted(weighted or graph.operators[:1])
    return " ".join([*sorted(options), *operators]) if options else None
