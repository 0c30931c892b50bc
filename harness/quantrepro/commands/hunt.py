"""`quantrepro hunt`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from quantrepro.commands import options
from quantrepro.commands.display import announce_downloads, complain, progress_bars, say, warn
from quantrepro.core.errors import BadInput
from quantrepro.core.writer import Writer
from quantrepro.engine.engine import Engine
from quantrepro.guest.runtimes import CPU
from quantrepro.hunt import accepting
from quantrepro.hunt.batches import PRELOADED
from quantrepro.hunt.findings import Hunted
from quantrepro.hunt.folder import PAGE, HuntFolder, merge_folders
from quantrepro.hunt.hunting import Options, hunt
from quantrepro.hunt.page import summary
from quantrepro.known.symptoms import load_known
from quantrepro.reports import document
from quantrepro.reports.junit import add_to_step_summary
from quantrepro.stacks.candidates import what_runs
from quantrepro.stacks.runtimes import parse_runtimes
from quantrepro.stacks.spec import only_runtime, parse_one_on, parse_spec_on
from quantrepro.stacks.wheels import require_wheels


def command(
    *,
    ort: Annotated[
        str | None,
        Parameter(help="A release, a list or a range of them, or your own ORT. Default: latest."),
    ] = None,
    baseline: Annotated[
        str | None,
        Parameter(help="A release, or an ORT of yours. Exit with 1 for what is new against it."),
    ] = None,
    on: options.On = CPU.name,
    chosen: Annotated[Options, Parameter(name="*", show_default=False)] = Options(),  # noqa: B008
    accept: Annotated[
        Path | None,
        Parameter(help="A file that names the intended changes, a finding on each line."),
    ] = None,
    out: Annotated[Path, Parameter(help="The folder for the findings.")] = Path("quantrepro-hunt"),
    json: Annotated[
        Path | None, Parameter(help="Write one JSON line per finding to this file.")
    ] = None,
    merge: Annotated[
        tuple[Path, ...],
        Parameter(
            help="Search nothing, and merge these hunts' folders.",
            consume_multiple=True,
            show_default=False,
        ),
    ] = (),
    cases: options.Cases = None,
) -> int:
    chosen.check()
    if merge and (ort or baseline or on != CPU.name or chosen != Options()):
        raise BadInput("--merge searches nothing, so it takes only --accept, --out and --json.")
    if accept and not (baseline or merge):
        raise BadInput("--accept names what is new against a release. Give that with --baseline.")
    accepted = accepting.read_accepted(accept) if accept else []
    folder = HuntFolder(Writer([accept], warn), out, json)
    if merge:
        hunted = merge_folders(merge)
        folder.claim(hunted)
        return _finish(hunted, accepted, folder)
    spec = parse_spec_on(ort or "latest", parse_runtimes(on))
    against = None if baseline is None else parse_one_on(baseline, only_runtime(on, "--baseline"))
    if spec.edges or not spec.stacks:
        raise BadInput(
            "A hunt needs releases or your own ORT, so --ort takes neither `edges` nor a tool."
        )
    require_wheels([*spec.stacks, *filter(None, [against])])
    known, broken = load_known(cases)
    complain([*broken, *spec.left_out])
    folder.claim(gate=bool(against))

    def checkpoint(so_far: Hunted) -> None:
        accepting.accept(so_far, accepted)
        folder.checkpoint(so_far)

    for stack in (stack for stack in spec.stacks if stack.overlay):
        say(what_runs(stack))
    with progress_bars() as progress, Engine(progress=progress, preload=PRELOADED) as engine:
        announce_downloads(engine, [*spec.stacks, *filter(None, [against])])
        hunted = hunt(engine, spec.stacks, against, chosen, known, checkpoint)
        return _finish(hunted, accepted, folder)


def _finish(hunted: Hunted, accepted: list[str], folder: HuntFolder) -> int:
    unused = accepting.accept(hunted, accepted)
    hunted = folder.save(hunted)
    say(document.terminal(summary(hunted)))
    if hunted.is_gate:
        add_to_step_summary([document.Heading("quantrepro: new bugs", 2), *summary(hunted)])
    if unused:
        say(f"Accepted, but not found this time: {', '.join(unused)}", "yellow")
    if hunted.blocking:
        say("To accept an intended change, put its name in a file, and give --accept FILE.")
    say(f"Findings: {folder.path / PAGE}")
    if any(each.interrupted for each in hunted.searches):
        return 130
    judged = hunted.searches and all(each.judged for each in hunted.searches)
    return 1 if hunted.blocking else 0 if judged else 3
