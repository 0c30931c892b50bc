"""Where a trial's quantized model really ran, on any runtime but ORT's own CPU provider."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Hardware:
    name: str
    """As in `cortex-a76 under QEMU`. It is empty for this machine's own."""
    emulated: bool = False
    software_adapter: bool = False
    """Whether a GPU's work was done by a driver that computes on the CPU."""

    @property
    def is_real(self) -> bool:
        return not (self.emulated or self.software_adapter)


@dataclass(frozen=True)
class Placement:
    """The nodes' names, by operator. Both tables are empty for a model that did not load."""

    ran: dict[str, list[str]] = field(default_factory=dict)
    on_cpu: dict[str, list[str]] = field(default_factory=dict)
    """Those that the runtime handed back to ORT's CPU provider."""
    did_the_work: bool = False
    """Whether the runtime itself ran any of the quantized work. If not, passing says nothing."""

    @property
    def fell_back(self) -> bool:
        return bool(self.ran or self.on_cpu) and not self.did_the_work

    def handed_back(self, operator: str) -> bool:
        """Whether the CPU ran all the nodes of an operator."""
        return operator in self.on_cpu and operator not in self.ran
