"""Compiles a workload or a whole model with IREE."""

import copy
import json
import os
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

# ONNX Runtime reads this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime
from attention import Attention
from bundles import Builders, Case, Plan, find_llvm_tool, link, run
from iree.compiler.tools.binaries import find_tool
from onnx.numpy_helper import from_array
from peers import linalg
from peers.iree_plan import Translator, read_block_sizes
from workloads import Tensors, Workload

# A whole model gets the first of these that compiles it.
SETTINGS = {
    "O3": ["--iree-opt-level=O3"],
    "O3 without aggressive fusion": [
        "--iree-opt-level=O3",
        "--iree-dispatch-creation-enable-aggressive-fusion=false",
    ],
    "O0": [],
}
# These only make the host program plain to read.
HOST_FLAGS = [
    "--iree-hal-indirect-command-buffers=false",
    "--iree-hal-memoization=false",
    "--mlir-print-ir-before=iree-vm-conversion",
    "--mlir-elide-elementsattrs-if-larger=8",
    "--mlir-elide-resource-strings-if-larger=8",
]


def compile_source(source: Path, chip: str, setting: str, output: Path, *flags: str) -> str:
    target = ["--iree-hal-target-device=hip", f"--iree-rocm-target={chip}", *SETTINGS[setting]]
    return run(find_tool("iree-compile"), source, *target, *flags, "-o", output).stderr


def trace(model: onnx.ModelProto, feed: Tensors) -> Tensors:
    """The value of every tensor that is not an initializer."""
    probed = copy.deepcopy(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(probed.SerializeToString(), options)
    return feed | dict(zip(names, session.run(names, feed)))


def make_static(case: Case, output: Path) -> None:
    """States every shape and folds their arithmetic, without which IREE fails on MiniLM."""
    model = onnx.load(case.model)
    # IREE converts only recent forms of some operators.
    if all(each.version < 17 for each in model.opset_import if not each.domain):
        model = onnx.version_converter.convert_version(model, 17)
    graph = model.graph
    # The name ends up in symbols, which must assemble.
    graph.name = "main"
    values = trace(model, {port.name: x for port, x in zip(graph.input, case.load("input"))})

    known = {"", *(tensor.name for tensor in graph.initializer)}
    for node in list(graph.node):
        is_constant = node.op_type == "Shape" or known.issuperset(node.input)
        if is_constant and all(name and values[name].dtype in ("i8", "?") for name in node.output):
            known.update(node.output)
            graph.initializer.extend(from_array(values.pop(name), name) for name in node.output)
            graph.node.remove(node)

    ports = [*graph.input, *graph.output]
    del graph.value_info[:]
    inner = values.keys() - {port.name for port in ports}
    for info in ports + [graph.value_info.add(name=name) for name in sorted(inner)]:
        element = onnx.helper.np_dtype_to_tensor_dtype(values[info.name].dtype)
        info.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, values[info.name].shape))
    onnx.save(model, output)


def import_model(model: Path, output: Path) -> None:
    # The flag skips ONNX's checker, which refuses ONNX Runtime's operators.
    importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx", "--large-model"]
    run(*importer, model, "-o", output)


def link_transfers(chip: str, work: Path) -> bytes:
    (assembly,) = work.glob("*.rocmasm")
    return link(chip, [assembly.read_text()], Path(__file__).with_name("transfers.c"))


def wrap(
    source: Path, weights: list[bytes], case: Case, chip: str, setting: str, folder: Path
) -> None:
    """Beside the bundle, wrapping.json has what the translator found."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        dumps = [f"--iree-hal-dump-executable-{x}-to={work}" for x in ("binaries", "intermediates")]
        printed = compile_source(source, chip, setting, work / "module", *HOST_FLAGS, *dumps)
        (code,) = work.glob("*.hsaco")
        with zipfile.ZipFile(work / "module") as module:
            constants = [module.read(each) for each in module.namelist() if each.endswith(".bin")]

        plan = Plan(chip, case)
        blocks = read_block_sizes(run(find_llvm_tool("llvm-readelf"), "--notes", code).stdout)
        translator = Translator(plan, blocks, constants)
        # Earlier dumps are of the programs that evaluated constants.
        program = printed.rpartition("IR Dump")[2]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "host.mlir").write_text(program)
        translator.translate(program, [*plan.inputs, *map(plan.add_weights, weights)])
        transfers = any(launch["kernel"] not in blocks for launch in plan.launches)
        plan.write(folder, link_transfers(chip, work) if transfers else code.read_bytes())
        notes = {"is_counted": translator.is_counted, "needs_host": translator.needs_host}
        (folder / "wrapping.json").write_text(json.dumps(notes))


def list_builders(workload: Workload, case: Case, chip: str) -> Builders:
    if isinstance(workload, Attention):
        return {}
    text, weights = linalg.write(workload)
    source = case.model.with_name("iree.mlir")
    source.write_text(text)
    return {"O3": partial(wrap, source, weights, case, chip, "O3")}


def build_model(case: Case, chip: str, setting: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        model, source = Path(name, "model.onnx"), Path(name, "model.mlir")
        make_static(case, model)
        import_model(model, source)
        wrap(source, [], case, chip, setting, folder)
