"""How well a quantized model does the float model's task, in the measure that its users apply.

Each metric takes the inputs, the float model's outputs and the quantized model's, batch by batch.
"""

from collections.abc import Callable

import numpy as np

from benchmark.trained.batches import Array, Batch

Metric = Callable[[list[Batch], list[Batch], list[Batch]], float]

CONFIDENT, SAME_BOX = 0.7, 0.5
SAMPLE_RATE, WINDOW, HOP, BANDS, RANGE_DB = 22050, 1024, 256, 80, 60


def embedding_cosine(inputs: list[Batch], expected: list[Batch], actual: list[Batch]) -> float:
    """Return the mean cosine of a sentence's two embeddings, pooled over its real tokens."""
    pairs = _embeddings(inputs, expected) * _embeddings(inputs, actual)
    return float(pairs.sum(axis=1).mean())


def _embeddings(inputs: list[Batch], outputs: list[Batch]) -> Array:
    pooled = np.concatenate(
        [
            (output["last_hidden_state"] * batch["attention_mask"][..., None]).sum(axis=1)
            for batch, output in zip(inputs, outputs, strict=True)
        ]
    )
    return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))


def top1_agreement(inputs: list[Batch], expected: list[Batch], actual: list[Batch]) -> float:
    """Return the share of images to which both models give the same class."""
    first, second = (
        np.concatenate([output["logits"].argmax(axis=1) for output in outputs])
        for outputs in (expected, actual)
    )
    return float(np.mean(first == second))


def perplexity_ratio(inputs: list[Batch], expected: list[Batch], actual: list[Batch]) -> float:
    """Return the quantized model's perplexity on the text, over the float model's."""
    return float(np.exp(_cross_entropy(inputs, actual) - _cross_entropy(inputs, expected)))


def _cross_entropy(inputs: list[Batch], outputs: list[Batch]) -> float:
    """Return the mean, in nats, over each real token that follows another."""
    losses = []
    for batch, output in zip(inputs, outputs, strict=True):
        real = batch["attention_mask"][:, 1:] == 1
        scores, following = output["output"][:, :-1][real], batch["input_ids"][:, 1:][real]
        scores = scores - scores.max(axis=1, keepdims=True)
        losses.append(np.log(np.exp(scores).sum(axis=1)) - scores[range(len(scores)), following])
    return float(np.concatenate(losses).mean())


def box_f1(inputs: list[Batch], expected: list[Batch], actual: list[Batch]) -> float:
    """Return the F1 of the confident boxes. A box matches one other of its class, by overlap."""
    matched = total = 0
    for first, second in zip(expected, actual, strict=True):
        wanted, found = _detections(first), _detections(second)
        total += len(wanted) + len(found)
        for label, box in found:
            overlaps = [_overlap(box, other) * (label == kind) for kind, other in wanted]
            if max(overlaps, default=0) >= SAME_BOX:
                del wanted[int(np.argmax(overlaps))]
                matched += 1
    return 2 * matched / total


def _detections(output: Batch) -> list[tuple[int, Array]]:
    """Return the class and the box of one image's confident detections, the surest first."""
    (logits,), (boxes,) = output["logits"], output["pred_boxes"]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances = (odds / odds.sum(axis=1, keepdims=True))[:, :-1]  # the last class is "no object"
    scores = chances.max(axis=1)
    return [
        (int(chances[query].argmax()), boxes[query])
        for query in np.argsort(-scores)
        if scores[query] >= CONFIDENT
    ]


def _overlap(first: Array, second: Array) -> float:
    """Return the intersection over the union of two boxes, each a centre and a size."""
    low = np.maximum(first[:2] - first[2:] / 2, second[:2] - second[2:] / 2)
    high = np.minimum(first[:2] + first[2:] / 2, second[:2] + second[2:] / 2)
    shared = np.maximum(high - low, 0).prod()
    return float(shared / (first[2:].prod() + second[2:].prod() - shared))


def mel_distance(inputs: list[Batch], expected: list[Batch], actual: list[Batch]) -> float:
    """Return the mean difference in dB of the mel spectrograms, once they are aligned in time."""
    distances = []
    for first, second in zip(expected, actual, strict=True):
        wanted, found = _mel_decibels(first["output"]), _mel_decibels(second["output"])
        floor = wanted.max() - RANGE_DB  # differences between two silences are not heard
        distances.append(_warped_distance(np.maximum(wanted, floor), np.maximum(found, floor)))
    return float(np.mean(distances))


def _mel_decibels(sound: Array) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound.ravel(), WINDOW // 2), WINDOW)
    power = np.abs(np.fft.rfft(frames[::HOP] * np.hanning(WINDOW))) ** 2
    mels = np.log1p(np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE) / 700)
    centres, width = np.linspace(0, mels[-1], BANDS + 2, retstep=True)
    triangles = np.maximum(1 - np.abs(mels[:, None] - centres[1:-1]) / width, 0)
    return np.asarray(10 * np.log10(power @ triangles + 1e-12))


def _warped_distance(first: Array, second: Array) -> float:
    """Return the mean difference of two sequences of frames, under dynamic time warping.

    A diagonal step counts twice, so that every path has the same weight.
    """
    totals = np.full((len(first) + 1, len(second) + 1), np.inf)
    totals[0, 0] = 0
    for i, frame in enumerate(first):
        for j, cost in enumerate(np.abs(second - frame).mean(axis=1)):
            totals[i + 1, j + 1] = cost + min(
                totals[i, j] + cost, totals[i, j + 1], totals[i + 1, j]
            )
    return float(totals[-1, -1] / (len(first) + len(second)))
