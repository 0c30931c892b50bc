"""The runtimes that are one of ORT's execution providers, each made in a process of its own.

To add one, write its class here, list it in `PROVIDERS`, and declare it under `[runtimes]` in
`stacks/stacks.toml`.
"""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any, Mapping

from quantrepro.guest.runtimes import CPU_PROVIDER, Cpu, Session

_SUFFIX = "ExecutionProvider"
_PLUGIN_SOURCE = """\
import {cls.package} as plugin

name = "{cls.provider}"
if all(device.ep_name != name for device in ort.get_ep_devices()):
    ort.register_execution_provider_library(name, plugin.get_library_path())
devices = [device for device in ort.get_ep_devices() if device.ep_name == name]
settings = {cls.options_source}
options.add_provider_for_devices(devices[:1], settings)
session = ort.InferenceSession(MODEL, options)"""
_INSTALLED_SOURCE = """\
providers = [each for each in ort.get_available_providers() if each.lower() in {wanted}]
assert providers, "this environment lacks the provider"
session = ort.InferenceSession(MODEL, options, providers=providers)"""


class Absent(Exception):
    """This environment or this machine does not have the provider."""


class Provider(Cpu):
    """ORT hands to the CPU provider whichever nodes this one does not take."""

    options: Mapping[str, str] = {}

    def create(self, model: str | bytes, options: Any) -> Session:
        import onnxruntime as ort

        providers = list({CPU_PROVIDER: {}, self.provider: dict(self.options)}.items())[::-1]
        return _for_good(ort.InferenceSession(model, options, providers, enable_fallback=0))

    @classmethod
    def source(cls) -> str:
        """Return plain statements that make a `session` as `create` does, of `MODEL`."""
        return (
            f"providers = [{(cls.provider, dict(cls.options))!r}]\n"
            "session = ort.InferenceSession(MODEL, options, providers=providers)"
        )

    def hardware(self) -> tuple[str, bool, bool] | None:
        """Return the fields of a `Hardware`, if it knows that it does not run on the real thing."""
        return None


class Arm(Provider):
    name = "arm64"


class OpenVino(Provider):
    name, provider = "openvino", "OpenVINOExecutionProvider"
    options: Mapping[str, str] = {"device_type": "CPU"}


class Plugin(Provider):
    """A provider that comes in a package of its own, as a library for ORT to load."""

    package, options_source = "", "{}"

    def __init__(self) -> None:
        import onnxruntime as ort

        self.plugin = importlib.import_module(self.package)
        ort.register_execution_provider_library(self.provider, self.plugin.get_library_path())
        offered = (each for each in ort.get_ep_devices() if each.ep_name == self.provider)
        self.devices = sorted(offered, key=lambda each: each.device.type.name == "CPU")[:1]
        if not self.devices:
            raise Absent(f"{self.provider} finds no device on this machine")

    def create(self, model: str | bytes, options: Any) -> Session:
        import onnxruntime as ort

        options.add_provider_for_devices(self.devices, dict(self.options))
        return _for_good(ort.InferenceSession(model, options, enable_fallback=0))

    @classmethod
    def source(cls) -> str:
        return _PLUGIN_SOURCE.format(cls=cls)

    @property
    def is_on_a_cpu(self) -> bool:
        return bool(self.devices[0].device.type.name == "CPU")


class WebGpu(Plugin):
    name, provider, package = "webgpu", "WebGpuExecutionProvider", "onnxruntime_ep_webgpu"

    def hardware(self) -> tuple[str, bool, bool] | None:
        return ("a Vulkan driver for the CPU", False, True) if self.is_on_a_cpu else None


class Qnn(Plugin):
    name, provider, package = "qnn", "QNNExecutionProvider", "onnxruntime_qnn"
    options_source = (
        '{"backend_path": plugin.get_qnn_htp_path(), "offload_graph_io_quantization": "0"}'
    )

    def __init__(self) -> None:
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
    return PROVIDERS[name]() if name in PROVIDERS else _installed(variant)


def session_source(runtime: str) -> str:
    name, _, variant = runtime.partition(":")
    if name in PROVIDERS:
        return PROVIDERS[name].source()
    plugins = (each for each in (WebGpu, Qnn) if each.provider.lower() in _spellings(variant))
    plain = _INSTALLED_SOURCE.format(wanted=_spellings(variant))
    return next((plugin.source() for plugin in plugins), plain)


def _spellings(name: str) -> tuple[str, str]:
    return name.lower(), f"{name}{_SUFFIX}".lower()


def _installed(name: str) -> Provider:
    import onnxruntime as ort

    plugins = [each for each in (WebGpu, Qnn) if importlib.util.find_spec(each.package)]
    offered = [*ort.get_available_providers(), *(each.provider for each in plugins)]
    wanted = _spellings(name)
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
