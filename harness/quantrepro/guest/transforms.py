"""The table of transforms: the things that a recipe can do to a model.

To add one, write its class here and list it in `TRANSFORMS`. It then has a flag in `triage` and
`reduce`, and works in their scripts, in `new` and through `Trial.transform`. A class with an
`apply` of its own also has a `python`, which says the same as plain code.
"""

from __future__ import annotations

import inspect
import logging
from pathlib import Path
from typing import Any, ClassVar, Collection, Container, Iterable, Iterator, Mapping, Sequence

from quantrepro.guest.call_source import (
    QUANTIZED_FILE,
    call_source,
    quantization_import,
    value_source,
)
from quantrepro.guest.drift import (
    FLOAT16_CONVERTER,
    NBITS_CONFIG,
    NBITS_QUANTIZERS,
    QUANTIZATION,
    WHEN_ABSENT,
    accepted_options,
    calibration_reader,
    call_quantizer,
    float16_converter,
    nbits_arguments,
    nbits_quantizer,
    parameters_of,
    quantizing,
    require,
)
from quantrepro.guest.models import Summary, summarize
from quantrepro.guest.observing import stage
from quantrepro.judge.observation import Stage

Options = Mapping[str, Any]

NODE_LISTS = ("nodes_to_quantize", "nodes_to_exclude", "nodes_to_include", "node_block_list")
"""The options, of any transform, that hold the names of nodes."""

EXTERNAL_DATA = "use_external_data_format"
UNROUNDED_RESULTS = "OpTypesToExcludeOutputQuantization"
_UINT8 = {"activation_type": "QUInt8", "weight_type": "QUInt8"}
_INT8 = {"activation_type": "QInt8", "weight_type": "QInt8"}
_USUAL_DYNAMIC: list[Options] = [
    {"weight_type": "QUInt8"},
    {"weight_type": "QInt8", "per_channel": True},
]


class Transform:
    name = ""
    """As in its flag, and in the files that name it."""
    function = ""
    """ORT's function. Where there is none, the model is left as it is."""
    title = ""
    """What a sentence calls it, if not "NAME quantization"."""
    method = ""
    """The method of `Trial` that applies it, if that is not named after the function."""
    exclusion = "nodes_to_exclude"
    """The option that names the nodes to keep in float."""
    calibrates = False
    saves_by_itself = True
    """Whether ORT's function writes the file. If not, we keep the weights where the model has."""
    tolerance = 0.5
    """What `reduce`'s description gives for its `tolerance` where the judge decided."""
    pinned: tuple[str, ...] = ()
    """The options whose defaults differ between releases."""
    portable: tuple[Options, ...] = ()
    """Values for some of those, which every release takes and every CPU computes alike."""

    def apply(self, model: Path, output: Path, batches: Iterable[Any], options: Options) -> None:
        function = require(QUANTIZATION, self.function)
        readers = [calibration_reader(batches)] if self.calibrates else []
        call_quantizer(function, str(model), str(output), *readers, **options)

    def defaults(self) -> Options:
        """Return what this release does for each of the `pinned` options when it is not given."""
        parameters = parameters_of(require(QUANTIZATION, self.function))
        values = {
            k: parameters[k].default if k in parameters else WHEN_ABSENT[k] for k in self.pinned
        }
        return {key: getattr(value, "name", value) for key, value in values.items()}

    def took_effect(self, before: Summary, after: Summary) -> bool:
        return after.quantized_nodes > before.quantized_nodes

    def remedies(self, options: Options, operators: frozenset[str]) -> Iterator[Options]:
        """Yield changes of options that often cure a failure."""
        if options.get("per_channel"):
            yield {"per_channel": False}
        if options.get("extra_options"):
            yield {"extra_options": {}}
        present = [operator for operator in ("Conv", "Gemm", "MatMul") if operator in operators]
        for chosen in [present, *([operator] for operator in present)]:
            if chosen and set(chosen) != operators:
                yield {"op_types_to_quantize": chosen}

    def alternatives(self, options: Options) -> Iterator[tuple[str, Options, Options]]:
        """Yield other transforms to try: the name, the options kept and the options added."""
        yield from ()

    def leaving_out(
        self, options: Options, nodes: Sequence[str], gemms: Container[str] = ()
    ) -> Options:
        """Return the change of options that keeps these nodes in float, and those kept already.

        `gemms` says which of them are Gemm nodes, which dynamic quantization renames.
        """
        return {self.exclusion: list(dict.fromkeys([*(options.get(self.exclusion) or ()), *nodes]))}

    def python(self, options: Options, source: str = "model.onnx") -> str:
        """Return plain ORT code that applies this to `source` and writes quantized.onnx.

        If it calibrates, the code expects a `CalibrationDataReader` named `reader`.
        """
        return self._call(options, source, ())

    def python_for_any_release(
        self, options: Options, source: str, optional: Collection[str]
    ) -> str:
        """The same for a test, which passes `optional` arguments only where a release has them."""
        if names := [name for name in self.pinned if name in optional and name in options]:
            return self._call(options, source, names)
        return self.python(options, source)

    def _call(self, options: Options, source: str, optional: Sequence[str]) -> str:
        if not self.function:
            raise ValueError(f"the transform {self.name} calls nothing")
        always = {key: value for key, value in options.items() if key not in optional}
        lines = [*quantization_import(always, self.function), ""]
        lines += ["optional = {}  # what only some releases take"] if optional else []
        for key in optional:
            lines.append(f'if "{key}" in inspect.signature({self.function}).parameters:')
            lines += [f"    {line}" for line in quantization_import({key: options[key]})]
            lines.append(f'    optional["{key}"] = {value_source(options[key], key)}')
        arguments = [value_source(source), value_source(QUANTIZED_FILE)]
        arguments += ["reader"] if self.calibrates else []
        call = call_source(self.function, arguments, always, ["**optional"] if optional else [])
        return "\n".join([*lines, call, ""])


