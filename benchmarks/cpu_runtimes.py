"""QDQ, ONNX Runtime and OpenVINO, each set up to run one model on the same inputs."""

import ctypes
import functools
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from c_session import CSession
from workloads import Array, Int4Matmul, count_bytes, make_node, pack_nibbles

# On a busy machine, threads that are not pinned may share a core for a whole burst.
CORES = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class InstructionSet:
    # What /proc/cpuinfo calls the feature that sets it apart.
    flag: str
    # oneDNN's name, which holds OpenVINO to it.
    onednn: str

    @property
    def has_vnni(self) -> bool:
        return "vnni" in self.flag


# Fastest first.
INSTRUCTION_SETS = {
    "cpu:avx512vnni": InstructionSet("avx512_vnni", "AVX512_CORE_VNNI"),
    "cpu:avxvnni": InstructionSet("avx_vnni", "AVX2_VNNI"),
    "cpu:avx512bw": InstructionSet("avx512bw", "AVX512_CORE"),
    "cpu:avx2": InstructionSet("avx2", "AVX2"),
    "cpu:portable": InstructionSet("", "SSE41"),
}


def read_cpu_info(key: str) -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return next((value.strip() for name, _, value in lines if name.strip() == key), "")


def list_host_targets() -> list[str]:
    """Those that the host can run, fastest first. `cpu:portable` only if there is no other."""
    flags = read_cpu_info("flags").split()
    return [name for name, each in INSTRUCTION_SETS.items() if each.flag in flags] or [
        "cpu:portable"
    ]


class Buffer:
    """A tensor's bytes, packed, and aligned to a cache line as all the runtimes prefer."""

    def __init__(self, array: Array) -> None:
        self.shape, self.dtype, size = array.shape, array.dtype, count_bytes(array)
        memory = np.zeros(size + 64, np.uint8)
        self.bytes = memory[-memory.ctypes.data % 64 :][:size]
        flat = array.ravel()
        self.bytes[:] = pack_nibbles(flat) if size < array.nbytes else flat.view(np.uint8)

    def read(self) -> Array:
        if self.dtype.name.endswith("int4"):
            return Int4Matmul.unpack(self.bytes).view(self.dtype).reshape(self.shape)
        return self.bytes.view(self.dtype).reshape(self.shape)


@dataclass
class Problem:
    """A model, and the memory that every runtime runs it on."""

    model: Path
    inputs: list[Buffer]
    outputs: list[Buffer]
    # If not, sizes stay symbolic, and each runtime keeps its outputs in memory of its own.
    is_specialized: bool

    @functools.cached_property
    def graph(self) -> onnx.GraphProto:
        return onnx.load(self.model, load_external_data=False).graph

    @property
    def input_names(self) -> list[str]:
        constants = {tensor.name for tensor in self.graph.initializer}
        return [port.name for port in self.graph.input if port.name not in constants]

    @property
    def is_qdq(self) -> bool:
        return {"QuantizeLinear", "DequantizeLinear"} <= {n.op_type for n in self.graph.node}

    @property
    def multiplies_bytes(self) -> bool:
        operators = {node.op_type for node in self.graph.node}
        types = {tensor.data_type for tensor in self.graph.initializer}
        if types & {onnx.TensorProto.UINT16, onnx.TensorProto.INT16, onnx.TensorProto.FLOAT8E4M3FN}:
            return False
        return self.is_qdq or any("Integer" in name or "QLinear" in name for name in operators)

    @property
    def activation_block(self) -> int:
        """The activations that share an int8 scale, or 0 unless the model asks for that."""
        for node in self.graph.node:
            values = {attribute.name: attribute.i for attribute in node.attribute}
            if values.get("accuracy_level") == 4:
                return int(values["block_size"])
        return 0


class Runtime(ABC):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def run(self) -> None: ...

    @abstractmethod
    def read_own_outputs(self) -> list[Array]: ...

    def compute(self) -> list[Array]:
        """Runs once, and gives the results."""
        for buffer in self.problem.outputs:
            buffer.bytes.fill(0)
        self.run()
        if self.problem.is_specialized:
            return [buffer.read() for buffer in self.problem.outputs]
        return self.read_own_outputs()


