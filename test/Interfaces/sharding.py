# The shards of a partitioned function, run side by side, give the bits of the whole.
# RUN: %python %s %t %runner_utils

import re

from cases import Case, attention, check_structure, compare, get_functions, op, opt, tensor

DEVICES = 2
cases, splits = [], {}


def add(name, arguments, body, result, split, has=(), lacks=()):
    """`split` gives the dimension that is split, or None, of some arguments and of the result."""
    cases.append(Case(name, arguments, body, result, has=list(has), lacks=list(lacks)))
    splits[name] = split


def annotate(case):
    def shard(value, source, spec, dim):
        axes = "[]" if dim is None else ", ".join(["[]"] * dim + ["[0]"])
        return (
            f"%{value}_axes = shard.sharding @grid split_axes = [{axes}] : !shard.sharding\n"
            f"%{value} = shard.shard %{source} to %{value}_axes : {tensor(spec)}\n"
        )

    head, _, body = case.get_function().partition("\n")
    for name, spec in case.get_specs().items():
        if name in splits[case.name]:
            head = head.replace(f"%{name}:", f"%{name}_whole:")
            body = shard(name, f"{name}_whole", spec, splits[case.name][name]) + body
    result = shard("split", "result", case.result, splits[case.name]["result"])
    return head + "\n" + body.replace("return %result", result + "return %split")


def get_shape(type):
    return re.findall(r"(\d+|\?)x", type)


def take_part(name, source, whole, part, device):
    """The device's part of `source`, which may be all of it."""
    sizes = get_shape(part)
    if whole == part:
        return f"{name} = tensor.cast {source} : {whole} to {part}\n"
    offsets = [int(size) * device * (size != all) for size, all in zip(sizes, get_shape(whole))]
    return (
        f"{name} = tensor.extract_slice {source}{offsets} [{', '.join(sizes)}] "
        f"{[1] * len(sizes)} : {whole} to {part}\n"
    )


def join(name, sources, part, whole):
    if whole == part:
        return f"{name} = tensor.cast {sources[-1]} : {part} to {whole}\n"
    dim = [size != all for size, all in zip(get_shape(part), get_shape(whole))].index(True)
    types = ", ".join([part] * DEVICES)
    return f"{name} = tensor.concat dim({dim}) {', '.join(sources)} : ({types}) -> {whole}\n"


def simulate(case, text):
    """A function of the whole tensors that runs each line of `text` for each device in turn."""
    head, *lines, last, _ = text.splitlines()
    specs = case.get_specs()
    body = "".join(
        take_part(f"%v{device}_arg{i}", f"%{name}", tensor(spec), part, device)
        for i, ((name, spec), part) in enumerate(
            zip(specs.items(), re.findall("tensor<.*?>", head))
        )
        for device in range(DEVICES)
    )
    for step in re.split(r"\n(?=    [%a-z])", "\n".join(lines)):
        copies = [step.replace("%", f"%v{device}_") for device in range(DEVICES)]
        collective = re.search(r"shard\.(all_\w+).*: (.*) -> (.*)", step)
        if not collective:
            body += "\n".join(copies) + "\n"
            continue
        kind, source, result = collective.groups()
        names, sources = zip(*(re.findall(r"%[\w#]+", copy) for copy in copies))
        for device, name in enumerate(names):
            if kind == "all_gather":
                body += join(name, sources, source, result)
            elif kind == "all_slice":
                body += take_part(name, sources[device], source, result, device)
            else:
                assert kind == "all_reduce"
                reduction = re.search(r"reduction = +(\w+)", step)
                body += (
                    f"{name}_empty = tensor.empty() : {result}\n"
                    f"{name} = linalg.{reduction.group(1) if reduction else 'add'} "
                    f"ins({', '.join(sources)} : {source}, {source}) "
                    f"outs({name}_empty : {result}) -> {result}\n"
                )
    value, part = re.search(r"%(\S+) : (.*)", last).groups()
    sources = [f"%v{device}_{value}" for device in range(DEVICES)]
    head, *_, last, end = case.get_function().splitlines()
    return "\n".join([head, body, join("%result", sources, part, tensor(case.result)), last, end])


# Packed weights in blocks.


def weights(name, n, k, split, **checks):
    types = {"bytes": f"{n * k // 2}xi8", "s": f"{n}x{-(-k // 4)}xf32"}
    body = f"%q = qdq.unpack %bytes : <{types['bytes']}> -> <{n}x{k}xi4>\n"
    text = "dequantize signed %q scale %s axis 1 block_size 4"
    body += op(text, types | {"q": f"{n}x{k}xi4"}, f"{n}x{k}xf32")
    add(name, types, body, f"{n}x{k}xf32", split, **checks)


