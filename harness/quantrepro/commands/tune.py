"""`quantrepro tune`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from quantrepro.commands.display import announce_downloads, progress_bars, say, warn
from quantrepro.core.text import plain
from quantrepro.core.writer import Writer
from quantrepro.engine.engine import Engine
from quantrepro.guest.runtimes import CPU
from quantrepro.inputs.checks import check_named
from quantrepro.reports import document
from quantrepro.search.targets import parse_targets
from quantrepro.stacks.runtimes import parse_runtimes
from quantrepro.stacks.spec import parse_one_on
from quantrepro.stacks.wheels import require_wheels
from quantrepro.tune.answer import answer, news
from quantrepro.tune.outputs import Outputs
from quantrepro.tune.request import MODES, Request, modes_for, read_data, read_float_model
from quantrepro.tune.tuning import Tuning, tune


def _method(said: str) -> Parameter:
    return Parameter(help=said, show_default=False, group="Methods to search (default: all)")


def command(
    model: Annotated[Path, Parameter(help="The float ONNX model.")],
    /,
    *,
    output: Annotated[
        Path, Parameter(alias="-o", help="FILE.onnx. Its script and its plot are saved beside it.")
    ],
    data: Annotated[
        Path | None,
        Parameter(help="Texts in a .txt, .csv or .jsonl file, a folder of images, or arrays."),
    ] = None,
    eval_data: Annotated[
        Path | None, Parameter(help="Data that only confirms the winner. Default: half of --data.")
    ] = None,
    processor: Annotated[
        str | None,
        Parameter(help="The folder or hub name of the tokenizer or image processor."),
    ] = None,
    target: Annotated[
        tuple[str, ...],
        Parameter(
            help="'cosine>=X' or 'agreement>=X', or 'kl<=X', 'accuracy-drop<=X', 'error<=X', "
            "'size<=X' or 'time<=X'. Repeat it for more.",
            show_default=False,
        ),
    ] = (),
    check: Annotated[
        str | None, Parameter(help="FILE.py:FUNCTION, your own metric, as triage takes it.")
    ] = None,
    static: Annotated[bool, _method("quantize_static.")] = False,
    dynamic: Annotated[bool, _method("quantize_dynamic.")] = False,
    nbits: Annotated[bool, _method("Weights alone, in 4 or 8 bits.")] = False,
    seconds: Annotated[
        float | None,
        Parameter(
            help="Stop searching after this long, and confirm the best.", validator=Number(gt=0)
        ),
    ] = None,
    ort: Annotated[str, Parameter(help="The release, or your own ORT.")] = "latest",
    on: Annotated[
        str, Parameter(help="Keep to recipes that work on these runtimes, such as wasm,arm64.")
    ] = CPU.name,
    json: Annotated[
        Path | None, Parameter(help="Write one JSON line per try to this file.")
    ] = None,
) -> int:
    stacks, targets = (
        [parse_one_on(ort, each) for each in parse_runtimes(on)],
        parse_targets(target),
    )
    own_check = None if check is None else check_named(check)
    asked = [mode for mode, given in zip(MODES, (static, dynamic, nbits), strict=True) if given]
    require_wheels(stacks)
    source = read_float_model(model)
    inputs = [*source.files, data, eval_data, own_check and Path(own_check.file)]
    outputs = Outputs(Writer(inputs, warn), output, json)
    with progress_bars() as progress:
        roles = read_data(source, data, eval_data, processor, progress)
        modes = modes_for(asked, roles)
        request = Request(source, roles, stacks, modes, targets, own_check, seconds, output)
        with Engine(progress=progress) as engine:
            announce_downloads(engine, stacks)
            found = tune(engine, request, _report)
            written = outputs.write(found)
    say(document.terminal(answer(found, written)))
    return 0 if found.winner else 130 if found.interrupted else 1


def _report(found: Tuning) -> None:
    # Through `sys.stderr`, which a progress bar redirects to above itself.
    print(plain(news(found)), file=sys.stderr)
