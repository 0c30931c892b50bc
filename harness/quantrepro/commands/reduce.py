"""`quantrepro reduce`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from quantrepro.commands.display import announce_downloads, progress_bars, say, warn
from quantrepro.commands.model_options import ModelOptions
from quantrepro.commands.options import OneRuntime
from quantrepro.core.shell import command_line
from quantrepro.core.text import one_line
from quantrepro.core.writer import Writer
from quantrepro.engine.engine import Engine
from quantrepro.guest.runtimes import CPU
from quantrepro.reduce.anonymizing import real_names
from quantrepro.reduce.reduction import Options, Reduction, reduce_model
from quantrepro.reduce.saving import ReductionFiles
from quantrepro.reduce.target import Target, symptoms_of
from quantrepro.reduce.text import as_text, summary
from quantrepro.stacks.candidates import what_runs
from quantrepro.stacks.spec import only_runtime, parse_one_on
from quantrepro.stacks.wheels import require_wheels

_MOST_SHOWN = 40
"""Lines of the result that the terminal gets."""


def command(
    model: Annotated[Path, Parameter(help="The ONNX model that fails.")],
    /,
    *,
    ort: Annotated[str, Parameter(help="The release, or your own ORT, on which it fails.")],
    output: Annotated[
        Path,
        Parameter(alias="-o", help="SMALL.onnx. Its data, text and script are saved beside it."),
    ],
    on: OneRuntime = CPU.name,
    options: Annotated[Options, Parameter(name="*", show_default=False)] = Options(),  # noqa: B008
    given: ModelOptions = ModelOptions(),  # noqa: B008 (it is frozen)
) -> int:
    stack, source = parse_one_on(ort, only_runtime(on, "reduce")), given.read(model)
    require_wheels([stack])
    writer = Writer([*source.model.files, given.data], warn)
    files = ReductionFiles(writer, output, anonymize=options.anonymize)
    if stack.overlay:
        say(what_runs(stack))
    with progress_bars() as progress, Engine(progress=progress) as engine:
        announce_downloads(engine, [stack])
        done = reduce_model(engine, source, stack, options, _announce, files.save)
    written = files.save(done)
    lines = as_text(done.best).splitlines()
    say("\n" + "\n".join(lines) + "\n" if len(lines) <= _MOST_SHOWN else "")
    say(f"From {summary(done.start)} to {summary(done.best)}, in {done.tried} steps tried.")
    if done.stopped_by:
        why = "Out of time" if done.stopped_by == "timeout" else "Interrupted"
        say(f"{why}: this is the best model so far.", "yellow")
    if exposed := options.anonymize and done.kept is None:
        say("Interrupted: it is NOT anonymous.", "yellow")
    elif options.anonymize:
        _tell_what_is_private(done)
    if done.unanswered:
        say(f"Not every step could be judged: {one_line(done.unanswered)}", "yellow")
    if not done.script:
        say("There is no script, since none was seen to fail in the same way.", "yellow")
    say(f"Wrote {', '.join(map(str, written))}.")
    say(f"To make it a case: quantrepro new NAME --from {command_line([str(written[0])])}")
    return 130 if exposed or done.stopped_by == "interrupt" else 0


def _tell_what_is_private(done: Reduction) -> None:
    kept = f", but had to keep {', '.join(done.kept)}" if done.kept else ""
    say(f"Anonymized{kept}.", "yellow")
    nodes = list(real_names(done.best.model))
    say("In your model these nodes are called as follows. Only this terminal says so.")
    for node, name in nodes[:_MOST_SHOWN]:
        say(f"  {node.op_type} that gives {node.outputs[0].name}: {one_line(name, 400)}")
    if more := nodes[_MOST_SHOWN:]:
        say(f"  … and {len(more)} more.")


def _announce(target: Target) -> None:
    text = symptoms_of(target.first, target.match)[target.fingerprint]
    say(f"Keeping the {target.fingerprint.kind}: {one_line(text, 400)}")
    if diverges := target.first.diagnosis.diverges:
        say(f"The first tensor that diverges is {diverges}.")
    for fingerprint, other in symptoms_of(target.first, None).items():
        if fingerprint != target.fingerprint:
            say(f"It also shows this, which --match would keep instead: {one_line(other)}", "dim")
