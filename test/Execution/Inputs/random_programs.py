"""Random linalg and tensor IR on small tensors, with unusual maps, strides and types."""

import math
import random
from typing import NamedTuple

from random_scalars import (
    FLOATS,
    INTEGERS,
    NARROW_FLOATS,
    Body,
    Scalar,
    get_bits,
    is_float,
    pick_integer,
)

ELEMENTS = INTEGERS * 2 + FLOATS * 2 + NARROW_FLOATS
SIZES = [1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 16, 33]
MAX_ELEMENTS = 600
INTEGER_COMBINERS = "addi addi muli andi ori xori maxsi minsi maxui minui subi".split()


def join(items):
    return ", ".join(map(str, items))


class Tensor(NamedTuple):
    name: str
    shape: tuple
    element: str

    @property
    def type(self):
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"


def list_operands(tensors):
    return f"{join(x.name for x in tensors)} : {join(x.type for x in tensors)}"


def name_loops(loops):
    return [f"d{loop}" for loop in loops]


def format_map(count, indices):
    return f"affine_map<({join(name_loops(range(count)))}) -> ({join(indices)})>"


class Program:
    """All its names hold the seed, so that several programs can share a function."""

    def __init__(self, seed):
        self.seed, self.rng, self.names = seed, random.Random(seed), 0
        self.lines, self.inputs = [], {}
        # A program of constants alone is computed at compile time.
        self.constant_share = self.rng.choice([0.2] * 7 + [1])
        self.live = [self.make_data(self.pick_shape())]
        for _ in range(self.rng.randint(1, 4)):
            x = self.live[-1] if self.rng.random() < 0.85 else self.rng.choice(self.live)
            if 0 < math.prod(x.shape) <= MAX_ELEMENTS and len(x.shape) <= 4:
                self.live.append(self.rng.choice(STEPS if x.shape else ON_RANK_0)(self, x))
        text = "\n".join(self.lines)
        self.results = [x for x in self.live[1:] if text.count(x.name) == 1]

    def make_name(self):
        self.names += 1
        return f"%p{self.seed}_{self.names}_"

    def add(self, text, shape, element):
        """`$` in `text` stands for the result's type."""
        value = Tensor(self.make_name(), tuple(shape), element)
        self.lines.append(f"{value.name} = {text.replace('$', value.type)}")
        return value

    def add_scalar(self, element, value=None):
        body = Body(self)
        scalar = body.constant(element, value)
        self.lines += body.lines
        return scalar

    def pick_shape(self):
        shape = self.rng.choices(SIZES, k=self.rng.choice([0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4]))
        return shape if math.prod(shape) <= MAX_ELEMENTS // 2 else self.pick_shape()

    def make_empty(self, shape, element):
        return self.add("tensor.empty() : $", shape, element)

    def make_filled(self, shape, element, value=None):
        scalar, empty = self.add_scalar(element, value), self.make_empty(shape, element)
        text = f"linalg.fill ins({scalar.name} : {element}) outs({empty.name} : $) -> $"
        return self.add(text, shape, element)

    def make_data(self, shape, element=None, small=False):
        """An argument or a constant. `small` floats are whole numbers from -2 to 2."""
        rng, element = self.rng, element or self.rng.choice(ELEMENTS)
        small |= element in NARROW_FLOATS

        def pick():
            if not is_float(element):
                return pick_integer(rng, element)
            return float(rng.randint(-2, 2) if small or rng.random() < 0.3 else rng.uniform(-9, 9))

        def nest(shape):
            return [nest(shape[1:]) for _ in range(shape[0])] if shape else pick()

        if 0 in shape:
            return self.make_empty(shape, element)
        if rng.random() >= self.constant_share:
            value = Tensor(self.make_name(), tuple(shape), element)
            self.inputs[value] = [pick() for _ in range(math.prod(shape))]
            return value
        values = pick() if rng.random() < 0.2 else nest(shape)
        return self.add(f"arith.constant dense<{values}> : $", shape, element)

    def add_generic(self, sizes, inputs, inits, build, reduced=()):
        """Operands are pairs of a tensor and its indices. `build` takes the body and the
        operands' elements, and gives what to yield."""
        tensors = [tensor for tensor, _ in inputs + inits]
        elements = [Scalar(self.make_name(), tensor.element) for tensor in tensors]
        body = Body(self, elements[: len(inputs)])
        yielded = build(body, *elements)
        maps = join(format_map(len(sizes), indices) for _, indices in inputs + inits)
        kinds = join('"reduction"' if d in reduced else '"parallel"' for d in range(len(sizes)))
        results = [tensor._replace(name=self.make_name()) for tensor, _ in inits]
        self.lines.append(
            f"{join(x.name for x in results)} = linalg.generic "
            f"{{indexing_maps = [{maps}], iterator_types = [{kinds}]}}\n"
            + (f"  ins({list_operands(tensors[: len(inputs)])})" if inputs else "")
            + f"  outs({list_operands(tensors[len(inputs) :])}) {{\n"
            f"^bb0({join(f'{name}: {element}' for name, element in elements)}):\n"
            f"{body.finish('linalg.yield', *yielded)}}} -> ({join(x.type for x in results)})"
        )
        self.live += results[:-1]
        return results[-1]

    def convert(self, x, element):
        """`x` in another type, and small if that is a float."""
        if x.element == element and not is_float(element):
            return x
        loops = name_loops(range(len(x.shape)))
        return self.add_generic(
            x.shape,
            [(x, loops)],
            [(self.make_empty(x.shape, element), loops)],
            lambda b, a, _: [(b.make_small if is_float(element) else b.convert)(a, element)],
        )

    def pick_index(self, sizes, loop, divides=True):
        """An index that moves with `loop`, and the size of a dimension that holds it."""
        rng, d, last = self.rng, f"d{loop}", max(sizes[loop] - 1, 0)
        step, offset, other = rng.randint(1, 3), rng.randint(0, 2), rng.randrange(len(sizes))
        if rng.random() < 0.4:
            return d, sizes[loop]
        choices = [
            (f"{d} * {step} + {offset + 1}", last * step + offset + 1),
            (f"{last * step + offset} - {d} * {step}", last * step + offset),
            (f"{d} * {step} + d{other}", last * step + max(sizes[other] - 1, 0)),
            (offset, offset),
        ]
        if divides:
            choices += [
                (f"({d} + {offset}) floordiv {step + 1}", (last + offset) // (step + 1)),
                (f"{d} ceildiv {step + 1}", (last + step) // (step + 1)),
                (f"({d} * {rng.choice([-3, 5, 1103515245])} + {offset}) mod 7", 6),
            ]
        index, greatest = rng.choice(choices)
        return index, greatest + rng.randint(1, 2)

    def pick_operand(self, sizes, loops=None, element=None, small=False, divides=True):
        """New data, and indices that read it along `loops`, or along any."""
        chosen = loops
        if loops is None:
            chosen = self.rng.choices(range(len(sizes)), k=self.rng.randint(0, min(len(sizes), 3)))
        pairs = [self.pick_index(sizes, loop, divides) for loop in chosen]
        shape = [size for _, size in pairs]
        if math.prod(shape) > 4 * MAX_ELEMENTS:
            return self.pick_operand(sizes, chosen[1:], element, small, divides)
        return self.make_data(shape, element, small), [index for index, _ in pairs]

    def pick_slice(self, shape):
        """The text of a slice of `shape`, and the shape of its type."""
        offsets, sizes, strides = [], [], []
        for extent in shape:
            first, stride = self.rng.randrange(extent), self.rng.choice([1, 1, 2, 3, -1, -1, -2])
            most = len(range(first, extent if stride > 0 else -1, stride))
            offsets.append(first)
            sizes.append(self.rng.choice([most, self.rng.randint(1, most)]))
            strides.append(stride)
        kept = [size for size in sizes if size != 1 or self.rng.random() < 0.5]
        return f"{offsets} {sizes} {strides}", kept

    def shuffle(self, items):
        items = list(items)
        return self.rng.sample(items, len(items))


def add_position(body, rank):
    """Adds a loop's index to the pool, and gives it."""
    if rank:
        body.pool.append(body.add(f"linalg.index {body.rng.randrange(rank)} : index", "index"))
    return body.pool[-1]


def map_elements(p, x):
    """Elementwise, into a permutation of the loops."""
    rng, sizes = p.rng, [*x.shape, *p.rng.choices([1, 2, 3], k=p.rng.random() < 0.2)]
    inputs = [(x, name_loops(range(len(x.shape))))]
    inputs += [(y, inputs[0][1]) for y in p.live if y.shape == x.shape and rng.random() < 0.3]
    inputs += [p.pick_operand(sizes) for _ in range(rng.randint(0, 2))]
    inits, reads_init = [], rng.random() < 0.25
    for _ in range(rng.choice([1, 1, 1, 2])):
        order = p.shuffle(range(len(sizes))) if rng.random() < 0.5 else range(len(sizes))
        make = p.make_data if reads_init else p.make_empty
        inits.append((make([sizes[d] for d in order], rng.choice(ELEMENTS)), name_loops(order)))

    def build(body, *elements):
        body.pool += elements[len(inputs) :] * reads_init
        if rng.random() < 0.3:
            add_position(body, len(sizes))
        return [body.mix(elements[0], init.element) for init, _ in inits]

    return p.add_generic(sizes, inputs, inits, build)


def write_part(p, x):
    """A result map that leaves some of the init as it is."""
    rng, loops = p.rng, range(len(x.shape))
    reduced = [d for d in loops if rng.random() < 0.2]
    pairs = [(rng.choice([0, 0, 1]), rng.randint(2, 3))] * (rng.random() < 0.6 or not x.shape)
    kept = [d for d in loops if d not in reduced]
    for d in kept + rng.sample(kept, bool(kept) and rng.random() < 0.2):
        step, last = rng.randint(1, 2), x.shape[d] - 1
        odd = [f"d{d} * {step} + 1", f"{last * step + 1} - d{d} * {step}"]
        plain = rng.random() < 0.5
        pairs.append((f"d{d}", last + 1) if plain else (rng.choice(odd), last * step + 2))
    pairs = p.shuffle(pairs)
    if math.prod(size for _, size in pairs) > 4 * MAX_ELEMENTS:
        return map_elements(p, x)
    element = rng.choice(INTEGERS if reduced else [x.element, *ELEMENTS])
    init = p.make_data([size for _, size in pairs], element), [index for index, _ in pairs]

    def build(body, a, old):
        if reduced:
            return [body.apply("addi", old, body.convert(a, element))]
        body.pool += [old] * (rng.random() < 0.5)
        return [body.mix(a, element)]

    return p.add_generic(x.shape, [(x, name_loops(loops))], [init], build, reduced)


def reduce(p, x):
    """Any loops, by any op, into one result or two."""
    rng, sizes = p.rng, x.shape
    reduced = rng.sample(range(len(sizes)), rng.randint(1, len(sizes)))
    kept = p.shuffle(d for d in range(len(sizes)) if d not in reduced)
    inputs = [(x, name_loops(range(len(sizes))))]
    inputs += [p.pick_operand(sizes) for _ in range(rng.random() < 0.4)]
    inits, elements = [], rng.choices(INTEGERS + ["f32", "f32", "f64"], k=2)
    for element in rng.choice([elements[:1], elements[:1], elements, elements[:1] * 2]):
        shape = [sizes[d] for d in kept]
        from_data = rng.random() < 0.5
        init = p.make_data(shape, element, True) if from_data else p.make_filled(shape, element)
        inits.append((init, name_loops(kept)))

    def combine(body, a, old):
        if not is_float(old.element):
            operands = p.shuffle([old, body.mix(a, old.element)])
            return body.apply(rng.choice(INTEGER_COMBINERS), *operands)
        op = rng.choice(["addf", "addf", "maximumf", "minimumf", "maxnumf", "minnumf"])
        flags = rng.choice(["", "", "fastmath<nnan,ninf>"])
        term = body.make_small(body.mix(a, "i8"), old.element)
        return body.apply(op, *p.shuffle([old, term]), flags=flags)

    def build(body, *elements):
        if rng.random() < 0.2:
            add_position(body, len(sizes))
        return [combine(body, elements[0], old) for old in elements[len(inputs) :]]

    return p.add_generic(sizes, inputs, inits, build, reduced)


def pick_contraction_types(rng):
    """Those of the two factors and of the sum."""
    if rng.random() < 0.35:
        return [rng.choice(["f32", "f32", "f16", "bf16", "f8E4M3FN"])] * 2 + ["f32"]
    total = rng.choice(["i32"] * 5 + ["i8", "i16", "i64"])
    return [*rng.choices([e for e in INTEGERS if get_bits(e) <= get_bits(total)], k=2), total]


def contract(p, x):
    """A sum of products, of which matmuls and convolutions are special cases."""
    rng, (left, right, total) = p.rng, pick_contraction_types(p.rng)
    sizes = [*x.shape, rng.choice(SIZES[:-1]), *rng.choices([2, 3], k=rng.random() < 0.5)]
    own, added = list(range(len(x.shape))), list(range(len(x.shape), len(sizes)))
    reduced = rng.sample(own, rng.randint(1, len(own))) + added[1:]
    kept = p.shuffle(d for d in range(len(sizes)) if d not in reduced)
    first = p.convert(x, left), name_loops(own)
    if len(added) == 2:
        # The last loop slides a window along one dimension of the first operand.
        axis = rng.choice(own)
        taps = sizes[-1] = min(sizes[-1], x.shape[axis])
        step = rng.randint(1, 2)
        sizes[axis] = (x.shape[axis] - taps) // step + 1
        tap = rng.choice([f"d{added[1]}"] * 3 + [f"{taps - 1} - d{added[1]}"])
        first[1][axis] = f"d{axis} * {step} + {tap}"
    read = p.shuffle(reduced + added[:1] + [d for d in own if d in kept and rng.random() < 0.2])
    second = p.make_data([sizes[d] for d in read], right, True), name_loops(read)
    # A loop takes its size from an index that is that loop alone.
    free = [d for d in read if d in kept or f"d{d}" in first[1]]
    if free and rng.random() < 0.5:
        axis, shape = read.index(rng.choice(free)), list(second[0].shape)
        second[1][axis], shape[axis] = p.pick_index(sizes, read[axis])
        second = p.make_data(shape, right, True), second[1]
    shape = [sizes[d] for d in kept]
    init = p.make_filled(shape, total, 0) if rng.random() < 0.7 else p.make_data(shape, total, True)

    def build(body, a, b, old):
        a, b = body.convert(a, total), body.convert(b, total)
        if is_float(total):
            return [body.apply("addf", *p.shuffle([old, body.apply("mulf", a, b)]))]
        if rng.random() < 0.25:
            a = body.apply("subi", a, body.constant(total, rng.randint(-9, 120)))
        return [body.apply("addi", *p.shuffle([old, body.apply("muli", a, b)]))]

    inits = [(init, name_loops(kept))]
    return p.add_generic(sizes, p.shuffle([first, second]), inits, build, reduced)


def reshape_to(p, x, shape):
    sizes = p.add(f"arith.constant dense<{shape}> : $", [len(shape)], "i64")
    text = f"tensor.reshape {x.name}({sizes.name}) : ({x.type}, {sizes.type}) -> $"
    return p.add(text, shape, x.element)


def factorize(rng, count, rank):
    shape = []
    for _ in range(rank - 1):
        shape.append(rng.choice([size for size in range(1, count + 1) if count % size == 0]))
        count //= shape[-1]
    return rng.sample([*shape, count], rank)


def reshape(p, x):
    return reshape_to(p, x, factorize(p.rng, math.prod(x.shape), p.rng.randint(1, 4)))


def apply_named_op(p, x):
    """With the attributes that change what it computes."""
    rng, (left, right, total) = p.rng, pick_contraction_types(p.rng)
    is_matmul, n = rng.random() < 0.4, rng.choice(SIZES[:-1])
    x = reshape_to(p, p.convert(x, left), factorize(rng, math.prod(x.shape), 3 - is_matmul))
    if is_matmul:
        orders = [p.shuffle([0, 2]), p.shuffle([1, 2]), [0, 1]]
        sizes = {1: n, **dict(zip(orders[0], x.shape, strict=True))}
        maps = join(format_map(3, name_loops(order)) for order in orders)
        cast = rng.choice(["cast_signed", "cast_unsigned"])
        op = f"matmul indexing_maps = [{maps}] {{cast = #linalg.type_fn<{cast}>}}"
        other, shape = [sizes[d] for d in orders[1]], [sizes[0], n]
    else:
        (batch, width, channels), stride, dilation = x.shape, rng.randint(1, 3), rng.randint(1, 2)
        taps = rng.randint(1, min((width - 1) // dilation + 1, 4))
        shape = [batch, (width - (taps - 1) * dilation - 1) // stride + 1, channels]
        pools = ["sum", "max", "min"] + ["max_unsigned", "min_unsigned"] * (not is_float(total))
        op, other = rng.choice(
            [
                ("conv_1d_nwc_wcf", [taps, channels, n]),
                ("depthwise_conv_1d_nwc_wc", [taps, channels]),
                (f"pooling_nwc_{rng.choice(pools)}", [taps]),
            ]
        )
        shape[2] = n if len(other) == 3 else channels
        op += f" {{strides = dense<{stride}> : vector<1xi64>, "
        op += f"dilations = dense<{dilation}> : vector<1xi64>}}"
    inputs, init = list_operands([x, p.make_data(other, right, True)]), p.make_filled(shape, total)
    return p.add(f"linalg.{op} ins({inputs}) outs({init.name} : $) -> $", shape, total)


def gather(p, x):
    shape = p.pick_shape() or [3]
    inputs = [p.pick_operand(shape, element=p.rng.choice(INTEGERS))] * (p.rng.random() < 0.4)

    def build(body, *_):
        add_position(body, len(shape))
        add_position(body, len(shape))
        indices = [body.hash_index(p.rng.choice(body.pool), size).name for size in x.shape]
        return [body.add(f"tensor.extract {x.name}[{join(indices)}] : {x.type}", x.element)]

    init = p.make_empty(shape, x.element), name_loops(range(len(shape)))
    return p.add_generic(shape, inputs, [init], build)


def capture_element(p, x):
    """One element of `x`, taken outside the generic that uses it."""
    indices = [p.add_scalar("index", p.rng.randrange(size)).name for size in x.shape]
    scalar = Scalar(p.make_name(), x.element)
    p.lines.append(f"{scalar.name} = tensor.extract {x.name}[{join(indices)}] : {x.type}")
    y = p.rng.choice(p.live)
    loops = name_loops(range(len(y.shape)))

    def build(body, a, _):
        op = "subf" if is_float(x.element) else "subi"
        return [body.apply(op, scalar, body.convert(a, x.element))]

    return p.add_generic(y.shape, [(y, loops)], [(p.make_empty(y.shape, x.element), loops)], build)


def extract_slice(p, x):
    text, shape = p.pick_slice(x.shape)
    return p.add(f"tensor.extract_slice {x.name}{text} : {x.type} to $", shape, x.element)


def insert_slice(p, x):
    text, shape = p.pick_slice(x.shape)
    part = p.make_data(shape, x.element)
    text = f"tensor.insert_slice {part.name} into {x.name}{text} : {part.type} into $"
    return p.add(text, x.shape, x.element)


def pad(p, x):
    """Negative amounts crop, and the padding may depend on its position."""
    rng = p.rng
    low = [rng.choice([0, 0, 1, 2, -(size > 1)]) for size in x.shape]
    high = [rng.choice([0, 0, 1, 3, -(size > 2)]) for size in x.shape]
    indices = [Scalar(p.make_name(), "index") for _ in x.shape]
    body, kind = Body(p, indices), rng.random()
    if kind < 0.2:
        value = body.mix(rng.choice(indices), x.element)
    else:
        value = (body.constant if kind < 0.5 else p.add_scalar)(x.element, rng.choice([0, None]))
    region = f"^bb0({join(f'{index.name}: index' for index in indices)}):\n"
    region += body.finish("tensor.yield", value)
    shape = map(sum, zip(x.shape, low, high, strict=True))
    text = f"tensor.pad {x.name} low{low} high{high} {{\n{region}}} : {x.type} to $"
    return p.add(text, shape, x.element)


def concatenate(p, x):
    axis, parts = p.rng.randrange(len(x.shape)), [x]
    for size in p.rng.choices([0, 1, 1, 2, 3, 4], k=p.rng.randint(1, 2)):
        parts.append(p.make_data([*x.shape[:axis], size, *x.shape[axis + 1 :]], x.element))
    parts, shape = p.shuffle(parts), list(x.shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    names, types = list_operands(parts).split(" : ")
    return p.add(f"tensor.concat dim({axis}) {names} : ({types}) -> $", shape, x.element)


ON_RANK_0 = [map_elements, write_part, gather, capture_element, reshape]
STEPS = [*ON_RANK_0, map_elements, map_elements, reduce, reduce, contract, contract]
STEPS += [apply_named_op, extract_slice, insert_slice, pad, pad, concatenate]


def format_module(programs):
    inputs = [x for program in programs for x in program.inputs]
    results = [x for program in programs for x in program.results]
    return "\n".join(
        [
            f"func.func @main({join(f'{x.name}: {x.type}' for x in inputs)})",
            f"    -> ({join(x.type for x in results)}) {{",
            *(line for program in programs for line in program.lines),
            f"return {list_operands(results)}",
            "}\n",
        ]
    )
