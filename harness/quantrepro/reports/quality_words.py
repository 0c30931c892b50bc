"""A quantized model's figures in words: how good it is, and where its time and its bytes go."""

from collections.abc import Iterator, Mapping, Sequence

from quantrepro.core.text import counted, listed
from quantrepro.judge.figures import (
    ACCURACY,
    ACCURACY_DROP,
    COSINE,
    COSINE_BY_TOKEN,
    COSINE_OF_FIRST_TOKEN,
    KL,
    KL_WITH_CACHE,
    LABELS_THAT_AGREE,
    PERPLEXITY_RATIO,
    RELATIVE_ERROR,
    TOP_CLASSES_THAT_AGREE,
    Meaning,
    Quality,
    Timing,
)
from quantrepro.judge.observation import Bulk, BulkCause
from quantrepro.reports.document import code

_LEADING = {
    Meaning.TOKEN_SCORES: (KL, TOP_CLASSES_THAT_AGREE, PERPLEXITY_RATIO, KL_WITH_CACHE),
    Meaning.CLASS_SCORES: (TOP_CLASSES_THAT_AGREE, KL),
    Meaning.LINEAR: (TOP_CLASSES_THAT_AGREE, KL, RELATIVE_ERROR, COSINE),
    Meaning.EMBEDDING: (COSINE, COSINE_OF_FIRST_TOKEN, COSINE_BY_TOKEN),
    Meaning.LABELS: (LABELS_THAT_AGREE,),
    Meaning.NUMBERS: (RELATIVE_ERROR,),
}
SHORT_NAMES = {
    ACCURACY: "accuracy",
    ACCURACY_DROP: "accuracy drop",
    COSINE: "cosine",
    COSINE_BY_TOKEN: "cosine by token",
    COSINE_OF_FIRST_TOKEN: "first-token cosine",
    KL: "KL",
    KL_WITH_CACHE: "KL on its own cache",
    LABELS_THAT_AGREE: "agreement",
    PERPLEXITY_RATIO: "perplexity ratio",
    RELATIVE_ERROR: "relative error",
    TOP_CLASSES_THAT_AGREE: "agreement",
}
_SHARES = (ACCURACY, ACCURACY_DROP, LABELS_THAT_AGREE, TOP_CLASSES_THAT_AGREE)
UNFIT_LABELS = "Accuracy is not measured, since a label is beyond the classes, which count from 0."
_FEW_SAMPLES = 1000
_BULK = {
    BulkCause.FEW_WEIGHTS: (
        "it has so few weights that the added scales and nodes outweigh what they save"
    ),
    BulkCause.STORED_TWICE: (
        "the weight {names} is stored twice, quantized and in float, and the float copy is {share} "
        "of the file"
    ),
    BulkCause.NOT_QUANTIZED: (
        "{share} of its bytes are the weights of {names}, which were not quantized"
    ),
    BulkCause.ROUNDED_ON_EVERY_RUN: (
        "most of its weights are kept in float, and rounded on every run"
    ),
    BulkCause.ROUNDED_CONSTANTS: (
        "most of its weights are in Constant nodes, which the quantizer leaves in float and rounds "
        "on every run"
    ),
    BulkCause.SKIPPED_CONSTANTS: (
        "most of its weights are in Constant nodes, which the quantizer passed over"
    ),
}
_CONVERSIONS = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "Cast")
_IN_FLOAT = ("Conv", "FusedConv", "Gemm", "FusedGemm", "MatMul", "FusedMatMul")


def leading_figures(quality: Quality) -> list[str]:
    """Return the names of the figures that say most about a model, the first most of all."""
    names = [ACCURACY, ACCURACY_DROP]
    names += (
        name for meaning in Meaning if meaning in quality.meanings for name in _LEADING[meaning]
    )
    return [name for name in dict.fromkeys(names) if name in quality.figures]


def figure_text(name: str, value: float) -> str:
    if name in _SHARES:
        return f"{value:.1%}"
    return f"{value:.4f}" if name.startswith(COSINE) else f"{value:.{4 if value > 0.9 else 2}g}"


def quality_in_brief(quality: Quality, first: Sequence[str] = ()) -> str:
    """Return the leading figures, as in "a KL of 0.0081 and an agreement of 95.2%"."""
    figures = quality.figures
    names = [n for n in dict.fromkeys([*first, *leading_figures(quality)]) if n in figures][:2]
    said = [f"{_with_article(SHORT_NAMES[n])} of {figure_text(n, figures[n])}" for n in names]
    return listed(said) if said else ""


def _with_article(name: str) -> str:
    return f"{'an' if name.startswith('a') else 'a'} {name}"


def quality_in_full(quality: Quality, data: str = "") -> str:
    """Return a sentence with the leading figures and, on small data, their uncertainty."""
    parts, uncertain = [], False
    for name in leading_figures(quality):
        part = f"{SHORT_NAMES[name]} {figure_text(name, quality.figures[name])}"
        if quality.samples < _FEW_SAMPLES and (ends := quality.intervals.get(name)):
            part += f" ({' to '.join(figure_text(name, end) for end in ends)})"
            uncertain = True
        parts.append(part)
    on = f"{counted(quality.samples, 'sample')}{data}{', with 95% intervals' * uncertain}"
    said = f"On {on}: {', '.join(parts)}." if parts else ""
    return said if quality.labels_fit else f"{said} {UNFIT_LABELS}"


def bulk_in_words(bulk: Bulk, ratio: float) -> str:
    what = f"grew to {ratio:.3g} times" if ratio > 1 else f"is still {ratio:.2g} times"
    names = code(bulk.names, 80) if bulk.cause == BulkCause.STORED_TWICE else bulk.names
    why = _BULK[bulk.cause].format(names=names, share=f"{bulk.share:.0%}")
    return f"The file {what} the float model's size: {why}."


def time_in_words(timing: Timing) -> str:
    """Say where a slower model's time goes."""
    return " ".join(_about_the_time(timing.operators))


def _about_the_time(shares: Mapping[str, float]) -> Iterator[str]:
    if largest := [f"{share:.0%} to {name}" for name, share in shares.items() if share >= 0.05]:
        yield f"Of its time, {listed(largest[:3]).replace(' to ', ' goes to ', 1)}."
    if sum(shares.get(name, 0) for name in _IN_FLOAT) > 0.25 and shares.keys() & {*_CONVERSIONS}:
        yield "So ORT fused no integer kernels there: it computes in float, and converts as well."


def memory_in_words(peak_bytes: int) -> str:
    return f"The quantizer's memory peaked at {peak_bytes / 2**20:,.0f} MiB." * bool(peak_bytes)
