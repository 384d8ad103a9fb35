"""Rewrites emitted kernels for AVX-512 or VNNI so that AVX2 can run them.

Only the intrinsics change. LLVM splits every other vector by itself.
"""

import itertools
import re

# These work within each 128 bits, so two halves give the whole. The number counts the operands.
IN_HALVES = {
    "pmaddw.d.512": ("avx2.pmadd.wd", 2),
    "pmaddubs.w.512": ("avx2.pmadd.ub.sw", 2),
    "packssdw.512": ("avx2.packssdw", 2),
    "packsswb.512": ("avx2.packsswb", 2),
    "packuswb.512": ("avx2.packuswb", 2),
    "mask.cvtps2dq.512": ("avx.cvt.ps2dq.256", 1),
}
CALL = re.compile(
    r'(%\S+) = llvm.call_intrinsic "llvm.x86.avx512.(\S+)"\((.*?)\) : \((.*?)\) -> (\S+)'
)
# An empty statement that holds a value in one register, which AVX2's may be too narrow for.
FENCE = re.compile(r'llvm.inline_asm .*"=v,0" (%\S+) : \((\S+)\) -> \S+')
NUMBERS = itertools.count()


class Writer:
    """A value is its name, its width and its element type."""

    def __init__(self):
        self.lines = []

    def add(self, text, width, element):
        name = f"%narrow{next(NUMBERS)}"
        self.lines.append(f"{name} = {text}")
        return name, width, element

    def shuffle(self, a, b, mask):
        text = f"vector.shuffle {a[0]}, {b[0]} {list(mask)} : {spell(a)}, {spell(b)}"
        return self.add(text, len(mask), a[2])

    def halve(self, a):
        return [self.shuffle(a, a, range(start, start + a[1] // 2)) for start in (0, a[1] // 2)]

    def combine(self, op, a, b):
        return self.add(f"arith.{op} {a[0]}, {b[0]} : {spell(a)}", *a[1:])

    def call(self, name, operands, width, element):
        names, types = (", ".join(map(f, operands)) for f in (lambda a: a[0], spell))
        text = f'llvm.call_intrinsic "llvm.x86.{name}"({names}) : ({types})'
        return self.add(f"{text} -> vector<{width}x{element}>", width, element)

    def call_in_halves(self, name, operands, width, element):
        parts = zip(*map(self.halve, operands))
        low, high = (self.call(name, part, width // 2, element) for part in parts)
        return self.shuffle(low, high, range(width))

    def dot(self, total, a, b, widen_a):
        a, b = (
            self.add(f"arith.{op} {x[0]} : {spell(x)} to vector<{x[1]}xi32>", x[1], "i32")
            for op, x in ((widen_a, a), ("extsi", b))
        )
        products, group = self.combine("muli", a, b), a[1] // total[1]
        for first in range(group):
            terms = self.shuffle(products, products, range(first, a[1], group))
            total = self.combine("addi", total, terms)
        return total

    def look_up(self, table, indices):
        low, high = (self.shuffle(half, half, range(16)) for half in self.halve(table))
        low, high = (
            self.call_in_halves("avx2.permps", [t, indices], 16, "f32") for t in (low, high)
        )
        eight = self.add("arith.constant dense<8> : vector<16xi32>", 16, "i32")
        bit = self.combine("andi", indices, eight)
        is_high = self.add(f"arith.cmpi eq, {bit[0]}, {eight[0]} : vector<16xi32>", 16, "i1")
        text = f"arith.select {is_high[0]}, {high[0]}, {low[0]} : vector<16xi1>, vector<16xf32>"
        return self.add(text, 16, "f32")


def spell(value):
    return f"vector<{value[1]}x{value[2]}>"


def parse(types):
    return [(int(width), element) for width, element in re.findall(r"<(\d+)x(\w+)>", types)]


def replace(match):
    result, name, names, types, result_type = match.groups()
    operands = [(each, *shape) for each, shape in zip(names.split(", "), parse(types))]
    writer = Writer()
    if name.startswith(("vpdpbusd", "vpdpwssd")):
        value = writer.dot(*operands, "extui" if "busd" in name else "extsi")
    elif name == "permvar.sf.512":
        value = writer.look_up(*operands)
    else:
        narrow, count = IN_HALVES[name]
        value = writer.call_in_halves(narrow, operands[:count], *parse(result_type)[0])
    writer.lines[-1] = writer.lines[-1].replace(value[0], result, 1)
    return "\n".join(writer.lines)


def narrow_to_avx2(text):
    text = re.sub(r'plan.target = "cpu:\w+"', 'plan.target = "cpu:avx2"', text)
    return CALL.sub(replace, FENCE.sub(r"vector.bitcast \1 : \2 to \2", text))
