"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

DEFAULT_OUT = Path("quantrepro-report")

Target = Annotated[
    str,
    Parameter(
        name="CASE[::SCENARIO]",
        help="A case's name, or the path of a case module or a folder of them. Default: all.",
    ),
]
Ort = Annotated[
    str,
    Parameter(
        help="edges, all, latest, a list (1.11.0,1.12.0), a range ('>=1.10,<1.13'), or your own "
        "ORT: installed, a Python, a virtual environment, CHECKOUT[@RELEASE] or a wheel."
    ),
]
On = Annotated[
    str,
    Parameter(
        help="What runs the quantized models: cpu, wasm, chromium, webgpu, openvino, qnn, "
        "arm64[:CPU] or provider:NAME. Give several with commas, or all. --ort then counts in each "
        "one's own releases."
    ),
]
OneRuntime = Annotated[
    str,
    Parameter(
        help="What runs the quantized model: cpu, wasm, chromium, webgpu, openvino, qnn, "
        "arm64[:CPU] or provider:NAME. --ort then counts in its own releases."
    ),
]
Cases = Annotated[
    Path | None,
    Parameter(
        help="A folder of your own cases, in place of the shipped ones.", env_var="QUANTREPRO_CASES"
    ),
]
Jobs = Annotated[
    int | None, Parameter(help="Trials at a time. Default: one per core.", validator=Number(gte=1))
]
JsonFile = Annotated[Path | None, Parameter(help="Write one JSON line per trial to this file.")]
Out = Annotated[Path, Parameter(help="The report's folder.")]
