"""One layer of attention for each way to keep a cache, and NumPy's answers for it."""

import numpy as np
import onnx

HEADS, KEY_HEADS, DEPTH = 4, 2, 16

TEMPLATE = """
<ir_version: 10, opset_import: ["": 24, "com.microsoft": 1]>
layer (float[batch,new,64] q, float[batch,new,32] k, float[batch,new,32] v,
       float[batch,2,past,16] past_k, float[batch,2,past,16] past_v, INPUTS)
    => (y, present_k, present_v)
    <int64 one = {1}, int64 two = {2}, int64[4] heads = {0, 0, 2, 16}> {
  NODES
}"""
GROUP_QUERY = """
  y, present_k, present_v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
      q, k, v, past_k, past_v, lasts, total)"""
SPLIT = """
  split_k = Reshape(k, heads)
  split_v = Reshape(v, heads)
  new_k = Transpose<perm = [0, 2, 1, 3]>(split_k)
  new_v = Transpose<perm = [0, 2, 1, 3]>(split_v)
  query_heads = Constant<value_ints = [0, 0, 4, 16]>()
  split_q = Reshape(q, query_heads)
  queries = Transpose<perm = [0, 2, 1, 3]>(split_q)"""
MERGE = """
  rows = Transpose<perm = [0, 2, 1, 3]>(mixed)
  flat = Constant<value_ints = [0, 0, 64]>()
  y = Reshape(rows, flat)"""


def measure(tensor, axis):
    return f"shape = Shape({tensor})\nsize = Gather(shape, {axis})\ntotal = Cast<to = 6>(size)"


MODELS = {
    "total-from-mask": (
        "int32[batch] lasts, int64[batch,seen] mask",
        measure("mask", "one") + GROUP_QUERY,
    ),
    "total-as-data": ("int32[batch] lasts, int32 total", GROUP_QUERY),
    "total-is-capacity": ("int32[batch] lasts", measure("past_k", "two") + GROUP_QUERY),
    "scatter": (
        "int64[batch] starts, int64[batch] lengths",
        SPLIT
        + """
  present_k = TensorScatter(past_k, new_k, starts)
  present_v = TensorScatter(past_v, new_v, starts)
  mixed = Attention<is_causal = 1>(queries, present_k, present_v, "", "", "", lengths)"""
        + MERGE,
    ),
    "concat": (
        "int64[batch] starts",
        SPLIT
        + """
  mixed, present_k, present_v = Attention<is_causal = 1>(
      queries, new_k, new_v, "", past_k, past_v)"""
        + MERGE,
    ),
}


def save(kind):
    inputs, nodes = MODELS[kind]
    text = TEMPLATE.replace("INPUTS", inputs).replace("NODES", nodes)
    onnx.save(onnx.parser.parse_model(text), f"{kind}.onnx")


class Batch:
    """Sequences of random keys and values, each with a length of its own."""

    def __init__(self, lengths):
        self.numbers = np.random.default_rng(len(lengths))
        self.rows = {name: [self.draw(KEY_HEADS, n, DEPTH) for n in lengths] for name in "kv"}

    def draw(self, *shape):
        return self.numbers.standard_normal(shape).astype(np.float32)

    @property
    def lengths(self):
        return np.array([keys.shape[1] for keys in self.rows["k"]], np.int64)

    def get_cache(self, name, capacity):
        """Its unused positions hold NaN."""
        cache = np.full((len(self.lengths), KEY_HEADS, capacity, DEPTH), np.nan, np.float32)
        for sequence, rows in zip(cache, self.rows[name], strict=True):
            sequence[:, : rows.shape[1]] = rows
        return cache

    def check_cache(self, name, cache):
        for sequence, rows in zip(cache, self.rows[name], strict=True):
            np.testing.assert_array_equal(sequence[:, : rows.shape[1]], rows)

    def extend(self, count):
        """Gives the inputs that add `count` tokens to each sequence, and their `y`."""
        starts, size = self.lengths, len(self.lengths)
        inputs = {name: self.draw(size, count, KEY_HEADS * DEPTH) for name in "kv"}
        inputs["q"] = self.draw(size, count, HEADS * DEPTH)
        for name, sequences in self.rows.items():
            fresh = inputs[name].reshape(size, count, KEY_HEADS, DEPTH).swapaxes(1, 2)
            sequences[:] = [np.concatenate(pair, 1) for pair in zip(sequences, fresh, strict=True)]
        lengths = self.lengths
        inputs.update(
            starts=starts,
            lengths=lengths,
            lasts=(lengths - 1).astype(np.int32),
            total=np.array(lengths.max(), np.int32),
            mask=(np.arange(lengths.max()) < lengths[:, None]).astype(np.int64),
        )

        queries = inputs["q"].reshape(size, count, HEADS, DEPTH).astype(np.float64)
        y = np.empty_like(queries)
        for sequence, token, head in np.ndindex(y.shape[:3]):
            seen = head * KEY_HEADS // HEADS, slice(starts[sequence] + token + 1)
            keys, values = (self.rows[name][sequence][seen] for name in "kv")
            shares = np.exp(keys @ queries[sequence, token, head] / np.sqrt(DEPTH))
            y[sequence, token, head] = shares / shares.sum() @ values
        return inputs, y.reshape(size, count, -1)
