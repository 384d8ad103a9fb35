"""A model that is loaded on a device."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self, Unpack, overload

import numpy as np

from qdq import _devices, _native, _ports, _qdq_run
from qdq._arrays import DeviceArray
from qdq._compile import Bundle, Model, build, get_source
from qdq._errors import Error, InputError
from qdq._options import CompileOptions, Flag, to_flags
from qdq._ports import Port, list_names
from qdq._types import TYPES, Array

Inputs = Mapping[str, Any]


class Session:
    """Runs a model, from any number of threads. With a state, their runs take turns.

    Args:
        model: The path of a model or of a bundle, a model's contents, an `onnx.ModelProto`, or a
            `Bundle`. A model is compiled with `options`, or taken from the cache.
        device: `auto`, `hip`, `hip:N`, `cpu`, `emulator` or `reference`. `auto` is the first AMD
            GPU that suits; else the emulator if the target is a chip; else the CPU.
        target: What to compile for; by default the device.
        threads: Of the CPU or the emulator; by default one for each core.
        instruction_limit: The instructions after which an emulated wave has run away.
    """

    __module__ = "qdq"

    def __init__(
        self,
        model: Model | Bundle,
        *,
        device: str = "auto",
        target: str | None = None,
        threads: int | None = None,
        instruction_limit: int | None = None,
        **options: Unpack[CompileOptions],
    ) -> None:
        self._request = device, threads or 0, instruction_limit or 0
        self._flags = to_flags(options)
        self._source: str | bytes | None = None
        if isinstance(model, str | os.PathLike) and os.path.isdir(model):
            model = Bundle.load(model)

        if isinstance(model, Bundle):
            self._bundle = model if target is None else model._select(target)
            self._open(self._bundle.target)
            self._load()
            self._check_bundle(target)
            return
        source = get_source(model)
        # The reference has no use for kernels, but takes its inputs and outputs from them.
        self._open("cpu" if device == "reference" else target or "")
        if target is None or device == "reference":
            target = _devices.get_chip(self._device)
        flags = [("target", target), *self._flags]
        if options.get("tune"):
            flags += self._get_tuning_flags()
            # Compiling again, for a report or to verify, takes the winners from the cache.
            self._flags.remove(("tune", "true"))
        self._bundle = build(source, flags, options.get("progress"), stacklevel=2)
        self._source = os.path.abspath(source) if isinstance(source, str) else source
        self._load()

    def _open(self, target: str) -> None:
        name, threads, instruction_limit = self._request
        self._is_reference = name == "reference"
        name = "cpu" if self._is_reference else name
        self._device = _devices.open_device(name, target, threads, instruction_limit)

    def _get_tuning_flags(self) -> list[Flag]:
        kind, _, gpu = self.device.partition(":")
        if kind not in ("hip", "cpu"):
            raise Error(f"tuning needs a GPU or the CPU to time kernels on, not the {kind}")
        return [("tune-gpu", gpu) if gpu else ("tune-threads", str(self._request[1]))]

    def _load(self) -> None:
        self._part = self._bundle
        if "," in self._bundle.target:
            self._part = self._bundle._select(self._device.target)
        self._model = _native.Model.load(self._part._native, self._device)
        self._runner = _native.Runner(self._model)
        self._seed = 0

        def describe(role: str, ports: list[Any]) -> tuple[Port, ...]:
            return tuple(
                Port(name or f"{role}_{index}", TYPES[code].dtype, tuple(shape), is_state)
                for index, (name, code, shape, is_state) in enumerate(ports)
            )

        inputs, outputs = self._model.inputs, self._model.outputs
        self._inputs, self._outputs = describe("input", inputs), describe("output", outputs)
        self._input_types = [TYPES[code] for _, code, _, _ in inputs]
        self._output_types = [TYPES[code] for _, code, _, _ in outputs]
        self._input_indices = {port.name: index for index, port in enumerate(self._inputs)}
        self._output_indices = {port.name: index for index, port in enumerate(self._outputs)}
        self._required = [port.name for port in self._inputs if not port.is_state]
        self._results = [index for index, port in enumerate(self._outputs) if not port.is_state]

    def _check_bundle(self, target: str | None) -> None:
        """Refuses the options that come too late for a model that is compiled already."""
        built = self._bundle.target
        if self._is_reference:
            raise Error("the reference runs a model, and a bundle holds only kernels")
        if target is not None and target not in (built, built.partition(":")[0]):
            raise Error(f"the bundle was built for {built}, not for {target}")
        has_state = len(self._required) < len(self._inputs)
        for name, _ in self._flags:
            is_harmless = name.startswith(("cache", "compile")) or (name == "state" and has_state)
            if not is_harmless:
                raise Error(f"a bundle is already compiled; give its --{name} to qdq.compile")

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._outputs

    @property
    def device(self) -> str:
        """`hip:N`, `cpu`, `emulator` or `reference`."""
        return "reference" if self._is_reference else _devices.describe(self._device)

    @property
    def target(self) -> str:
        """What runs: of a bundle for several targets, the one that suits the device."""
        return self._part.target

    @property
    def bundle(self) -> Bundle:
        return self._bundle

    @cached_property
    def report(self) -> dict[str, Any]:
        """As `Bundle.report`. Without the option `report`, this compiles the model again."""
        if self._source is None or ("report", "json") in self._flags:
            return self._bundle.report
        flags = [("target", self.target), *self._flags, ("report", "json")]
        return build(self._source, flags, progress=None, stacklevel=2).report

    @overload
    def run(
        self,
        inputs: Inputs,
        outputs: Sequence[str] | None = None,
        *,
        on_device: Literal[False] = False,
    ) -> dict[str, Array]: ...

    @overload
    def run(
        self, inputs: Inputs, outputs: Sequence[str] | None = None, *, on_device: Literal[True]
    ) -> dict[str, DeviceArray]: ...

    def run(
        self, inputs: Inputs, outputs: Sequence[str] | None = None, *, on_device: bool = False
    ) -> dict[str, Any]:
        """Computes the outputs, each in memory of its own.

        Args:
            inputs: For each name a NumPy array, a `DeviceArray`, a tensor that has `__dlpack__`,
                or Python's numbers. A state that is left out continues from the last run.
            outputs: The names to return; by default all but those of the state.
            on_device: Whether to leave them on the device, as `DeviceArray`s.
        """
        wanted = self._results if outputs is None else self._find_outputs(outputs)
        arrays = self._convert(inputs)
        if self._is_reference:
            return self._run_reference(arrays, wanted, on_device)
        try:
            results = self._runner.run(self._to_tensors(arrays), wanted, on_device)
        except InputError:
            self._check_shapes(arrays)
            raise
        named: dict[str, Any] = {}
        for index, result in zip(wanted, results):
            kind = self._output_types[index]
            named[self._outputs[index].name] = (
                DeviceArray(result, kind, self._device) if on_device else kind.to_array(result)
            )
        return named

    def _find_outputs(self, names: Sequence[str]) -> list[int]:
        names = [names] if isinstance(names, str) else list(names)
        for name in names:
            if name not in self._output_indices:
                known = list_names(self._output_indices)
                raise InputError(f"the model has no output {name!r}; it has {known}")
        return [self._output_indices[name] for name in dict.fromkeys(names)]

    def _convert(self, inputs: Inputs) -> dict[int, Array | DeviceArray]:
        """The inputs by their index."""
        if type(inputs) is not dict and not isinstance(inputs, Mapping):
            raise InputError(
                f"expected a dict of the inputs {list_names(self._required)}, "
                f"but got {type(inputs).__name__}"
            )
        arrays: dict[int, Array | DeviceArray] = {}
        for name, value in inputs.items():
            index = self._input_indices.get(name)
            if index is None:
                known = list_names(self._input_indices)
                raise InputError(f"the model has no input {name!r}; it has {known}")
            port = self._inputs[index]
            is_ready = type(value) is np.ndarray and value.dtype == port.dtype
            arrays[index] = value if is_ready else _ports.convert(port, value, self._device)
        for name in self._required:
            if name not in inputs:
                needed = list_names(self._required)
                raise InputError(f"input {name!r} is missing; the model needs {needed}")
        return arrays

    def _to_tensors(self, arrays: Mapping[int, Array | DeviceArray]) -> list[Any]:
        tensors: list[Any] = [None] * len(self._inputs)
        for index, array in arrays.items():
            tensors[index] = _ports.to_tensor(self._input_types[index], array)
        return tensors

    def _check_shapes(self, arrays: Mapping[int, Array | DeviceArray]) -> None:
        for index, array in arrays.items():
            _ports.check_shape(self._inputs[index], array.shape)

    def _add_state(self, arrays: Mapping[int, Array | DeviceArray]) -> dict[str, Array]:
        """All that the next run would read, on the host."""
        self._check_shapes(arrays)
        given = {self._inputs[index].name: np.asarray(array) for index, array in arrays.items()}
        return self.get_state() | given

    def _run_reference(
        self, arrays: Mapping[int, Array | DeviceArray], wanted: list[int], on_device: bool
    ) -> dict[str, Array]:
        if on_device:
            raise Error("the reference has no memory to leave outputs in")
        assert self._source is not None
        flags = [*self._flags, ("seed", str(self._seed))]
        results = _qdq_run.run_reference(
            self._source, flags, self._add_state(arrays), self._outputs
        )
        self._runner.write_state(
            [
                kind.to_tensor(results[self._model.get_state_output(index)])
                if self._inputs[index].is_state
                else None
                for index, kind in enumerate(self._input_types)
            ]
        )
        return {self._outputs[index].name: results[index] for index in wanted}

    def set_seed(self, seed: int) -> None:
        """Starts the numbers of random operators anew. Each run draws others, at first from 0."""
        self._seed = seed
        self._model.set_seed(seed)

    def reset(self) -> None:
        """Forgets the state, which starts again empty or as zeros."""
        self._runner.write_state([None] * len(self._inputs))

    def get_state(self) -> dict[str, Array]:
        """A copy of the state, by the names of its inputs. A run that is given it starts there."""
        return {
            port.name: kind.to_array(tensor)
            for port, kind, tensor in zip(self.inputs, self._input_types, self._runner.read_state())
            if tensor is not None
        }

    def _get_device_flags(self) -> list[Flag]:
        _, threads, instruction_limit = self._request
        flags: list[Flag] = [("device", self.device), ("threads", str(threads))]
        if instruction_limit:
            flags.append(("instruction-limit", str(instruction_limit)))
        return flags

    def _measure(self, inputs: Inputs, *flags: Flag) -> str:
        arrays = self._add_state(self._convert(inputs))
        return _qdq_run.run_bundle(self._part, [*self._get_device_flags(), *flags], arrays)

    def profile(self, inputs: Inputs, *, sample: int | None = None) -> dict[str, Any]:
        """Each kernel's time, or its counts on the emulator. The state stays as it is.

        With `sample`, the emulator runs that many workgroups of each launch, and scales the counts.
        """
        if self._is_reference:
            raise Error("the reference has no kernels to profile")
        if sample:
            text = self._measure(inputs, ("profile", "json"), ("profile-sample", str(sample)))
        else:
            arrays = self._convert(inputs)
            self._check_shapes(arrays)
            text = self._runner.profile(self._to_tensors(arrays))
        data: dict[str, Any] = json.loads(text)
        return data

    def benchmark(self, inputs: Inputs) -> float:
        """The median milliseconds of a run whose tensors are on the device. The state stays."""
        if self._is_reference:
            raise Error("the reference has no kernels to time")
        last_line = self._measure(inputs, ("benchmark", None)).splitlines()[-1]
        return float(last_line.removeprefix("median: ").removesuffix(" ms"))

    def verify(self, inputs: Inputs, *, exact: bool = False, against: Model | None = None) -> str:
        """Compares a run with the reference, and says how close they are.

        If they differ by more than rounding, or at all with `exact`, an `Error` names the first
        layer that diverges. A bundle holds no graph, so it needs its model as `against`.
        """
        source = self._source if against is None else get_source(against)
        if source is None:
            raise Error("a bundle holds no graph to verify with; give its model as `against`")
        flags = self._get_device_flags() + self._flags
        arrays = self._add_state(self._convert(inputs))
        return _qdq_run.verify(self._part, source, flags, arrays, exact)

    def __copy__(self) -> Self:
        """A session that shares the weights, and goes on from a copy of the state."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin._runner = _native.Runner(self._model)
        twin._runner.write_state(self._runner.read_state())
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return copy.copy(self)

    def __getstate__(self) -> tuple[Any, ...]:
        return self._bundle, self._request, self._flags, self._source, self.get_state()

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        self._bundle, self._request, self._flags, self._source, state = pickled
        self._open(self._bundle.target)
        self._load()
        self._runner.write_state(
            self._to_tensors({self._input_indices[n]: state[n] for n in state})
        )

    def __repr__(self) -> str:
        return f"<qdq.Session for {self.target} on {self.device}>"
