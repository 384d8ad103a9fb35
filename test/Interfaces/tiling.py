# Each op in tiles, and then bufferized, gives the bits that it gave whole.
# RUN: %python %s %t %runner_utils

from cases import OP, Case, apply_patterns, attention, check, match, op, tile

DESTINATIONS = apply_patterns("qdq.add_destinations")
cases = []


def add(name, text, arguments, result, script, has=(), lacks=()):
    body = op(text, arguments, result)
    cases.append(Case(name, arguments, body, result, script, list(has), list(lacks)))


# Quantize and dequantize.


def dequantize(name, shape, blocks, size, sizes, how="for", **checks):
    arguments = {"q": f"{shape}xi4", "s": f"{blocks}xf32", "z": f"{blocks}xi4"}
    text = f"dequantize unsigned %q scale %s zero_point %z axis 1 block_size {size}"
    add(name, text, arguments, f"{shape}xf32", tile("qdq.dequantize", sizes, how), **checks)


SLICES_ONLY = {"lacks": ["linalg.generic"]}
dequantize("whole_blocks", "4x32", "4x4", 8, [2, 16], has=[r"2x16xi4>, tensor<2x2x"], **SLICES_ONLY)
dequantize("within_a_block", "4x32", "4x2", 16, [0, 4], has=["tensor<4x1xf32>"], **SLICES_ONLY)
dequantize("short_last_block", "3x21", "3x3", 8, [2, 16], "forall", **SLICES_ONLY)
dequantize("short_tile_in_block", "3x21", "3x3", 8, [0, 4], **SLICES_ONLY)
dequantize("one_block", "3x7", "3x1", 16, [0, 3], **SLICES_ONLY)
dequantize("across_blocks", "2x40", "2x5", 8, [0, 12], has=["block_size 4 "])
dequantize("prime_tiles", "2x21", "2x3", 8, [1, 5], "forall", has=["block_size 1 "])
dequantize("dynamic_blocks", "?3x?21", "?3x?3", 8, [2, 8], **SLICES_ONLY)
dequantize("dynamic_across", "?3x?21", "?3x?3", 8, [2, 6], has=["block_size 2 "])
dequantize("dynamic_tile_size", "2x?21", "2x?3", 8, [0, 4], "threads")
dequantize("idle_threads", "2x?5", "2x?3", 2, [0, 4], "threads")
add(
    "per_tensor",
    "quantize signed %x scale %s zero_point %z",
    {"x": "5x7xf32", "s": "f32", "z": "i8"},
    "5x7xi8",
    tile("qdq.quantize", [2, 3]),
)
add(
    "per_axis_fp8",
    "quantize signed %x scale %s axis 1 saturate false",
    {"x": "?5x7xf32", "s": "7xf32"},
    "?5x7xf8E5M2",
    tile("qdq.quantize", [2, 3]),
    has=["saturate false"],
)
add(
    "mxfp4_into",
    "quantize signed %x scale %s axis 0 block_size 4",
    {"x": "10x3xf32", "s": "3x3xf8E8M0FNU"},
    "10x3xf4E2M1FN",
    DESTINATIONS + tile("qdq.quantize_into", [6, 2], "forall"),
    has=["block_size 2 "],
)

# Pack and unpack.


def unpack(name, shape, sizes, how="for", element="i4", into=False, **checks):
    dims = [int(size.lstrip("?")) for size in shape.split("x")]
    count = 1
    for dim in dims:
        count *= dim
    source = f"{'?' * ('?' in shape)}{-(-count * int(element[1]) // 8)}xi8"
    dynamic = {f"n{i}": d for i, d in enumerate(dims) if shape.split("x")[i].startswith("?")}
    arguments = {"bytes": source} | {name: ("i64", size) for name, size in dynamic.items()}
    body = "".join(
        f"%{n}_i64 = tensor.extract %{n}[] : <i64>\n"
        f"%{n}_index = arith.index_cast %{n}_i64 : i64 to index\n"
        for n in dynamic
    )
    operands = f"sizes({', '.join(f'%{n}_index' for n in dynamic)})" if dynamic else ""
    result = f"{shape}x{element}"
    body += f"%result = qdq.unpack %bytes {operands} : <{source}> -> <{result}>"
    script = DESTINATIONS * into + tile("qdq.unpack" + "_into" * into, sizes, how)
    cases.append(Case(name, arguments, body, result, script, **checks))


def pack(name, source, result, size, how="for", into=False, **checks):
    script = DESTINATIONS * into + tile("qdq.pack" + "_into" * into, [size], how)
    body = f"%result = qdq.pack %q : <{source}> -> <{result}>"
    cases.append(Case(name, {"q": source}, body, result, script, **checks))