LOCAL = {"lacks": [r"shard\.all"]}
weights("rows", 4, 8, {"result": 0}, has=["<8xi8>", "<2x2xf32>"], **LOCAL)
weights("rows_from_bytes", 4, 8, {"bytes": 0, "result": 0}, **LOCAL)
weights("whole_blocks", 3, 16, {"result": 1}, has=[r"<3x8xi4>, tensor<3x2xf32>"])
weights("half_blocks", 3, 12, {"result": 1}, has=[r"<3x12xi4>, tensor<3x3xf32>", "all_slice"])
weights("half_bytes", 6, 3, {"result": 0}, has=[r"unpack.*<9xi8> -> tensor<6x3xi4>"])

types = {"x": "4x6xf32", "s": "4xf32", "z": "4xi4"}
body = op("quantize unsigned %x scale %s zero_point %z axis 0", types, "4x6xi4", "q")
body += "%result = qdq.pack %q : <4x6xi4> -> <12xi8>"
add("packed_rows", types, body, "12xi8", {"x": 0, "result": 0}, has=["<2xi4>"], **LOCAL)
add("packed_columns", types, body, "12xi8", {"x": 1, "result": None}, has=["all_gather"])
types = types | {"into": "4x6xi4"}
body = op("quantize_into unsigned %x scale %s zero_point %z axis 0 outs(%into)", types, "4x6xi4")
add("destination", types, body, "4x6xi4", {"result": 1}, has=["<4x3xi4>"], **LOCAL)

types = {"x": "4x6xf32", "s": "f32", "z": "i8"}
body = "%s, %z = qdq.choose_parameters unsigned %x : (<4x6xf32>) -> (<f32>, <i8>)\n"
body += op("quantize unsigned %x scale %s zero_point %z", types, "4x6xi8")
values = [[-9.0] * 6, [1.0] * 6, [2.0] * 6, [7.0] * 6]
add("range", {"x": ("4x6xf32", values)}, body, "4x6xi8", {"x": 0, "result": 0}, has=["all_reduce"])

# Contractions.

MAP = "affine_map<(m, n, k) -> ({})>".format
types = {"a": "4x8xi8", "za": "i8", "b": "8x6xi4", "zb": "6xi4", "c": "4x6xi32"}
body = op(
    f"contract unsigned %a zero_point %za, signed %b zero_point %zb map {MAP('n')} outs(%c) "
    f"indexing_maps [{MAP('m, k')}, {MAP('k, n')}, {MAP('m, n')}]",
    types,
    "4x6xi32",
)
add("columns", types, body, "4x6xi32", {"b": 1, "result": 1}, has=["<3xi4>"], **LOCAL)
add("depth", types, body, "4x6xi32", {"a": 1, "result": None}, has=["<4x6xi4>", "all_reduce"])

types = {"x": "10xi8", "w": "2x3xi8", "c": "2x8xi32"}
body = op(
    f"contract signed %x, signed %w outs(%c) indexing_maps [{MAP('n + k')}, {MAP('m, k')}, "
    f"{MAP('m, n')}]",
    types,
    "2x8xi32",
)
add("filters", types, body, "2x8xi32", {"result": 0}, has=["<1x3xi8>"], **LOCAL)
add("window", types, body, "2x8xi32", {"result": 1}, has=["all_slice"])

# Caches.

types = {"cache": "2x4x6xi8", "rows": "2x4x2xi8", "at": ("2xi64", [1, 3])}
body = (
    "%result = qdq.update_cache %cache with %rows at %at axis 2 : <2x4x6xi8>, <2x4x2xi8>, <2xi64>"
)
add("sequences", types, body, "2x4x6xi8", {"result": 0}, has=["<1xi64>"], **LOCAL)
add("heads", types, body, "2x4x6xi8", {"cache": 1, "result": 1}, has=["<2x2x2xi8>"], **LOCAL)
add("positions", types, body, "2x4x6xi8", {"cache": 2, "result": 2}, has=["all_gather"])

# Attention.

add("groups", *attention(), {"result": 1}, has=["<2x1x7x3xf32>"], **LOCAL)
add("shared_keys", *attention(key_heads=1), {"result": 1}, has=["<1x2x5x7xf32>"], **LOCAL)
add("batch", *attention(), {"q": 0, "result": 0}, has=["<1xi64>"], **LOCAL)
add("queries", *attention(queries="6", masks=""), {"result": 2}, **LOCAL)
add("causal_queries", *attention(queries="6"), {"result": 2}, has=["all_slice"])

module = f"shard.grid @grid(shape = {DEVICES})\n" + "".join(map(annotate, cases))
pipeline = "builtin.module(func.func(sharding-propagation,shard-partition))"
functions = get_functions(opt(module, f"--pass-pipeline={pipeline}", "--mlir-print-local-scope"))
check_structure(cases, functions)
compare(cases, {case.name: simulate(case, functions[case.name]) + "\n" for case in cases})
