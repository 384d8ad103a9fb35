"""Tiny language models with a state, and the tokens that NumPy gives without one."""

import numpy as np
import onnx
from onnx import numpy_helper

VOCABULARY, WIDTH, POSITIONS = 29, 16, 64
PROMPTS = [[3], [7, 1, 28, 0, 12], list(range(19))]
COUNT = 8

numbers = np.random.default_rng(0)
WEIGHTS = {
    name: (numbers.standard_normal(shape) * scale).astype(np.float32)
    for name, shape, scale in [
        ("embedding", (VOCABULARY, WIDTH), 1),
        ("places", (POSITIONS, WIDTH), 1),
        ("wq", (WIDTH, WIDTH), 0.4),
        ("wk", (WIDTH, WIDTH), 0.4),
        ("wv", (WIDTH, WIDTH), 0.4),
        ("w", (1, WIDTH, WIDTH), 0.2),
        ("r", (1, WIDTH, WIDTH), 0.4),
        ("head", (WIDTH, VOCABULARY), 1),
    ]
}

MODELS = {
    # As onnxruntime-genai's model builder writes it.
    "group-query": """
(int64[batch,sequence] input_ids, int64[batch,total] attention_mask,
 float[batch,1,past,16] "past_key_values.0.key", float[batch,1,past,16] "past_key_values.0.value")
    => (logits, "present.0.key", "present.0.value") <int64 one = {1}, int64[1] axes = {1}> {
  counts = ReduceSum<keepdims = 0>(attention_mask, axes)
  lasts = Sub(counts, one)
  lengths = Cast<to = 6>(lasts)
  shape = Shape(attention_mask)
  longest = Gather(shape, one)
  total = Cast<to = 6>(longest)
  x = Gather(embedding, input_ids)
  q = MatMul(x, wq)
  k = MatMul(x, wk)
  v = MatMul(x, wv)
  y, "present.0.key", "present.0.value" =
      com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(
          q, k, v, "past_key_values.0.key", "past_key_values.0.value", lengths, total)
  logits = MatMul(y, head)
}""",
    # A cache that grows by Concat, as Optimum exports it.
    "concat": """
(int64[batch,sequence] input_ids, int64[batch,total] attention_mask,
 int64[batch,sequence] position_ids,
 float[batch,past,16] "past_key_values.0.key", float[batch,past,16] "past_key_values.0.value")
    => ("present.0.value", "present.0.key", logits)
    <int64 one = {1}, int64[1] rows = {1}, int64[1] columns = {2}, float scale = {0.25},
     float hidden = {-1e30}> {
  words = Gather(embedding, input_ids)
  offsets = Gather(places, position_ids)
  x = Add(words, offsets)
  q = MatMul(x, wq)
  k = MatMul(x, wk)
  v = MatMul(x, wv)
  "present.0.key" = Concat<axis = 1>("past_key_values.0.key", k)
  "present.0.value" = Concat<axis = 1>("past_key_values.0.value", v)
  keys = Transpose<perm = [0, 2, 1]>("present.0.key")
  products = MatMul(q, keys)
  scores = Mul(products, scale)
  before = CumSum<exclusive = 1>(attention_mask, one)
  key_positions = Unsqueeze(before, rows)
  query_positions = Unsqueeze(position_ids, columns)
  visible = LessOrEqual(key_positions, query_positions)
  masked = Where(visible, scores, hidden)
  shares = Softmax(masked)
  y = MatMul(shares, "present.0.value")
  logits = MatMul(y, head)
}""",
    "recurrent": """
(int64[batch,1] input_ids, float[1,batch,16] past_hidden) => (logits, present_hidden) {
  steps = Transpose(input_ids)
  x = Gather(embedding, steps)
  y, present_hidden = RNN<hidden_size = 16>(x, w, r, "", "", past_hidden)
  rows = Transpose<perm = [1, 0, 2]>(present_hidden)
  logits = MatMul(rows, head)
}""",
}


def predict(kind, tokens):
    """The logits of the next token, from the whole text."""
    x = WEIGHTS["embedding"][tokens].astype(np.float64)
    if kind == "recurrent":
        hidden = np.zeros(WIDTH)
        for row in x:
            hidden = np.tanh(WEIGHTS["w"][0] @ row + WEIGHTS["r"][0] @ hidden)
        return hidden @ WEIGHTS["head"]
    if kind == "concat":
        x += WEIGHTS["places"][: len(tokens)]
    shares = np.exp(x @ WEIGHTS["wk"] @ (x[-1] @ WEIGHTS["wq"]) / np.sqrt(WIDTH))
    return shares / shares.sum() @ x @ WEIGHTS["wv"] @ WEIGHTS["head"]


def generate(kind, prompt, remembers=True):
    tokens = list(prompt)
    for _ in range(COUNT):
        logits = predict(kind, tokens if remembers else tokens[-1:])
        second, first = np.sort(logits)[-2:]
        assert first - second > 1e-3, "rounding could choose another token"
        tokens.append(int(logits.argmax()))
    return tokens[len(prompt) :]


def save(kind):
    header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> decoder'
    model = onnx.parser.parse_model(header + MODELS[kind])
    used = {name for node in model.graph.node for name in node.input}
    model.graph.initializer.extend(
        numpy_helper.from_array(array, name) for name, array in WEIGHTS.items() if name in used
    )
    onnx.save(model, f"{kind}.onnx")
