"""Runs functions before and after a transformation, and compares every bit of their results.

A type such as `?5x8xi4` is `tensor<?x8xi4>`, with 5 rows when it runs. The function as written is
lowered by --convert-qdq-to-linalg. The transformed one is bufferized with its qdq ops.
"""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

OP = "!transform.any_op"
TO_LLVM = [
    "--one-shot-bufferize=bufferize-function-boundaries",
    "--convert-linalg-to-loops",
    "--scf-forall-to-for",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
random = np.random.default_rng(0)


def tensor(spec):
    return "tensor<" + re.sub(r"\?\d+", "?", spec) + ">"


def split(spec):
    *sizes, element = spec.split("x")
    return [int(size.lstrip("?")) for size in sizes], element


def get_width(element):
    return int(re.search(r"\d+", element).group())


@dataclass
class Case:
    name: str
    # From each argument's name to its type, or to its type and its elements.
    arguments: dict
    # Has `<TYPE>` for each type, and gives %result.
    body: str
    result: str
    script: str = ""
    # Regular expressions that the transformed function must have, or must lack.
    has: list = field(default_factory=list)
    lacks: list = field(default_factory=list)

    def get_specs(self):
        return {name: a if isinstance(a, str) else a[0] for name, a in self.arguments.items()}

    def get_function(self):
        arguments = ", ".join(f"%{name}: {tensor(spec)}" for name, spec in self.get_specs().items())
        body = re.sub(r"(?<![\w>])<([\w?]+)>", lambda match: tensor(match.group(1)), self.body)
        result = tensor(self.result)
        return (
            f"func.func @{self.name}({arguments}) -> {result} {{\n{body}\n"
            f"return %result : {result}\n}}\n"
        )


def op(text, arguments, result, name="result"):
    """A qdq op in the functional syntax, whose operands are all of `arguments` that it names."""
    used = [arguments[value] for value in re.findall(r"%(\w+)", text)]
    types = ", ".join(f"<{a if isinstance(a, str) else a[0]}>" for a in used)
    return f"%{name} = qdq.{text} : ({types}) -> <{result}>\n"


def create_constant(name, argument):
    spec, values = (argument, None) if isinstance(argument, str) else argument
    shape, element = split(spec)
    if values is None and element.startswith("i"):
        limit = 2 ** (min(get_width(element), 16) - 1)
        values = random.integers(-limit, limit, shape)
    elif values is None and name.startswith("s"):
        values = 2.0 ** random.integers(-3, 3, shape)
    elif values is None:
        # Sums of these are exact in any order.
        values = random.integers(-12, 13, shape) / 2
    static = tensor(spec.replace("?", ""))
    elements = np.asarray(values).tolist() if 0 not in shape else ""
    return (
        f"%{name}_static = arith.constant dense<{elements}> : {static}\n"
        f"%{name} = tensor.cast %{name}_static : {static} to {tensor(spec)}\n"
    )


def create_caller(case):
    """Prints the bits of the result."""
    shape, element = split(case.result)
    result, bits = tensor(case.result), f"i{get_width(element)}"
    words = tensor("".join(f"{size}x" for size in shape) + "i64")
    loops = ", ".join(f"d{dim}" for dim in range(len(shape)))
    identity = f"affine_map<({loops}) -> ({loops})>"
    specs = case.get_specs()
    return f"""func.func @run_{case.name}() {{
      {"".join(create_constant(*argument) for argument in case.arguments.items())}
      %result = call @{case.name}({", ".join(f"%{name}" for name in specs)})
          : ({", ".join(map(tensor, specs.values()))}) -> {result}
      %empty = tensor.empty() : {words}
      %words = linalg.generic {{indexing_maps = [{identity}, {identity}],
          iterator_types = [{", ".join(['"parallel"'] * len(shape))}]}}
          ins(%result : {result}) outs(%empty : {words}) {{
      ^bb0(%element: {element}, %ignored: i64):
        %bits = arith.bitcast %element : {element} to {bits}
        %word = arith.{"extui" if bits != "i64" else "bitcast"} %bits : {bits} to i64
        linalg.yield %word : i64
      }} -> {words}
      %unranked = tensor.cast %words : {words} to tensor<*xi64>
      call @printMemrefI64(%unranked) : (tensor<*xi64>) -> ()
      return
    }}\n"""


def opt(text, *flags):
    return subprocess.run(
        ["qdq-opt", *flags], input=text, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def transform(cases):
    """Gives the functions after their scripts, in each of which %f is the function."""
    steps = "".join(
        f"""%f{i} = transform.structured.match ops{{["func.func"]}}
                attributes {{sym_name = "{case.name}"}} in %root : ({OP}) -> {OP}
            transform.sequence %f{i} : {OP} failures(propagate) {{
            ^bb0(%f: {OP}):
              {case.script}
              transform.apply_dce to %f : {OP}
            }}\n"""
        for i, case in enumerate(cases)
    )
    module = f"""module attributes {{transform.with_named_sequence}} {{
      {"".join(case.get_function() for case in cases)}
      transform.named_sequence @__transform_main(%root: {OP}) {{ {steps} transform.yield }}
    }}"""
    return opt(module, "--transform-interpreter", "--mlir-print-local-scope")


def get_functions(module):
    return {
        match.group(1): match.group(0) + "\n"
        for match in re.finditer(r"^  func\.func @(\w+).*?^  }$", module, re.M | re.S)
    }


def check_structure(cases, functions):
    for case in cases:
        text = functions[case.name]
        for pattern in case.has + case.lacks:
            if bool(re.search(pattern, text)) != (pattern in case.has):
                sys.exit(f"{case.name} is wrong about '{pattern}':\n{text}")


def compare(cases, functions):
    """`functions` has the text of each case's transformed function."""
    folder, utils = Path(sys.argv[1]), sys.argv[2]
    libraries = f"-shared-libs={utils},{utils.replace('_runner', '_c_runner')}"
    folder.mkdir(parents=True, exist_ok=True)
    calls = "".join(f"call @run_{case.name}() : () -> ()\n" for case in cases)
    rest = "func.func private @printMemrefI64(tensor<*xi64>)\n"
    rest += "".join(map(create_caller, cases)) + f"func.func @main() {{\n{calls}return\n}}\n"

    def run(name, text, *flags):
        (folder / f"{name}.mlir").write_text(text + rest)
        printed = subprocess.run(
            ["mlir-runner", "-O0", "-entry-point-result=void", libraries],
            input=opt(text + rest, *flags, *TO_LLVM),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
        return [part.partition("data =")[2] for part in printed.split("Unranked Memref")[1:]]

    written = "".join(case.get_function() for case in cases)
    expected = run("written", written, "--convert-qdq-to-linalg")
    found = run("transformed", "".join(functions[case.name] for case in cases))
    for case, want, got in zip(cases, expected, found, strict=True):
        if want != got:
            sys.exit(f"{case.name} gave {got}\nbut should give {want}\n{functions[case.name]}")


def check(cases):
    functions = get_functions(transform(cases))
    check_structure(cases, functions)
    compare(cases, functions)


def match(name, handle="op"):
    return f'%{handle} = transform.structured.match ops{{["{name}"]}} in %f : ({OP}) -> {OP}\n'


def tile(name, sizes, how="for"):
    """Tiles the op `name`, and gives %tiled and the loops: %loop, %loop1, and so on."""
    count = sum(size != 0 for size in sizes) if how == "for" else 1
    loops = ", ".join(f"%loop{i or ''}" for i in range(count))
    kind = "tile_using_for" if how == "for" else "tile_using_forall"
    return match(name) + (
        f"%tiled, {loops} = transform.structured.{kind} %op "
        f"{'num_threads' if how == 'threads' else 'tile_sizes'} {sizes} "
        f": ({OP}) -> ({', '.join([OP] * (count + 1))})\n"
    )


def apply_patterns(*names):
    patterns = "\n".join(f"transform.apply_patterns.{name}" for name in names)
    return f"transform.apply_patterns to %f {{\n{patterns}\n}} : {OP}\n"


def attention(heads=4, key_heads=2, queries="5", masks="ahead 0", lengths=True, query="q"):
    """The arguments, the text and the result's type of an op with sinks and a bias."""
    result = f"2x{heads}x{queries}x4xf32"
    arguments = {
        "q": f"2x{heads}x{queries}x3xf32",
        "k": f"2x{key_heads}x7x3xf32",
        "v": f"2x{key_heads}x7x4xf32",
        "drains": f"{heads}xf32",
        "bias": f"1x{heads}x{queries}x7xf32",
        "init": result,
    }
    if lengths:
        arguments |= {"live": ("2xi64", [7, 4]), "past": ("2xi64", [2, 1])}
    text = (
        f"attention %{query}, %k, %v scale 0.125 {'lengths(%live) starts(%past)' * lengths} "
        f"{masks} sinks(%drains) ins(%bias) outs(%init)"
    )
    body = """{
      ^bb0(%score: f32, %term: f32):
        %sum = arith.addf %score, %term : f32
        qdq.yield %sum : f32
    }"""
    return arguments, op(text, arguments | {query: arguments["q"]}, result) + body, result
