"""The CPU that trials run on. uint8 × int8 products depend on whether it has VNNI."""

import platform
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from quantrepro.guest.jobs import cpu_flags

FEATURES = ("avx2", "avx512", "vnni", "dotprod")
"""Those that choose ORT's integer kernels."""
_FLAGS = {
    "avx2": "avx2",
    "avx512f": "avx512",
    "avx512vnni": "vnni",
    "avxvnni": "vnni",
    "asimddp": "dotprod",
}


class Cpu(Struct, frozen=True, omit_defaults=True):
    name: str
    features: tuple[str, ...]
    unknown: tuple[str, ...] = ()
    """The features that it may have or lack, since the system does not say."""

    def fits(self, wanted: Mapping[str, bool]) -> bool:
        """Whether it is known to have, or to lack, each feature as a scenario's `cpu` asks."""
        return all(
            name not in self.unknown and (name in self.features) == present
            for name, present in wanted.items()
        )

    def __str__(self) -> str:
        features = [*self.features, *(f"perhaps {name}" for name in self.unknown)]
        return f"{self.name} ({', '.join(features) or 'no known features'})"


def cpu_of(name: str, flags: list[str]) -> Cpu:
    """`flags` may be spelt as Linux or as numpy does."""
    found = {_FLAGS.get(flag.lower().replace("_", "")) for flag in flags}
    return Cpu(name, tuple(feature for feature in FEATURES if feature in found))


@cache
def native_cpu() -> Cpu:
    with suppress(OSError):
        first = Path("/proc/cpuinfo").read_text("utf-8").split("\n\n")[0]
        fields = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", first))
        name = f"{platform.machine()} {fields.get('model name', '')}".strip()
        return cpu_of(name, fields.get("flags", fields.get("Features", "")).split())
    cpu = cpu_of(f"{platform.machine()} {platform.processor()}".strip(), cpu_flags())
    # numpy sees VNNI only with AVX-512. Recent laptops have it without, though no Mac does.
    if sys.platform != "darwin" and "avx2" in cpu.features and "vnni" not in cpu.features:
        return Cpu(cpu.name, cpu.features, unknown=("vnni",))
    return cpu
