"""Random scalar code whose every result is defined, and the same on every device."""

from typing import NamedTuple

INTEGERS = ["i1", "i2", "i4", "i8", "i8", "i16", "i32", "i32", "i64"]
# No tensor has these, so they appear only within a body.
INNER_INTEGERS = ["index", "index", "i3", "i7", "i12", "i24", "i48"]
FLOATS = ["f32", "f32", "f32", "f64", "f16", "bf16"]
NARROW_FLOATS = ["f8E4M3FN", "f8E5M2", "f8E4M3FNUZ"]
ROUNDING_MODES = ["", "to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"]
INTEGER_OPS = "addi subi muli muli andi ori xori minsi maxsi minui maxui".split()
DIVISIONS = "divsi divui remsi remui floordivsi ceildivsi ceildivui".split()
FLOAT_OPS = "addf subf subf mulf divf maximumf minimumf".split()
FLOAT_FUNCTIONS = "arith.negf math.absf math.floor math.ceil math.trunc math.roundeven".split()


def is_float(element):
    return element[0] != "i"


def get_bits(element):
    if element == "index":
        return 64
    return 8 if element in NARROW_FLOATS else int(element.lstrip("bif"))


def pick_integer(rng, element):
    """Small numbers and extremes are the most likely."""
    bits = get_bits(element)
    if bits == 1:
        return rng.randint(0, 1)
    half = 1 << (bits - 1)
    choices = [rng.randint(-4, 9), rng.randrange(2 * half), 1 << rng.randrange(bits), half - 1]
    return (rng.choices(choices, [5, 3, 1, 1])[0] + half) % (2 * half) - half


class Scalar(NamedTuple):
    name: str
    element: str


class Body:
    """The ops of a region. `pool` has the values that later ops may take as operands."""

    def __init__(self, program, pool=()):
        self.program, self.rng, self.lines, self.pool = program, program.rng, [], list(pool)

    def add(self, text, element):
        value = Scalar(self.program.make_name(), element)
        self.lines.append(f"{value.name} = {text}")
        return value

    def constant(self, element, value=None):
        if is_float(element):
            value = float(self.rng.randint(-6, 6) / 2 if value is None else value)
        elif value is None:
            value = pick_integer(self.rng, element)
        return self.add(f"arith.constant {value} : {element}", element)

    def apply(self, op, *operands, flags=""):
        element = operands[0].element
        names = ", ".join(operand.name for operand in operands)
        return self.add(
            f"{op if '.' in op else 'arith.' + op} {names} {flags} : {element}", element
        )

    def cast(self, op, x, element, mode=""):
        return self.add(f"arith.{op} {x.name} {mode} : {x.element} to {element}", element)

    def compare(self, test, x, y):
        op = "cmpf" if is_float(x.element) else "cmpi"
        return self.add(f"arith.{op} {test}, {x.name}, {y.name} : {x.element}", "i1")

    def select(self, condition, x, y):
        return self.add(
            f"arith.select {condition.name}, {x.name}, {y.name} : {x.element}", x.element
        )

    def convert(self, x, element):
        if x.element == element:
            return x
        sign, widens = self.rng.choice("su"), get_bits(x.element) < get_bits(element)
        if is_float(x.element) and is_float(element):
            if get_bits(x.element) == get_bits(element):
                return self.convert(self.cast("extf", x, "f32"), element)
            if widens:
                return self.cast("extf", x, element)
            return self.cast("truncf", x, element, self.rng.choice(ROUNDING_MODES))
        if is_float(x.element):
            x = self.convert(x, "f32")
            fits = self.compare("olt", self.apply("math.absf", x), self.constant("f32", 2**30))
            x = self.select(fits, x, self.constant("f32"))
            return self.convert(self.cast("fptosi", x, "i32"), element)
        if is_float(element):
            # Some devices round twice on the way from a wide integer to a short float.
            if x.element == "index" or get_bits(element) < 32 and get_bits(x.element) > 16:
                x = self.convert(x, "i16")
            return self.cast(f"{sign}itofp", x, element)
        if "index" in (x.element, element):
            return self.cast("index_cast" if sign == "s" else "index_castui", x, element)
        return self.cast(f"ext{sign}i" if widens else "trunci", x, element)

    def make_small(self, x, element):
        """A whole number from -2 to 1, of which float sums are exact in any order."""
        return self.cast("sitofp", self.convert(x, "i2"), element)

    def pick(self, element):
        if not self.pool or self.rng.random() < 0.3:
            return self.constant(element)
        return self.convert(self.rng.choice(self.pool), element)

    def step(self, x):
        rng, element, kind = self.rng, x.element, self.rng.random()
        if kind < 0.25:
            return self.convert(x, rng.choice(INTEGERS + INNER_INTEGERS + FLOATS + NARROW_FLOATS))
        if kind < 0.35:
            tests = "olt oge une ueq" if is_float(element) else "slt sge ult ugt eq ne"
            condition = self.compare(rng.choice(tests.split()), x, self.pick(element))
            return self.select(condition, self.pick(element), x)
        if is_float(element):
            if kind < 0.38:
                low, high = self.constant(element, -1), self.constant(element, 2)
                bounds = f"[{low.name}, {high.name}]"
                return self.add(f"math.clampf {x.name} to {bounds} : {element}", element)
            if kind < 0.5:
                return self.apply(rng.choice(FLOAT_FUNCTIONS), x)
            return self.apply(rng.choice(FLOAT_OPS), *rng.sample([x, self.pick(element)], 2))
        bits = get_bits(element)
        if kind < 0.55 and bits > 2:
            largest = self.constant(element, rng.randint(1, min(2 ** (bits - 1) - 1, 20)))
            divisor = self.apply("andi", self.pick(element), largest) if kind < 0.45 else largest
            if divisor is not largest:
                divisor = self.apply("maxsi", divisor, self.constant(element, 1))
            return self.apply(rng.choice(DIVISIONS), x, divisor)
        if kind < 0.63:
            distance = self.constant(element, rng.randrange(bits))
            return self.apply(rng.choice(["shli", "shrsi", "shrui"]), x, distance)
        if kind < 0.7 and element != "index":
            return self.apply(f"math.{rng.choice(['absi', 'ctlz', 'cttz', 'ctpop'])}", x)
        return self.apply(rng.choice(INTEGER_OPS), *rng.sample([x, self.pick(element)], 2))

    def mix(self, x, element):
        """A few ops on `x` and the pool, with a result of type `element`."""
        for _ in range(self.rng.choice([0, 1, 1, 2, 3, 5])):
            x = self.step(x)
            self.pool.append(x)
        return self.convert(x, element)

    def hash_index(self, x, extent):
        """An index below `extent`, by arithmetic that may wrap."""
        rng = self.rng
        x = self.convert(x, rng.choice(["i8", "i16", "i32", "i32", "i64", "index"]))
        for _ in range(rng.randint(0, 3)):
            if rng.random() < 0.3:
                x = self.convert(x, rng.choice(["i8", "i32", "i64", "index"]))
            x = self.apply(rng.choice(["addi", "subi", "muli"]), x, self.constant(x.element))
        x = self.apply("remui", x, self.constant(x.element, min(extent, 127)))
        return self.convert(x, "index")

    def finish(self, terminator, *values):
        names, types = (", ".join(part) for part in zip(*values, strict=True))
        return "".join(f"  {line}\n" for line in [*self.lines, f"{terminator} {names} : {types}"])
