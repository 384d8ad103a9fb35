# Producers and consumers move into tiled loops, take only slices, and give the same bits.
# RUN: %python %s %t %runner_utils

from cases import OP, Case, attention, check, match, op, tile

cases = []


def fuse_producers(*names):
    script, loop = "", "%loop"
    for i, name in enumerate(names):
        script += match(name, f"producer{i}") + (
            f"%fused{i}, %with{i} = transform.structured.fuse_into_containing_op %producer{i} "
            f"into {loop} : ({OP}, {OP}) -> ({OP}, {OP})\n"
        )
        loop = f"%with{i}"
    return script


def fuse_consumers(*names):
    script, loop = "", "%loop"
    for i, name in enumerate(names):
        script += match(name, f"consumer{i}") + (
            f"%tile{i}, %with{i} = transform.qdq.fuse_consumer %consumer{i} "
            f"into {loop} : ({OP}, {OP}) -> ({OP}, {OP})\n"
        )
        loop = f"%with{i}"
    return script


def add(name, arguments, body, result, script, has=()):
    """No qdq op may be left outside the loops."""
    cases.append(Case(name, arguments, body, result, script, list(has), [r"\n    %\w+ = qdq\."]))


# A float matmul of packed weights in blocks.


def weight_only(name, script, m="4", n=6, k=32, has=()):
    blocks = f"{n}x{-(-k // 8)}"
    types = {"x": f"{m}x{k}xf32", "bytes": f"{-(-n * k // 2)}xi8", "s": f"{blocks}xf32"}
    types |= {"zeros": f"{-(-n * -(-k // 8) // 2)}xi8", "c": f"{m}x{n}xf32"}
    inner = types | {"q": f"{n}x{k}xi4", "z": f"{blocks}xi4"}
    body = f"""%q = qdq.unpack %bytes : <{types["bytes"]}> -> <{inner["q"]}>
      %z = qdq.unpack %zeros : <{types["zeros"]}> -> <{inner["z"]}>
      {
        op(
            "dequantize unsigned %q scale %s zero_point %z axis 1 block_size 8",
            inner,
            f"{n}x{k}xf32",
            "w",
        )
    }
      %result = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
          ins(%x, %w : <{types["x"]}>, <{n}x{k}xf32>) outs(%c : <{types["c"]}>) -> <{types["c"]}>
    """
    add(name, types, body, types["c"], script, has)


def fuse_greedily(name, sizes):
    loops = sum(size != 0 for size in sizes)
    return match(name) + (
        f"%tiled, %loops:{loops} = transform.structured.fuse %op tile_sizes {sizes} "
        f": ({OP}) -> ({', '.join([OP] * (loops + 1))})\n"
    )


WEIGHTS = fuse_producers("qdq.dequantize", "qdq.unpack")
weight_only(
    "columns",
    tile("linalg.matmul", [0, 2, 0], "forall") + WEIGHTS,
    has=["<32xi8> -> tensor<2x32xi4>", "<4xi8> -> tensor<2x4xi4>"],
)
weight_only(
    "depth", tile("linalg.matmul", [0, 0, 16]) + WEIGHTS, has=["<48xi8> -> tensor<6x16xi4>"]
)
weight_only("odd_sizes", fuse_greedily("linalg.matmul", [2, 3, 6]), m="?5", n=7, k=21)

# A quantized layer, around its contraction.

MAP = "affine_map<(m, n, k) -> ({})>".format
CONTRACT = (
    "contract signed %q, signed %w outs(%c) "
    f"indexing_maps [{MAP('m, k')}, {MAP('k, n')}, {MAP('m, n')}]"
)


def layer(name, script, m="6", n="8", packs=True, has=()):
    arguments = {"x": f"{m}x5xf32", "s": "f32", "w": f"5x{n}xi4", "c": f"{m}x{n}xi32"}
    arguments |= {"scales": f"{n}xf32", "steps": (f"{m}x2xf32", [[4096.0, 8192.0]] * int(m[-1]))}
    types = arguments | {"q": f"{m}x5xi8", "sum": arguments["c"], "y": f"{m}x{n}xf32"}
    codes = f"{m}x{n}xi4"
    body = (
        op("quantize signed %x scale %s", types, types["q"], "q")
        + op(CONTRACT, types, types["sum"], "sum")
        + op("dequantize signed %sum scale %scales axis 1", types, types["y"], "y")
        + op(
            "quantize signed %y scale %steps axis 1 block_size 4",
            types,
            codes,
            "codes" if packs else "result",
        )
    )
    result = f"{'?' * ('?' in m)}{(int(m[-1]) * int(n) + 1) // 2}xi8" if packs else codes
    body += f"%result = qdq.pack %codes : <{codes}> -> <{result}>" * packs
    add(name, arguments, body, result, script, has)