class Static(Transform):
    name, function, calibrates = "static", "quantize_static", True
    pinned = ("quant_format", "activation_type", "weight_type", "optimize_model")
    portable = ({"optimize_model": False}, _UINT8)

    def remedies(self, options: Options, operators: frozenset[str]) -> Iterator[Options]:
        yield from ({"quant_format": form, **_UINT8} for form in ("QOperator", "QDQ"))
        yield {"quant_format": "QDQ", **_INT8}
        yield {"activation_type": "QUInt8", "weight_type": "QInt8", "reduce_range": True}
        if "calibrate_method" in options:
            yield {"calibrate_method": "MinMax"}
        yield from super().remedies(options, operators)
        if "MatMul" in operators:
            unrounded = {UNROUNDED_RESULTS: ["MatMul"]}
            extra = {**options.get("extra_options", {}), **unrounded}
            yield {"op_types_to_quantize": ["MatMul"], "extra_options": extra}

    def alternatives(self, options: Options) -> Iterator[tuple[str, Options, Options]]:
        yield from _keeping_four_bits(options)
        kept = _options_among(
            options, "per_channel", "reduce_range", EXTERNAL_DATA, "optimize_model"
        )
        yield from ((Dynamic.name, kept, added) for added in _USUAL_DYNAMIC)


class Dynamic(Transform):
    name, function = "dynamic", "quantize_dynamic"
    pinned = ("weight_type", "optimize_model")
    portable = ({"optimize_model": False}, {"weight_type": "QUInt8"})

    def remedies(self, options: Options, operators: frozenset[str]) -> Iterator[Options]:
        yield from [*_USUAL_DYNAMIC, {"weight_type": "QInt8"}]
        yield {"weight_type": "QInt8", "reduce_range": True}
        yield from super().remedies(options, operators)

    def alternatives(self, options: Options) -> Iterator[tuple[str, Options, Options]]:
        return _keeping_four_bits(options)

    def leaving_out(
        self, options: Options, nodes: Sequence[str], gemms: Container[str] = ()
    ) -> Options:
        # ORT splits a Gemm into a MatMul and an Add before it looks at the names.
        split = [f"{name}_MatMul" for name in nodes if name in gemms]
        return super().leaving_out(options, [*nodes, *split])


