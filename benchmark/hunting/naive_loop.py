"""The hunt's rival: small random graphs, nearly default options, plain ORT and numpy.

Run it with a stack's Python: `python -m benchmark.hunting.naive_loop FOLDER SEED SECONDS`. It stops
after that much CPU time, and leaves each failure in the folder as `N.onnx`, `N.npz` and `N.json`.
"""

import json
import logging
import os
import random
import re
import signal
import sys
import tempfile
import time
import warnings
from multiprocessing import RawValue
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from benchmark.hunting.naive_graphs import Unfit, random_chain

Feed = dict[str, NDArray[Any]]
Options = dict[str, Any]

ERROR_LIMITS = {"static": 0.2, "dynamic": 0.2, "nbits": 0.4}
NEEDED_OPERATORS = {
    "static": (),
    "dynamic": ("MatMul", "Conv", "Gemm", "Gather", "LSTM", "Attention", "EmbedLayerNormalization"),
    "nbits": ("MatMul",),
}
HANG_SECONDS = 5


def random_options(rng: random.Random) -> tuple[str, Options]:
    transform = rng.choices(["static", "dynamic", "nbits"], [16, 3, 1])[0]
    if transform == "nbits":
        return transform, {"block_size": rng.choice([16, 32]), "is_symmetric": rng.random() < 0.5}
    kind = rng.choice(["QInt8", "QUInt8"])
    options: Options = {"weight_type": kind, "per_channel": rng.random() < 0.25}
    if transform == "static":
        options["quant_format"] = rng.choice(["QDQ", "QOperator"])
        options["activation_type"] = rng.choice([kind, kind, "QUInt8"])
    return transform, options


def draw(seed: int, index: int) -> tuple[onnx.ModelProto, Feed, str, Options]:
    rng = random.Random(f"{seed} {index}")
    transform, options = random_options(rng)
    model, chain = random_chain(rng, NEEDED_OPERATORS[transform])
    return model, chain.feed, transform, options


def run(model: Path | bytes, feed: Feed) -> list[NDArray[Any]]:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    return list(ort.InferenceSession(model, options).run(None, feed))


class Reader:
    def __init__(self, feed: Feed) -> None:
        self.batches = iter([feed])

    def get_next(self) -> Feed | None:
        return next(self.batches, None)


def quantize(model: onnx.ModelProto, feed: Feed, transform: str, options: Options) -> Path:
    source, target = Path("float.onnx"), Path("quantized.onnx")
    onnx.save(model, source)
    enums = {**quantization.QuantType.__members__, **quantization.QuantFormat.__members__}
    arguments = {name: enums.get(value, value) for name, value in options.items()}
    if transform == "static":
        quantization.quantize_static(source, target, Reader(feed), **arguments)
    elif transform == "dynamic":
        quantization.quantize_dynamic(source, target, **arguments)
    else:
        quantizer = MatMulNBitsQuantizer(onnx.load(source), **arguments)
        quantizer.process()
        onnx.save(quantizer.model.model, target)
    return target


def is_far(actual: NDArray[Any], expected: NDArray[Any], limit: float) -> bool:
    if actual.shape != expected.shape:
        return True
    if expected.dtype.kind != "f":  # indices, of which rounding may move a few
        return expected.size > 7 and bool(np.mean(actual != expected) > 0.6)
    size = max(float(np.linalg.norm(expected)), 0.05 * expected.size**0.5)
    return expected.size > 3 and not np.linalg.norm(actual - expected) <= limit * size


def failure(
    model: onnx.ModelProto, feed: Feed, transform: str, options: Options, expected: list[Any]
) -> str | None:
    """Say how the quantized model fails, if it does."""
    try:
        actual = run(quantize(model, feed, transform, options), feed)
    except Exception as error:
        return f"{type(error).__name__}: {re.sub(r'[0-9]+', 'N', str(error))[:300]}"
    limit = ERROR_LIMITS[transform]
    if not any(is_far(*pair, limit) for pair in zip(actual, expected, strict=True)):
        return None
    if options.get("weight_type") == "QInt8" and "reduce_range" not in options:
        # Sums of 8-bit products saturate on some CPUs, which is a documented limit.
        return failure(model, feed, transform, {**options, "reduce_range": True}, expected)
    return "wrong numbers"


def save(folder: Path, seed: int, index: int, how: str) -> None:
    model, feed, transform, options = draw(seed, index)
    onnx.save(model, folder / f"{index}.onnx")
    np.savez(folder / f"{index}.npz", allow_pickle=False, **feed)
    operators = [node.op_type for node in model.graph.node]
    record = {"transform": transform, "options": options, "operators": operators, "failure": how}
    (folder / f"{index}.json").write_text(json.dumps(record))


def work(folder: Path, seed: int, seconds: float, index: Any, valid: Any, tried: Any) -> None:
    """Try graphs from `index` on. The counters are shared, so they outlive a crash."""
    while time.process_time() < seconds:
        index.value += 1
        valid.value = False
        signal.alarm(HANG_SECONDS)
        try:
            model, feed, transform, options = draw(seed, index.value)
            expected = run(model.SerializeToString(), feed)
            if not all(np.isfinite(output).all() for output in expected):
                raise Unfit
        except Exception:
            continue
        valid.value = True
        tried.value += 1
        if how := failure(model, feed, transform, options, expected):
            save(folder, seed, index.value, how)


def main(folder: Path, seed: int, seconds: float) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    folder.mkdir(parents=True, exist_ok=True)
    index, valid, tried = RawValue("i"), RawValue("b"), RawValue("i")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        while seconds > 0:
            if not (child := os.fork()):
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                work(folder, seed, seconds, index, valid, tried)
                os._exit(0)
            _, status, usage = os.wait4(child, 0)
            seconds -= usage.ru_utime + usage.ru_stime
            if os.WIFSIGNALED(status) and valid.value:
                save(folder, seed, index.value, signal.Signals(os.WTERMSIG(status)).name)
    print(f"{tried.value} graphs, {len(list(folder.glob('*.json')))} failures")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), int(sys.argv[2]), float(sys.argv[3]))