def tile_first_quantize(sizes, how):
    return (
        tile("qdq.quantize", sizes, how)
        .replace(
            "%tiled,",
            f"%first, %last = transform.split_handle %op : ({OP}) -> ({OP}, {OP})\n%tiled,",
        )
        .replace("%op tile_sizes", "%first tile_sizes")
    )


def fuse_last_quantize(script):
    """`script` would find both."""
    return script.replace(
        'ops{["qdq.quantize"]}', 'ops{["qdq.quantize"]} attributes {block_size = 4 : i64}'
    )


EPILOGUE = ("qdq.contract", "qdq.dequantize", "qdq.quantize", "qdq.pack")
ALL_CONSUMERS = fuse_last_quantize(fuse_consumers(*EPILOGUE))
layer("producers_of_bytes", fuse_greedily("qdq.pack", [8]))
layer("producers_of_odd_bytes", fuse_greedily("qdq.pack", [4]), m="5", n="7")
layer(
    "consumers",
    tile_first_quantize([2, 0], "forall") + ALL_CONSUMERS,
    has=[r"qdq.pack_into.*<2x8xi4> -> tensor<8xi8>"],
)
layer("consumers_of_odd_rows", tile_first_quantize([2, 0], "for") + ALL_CONSUMERS, m="?5", n="7")

# The consumers of a nest whose tiles cut across blocks.
layer(
    "consumers_across_blocks",
    tile("qdq.contract", [4, 3, 0]) + fuse_last_quantize(fuse_consumers(*EPILOGUE[1:3])),
    packs=False,
)
cases[-1].lacks = [r"\n    %\w+ = qdq\.de", "qdq.quantize .* block_size"]

# Loops that give parameters, bytes and rows.

COPY = "%{0} = linalg.copy ins(%{1} : <{2}>) outs(%unused : <{2}>) -> <{2}>\n".format
types = {"q": "3x10xi8", "scales": "3x3xf32", "unused": "3x3xf32"}
add(
    "consumer_of_scales",
    types,
    COPY("s", "scales", "3x3xf32")
    + op("dequantize signed %q scale %s axis 1 block_size 4", types | {"s": "3x3xf32"}, "3x10xf32"),
    "3x10xf32",
    tile("linalg.copy", [2, 2], "forall") + fuse_consumers("qdq.dequantize"),
)
add(
    "consumer_of_bytes",
    {"b": "8xi8", "unused": "8xi8"},
    COPY("bytes", "b", "8xi8") + "%result = qdq.unpack %bytes : <8xi8> -> <5x3xi4>",
    "5x3xi4",
    tile("linalg.copy", [3]) + fuse_consumers("qdq.unpack"),
)

types = {"x": "2x3x4xf32", "s": "f32", "cache": "2x6x4xi8", "at": ("2xi64", [1, 3])}
UPDATE = op("quantize signed %x scale %s", types, "2x3x4xi8", "rows") + (
    "%result = qdq.update_cache %cache with %rows at %at axis 1 : <2x6x4xi8>, <2x3x4xi8>, <2xi64>"
)
add("producer_of_rows", types, UPDATE, "2x6x4xi8", fuse_greedily("qdq.update_cache", [1, 2, 0]))
add(
    "consumer_of_rows",
    types,
    UPDATE,
    "2x6x4xi8",
    tile("qdq.quantize", [1, 0, 2], "forall") + fuse_consumers("qdq.update_cache"),
)

# Attention between a dequantize of its keys, or of its queries, and a quantize.

for name, operand, script in [
    ("producers_of_keys", "k", fuse_greedily("qdq.quantize", [1, 2, 2, 0])),
    ("consumers_of_keys", "k", tile("qdq.dequantize", [1, 1, 0, 0], "forall")),
    ("consumers_of_queries", "q", tile("qdq.dequantize", [0, 1, 2, 0], "forall")),
]:
    types, body, real = attention()
    spec = types.pop(operand)
    types |= {"codes": spec.replace("f32", "i4"), "s": ("f32", 2.0**-4)}
    result = real.replace("f32", "i8")
    body = (
        op("dequantize signed %codes scale %s", types, spec, operand)
        + body.replace("%result", "%y")
        + op("quantize signed %y scale %s", types | {"y": real}, result)
    )
    if name.startswith("consumers"):
        script += fuse_consumers("qdq.attention", "qdq.quantize")
    add(name, types, body, result, script)

check(cases)
