"""The sentences that open the answer where a script asks for a part of ORT that is not there."""

from quantrepro.known.advice import Step, upgrade_to, what_to_do
from quantrepro.reports.document import code
from quantrepro.triage.answer import Answer
from quantrepro.triage.api_changes import ApiChange
from quantrepro.triage.trial import TriageTrial


def api_answer(change: ApiChange, trial: TriageTrial) -> Answer:
    """`trial` is the one that asked for it."""
    what, step = _told(change, trial)
    # Where the plain change is not known to be enough, a case knows the whole new call.
    if trial.known and not (change.mended and change.mended.passed):
        step = what_to_do(trial.known[0], change.column) or step
    return Answer([what], step)


def _told(change: ApiChange, trial: TriageTrial) -> tuple[str, Step | None]:
    missing, caller = change.missing, change.missing.caller
    thing = code(".".join(filter(None, [missing.module, missing.name])))
    if missing.argument:
        thing = f"the argument {code(missing.argument)} of {code(missing.name)}"
    version = trial.packages.get(caller.replace("_", "-"), "")
    who = f"{caller} {version}".strip() or "the script"
    thing += f", which {who} {'passes' if missing.argument else 'uses'}"
    if change.first_with:
        return (
            f"ONNX Runtime {change.column} is too old for {thing}: it came in {change.first_with}.",
            upgrade_to(change.first_with),
        )
    if not change.last_with:
        near = [Step(f"Perhaps {code(name)} was meant.") for name in change.renamed.values()]
        said = f"None of the {change.asked} releases that were asked has {thing}"
        return f"{said}, so the slip is in {who}.", next(iter(near), None)
    went = (
        f"moved {thing}, to {code(change.new_module)}" if change.new_module else f"removed {thing}"
    )
    said = (
        f"ONNX Runtime {change.first_without} {went}; {change.last_with} is the last that has it."
    )
    return said, _after_removal(change)


def _after_removal(change: ApiChange) -> Step:
    missing, mended = change.missing, change.mended
    proof = ""
    if mended:
        outcome = "passes" if mended.passed else f"gets further, to {code(mended.gist, 120)},"
        proof = f" (the script then {outcome} on {mended.column})"
    pin = f"`pip install onnxruntime=={change.last_with}`"
    if missing.caller:
        return Step(f"Upgrade {missing.caller}, or go back with {pin}{proof}.")
    written = "\n".join(change.changed_lines)
    if missing.argument in change.dropped:
        return Step(f"Leave {code(missing.argument)} out{proof}{':' if written else '.'}", written)
    if change.renamed or change.new_module:
        heirs = [f"{code(new)} for {code(old)}" for old, new in change.renamed.items()]
        what = f"Write {' and '.join(heirs)}" if heirs else "Import it from there"
        return Step(f"{what}{proof}{':' if written else '.'}", written)
    return Step(f"Nothing of a like name took its place, so do without it, or go back with {pin}.")
