"""Run the benchmarks' modules, each with the packages that it needs, which uv installs."""

import os
import subprocess
from pathlib import Path

from uv import find_uv_bin

from benchmark.trained.plan import RELEASE

ROOT = Path(__file__).parents[2]
PYTHON, AS_OF = "3.11", "2026-12-20"

_HUB = "huggingface-hub==2.5.0"
_ORT = (f"onnxruntime=={RELEASE}", "onnx==1.23.2", "onnx-ir==1.1.0", "sympy==1.14.0")
_VISION = (
    *("torch==2.14.1", "torchvision==0.29.1", "timm==1.0.32", "transformers==5.25.0"),
    *("onnx==1.23.2", "scikit-image==0.26.0", "scikit-learn==1.9.1", "matplotlib==3.11.2"),
)
REQUIREMENTS = {
    "minilm": (_HUB, "tokenizers==0.23.3", "numpy==2.4.6"),
    "resnet": _VISION,
    "detr": _VISION,
    "distilgpt2": _VISION,
    "encoders": _VISION,
    "piper": (_HUB, "piper-tts==1.8.0"),
    "truth": _ORT,
    "tuning.truth": _ORT,
    "tuning.peers": (*_ORT, "nncf==3.4.0", "onnx-neural-compressor==1.0", "prettytable"),
    "tuning.preparing": (
        *("optimum-onnx[onnxruntime]==0.1.0", "torch==2.13.0", "transformers==4.57.6"),
        *("scikit-image==0.26.0", "scikit-learn==1.9.1", "matplotlib==3.11.2"),
    ),
}
VARIABLES = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}


def module_command(module: str, *arguments: str | Path) -> list[str | Path]:
    """A module without a dot is one of this package."""
    return [
        *(find_uv_bin(), "run", "--quiet", "--no-project", "--isolated"),
        *(f"--python={PYTHON}", f"--exclude-newer={AS_OF}"),
        *(f"--with={requirement}" for requirement in REQUIREMENTS[module]),
        *("python", "-m", f"benchmark.{'' if '.' in module else 'trained.'}{module}", *arguments),
    ]


def run_module(module: str, *arguments: str | Path, log: Path) -> None:
    """Run a module with its output in `log`, and exit if it fails."""
    with log.open("w") as output:
        command = module_command(module, *arguments)
        done = subprocess.run(command, cwd=ROOT, env=VARIABLES, stdout=output, stderr=output)
    if done.returncode:
        raise SystemExit(f"The benchmark's module {module} failed. Its output is in {log}.")
