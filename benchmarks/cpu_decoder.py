"""Times SmolLM2 through `qdq.Session`, with int8 activations, against llama.cpp's Q4_0.

Both get the same 4-bit codes: MatMulNBits with symmetric blocks of 32 is Q4_0, but for the type of
its scales. docs/CPU.md says what else differs.
"""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from bundles import Failure, run
from cpu_report import Result
from cpu_timing import wait_until_idle
from onnx import helper, numpy_helper
from workloads import Array, Int4Matmul

MODEL = "smollm2_int4"
ROUNDS = 3
# llama.cpp's names for the parts of a layer, besides Q, K and V.
PARTS = {
    "input_layernorm": "attn_norm",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


@dataclass(frozen=True)
class Task:
    name: str
    # The tokens in the cache, those of each run, and the runs.
    depth: int
    tokens: int
    runs: int
    # Whether to compute the logits of a run's last token only, as llama-bench always does.
    is_pruned: bool = False


TASKS = [
    *(Task(f"generate_after_{depth}", depth, 1, 16) for depth in (16, 512, 2000)),
    Task("prompt_512", 0, 512, 1, is_pruned=True),
    Task("prompt_512_all_logits", 0, 512, 1),
]


def write_gguf(source: Path, path: Path) -> None:
    """Takes the weights from the decoder that scripts/full_size_models.py makes."""
    import gguf

    graph = onnx.load(source).graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    nodes = {node.output[0]: node for node in graph.node}
    attentions = [node for node in graph.node if node.op_type == "GroupQueryAttention"]

    def get_attribute(node: onnx.NodeProto, name: str) -> Any:
        return helper.get_node_attr_value(node, name)

    def get_constants(node: onnx.NodeProto) -> list[Array]:
        return [constants[name] for name in node.input if name in constants]

    def get_weights(node: onnx.NodeProto) -> Array:
        if node.op_type != "MatMulNBits":
            return get_constants(node)[0]
        packed, scales = get_constants(node)
        codes, rows = Int4Matmul.unpack(packed), len(packed)
        # A block is its scale, and then the first 16 codes in the low halves of the bytes.
        scales = scales.astype(np.float16).reshape(rows, -1, 1).view(np.uint8)
        return np.concatenate([scales, codes[..., :16] | codes[..., 16:] << 4], -1).reshape(
            rows, -1
        )

    def add(name: str, weights: Array) -> None:
        kind = gguf.GGMLQuantizationType.Q4_0 if weights.dtype == np.uint8 else None
        writer.add_tensor(f"{name}.weight", weights, raw_dtype=kind)

    writer = gguf.GGUFWriter(path.with_suffix(".partial"), "llama")
    heads, key_heads = (get_attribute(attentions[0], n) for n in ("num_heads", "kv_num_heads"))
    nodes["model.layers.0.input_layernorm"] = nodes["norm"]
    for part, name in ("embed", "token_embd"), ("model.norm", "output_norm"), ("logits", "output"):
        add(name, get_weights(nodes[part]))
    for layer, attention in enumerate(attentions):
        for part, name in PARTS.items():
            add(f"blk.{layer}.{name}", get_weights(nodes[f"model.layers.{layer}.{part}"]))
        # The quantizer may have joined Q, K and V.
        joined = np.concatenate([get_weights(nodes[x]) for x in attention.input[:3] if x])
        halves = joined.reshape(heads + 2 * key_heads, 2, -1, joined.shape[1])
        for name, own in zip("qkv", np.split(halves, [heads, heads + key_heads])):
            # llama.cpp rotates neighbours, and ONNX the two halves of a head.
            rows = own if name == "v" else own.swapaxes(1, 2)
            add(f"blk.{layer}.attn_{name}", rows.reshape(-1, joined.shape[1]))

    sines = constants["sin"]
    writer.add_block_count(len(attentions))
    writer.add_context_length(len(sines))
    writer.add_vocab_size(get_attribute(nodes["logits"], "N"))
    writer.add_embedding_length(get_attribute(nodes["logits"], "K"))
    writer.add_feed_forward_length(get_attribute(nodes["model.layers.0.mlp.up_proj"], "N"))
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(get_attribute(nodes["norm"], "epsilon"))
    writer.add_rope_freq_base(float(np.arcsin(sines[1, 1]) ** -sines.shape[1]))
    writer.add_tokenizer_model("none")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    path.with_suffix(".partial").rename(path)


def write_pruned(source: Path, path: Path) -> None:
    """The same model, with the logits of the last token alone."""
    model = onnx.load(source)
    nodes = model.graph.node
    index = next(index for index, node in enumerate(nodes) if node.output[0] == "logits")
    bounds = {"last.start": -1, "last.end": np.iinfo(np.int64).max, "last.axis": 1}
    model.graph.initializer.extend(
        numpy_helper.from_array(np.array([value]), name) for name, value in bounds.items()
    )
    last = helper.make_node("Slice", [nodes[index].input[0], *bounds], ["last.token"])
    nodes[index].input[0] = last.output[0]
    nodes.insert(index, last)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    onnx.save(model, path)


class Decoder:
    def __init__(self, models: Path, work: Path, build: Path, llama_bench: Path | None) -> None:
        self.source, self.work = models / MODEL / "model.onnx", work / "decoder"
        self.build, self.llama_bench = build, llama_bench
        self.gguf = self.work / "q4_0.gguf"
        self.peer_version = ""
        self.peer_times: dict[tuple[int, int, int], list[float]] = {}

    def locate_bundle(self, task: Task, target: str) -> Path:
        return self.work / f"{target.replace(':', '-')}{'-pruned' * task.is_pruned}"

    def prepare(self, tasks: list[Task], target: str, reuse: bool) -> None:
        self.work.mkdir(parents=True, exist_ok=True)
        if self.llama_bench and not self.gguf.exists():
            write_gguf(self.source, self.gguf)
        for bundle, task in {self.locate_bundle(each, target): each for each in tasks}.items():
            if reuse and bundle.exists():
                continue
            model = self.work / "pruned.onnx" if task.is_pruned else self.source
            if not model.exists():
                write_pruned(self.source, model)
            flags = f"--target={target}", "--state=past*=present*", "--int8-activations"
            run(self.build / "bin/qdq-compile", model, *flags, "-o", bundle)

    def time_qdq(self, task: Task, target: str, threads: int) -> list[float]:
        """The mean milliseconds of a run, in each round."""
        sys.path.insert(0, str(self.build / "python"))
        try:
            import qdq
        except ImportError as error:
            raise Failure(f"{error}; build the target qdq-python") from None
        session = qdq.Session(self.locate_bundle(task, target), threads=threads)
        rng = np.random.default_rng(0)

        def feed(tokens: int, total: int) -> None:
            ids, mask = rng.integers(100, 20000, (1, tokens)), np.ones((1, total), np.int64)
            session.run({"input_ids": ids, "attention_mask": mask})

        # The rounds of generating follow each other, so only the first starts at the depth.
        feed(task.depth or task.tokens, task.depth or task.tokens)
        times, total = [], task.depth
        for _ in range(ROUNDS):
            if task.depth == 0:
                session.reset()
                total = 0
            start = time.perf_counter()
            for _ in range(task.runs):
                total += task.tokens
                feed(task.tokens, total)
            times.append((time.perf_counter() - start) * 1e3 / task.runs)
        return times

    def time_llama(self, task: Task, counts: list[int]) -> None:
        """The same for each number of threads, with the faster of its two kinds of attention."""
        assert self.llama_bench
        prompt, generated = (0, task.runs) if task.tokens == 1 else (task.tokens, 0)
        # It fills the cache once for all the counts, so the greatest comes first.
        threads = ",".join(map(str, sorted(counts, reverse=True)))
        values = {"m": self.gguf, "p": prompt, "n": generated, "d": task.depth, "t": threads}
        values |= {"r": ROUNDS, "o": "json"}
        flags = [str(word) for key, value in values.items() for word in (f"-{key}", value)]
        for flash in "on", "off":
            for test in json.loads(run(self.llama_bench, "--offline", *flags, "-fa", flash).stdout):
                times = [each / 1e6 / task.runs for each in test["samples_ns"]]
                key = task.depth, task.tokens, test["n_threads"]
                self.peer_times[key] = min(self.peer_times.get(key, times), times, key=np.median)
                self.peer_version = f"at commit {test['build_commit']}"

    def measure(
        self, task: Task, target: str, counts: list[int], is_held: bool
    ) -> Iterator[Result]:
        if self.llama_bench and (task.depth, task.tokens, counts[0]) not in self.peer_times:
            wait_until_idle()
            self.time_llama(task, counts)
        for threads in counts:
            peer = self.peer_times.get((task.depth, task.tokens, threads))
            own = self.time_qdq(task, target, threads)
            result = Result(task.name, "decoder", target, threads, own, {})
            if peer:
                result.peers, result.unheld = {"llama": peer}, [] if is_held else ["llama"]
            yield result