class NBits(Transform):
    """Only the weights are quantized, in blocks. The options are the constructor's."""

    name, function, method = "nbits", NBITS_QUANTIZERS[0][1], "quantize_nbits"
    title, saves_by_itself = "Weight-only quantization", False
    supplied: ClassVar[Options] = {"block_size": 128, "is_symmetric": False}
    """The first releases require these, and later ones have these defaults."""
    pinned = tuple(supplied)
    when_absent: ClassVar[Options] = {
        "bits": 4,
        "accuracy_level": None,
        "nodes_to_include": None,
        "quant_format": "QOperator",
        "op_types_to_quantize": ["MatMul"],
        "quant_axes": [["MatMul", 0]],
        "channel_wised_quantize": False,
    }

    def apply(self, model: Path, output: Path, batches: Iterable[Any], options: Options) -> None:
        constructor = nbits_quantizer()
        import onnx

        wanted = {**self.defaults(), **_without_saving(options)}
        passed = nbits_arguments(constructor, wanted, self.when_absent)
        logging.getLogger(constructor.__module__).setLevel(logging.WARNING)  # or a line per node
        with quantizing():
            quantizer = constructor(onnx.load(str(model)), **passed)
            quantizer.process()
            external = options.get(EXTERNAL_DATA, summarize(model).external_data)
            quantizer.model.save_model_to_file(str(output), external)

    def defaults(self) -> Options:
        parameters = parameters_of(nbits_quantizer())
        own = {key: parameters[key].default for key in self.pinned}
        return {k: self.supplied[k] if v is inspect.Parameter.empty else v for k, v in own.items()}

    def remedies(self, options: Options, operators: frozenset[str]) -> Iterator[Options]:
        yield {"block_size": 128 if options.get("block_size") == 32 else 32}
        yield {"is_symmetric": not options.get("is_symmetric")}
        if options.get("accuracy_level"):
            yield {"accuracy_level": None}
        for key in ("bits", "quant_format", "op_types_to_quantize", "channel_wised_quantize"):
            if options.get(key) and options[key] != self.when_absent[key]:
                yield {key: self.when_absent[key]}
        if options.get("quant_axes"):
            yield {"quant_axes": None}
        yield {"bits": 8}

    def alternatives(self, options: Options) -> Iterator[tuple[str, Options, Options]]:
        kept = _options_among(options, self.exclusion, EXTERNAL_DATA)
        return ((Dynamic.name, kept, added) for added in _USUAL_DYNAMIC)

    def python(self, options: Options, source: str = "model.onnx") -> str:
        (module, name), (old_module, old_name) = NBITS_QUANTIZERS
        # What says only what every release does anyway is left out, since some would refuse it.
        wanted = {**self.supplied, **_without_saving(options)}
        passed = {k: v for k, v in wanted.items() if (k, v) not in self.when_absent.items()}
        model, output = f"onnx.load({value_source(source)})", value_source(QUANTIZED_FILE)
        saving = _options_among(options, EXTERNAL_DATA)
        lines = ["import onnx", *quantization_import(passed)]
        if "bits" in passed:  # every release that has it takes it this way
            nodes = _options_among(passed, *NODE_LISTS)
            config = {key: value for key, value in passed.items() if key not in nodes}
            lines += [f"from {module} import (", f"    {NBITS_CONFIG},", f"    {name},", ")", ""]
            lines += [
                call_source(f"config = {NBITS_CONFIG}", [], config),
                call_source(f"quantizer = {name}", [model, "algo_config=config"], nodes),
            ]
        else:
            lines += [
                "",
                "try:",
                f"    from {module} import {name}",
                "except ImportError:  # its name in older releases",
                f"    from {old_module} import (",
                f"        {old_name} as {name},",
                "    )",
                "",
                call_source(f"quantizer = {name}", [model], passed),
            ]
        lines += [
            "quantizer.process()",
            call_source("quantizer.model.save_model_to_file", [output], saving),
        ]
        return "\n".join([*lines, ""])