unpack("unpack_rows", "6x8", [2, 0], has=[r"qdq.unpack.*<8xi8> -> tensor<2x8x"], lacks=["expand"])
unpack("unpack_box", "6x16", [2, 4], has=[r"qdq.unpack.*<4xi8> -> tensor<2x4x"])
unpack("unpack_ragged_box", "5x3x8", [2, 2, 0], "forall", has=["qdq.unpack"])
unpack("unpack_odd_rows_in_pairs", "5x3", [2, 0], has=["qdq.unpack"])
unpack("unpack_within_a_row", "3x10", [1, 4], has=["qdq.unpack"], lacks=["expand"])
unpack("unpack_odd_rows", "5x3", [3, 0], lacks=["qdq.unpack"])
unpack("unpack_odd_columns", "4x8", [2, 3], into=True, lacks=["qdq.unpack"])
unpack("unpack_two_bits", "3x12", [2, 4], element="i2", into=True, has=["qdq.unpack_into"])
unpack("unpack_half_bytes", "3x12", [2, 2], element="i2", lacks=["qdq.unpack"])
unpack("unpack_fp4", "7", [4], element="f4E2M1FN", has=["qdq.unpack"])
unpack("unpack_dynamic_rows", "?5x8", [2, 4], has=["qdq.unpack"])
unpack("unpack_dynamic_length", "?5x?3", [2, 0], has=["qdq.unpack"])
unpack("unpack_dynamic_box", "?5x?3", [2, 2], "threads")
pack("pack_rows", "1x6x4xi4", "12xi8", 4, has=[r"qdq.pack.*<1x2x4xi4> -> tensor<4xi8>"])
pack("pack_parts_of_rows", "5x3xi4", "8xi8", 2, "forall")
pack("pack_two_bits", "7x3xi2", "6xi8", 3, into=True)
pack("pack_dynamic", "?5x?3xi4", "?8xi8", 3)

# Contractions.

MAP = "affine_map<(m, n, k) -> ({})>".format
MATMUL = (
    f"contract unsigned %a zero_point %za map {MAP('m')}, signed %b zero_point %zb map {MAP('n')} "
    f"outs(%c) indexing_maps [{MAP('m, k')}, {MAP('k, n')}, {MAP('m, n')}]"
)


def matmul(name, script, m="5", k="11", **checks):
    arguments = {"a": f"{m}x{k}xi8", "za": f"{m}xi8", "b": f"{k}x6xi4", "zb": "6xi4"}
    add(name, MATMUL, arguments | {"c": f"{m}x6xi32"}, f"{m}x6xi32", script, **checks)


def split_reduction(name, sizes, how, partials):
    return match(name) + (
        f"%fill:{partials}, %split, %merge, %loop = "
        f"transform.structured.tile_reduction_using_{how} %op by {sizes} "
        f": ({OP}) -> ({', '.join([OP] * (partials + 3))})\n"
    )


matmul("matmul", tile("qdq.contract", [2, 4, 3]), has=["qdq.contract"])
matmul("dynamic_matmul", tile("qdq.contract", [2, 4, 0], "forall"), m="?5", k="?11")
matmul(
    "partial_sums",
    split_reduction("qdq.contract", "tile_sizes = [0, 0, 4]", "for", 1),
    has=["5x6x4xi32"],
)
matmul(
    "sums_of_threads",
    split_reduction("qdq.contract", "num_threads = [0, 0, 3]", "forall", 1),
    k="?11",
    has=["5x6x3xi32"],
)
WINDOW = "affine_map<(f, o, k) -> ({})>".format
add(
    "strided_window",
    f"contract signed %x zero_point %z, signed %w outs(%c) indexing_maps "
    f"[{WINDOW('o * 3 + k * 2 + 1')}, {WINDOW('f, k')}, {WINDOW('f, o')}]",
    {"x": "19xi8", "z": "i8", "w": "2x3xi8", "c": "2x5xi64"},
    "2x5xi64",
    tile("qdq.contract", [1, 2, 2]),
)
add(
    "fp8_dot",
    "contract signed %a, signed %b outs(%c) indexing_maps "
    "[affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>]",
    {"a": "9xf8E4M3FN", "b": "9xf8E4M3FN", "c": "f32"},
    "f32",
    split_reduction("qdq.contract", "tile_sizes = [4]", "for", 1),
)

# Ranges.

for name, sizes, how in [
    ("range", "tile_sizes = [2, 3]", "for"),
    ("range_of_threads", "num_threads = [3, 0]", "forall"),
]:
    body = "%s, %z = qdq.choose_parameters unsigned %x : (<?5x7xf32>) -> (<f32>, <i8>)\n"
    types = {"x": "?5x7xf32", "s": "f32", "z": "i8"}
    body += op("quantize unsigned %x scale %s zero_point %z", types, "?5x7xi8")
    script = split_reduction("qdq.choose_parameters", sizes, how, 2)
    cases.append(Case(name, {"x": "?5x7xf32"}, body, "?5x7xi8", script, has=["scf.for"]))

# Caches. The last start is past the end.

for name, flag, sizes, rows in [
    ("cache_of_heads", "clears_tail", [2, 1, 0, 2], "?3"),
    ("cache_by_rows", "", [2, 0, 2, 0], "5"),
    ("cache_that_wraps", "wraps", [0, 0, 2, 2], "?5"),
    ("cache_with_no_rows", "clears_tail", [1, 0, 0, 0], "?0"),
]:
    cache, new = "3x2x8x3xi8", f"3x2x{rows}x3xi8"
    arguments = {"cache": cache, "rows": new, "at": ("3xi64", [0, 2, -2])}
    body = f"%result = qdq.update_cache %cache with %rows at %at axis 2 {flag} "
    body += f": <{cache}>, <{new}>, <3xi64>"
    cases.append(Case(name, arguments, body, cache, tile("qdq.update_cache", sizes)))

# Attention.

for name, sizes, how, options in [
    ("groups_of_heads", [1, 2, 2, 3], "for", {}),
    ("heads_of_a_group", [0, 2, 3, 0], "forall", {"heads": 8, "masks": "behind 2 ahead 1"}),
    ("one_key_head", [0, 3, 0, 0], "for", {"heads": 6, "key_heads": 1}),
    ("queries_from_zero", [0, 0, 2, 0], "for", {"queries": "?5", "lengths": False}),
]:
    cases.append(Case(name, *attention(**options), tile("qdq.attention", sizes, how)))

check(cases)
