"""How often `list --model` puts first the case whose bug a model has.

`findings` are those of a hunt that a case names, so no model comes from a case, and the truth is
the real release's. `hidden` are the cases' own models, each among unrelated nodes.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import helper, numpy_helper

from benchmark.hunting.commands import RELEASES
from quantrepro import normal
from quantrepro.cases.catalog import select
from quantrepro.cases.reach import METHODS
from quantrepro.core.columns import is_release

UNRELATED = (
    *("MatMul", "MatMul", "Add", "Add", "Mul", "Div", "Sub"),
    *("Relu", "Sigmoid", "Tanh", "Softmax", "Erf", "Sqrt", "Transpose", "Concat"),
)


class Question(NamedTuple):
    release: str
    model: Path
    flags: list[str]
    right: set[str]


def quantrepro(python: str, *arguments: str) -> str:
    return subprocess.check_output([python, "-m", "quantrepro", *arguments], text=True)


def findings(folder: Path, release: str, graphs: int, seed: int) -> Iterator[Question]:
    search = [f"--ort={release}", f"--graphs={graphs}", f"--seed={seed}"]
    if not (folder / "hunt.json").exists():
        quantrepro(sys.executable, "hunt", *search, f"--out={folder}")
    for found in json.loads((folder / "hunt.json").read_text(encoding="utf-8"))["findings"]:
        if cases := {name.partition(".")[0] for name in found["known"]}:
            yield Question(release, Path(found["model"]), [], cases)


def hidden(folder: Path, seed: int) -> Iterator[Question]:
    """Ask about each bug whose first scenario quantizes a small model, with that one's flags."""
    folder.mkdir(parents=True, exist_ok=True)
    for module in select().cases:
        scenario = next((s for s in module.case.scenarios.values() if s.quick), None)
        facts = module.history.facts.get(scenario.name) if scenario and module.case.bug else None
        methods = [step for step in facts.steps if step in METHODS] if facts else []
        if not (scenario and facts and len(methods) == 1 and is_release(facts.on)):
            continue
        path = folder / f"{module.name}.onnx"
        try:
            scenario.model.build(path)
        except ImportError:  # it is built with ORT, which is only in the stacks
            continue
        model = onnx.load(path)
        add_unrelated_nodes(model.graph, random.Random(f"{seed} {module.name}"))
        onnx.save(model, path)
        flags = [f"--{methods[0]}", *(f"--option={o}" for o in facts.options if "=" in o)]
        flags += ["--pre-process"] * ("pre-process" in facts.steps)
        yield Question(facts.on, path, flags, {module.name})


def add_unrelated_nodes(graph: onnx.GraphProto, rng: random.Random) -> None:
    """Add a chain of common operators, with an input and an output of its own."""
    graph.input.append(helper.make_tensor_value_info("other_0", onnx.TensorProto.FLOAT, [4, 4]))
    for number in range(count := rng.randint(8, 24)):
        operator, inputs = rng.choice(UNRELATED), [f"other_{number}"]
        if operator in ("MatMul", "Add", "Mul", "Div", "Sub"):
            inputs.append(f"other_weight_{number}")
            graph.initializer.append(numpy_helper.from_array(normal(4, 4), inputs[1]))
        name = f"other_{number + 1}"
        graph.node.append(helper.make_node(operator, inputs, [name], name))
        if operator == "Concat":
            graph.node[-1].input.append("other_0")
            graph.node[-1].attribute.append(helper.make_attribute("axis", 0))
    graph.output.append(
        helper.make_tensor_value_info(f"other_{count}", onnx.TensorProto.FLOAT, None)
    )


def measure(title: str, questions: list[Question], python: str) -> None:
    places, lengths = [], []
    for release, model, flags, right in questions:
        printed = quantrepro(python, "list", f"--ort={release}", f"--model={model}", *flags)
        # resnet50_dag  Static quantization of…
        #   alike: Relu after Concat
        first = re.findall(r"(?m)^(\w+)  .*\n  alike", printed)
        lengths.append(len(first))
        found = [place for place, name in enumerate(first) if name in right]
        places += found[:1]
        if not found:
            print(f"  missed {' or '.join(sorted(right))} in {model.parent.name}/{model.name}")
    print(
        f"{title}: of {len(lengths)}, {len(places)} put first, {places.count(0)} at the top, "
        f"among a median of {statistics.median(lengths):g} (at most {max(lengths)})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["findings", "hidden"])
    parser.add_argument("--work", type=Path, help="Keep the hunts here, and use them again.")
    parser.add_argument("--python", default=sys.executable, help="Ask the quantrepro of this one.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(given.work or scratch)
        for release in RELEASES if given.only != "hidden" else ():
            folder = work / f"{release}-{given.graphs}-{given.seed}"
            measure(release, [*findings(folder, release, given.graphs, given.seed)], given.python)
        if given.only != "findings":
            measure("hidden", [*hidden(work / f"hidden-{given.seed}", given.seed)], given.python)


if __name__ == "__main__":
    main()
