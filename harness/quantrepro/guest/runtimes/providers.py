"""The runtimes that are one of ORT's execution providers, each made in a process of its own.

To add one, write its class here, list it in `PROVIDERS`, and declare it under `[runtimes]` in
`stacks/stacks.toml`.
"""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

from quantrepro.guest.runtimes import CPU_PROVIDER, Cpu, Session

_SUFFIX = "ExecutionProvider"


class Absent(Exception):
    """This environment or this machine does not have the provider."""


class Provider(Cpu):
    """ORT hands to the CPU provider whichever nodes this one does not take."""

    def __init__(self, variant: str = "") -> None:
        """`variant` is what follows the colon in the runtime's name."""
        self.options: dict[str, str] = {}

    def create(self, model: str | bytes, options: Any) -> Session:
        import onnxruntime as ort

        providers = {CPU_PROVIDER: {}, self.provider: self.options}
        return _for_good(
            ort.InferenceSession(model, options, providers=list(providers.items())[::-1])
        )

    def hardware(self) -> tuple[str, bool, bool] | None:
        """Return the fields of a `Hardware`, if it knows that it does not run on the real thing."""
        return None


class Arm(Provider):
    name = "arm64"


class OpenVino(Provider):
    name, provider = "openvino", "OpenVINOExecutionProvider"

    def __init__(self, variant: str = "") -> None:
        import onnxruntime as ort

        names_its_precision = ort.__version__.startswith("1.17.")
        self.options = {"device_type": "CPU_FP32" if names_its_precision else "CPU"}


class Plugin(Provider):
    """A provider that comes in a package of its own, as a library for ORT to load."""

    package = ""

    def __init__(self, variant: str = "") -> None:
        import onnxruntime as ort

        super().__init__()
        self.plugin = importlib.import_module(self.package)
        ort.register_execution_provider_library(self.provider, self.plugin.get_library_path())
        offered = (each for each in ort.get_ep_devices() if each.ep_name == self.provider)
        self.devices = sorted(offered, key=lambda each: each.device.type.name == "CPU")[:1]
        if not self.devices:
            raise Absent(f"{self.provider} finds no device on this machine")

    def create(self, model: str | bytes, options: Any) -> Session:
        import onnxruntime as ort

        options.add_provider_for_devices(self.devices, self.options)
        return _for_good(ort.InferenceSession(model, options))

    @property
    def is_on_a_cpu(self) -> bool:
        return bool(self.devices[0].device.type.name == "CPU")


class WebGpu(Plugin):
    name, provider, package = "webgpu", "WebGpuExecutionProvider", "onnxruntime_ep_webgpu"

    def hardware(self) -> tuple[str, bool, bool] | None:
        return ("a Vulkan driver for the CPU", False, True) if self.is_on_a_cpu else None


class Qnn(Plugin):
    name, provider, package = "qnn", "QNNExecutionProvider", "onnxruntime_qnn"

    def __init__(self, variant: str = "") -> None:
        super().__init__()
        # By default it leaves the conversions of the model's inputs and outputs to the CPU.
        backend = self.plugin.get_qnn_htp_path()
        self.options = {"backend_path": backend, "offload_graph_io_quantization": "0"}

    def hardware(self) -> tuple[str, bool, bool] | None:
        return ("Qualcomm's emulation of its NPU", True, False) if self.is_on_a_cpu else None


PROVIDERS: dict[str, type[Provider]] = {each.name: each for each in (Arm, OpenVino, WebGpu, Qnn)}


def provider_for(runtime: str) -> Provider:
    """Raises `Absent`. `provider:NAME` is any provider that this environment has."""
    name, _, variant = runtime.partition(":")
    return PROVIDERS[name](variant) if name in PROVIDERS else _installed(variant)


def _installed(name: str) -> Provider:
    import onnxruntime as ort

    plugins = [each for each in (WebGpu, Qnn) if importlib.util.find_spec(each.package)]
    offered = [*ort.get_available_providers(), *(each.provider for each in plugins)]
    wanted = {name.lower(), f"{name}{_SUFFIX}".lower()}
    for plugin in plugins:
        if plugin.provider.lower() in wanted:
            return plugin()
    found = Provider()
    found.provider = next((each for each in offered if each.lower() in wanted), "")
    if not found.provider:
        names = ", ".join(each.replace(_SUFFIX, "") for each in offered)
        raise Absent(f"this environment has no provider {name}. It has {names}")
    return found


def _for_good(session: Any) -> Session:
    """Otherwise ORT's Python answers a provider's failure by running the model on the CPU."""
    session.disable_fallback()
    kept: Session = session
    return kept
