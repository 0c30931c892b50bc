"""Which nodes of a model a runtime took, and which it handed back to ORT's CPU provider.

A provider does that without a word, and then shows the CPU's faults and none of its own.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, NamedTuple

from quantrepro.guest.features import all_nodes
from quantrepro.guest.models import CONVERSIONS, is_quantized
from quantrepro.guest.runtimes import CPU_PROVIDER
from quantrepro.judge.placement import Placement

# In the verbose log: "All nodes placed on [CPUExecutionProvider]", or else for each provider
# "Node(s) placed on [JsExecutionProvider]" and then a line such as "  Conv (/stem/Conv)" for a node
_PROVIDER = re.compile(r"(All nodes|Node\(s\)) placed on \[(\w+)\]")
_NODE = re.compile(r"VerifyEachNodeIsAssignedToAnEp\] {2,}(\S+) \((.*)\)")
_WARNING = re.compile(r"(?m)^.*\[[WEF]:onnxruntime.*\n?")
_MULTIPLIES = re.compile("Conv|Gemm|MatMul")
_ONLY_CARRIES = ("MemcpyFromHost", "MemcpyToHost", "Constant")


class _Placed(NamedTuple):
    provider: str
    op_type: str
    name: str


def placement_of(model: Path, provider: str, reply: Mapping[str, Any]) -> Placement:
    """`reply` is that of the runtime's process, which has just opened the model."""
    import onnx

    nodes = all_nodes(onnx.load(str(model), load_external_data=False))
    if provider == CPU_PROVIDER:  # on another CPU, or in WebAssembly
        placed = [_Placed(provider, node.op_type, node.name) for node in nodes]
    elif "placed" in reply:
        placed = [_Placed(*each) for each in reply["placed"]]
    else:
        placed = list(_placed_in(reply["log"], nodes))
    placed = [node for node in placed if node.op_type not in _ONLY_CARRIES]
    own = [node for node in placed if node.provider != CPU_PROVIDER or provider == CPU_PROVIDER]
    left = [node for node in placed if node.provider == CPU_PROVIDER != provider]
    return Placement(_by_operator(own), _by_operator(left), _did_the_work(nodes, own))


def warnings_in(log: str) -> str:
    """Return the lines of a verbose log that ORT would have printed anyway."""
    return "".join(_WARNING.findall(log))


def _did_the_work(nodes: list[Any], own: list[_Placed]) -> bool:
    """To convert a model's inputs and outputs is not enough, where it has more to do."""

    def computes_in_levels(node: Any) -> bool:
        return is_quantized(node) and node.op_type not in CONVERSIONS

    def multiplies(node: Any) -> bool:
        return bool(_MULTIPLIES.search(node.op_type))

    needed = (
        [computes_in_levels] if any(map(computes_in_levels, nodes)) else [is_quantized, multiplies]
    )
    return bool(own) and all(any(map(kind, own)) for kind in needed if any(map(kind, nodes)))


def _placed_in(log: str, nodes: list[Any]) -> Iterator[_Placed]:
    provider = ""
    for line in log.splitlines():
        if heading := _PROVIDER.search(line):
            provider = heading[2]
            if heading[1] == "All nodes":
                yield from (_Placed(provider, node.op_type, node.name) for node in nodes)
        elif provider and (node := _NODE.search(line)):
            yield _Placed(provider, node[1], node[2])


def _by_operator(placed: Iterable[_Placed]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for node in placed:
        names.setdefault(node.op_type, []).append(node.name)
    return names
