# RUN: %python %s
"""What QDQ lacks is left to ONNX Runtime, with a reason, and the rest is taken."""

import numpy as np
from hosting import compare, fails, load, parse, random


def test_an_unknown_operator_splits_the_model():
    model = parse("""(float[n,3,3] x) => (float[n] y) {
      a = Tanh(x)  b = Det(a)  c = ReduceMax<keepdims = 0>(a)  y = Add(b, c) }""")
    session = load(model, falls_back=True)
    assert session.left == {"b": "the operator is not supported"}, session.left
    assert [count for count, *_ in session.parts] == ["1", "2"], session.parts
    for n in 1, 5:
        compare(session, model, x=random(n, 3, 3))
    with fails("fallback to CPU EP has been explicitly disabled"):
        load(model)


def test_pairs_stay_with_their_operator():
    model = parse("""(float[4,3,3] x) => (uint8[4] y) <float s = {0.125}, uint8 z = {128}> {
      q = QuantizeLinear(x, s, z)
      d = DequantizeLinear(q, s, z)  det = Det(d)  r = QuantizeLinear(det, s, z)
      e = DequantizeLinear(r, s, z)  t = Neg(e)  y = QuantizeLinear(t, s, z) }""")
    session = load(model, falls_back=True)
    assert set(session.left) == {"d", "det", "r"}, session.left
    assert "kept with a quantized operator" in session.left["d"]
    compare(session, model, x=random(4, 3, 3))


def test_a_later_part_knows_an_earlier_shape():
    model = parse("""(float[n,m,2,2] x) => (float[n,m] y) <int64[3] rows = {-1, 2, 2}> {
      shape = Shape<end = 2>(x)  sums = Reshape(x, rows)  dets = Det(sums)
      wide = Reshape(dets, shape)  peak = Einsum<equation = "nmij->nm">(x)
      y = Add(wide, peak) }""")
    session = load(model, falls_back=True)
    assert list(session.left) == ["dets"], session.left
    for n, m in (1, 1), (3, 2):
        compare(session, model, x=random(n, m, 2, 2))


def test_sizes_from_data():
    model = parse("""(float[n] x, int64[2] shape) => (float[?,?] y, float[count] z) {
      a = Neg(x)  b = Reshape(a, shape)  y = Abs(b)
      zero = Constant<value = float {0}>()  mask = Greater(x, zero)
      kept = Compress(x, mask)  z = Sqrt(kept) }""")
    session = load(model)
    for x in random(6), -np.ones(6, np.float32), np.ones(6, np.float32):
        compare(session, model, x=x, shape=np.array([2, 3]))
    with fails("expected dimension 'count' to be at most 5"):
        load(model, **{"dim.count": "0:5"}).run(None, {"x": x, "shape": np.array([2, 3])})


def test_a_size_of_one_from_another_provider_stretches():
    model = parse("""(float[n] x, float[m,2,2] z, bool[m] mask) => (float[?] y) {
      kept = Compress<axis = 0>(z, mask)  b = Det(kept)  a = Tanh(x)  y = Add(b, a) }""")
    session = load(model, falls_back=True)
    for mask in [True, True, True], [False, True, False]:
        compare(session, model, x=random(3), z=random(3, 2, 2), mask=np.array(mask))


def test_a_size_of_one_from_an_earlier_part_stretches():
    model = parse("""(float[n] x, float[m,2,2] z, bool[m] mask) => (float[?] b, float[?] y) {
      kept = Compress<axis = 0>(z, mask)  b = Det(kept)
      traces = Einsum<equation = "mij->m">(kept)  y = Add(traces, x) }""")
    session = load(model, falls_back=True)
    assert list(session.left) == ["b"], session.left
    for mask in [True, True, True], [False, True, False]:
        compare(session, model, x=random(3), z=random(3, 2, 2), mask=np.array(mask))


def test_the_body_of_a_loop_is_taken():
    model = parse(
        """(float[2,4] x, int64 count) => (float[2,4] y) {
          a = Abs(x)
          y = Loop(count, "", a) <body = body (int64 i, bool go, float[2,4] h)
              => (bool on, float[2,4] next) {
            on = Identity(go)  p = MatMul(h, w)  s = Add(p, a)  next = Tanh(s) }> }""",
        w=random(4, 4),
    )
    session = load(model, falls_back=True)
    assert list(session.left) == ["y"] and len(session.parts) == 2, (session.left, session.parts)
    compare(session, model, x=random(2, 4), count=np.array(3))


def test_a_size_of_one_in_a_branch_stretches():
    model = parse("""(float[n] x, float[m] scale, bool which) => (float[?] y) {
      y = If(which) <then_branch = a () => (float[?] p) { t = Tanh(x)  p = Mul(t, scale) },
                     else_branch = b () => (float[?] q) { q = Neg(x) }> }""")
    session = load(model, falls_back=True)
    assert set(session.left) == {"p", "y"}, session.left
    compare(session, model, x=random(3), scale=random(1), which=np.array(True))


def test_functions_are_inlined_with_no_warning():
    model = parse("""(float[n] x) => (float[n] y) { a = Abs(x)  y = local.Twice(a) }
      <domain: "local", opset_import: ["": 21]> Twice (v) => (w) { w = Add(v, v) }""")
    session = load(model)
    assert not session.left and len(session.parts) == 1, (session.left, session.parts)
    compare(session, model, x=random(3))


def test_strings_sequences_and_unknown_ranks():
    model = parse("""(string[2] words, float[] any) => (float[2] y, string[2] same, float[] z) {
      same = Identity(words)  x = Cast<to = 1>(words)  a = Neg(x)
      list = SequenceConstruct(a, a)  zero = Constant<value = int64 {0}>()
      b = SequenceAt(list, zero)  y = Exp(b)  z = Neg(any) }""")
    session = load(model, falls_back=True)
    assert "its rank is not known" in session.left["z"], session.left
    assert "a" not in session.left, session.left
    compare(session, model, words=np.array(["1.5", "-2"], object), any=random(2, 2))


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