class Float16(Transform):
    name, function, method = "float16", FLOAT16_CONVERTER[1], "convert_float16"
    title, saves_by_itself = "Conversion to float16", False
    exclusion = "node_block_list"
    supplied: ClassVar[Options] = {"keep_io_types": True}
    """Unlike ORT's default, this lets the model take and give what the float32 one does."""
    pinned = ("keep_io_types", "min_positive_val", "max_finite_val")
    when_absent: ClassVar[Options] = {
        "force_fp16_inputs": None,
        "use_bfloat16_as_blocked_nodes_dtype": False,
    }
    blocked = ("CumSum", "Max", "Min", "NonMaxSuppression", "Range", "RoiAlign", "TopK", "Upsample")
    """Standard operators that ORT keeps in float32, until an `op_block_list` replaces its list."""
    fragile = (
        *("Div", "Exp", "LayerNormalization", "Pow", "ReduceMean", "ReduceSum", "Softmax", "Sqrt"),
        *("Cast", "ConstantOfShape", "If", "Loop", "Resize"),
    )
    """Operators that overflow in float16, or whose types the converter can get wrong."""

    def apply(self, model: Path, output: Path, batches: Iterable[Any], options: Options) -> None:
        convert = float16_converter()
        import onnx

        wanted = {**self.supplied, **_without_saving(options)}
        passed = accepted_options(convert, wanted, self.when_absent)
        with stage(Stage.QUANTIZE):
            external = summarize(model).external_data
            # Only from a path can it infer the shapes of a model of over 2 GB.
            by_path = external and "isinstance(model, str)" in inspect.getsource(convert)
            converted = convert(str(model) if by_path else onnx.load(str(model)), **passed)
            saving = self._saving(output.name, options.get(EXTERNAL_DATA, external))
            onnx.save(converted, str(output), **saving)

    def defaults(self) -> Options:
        parameters = parameters_of(float16_converter())
        return {**{key: parameters[key].default for key in self.pinned}, **self.supplied}

    def took_effect(self, before: Summary, after: Summary) -> bool:
        return after.float16_tensors > before.float16_tensors

    def remedies(self, options: Options, operators: frozenset[str]) -> Iterator[Options]:
        yield {"keep_io_types": options.get("keep_io_types", True) is not True}
        for key in ("disable_shape_infer", "force_fp16_initializers"):
            yield {key: not options.get(key)}
        yield {"min_positive_val": 5.96e-08, "max_finite_val": 65504.0}  # all that float16 holds
        given = options.get("op_block_list")
        kept = [name for name in self.blocked if name in operators] if given is None else given
        present = [name for name in self.fragile if name in operators and name not in kept]
        for chosen in [present, *([name] for name in present if present[1:])]:
            if chosen and not operators <= {*kept, *chosen}:
                yield {"op_block_list": [*kept, *chosen]}

    def alternatives(self, options: Options) -> Iterator[tuple[str, Options, Options]]:
        kept = _options_among(options, EXTERNAL_DATA)
        return ((Dynamic.name, kept, added) for added in _USUAL_DYNAMIC)

    def python(self, options: Options, source: str = "model.onnx") -> str:
        wanted = {**self.supplied, **_without_saving(options)}
        passed = {k: v for k, v in wanted.items() if (k, v) not in self.when_absent.items()}
        saving = self._saving(QUANTIZED_FILE, bool(options.get(EXTERNAL_DATA)))
        lines = [
            "import onnx",
            f"from {FLOAT16_CONVERTER[0]} import {self.function}",
            "",
            call_source(f"model = {self.function}", [f"onnx.load({value_source(source)})"], passed),
            call_source("onnx.save", ["model", value_source(QUANTIZED_FILE)], saving),
        ]
        return "\n".join([*lines, ""])

    def python_for_any_release(
        self, options: Options, source: str, optional: Collection[str]
    ) -> str:
        usual = f"from {FLOAT16_CONVERTER[0]} import {self.function}\n"
        alone = (
            "# It is read by its path, since in some releases its package imports torch.\n"
            'path = Path(ort.__file__).parent / "transformers" / "float16.py"\n'
            f'{self.function} = runpy.run_path(str(path))["{self.function}"]'
        )
        return self.python(options, source).replace(usual, alone, 1)

    def _saving(self, name: str, external: bool) -> Options:
        return {"save_as_external_data": True, "location": f"{name}.data"} if external else {}


class Qat(Transform):
    """Only the case API offers this, since ORT dropped it in 1.11.0."""

    function = "quantize_qat"


class AlreadyQuantized(Transform):
    """Without a float model, it is compared with itself, with graph optimization on and off."""

    name = "optimizer"
    title, tolerance = "Running a quantized model", 0.2


def _keeping_four_bits(options: Options) -> Iterator[tuple[str, Options, Options]]:
    """Yield the weight-only quantizer as an alternative, if 4-bit weights were asked for."""
    if options.get("weight_type") in ("QInt4", "QUInt4"):
        added = {"block_size": 32, "is_symmetric": options["weight_type"] == "QInt4"}
        yield NBits.name, _options_among(options, NBits.exclusion, EXTERNAL_DATA), added


def _options_among(options: Options, *keys: str) -> Options:
    return {key: value for key, value in options.items() if key in keys}


def _without_saving(options: Options) -> Options:
    """Return the options for a function of ORT's that leaves saving the model to its caller."""
    return {key: value for key, value in options.items() if key != EXTERNAL_DATA}


_CONVERTING = (Static(), Dynamic(), NBits(), Float16())
TRANSFORMS = {each.name: each for each in (*_CONVERTING, AlreadyQuantized())}