class TensorInfo(ctypes.Structure):
    """The start of a `QDQTensorInfo`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_int),
        ("type_name", ctypes.c_char_p),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


class Qdq(Runtime, CSession):
    def __init__(self, problem: Problem, threads: int, library: Path, bundle: Path) -> None:
        Runtime.__init__(self, problem)
        CSession.__init__(self, ctypes.CDLL(str(library)), bundle, threads)
        self.library.qdqSessionGetOutput.restype = ctypes.POINTER(TensorInfo)

        # The words of each QDQInputBinding, and of each QDQOutputBinding.
        self.shapes = [np.array(each.shape, np.int64) for each in problem.inputs]
        inputs = [
            (0, each.bytes.ctypes.data, each.bytes.size, shape.ctypes.data, shape.size)
            for each, shape in zip(problem.inputs, self.shapes, strict=True)
        ]
        outputs = [
            (0, each.bytes.ctypes.data, each.bytes.size) if problem.is_specialized else (0, 0, 0)
            for each in problem.outputs
        ]
        self.arguments: list[object] = [self.session]
        for bindings in inputs, outputs:
            words = [word for binding in bindings for word in binding]
            self.arguments += [(ctypes.c_size_t * len(words))(*words)]
            self.arguments += [ctypes.c_size_t(len(bindings))]

    def run(self) -> None:
        self.call("qdqSessionRun", *self.arguments)

    def read_own_outputs(self) -> list[Array]:
        arrays = []
        for number, expected in enumerate(self.problem.outputs):
            index = ctypes.c_size_t(number)
            info = self.library.qdqSessionGetOutput(self.session, index).contents
            arrays.append(np.empty(info.shape[: info.rank], expected.dtype))
            size = ctypes.c_size_t(arrays[-1].nbytes)
            self.call("qdqSessionReadOutput", self.session, index, arrays[-1].ctypes, size)
        return arrays


class OnnxRuntime(Runtime):
    def __init__(self, problem: Problem, threads: int, config: dict[str, str]) -> None:
        super().__init__(problem)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        if 1 < threads <= len(CORES):
            # It counts cores from 1.
            helpers = ";".join(str(core + 1) for core in CORES[1:threads])
            options.add_session_config_entry("session.intra_op_thread_affinities", helpers)
        for key, value in config.items():
            options.add_session_config_entry(key, value)
        self.session = onnxruntime.InferenceSession(
            problem.model, options, ["CPUExecutionProvider"]
        )
        self.binding = self.session.io_binding()
        for port, buffer in zip(self.session.get_inputs(), problem.inputs, strict=True):
            self.binding.bind_input(port.name, *self.describe(buffer))
        for port, buffer in zip(self.session.get_outputs(), problem.outputs, strict=True):
            self.binding.bind_output(port.name, *self.describe(buffer))
        self.feed = dict(zip(problem.input_names, (each.read() for each in problem.inputs)))
        self.results: list[Array] = []

    @staticmethod
    def describe(buffer: Buffer) -> tuple[object, ...]:
        element = onnx.helper.np_dtype_to_tensor_dtype(buffer.dtype)
        return "cpu", 0, element, list(buffer.shape), buffer.bytes.ctypes.data

    @classmethod
    def load(cls, problem: Problem, threads: int) -> Iterator[Runtime]:
        """One for each setting that keeps the results' class."""
        # Without this, it quantizes the activations of DequantizeLinear and MatMul, which is lossy.
        exact = {"session.qdq_matmulnbits_accuracy_level": "1"}
        for allowed in "01" if problem.is_qdq else "0":
            yield cls(problem, threads, exact | {"session.qdqisint8allowed": allowed})

    def run(self) -> None:
        if self.problem.is_specialized:
            self.session.run_with_iobinding(self.binding)
        else:
            self.results = self.session.run(None, self.feed)

    def read_own_outputs(self) -> list[Array]:
        return self.results


@functools.cache
def import_openvino() -> Any:
    """It reads ONEDNN_MAX_CPU_ISA once, so that must be set by now."""
    # Without this package, it reports its use to no one.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


@functools.cache
def get_openvino_core() -> Any:
    return import_openvino().Core()


def requantize_input(path: Path) -> bytes:
    """OpenVINO convolves in integers only what it has seen quantized, as inside a network. So this
    gives a lone layer's input a QDQ pair, which changes no value."""
    model = onnx.load(path)
    nodes = model.graph.node
    index = next(i for i, node in enumerate(nodes) if node.op_type == "DequantizeLinear")
    real, grid = nodes[index].output[0], nodes[index].input[1:]
    nodes[index].output[0] = "again.real"
    nodes.insert(index + 1, make_node("QuantizeLinear", "again", "again.real", *grid))
    nodes.insert(index + 2, make_node("DequantizeLinear", real, "again", *grid))
    return bytes(model.SerializeToString())


class OpenVino(Runtime):
    def __init__(self, problem: Problem, threads: int) -> None:
        super().__init__(problem)
        openvino, core = import_openvino(), get_openvino_core()
        operators = [node.op_type for node in problem.graph.node]
        is_lone_layer = operators.count("Conv") == operators.count("QuantizeLinear") == 1
        model = core.read_model(requantize_input(problem.model) if is_lone_layer else problem.model)
        names = problem.input_names
        if problem.is_specialized:
            model.reshape({name: list(each.shape) for name, each in zip(names, problem.inputs)})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": True,
            # By default it would compute in bf16 where it can, and quantize the activations of
            # every weight-only matmul, and the KV cache.
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": problem.activation_block,
            "KV_CACHE_PRECISION": "f32",
        }
        compiled = core.compile_model(model, "CPU", settings)
        self.request = compiled.create_infer_request()
        bound = [(compiled.input(name), each) for name, each in zip(names, problem.inputs)]
        if problem.is_specialized:
            bound += zip(compiled.outputs, problem.outputs, strict=True)
        for port, buffer in bound:
            shape = openvino.Shape(buffer.shape)
            if buffer.bytes.size:
                tensor = openvino.Tensor(buffer.bytes, shape, port.element_type)
            else:
                tensor = openvino.Tensor(port.element_type, shape)
            self.request.set_tensor(port, tensor)

    @classmethod
    def load(cls, problem: Problem, threads: int) -> Iterator[Runtime]:
        try:
            runtime = cls(problem, threads)
        except RuntimeError:
            if not problem.is_specialized:
                raise
            # With fixed shapes, it takes a KV cache for one that does not grow.
            runtime = cls(replace(problem, is_specialized=False), threads)
        yield runtime

    def run(self) -> None:
        self.request.infer(share_outputs=True)

    def read_own_outputs(self) -> list[Array]:
        return [np.array(tensor.data) for tensor in self.request.output_tensors]
