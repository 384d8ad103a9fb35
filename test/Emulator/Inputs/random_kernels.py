"""Generates random LLVM IR kernels whose results are fully defined, for a GPU and the host."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from wrapping import Array

GROUPS, BLOCK = 2, 80
THREADS = GROUPS * BLOCK
INTEGERS = ("i8", "i16", "i32", "i64")
FLOATS = ("half", "bfloat", "float", "double")
BITS = dict(zip(("i1", *INTEGERS, *FLOATS), (1, 8, 16, 32, 64, 16, 16, 32, 64), strict=True))
# The input holds this many values of each type, 8 bytes apart at most.
POOL = 1024
SLOT_BYTES = 64

INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = (
    "ord",
    "uno",
    *(a + b for a in "ou" for b in ("eq", "ne", "lt", "le", "gt", "ge")),
)
ATOMICS = ("add", "sub", "and", "or", "xor", "min", "max", "umin", "umax", "xchg", "uinc_wrap")


@dataclass(frozen=True)
class Type:
    element: str
    count: int = 1

    def __str__(self) -> str:
        return self.element if self.count == 1 else f"<{self.count} x {self.element}>"

    def of(self, element: str) -> "Type":
        return Type(element, self.count)

    @property
    def bits(self) -> int:
        return BITS[self.element]

    @property
    def size(self) -> int:
        return self.count * self.bits // 8

    @property
    def is_float(self) -> bool:
        return self.element in FLOATS


@dataclass(frozen=True)
class Value:
    type: Type
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def splat(kind: Type, number: float) -> Value:
    text = f"{float(number):.10e}" if kind.is_float else str(int(number))
    return Value(kind, text if kind.count == 1 else f"splat ({kind.element} {text})")


def make_input(seed: int) -> Array:
    """Ordinary values, any bit patterns and edge cases of each type. No NaN is signaling."""
    rng = np.random.default_rng(seed)
    pools = np.zeros((len(INTEGERS + FLOATS), 8 * POOL), np.uint8)
    for pool, element in zip(pools, INTEGERS + FLOATS, strict=True):
        size = 4 if element == "bfloat" else BITS[element] // 8
        values: Array = rng.integers(0, 256, POOL * size, np.uint8)
        if element in INTEGERS:
            values = values.view(f"i{size}")
            limits = np.iinfo(values.dtype)
            edges = np.array([0, 1, -1, limits.min, limits.max], values.dtype)
            ordinary = values >> rng.integers(0, 8 * size, POOL).astype(values.dtype)
        else:
            values = values.view(f"f{size}")
            values[np.isnan(values)] = np.nan
            tiny = np.finfo(values.dtype).smallest_subnormal
            edges = np.array([0, -0.0, 1, 0.5, -2.5, np.inf, -np.inf, np.nan, tiny], values.dtype)
            ordinary = (rng.normal(size=POOL) * 4.0 ** rng.integers(-1, 4, POOL)).astype(
                values.dtype
            )
        kinds = rng.choice(3, POOL, p=(0.6, 0.25, 0.15))
        values = np.choose(kinds, [ordinary, values, rng.choice(edges, POOL)])
        if element == "bfloat":
            values = values.view(np.uint16)[1::2].copy()
        pool[: values.nbytes] = values.view(np.uint8)
    return pools.ravel()


class Kernel:
    """One kernel. `outputs` lists the types that each thread stores, an array of each."""

    def __init__(self, seed: int) -> None:
        self.name = f"kernel{seed}"
        self.rng = random.Random(seed)
        self.lines: list[str] = []
        self.block = "entry"
        self.depth = 0
        self.values: list[Value] = []
        self.used: set[Value] = set()
        self.outputs: list[Type] = []
        # Few types in a kernel make for long chains, which instruction selection then combines.
        self.elements = self.rng.sample(
            [*INTEGERS, *FLOATS, "i32", "float"], self.rng.randint(1, 3)
        )
        self.counts = self.rng.choice([(1,), (1,), (1, 2), (2,), (1, 2, 4), (1, 3), (4,)])
        self.uniform_share = self.rng.choice([0.1, 0.3, 0.9, 1.0])
        self.add_steps(self.rng.randint(15, 45))
        for value in [v for v in self.values if v not in self.used or self.rng.random() < 0.1]:
            self.add_output(value)

    def emit(self, kind: Type, text: str) -> Value:
        value = Value(kind, f"%v{len(self.lines)}")
        self.lines.append(f"{value.name} = {text}")
        return value

    def start_block(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def binary(self, opcode: str, a: Value, b: Value | int) -> Value:
        b = splat(a.type, b) if isinstance(b, int) else b
        # LLVM 22 may turn 0 - x into a negation, which makes -0 of 0.
        if opcode == "fsub" and a == splat(a.type, 0):
            a, b = b, a
        return self.emit(a.type.of("i1") if "cmp" in opcode else a.type, f"{opcode} {a}, {b.name}")

    def call(self, name: str, *arguments: Value, kind: Type | None = None) -> Value:
        kind = kind or arguments[0].type
        return self.emit(kind, f"call {kind} @llvm.{name}({', '.join(map(str, arguments))})")

    def cast(self, opcode: str, a: Value, kind: Type) -> Value:
        return self.emit(kind, f"{opcode} {a} to {kind}")

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.emit(a.type, f"select {condition}, {a}, {b}")

    def hide_nan(self, a: Value) -> Value:
        """The sign and payload of a NaN are not defined, so they must not be observed."""
        if not a.type.is_float:
            return a
        return self.select(self.binary("fcmp ord", a, a), a, splat(a.type, 2))

    def offset(self, space: int, base: str, index: Value, stride: int, start: int = 0) -> str:
        total = self.binary("add", self.binary("mul", index, stride), start)
        address = f"getelementptr inbounds i8, ptr addrspace({space}) {base}, {total}"
        return f"ptr addrspace({space}) {self.emit(index.type, address).name}"

    def load(self, kind: Type) -> Value:
        is_uniform = self.rng.random() < self.uniform_share
        index = Value(Type("i32"), "%group" if is_uniform else "%thread")
        stride = min(kind.size, kind.bits // 2)
        start = (INTEGERS + FLOATS).index(kind.element) * 8 * POOL
        start += self.rng.randrange(64) * stride
        space, base = (7, "%buffer") if self.rng.random() < 0.1 else (1, "%in")
        pointer = self.offset(space, base, index, stride, start)

        return self.emit(kind, f"load {kind}, {pointer}, align {stride & -stride}")

    def add_output(self, value: Value) -> None:
        start = THREADS * sum(kind.size for kind in self.outputs)
        pointer = self.offset(1, "%out", Value(Type("i32"), "%thread"), value.type.size, start)
        self.lines.append(f"store {value}, {pointer}, align {value.type.size & -value.type.size}")
        self.outputs.append(value.type)

    def choose_type(self) -> Type:
        return Type(self.rng.choice(self.elements), self.rng.choice(self.counts))

    def pick(self, kind: Type) -> Value:
        candidates = [value for value in self.values if value.type == kind]
        if not candidates or self.rng.random() < 0.15:
            candidates = [self.load(kind)]
            self.values += candidates
        value = self.rng.choice(candidates[-self.rng.choice([1, 3, 99]) :])
        self.used.add(value)
        return value

    def pick_operand(self, kind: Type) -> Value:
        """Favours what folds into an instruction: constants, negation and absolute values."""
        roll = self.rng.random()
        if roll < 0.2 and kind.is_float:
            return splat(kind, self.rng.choice([0, 0.5, 1, -1, 2, -4, 3, 0.375, 255, -100]))
        if roll < 0.25 and not kind.is_float:
            numbers = [1, -1, 3, 8, 16, -16, 64, 100, 0xFF, 0xFF00, 0xFFFF, 0xFFFFFF, 1 << 31]
            number = self.rng.choice([*numbers, self.rng.getrandbits(kind.bits)])
            half = 1 << (kind.bits - 1)
            return splat(kind, (number + half) % (2 * half) - half)
        value = self.pick(kind)
        if kind.is_float and roll < 0.35:
            value = self.call("fabs", value)
        if kind.is_float and 0.3 < roll < 0.45:
            value = self.emit(kind, f"fneg {value}")
        return value

    def condition(self, count: int = 1) -> Value:
        kind = Type(self.rng.choice(self.elements), count)
        a, b = self.pick(kind), self.pick_operand(kind)
        if kind.is_float and self.rng.random() < 0.15:
            # The two kinds of NaN go together.
            classes = self.rng.getrandbits(8) << 2 | self.rng.choice([0, 3])
            result = self.call("is.fpclass", a, splat(Type("i32"), classes), kind=kind.of("i1"))
        elif kind.is_float:
            result = self.binary(f"fcmp {self.rng.choice(FLOAT_PREDICATES)}", a, b)
        else:
            result = self.binary(f"icmp {self.rng.choice(INTEGER_PREDICATES)}", a, b)
        if self.rng.random() < 0.2:
            return self.binary(self.rng.choice(["and", "or", "xor"]), result, self.condition(count))
        return result

    def integer_step(self, kind: Type) -> Value:
        choose = self.rng.choice
        a, b = self.pick(kind), self.pick_operand(kind)
        amount = choose([self.rng.randrange(kind.bits), kind.bits // 2, 8 % kind.bits])

        def shift() -> Value:
            by = choose([amount, self.binary("and", b, kind.bits - 1)])
            return self.binary(choose(["shl", "lshr", "ashr"]), a, by)

        def divide() -> Value:
            is_unsafe = self.binary("icmp ult", self.binary("add", b, 1), 2)
            divisor = self.select(is_unsafe, splat(kind, 7), b)
            return self.binary(choose(["udiv", "sdiv", "urem", "srem"]), a, divisor)

        def multiply_narrow() -> Value:
            opcode, unused = choose(["lshr", "ashr"]), choose([kind.bits // 4, kind.bits // 2])
            x, y = (self.binary(opcode, self.binary("shl", v, unused), unused) for v in (a, b))
            return self.binary("add", self.binary("mul", x, y), self.pick(kind))

        def order() -> Value:
            sign = choose("su")
            first = self.call(sign + choose(["min", "max"]), a, b)
            return self.call(sign + choose(["min", "max"]), first, self.pick_operand(kind))

        def add_carry() -> Value:
            carry = self.cast(choose(["zext", "sext"]), self.condition(kind.count), kind)
            return self.binary(
                choose(["add", "sub"]), self.binary(choose(["add", "sub"]), a, b), carry
            )

        steps: list[Callable[[], Value]] = [
            *[lambda: self.binary(choose(["add", "sub", "mul", "and", "or", "xor"]), a, b)] * 5,
            *[shift] * 2,
            lambda: self.binary(choose(["and", "or", "xor"]), self.binary("xor", a, -1), b),
            lambda: self.binary(choose(["and", "or", "add"]), shift(), self.pick_operand(kind)),
            lambda: self.call(choose("su") + choose(["min", "max", "add.sat", "sub.sat"]), a, b),
            lambda: self.call(choose(["ctpop", "bitreverse", "bswap"][: 2 + (kind.bits > 8)]), a),
            lambda: self.call(choose(["abs", "ctlz", "cttz"]), a, splat(Type("i1"), 0)),
            lambda: self.call(choose(["fshl", "fshr"]), a, self.pick(kind), b),
            divide if kind.count * kind.bits <= 64 else shift,
            multiply_narrow,
            order,
            add_carry,
        ]
        return choose(steps)()

    def float_step(self, kind: Type) -> Value:
        choose = self.rng.choice
        a, b = self.pick(kind), self.pick_operand(kind)

        def order() -> Value:
            suffix = choose(["num", "imum"])
            result = self.call(choose(["min", "max"]) + suffix, a, b)
            if self.rng.random() < 0.5:
                result = self.call(choose(["min", "max"]) + suffix, result, self.pick_operand(kind))
            # minnum and maxnum may return either zero.
            return self.binary("fadd", result, 0) if suffix == "num" else result

        def scale() -> Value:
            return self.call("ldexp", a, self.binary("srem", self.pick(kind.of("i32")), 300))

        steps: list[Callable[[], Value]] = [
            *[lambda: self.binary(choose(["fadd", "fsub", "fmul"]), *self.rng.sample([a, b], 2))]
            * 4,
            lambda: self.binary("fdiv", a, self.pick(kind)),
            lambda: self.call(choose(["floor", "ceil", "trunc", "roundeven", "round", "sqrt"]), a),
            lambda: self.call("copysign", a, self.hide_nan(b)),
            order,
        ]
        # LLVM rounds these twice for bfloat, and not alike on every target.
        if kind.element != "bfloat":
            steps += [lambda: self.call("fma", a, b, self.pick_operand(kind))] * 2 + [scale]
        return choose(steps)()

    def convert(self, a: Value, element: str) -> Value:
        kind = a.type.of(element)
        if a.type == kind:
            return a
        if "bfloat" in (a.type.element, element) and "float" not in (a.type.element, element):
            return self.convert(self.convert(a, "float"), element)
        widens = kind.bits > a.type.bits
        # LLVM 22 turns a truncated product into a multiply-add of +0, which loses -0.
        if a.type.element == "float" and element == "half":
            return self.binary("fadd", self.cast("fptrunc", a, kind), 0)
        if a.type.is_float and kind.is_float:
            return self.cast("fpext" if widens else "fptrunc", a, kind)
        if a.type.is_float:
            return self.call(self.rng.choice(["fptosi.sat", "fptoui.sat"]), a, kind=kind)
        if kind.is_float:
            return self.cast(self.rng.choice(["sitofp", "uitofp"]), a, kind)
        return self.cast(self.rng.choice(["sext", "zext"]) if widens else "trunc", a, kind)

    def convert_step(self, kind: Type) -> Value:
        source = kind.of(self.rng.choice([*self.elements, *INTEGERS, *FLOATS]))
        if self.rng.random() < 0.3 and kind.size % (source.bits // 8) == 0:
            source = Type(source.element, 8 * kind.size // source.bits)
            return self.hide_nan(self.cast("bitcast", self.hide_nan(self.pick(source)), kind))
        return self.convert(self.pick(source), kind.element)

    def vector_step(self, kind: Type) -> Value:
        wide = Type(kind.element, self.rng.choice([2, 4, 16 if kind.bits <= 32 else 8]))
        a = self.pick(wide) if wide.count <= 4 else self.load(wide)
        index = splat(Type("i32"), self.rng.randrange(wide.count))
        if self.rng.random() < 0.4:
            index = self.binary("and", self.pick(Type("i32")), wide.count - 1)
        if self.rng.random() < 0.4:
            a = self.emit(wide, f"insertelement {a}, {self.pick(Type(kind.element))}, {index}")
            index = self.binary("and", self.pick(Type("i32")), wide.count - 1)
        if kind.count == 1:
            return self.emit(kind, f"extractelement {a}, {index}")
        mask = ", ".join(f"i32 {self.rng.randrange(2 * wide.count)}" for _ in range(kind.count))
        return self.emit(kind, f"shufflevector {a}, {self.load(wide)}, {kind.of('i32')} <{mask}>")

    def memory_step(self, kind: Type) -> Value:
        """Passes two values through the thread's own part of LDS or scratch."""
        lane, stride = Value(Type("i32"), "%lane"), kind.size
        shared = self.offset(3, "@shared", lane, SLOT_BYTES).split()[-1]
        space, base = self.rng.choice([(3, shared), (3, shared), (5, "%private"), (0, "")])
        if space == 0:
            pointers = [
                self.emit(kind, f"addrspacecast ptr addrspace({s}) {p} to ptr").name
                for s, p in ((3, shared), (5, "%private"))
            ]
            choice = f"select {self.condition()}, ptr {pointers[0]}, ptr {pointers[1]}"
            base = self.emit(kind, choice).name
        slots = [self.offset(space, base, splat(Type("i32"), i), stride) for i in range(2)]
        # LLVM widens an atomic to a word, all of which must have been written.
        if stride == 1:
            self.lines.append(f"store volatile i32 0, {slots[0]}, align 4")
        for slot in slots:
            self.lines.append(f"store {self.pick(kind)}, {slot}, align {min(stride, 16)}")
        if space == 3 and kind.count == 1 and not kind.is_float and self.rng.random() < 0.5:
            update = f"atomicrmw {self.rng.choice(ATOMICS)} {slots[0]}, {self.pick(kind)} monotonic"
            self.values.append(self.emit(kind, update))
        which = self.offset(space, base, self.cast("zext", self.condition(), Type("i32")), stride)
        return self.emit(kind, f"load {kind}, {which}, align {min(stride, 16)}")

    def nested(self, kind: Type, *visible: Value) -> Value:
        outer = self.values
        self.values = [*outer, *visible]
        self.depth += 1
        self.add_steps(self.rng.randint(1, 4))
        result = self.float_step(kind) if kind.is_float else self.integer_step(kind)
        self.depth -= 1
        self.values = outer
        return result

    def branch_step(self, kind: Type) -> Value:
        condition, label, incoming = self.condition(), f"b{len(self.lines)}", []
        self.lines.append(f"br {condition}, label %{label}.then, label %{label}.else")
        for side in ("then", "else"):
            self.start_block(f"{label}.{side}")
            incoming.append(f"[{self.nested(kind).name}, %{self.block}]")
            self.lines.append(f"br label %{label}.end")
        self.start_block(f"{label}.end")
        return self.emit(kind, f"phi {kind} {', '.join(incoming)}")

    def loop_step(self, kind: Type) -> Value:
        limit, first = self.binary("and", self.pick(Type("i32")), 3), self.pick(kind)
        label, before = f"b{len(self.lines)}", self.block
        self.lines.append(f"br label %{label}")
        self.start_block(label)
        position = len(self.lines)
        counter, carried = self.emit(Type("i32"), "phi i32"), self.emit(kind, f"phi {kind}")
        result, following = self.nested(kind, carried), self.binary("add", counter, 1)
        self.lines[position] += f" [0, %{before}], [{following.name}, %{self.block}]"
        self.lines[position + 1] += f" [{first.name}, %{before}], [{result.name}, %{self.block}]"
        again = self.binary("icmp ult", counter, limit)
        self.lines.append(f"br {again}, label %{label}, label %{label}.end")
        self.start_block(f"{label}.end")
        return result

    def select_step(self, kind: Type) -> Value:
        return self.select(self.condition(kind.count), self.pick(kind), self.pick_operand(kind))

    def add_steps(self, count: int) -> None:
        for _ in range(count):
            kind = self.choose_type()
            weights = {
                self.float_step if kind.is_float else self.integer_step: 24.0,
                self.convert_step: 5,
                self.select_step: 4,
                self.vector_step: 2,
                # LLVM widens loads of three elements to four, and nothing wrote the last.
                self.memory_step: kind.count != 3,
                self.branch_step: self.depth < 2,
                self.loop_step: 0.5 * (self.depth < 2),
            }
            (step,) = self.rng.choices(list(weights), list(weights.values()))
            value = step(kind)
            self.values.append(value)

    def for_gpu(self) -> str:
        body = "\n".join(self.lines)
        return f"""
            define amdgpu_kernel void @{self.name}(
                ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {{
            entry:
              %private = alloca [{SLOT_BYTES} x i8], align 16, addrspace(5)
              %lane = call i32 @llvm.amdgcn.workitem.id.x()
              %group = call i32 @llvm.amdgcn.workgroup.id.x()
              %first = mul i32 %group, {BLOCK}
              %thread = add i32 %first, %lane
              %buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc(
                  ptr addrspace(1) %in, i16 0, i64 {64 * POOL}, i32 {0x31027000})
              {body}
              ret void
            }}
        """

    def for_host(self) -> str:
        """A function that runs the threads one after another."""
        body = re.sub(r" addrspace\(\d\)", "", "\n".join(self.lines)).replace("%buffer", "%in")
        return f"""
            define void @{self.name}(ptr %in, ptr %out) {{
              %private = alloca [{SLOT_BYTES} x i8], align 16
              br label %entry
            entry:
              %thread = phi i32 [0, %0], [%next, %{self.block}]
              %lane = urem i32 %thread, {BLOCK}
              %group = udiv i32 %thread, {BLOCK}
              {body.replace("addrspacecast", "bitcast")}
              %next = add i32 %thread, 1
              %again = icmp ult i32 %next, {THREADS}
              br i1 %again, label %entry, label %exit
            exit:
              ret void
            }}
        """


GPU_PRELUDE = f"""
    target datalayout = "A5"
    @shared = internal addrspace(3) global [{BLOCK * SLOT_BYTES} x i8] poison, align 16
"""

# Older libgcc has no conversion to bfloat.
HOST_PRELUDE = f"""
    @shared = internal global [{BLOCK * SLOT_BYTES} x i8] zeroinitializer, align 16
    define bfloat @__truncsfbf2(float %x) {{
      %bits = bitcast float %x to i32
      %high = lshr i32 %bits, 16
      %odd = and i32 %high, 1
      %bias = add i32 %odd, 32767
      %sum = add i32 %bits, %bias
      %rounded = lshr i32 %sum, 16
      %nan = fcmp uno float %x, %x
      %chosen = select i1 %nan, i32 32704, i32 %rounded
      %narrow = trunc i32 %chosen to i16
      %result = bitcast i16 %narrow to bfloat
      ret bfloat %result
    }}
"""
