"""Turns the host program that IREE compiled, as printed in its `hal` dialect, into a plan."""

import re
from typing import Any

from bundles import Failure, Json, Plan

RANGE = r"\((%\S+) : !hal.buffer\)\[(%[^],]+)(?:, (%[^]]+))?\]"
TRANSFER_BLOCK = 256


def read_block_sizes(notes: str) -> dict[str, list[int]]:
    """From what `llvm-readelf --notes` printed."""
    found = re.findall(r"reqd_workgroup_size:((?:\s+- \d+)+).*?\.symbol: +'?(\S+)\.kd", notes, re.S)
    return {name: [int(size) for size in re.findall(r"\d+", sizes)] for sizes, name in found}


class Translator:
    """Follows the program in the order of its text, which has no loop around a launch.

    `is_counted` says of each launch whether it is a dispatch that every run repeats.
    `needs_host` says that the host reads values back and passes them on. A plan passes zeros
    instead, so it can be counted but not checked.
    """

    def __init__(self, plan: Plan, blocks: dict[str, list[int]], constants: list[bytes]) -> None:
        self.plan, self.blocks, self.constants = plan, blocks, constants
        self.is_counted: list[bool] = []
        self.needs_host = False
        self.globals: dict[str, Any] = {}
        self.values: dict[str, Any] = {}

    def translate(self, program: str, arguments: list[Json]) -> None:
        program = re.sub(r"\n +(?=\(%|\]\))", "", program)
        for text in re.findall(r"^  util\.(?:initializer|func).*?^  }", program, re.S | re.M):
            self.values = {f"%arg{index}": each for index, each in enumerate(arguments)}
            self.is_initializer = text.startswith("  util.initializer")
            self.results = self.find_results(text)
            for line in text.splitlines():
                self.follow(line.strip())

    def find_results(self, text: str) -> dict[str, Json]:
        """The allocations that the function returns, which become the bundle's outputs."""
        views = dict(re.findall(r"(%\S+) = hal.buffer_view.create buffer\((%\S+) ", text))
        returned = re.findall(r"%[^\s,]+", "".join(re.findall(r"util.return (.*) :", text)))
        buffers = [views[name] for name in returned if name in views]
        if len(set(buffers)) < len(buffers):
            raise Failure("the benchmark cannot wrap outputs that share an allocation")
        return dict(zip(buffers, self.plan.outputs))

    def get_numbers(self, name: str, line: str) -> list[int]:
        names = re.findall(r"%[^\s,]+", "".join(re.findall(rf" {name}\(\[?(.*?)[]):]", line)))
        if name == "constants" and self.needs_host:
            return [self.values.get(each, 0) for each in names]
        if not all(each in self.values for each in names):
            raise Failure(f"the benchmark cannot wrap a launch with computed {name}")
        return [self.values[each] for each in names]

    def get_ranges(self, line: str, length: int = 0) -> list[Json]:
        return [
            self.values[buffer]
            | {"offset": self.values[buffer]["offset"] + self.values[start]}
            | {"size": self.values[size] if size else length}
            for buffer, start, size in re.findall(RANGE, line)
        ]

    def follow(self, line: str) -> None:
        values = self.values
        name = line.partition(" = ")[0]
        if found := re.search(r"= arith.constant (-?\d+) :", line):
            values[name] = int(found[1])
        elif found := re.search(r"= hal.buffer_view.buffer<(%\S+)", line):
            values[name] = values[found[1]]
        elif found := re.search(
            r"= hal.(?:device.queue.alloca|allocator.allocate).*\{(%.*)}", line
        ):
            size = values[found[1]]
            values[name] = self.results.get(name) or self.plan.add_scratch(size)
        elif found := re.search(r"(%\S+) = hal.allocator.import.*, (%\S+)\] affinity", line):
            values[found[1]] = self.add_constant(values[found[2]])
        elif found := re.match(r"cf.cond_br %did_import\S*, (\^\w+)\((.*?) :", line):
            # The other way in copies the same constant.
            values[found[1]] = [values.get(each) for each in found[2].split(", ")]
        elif (found := re.match(r"(\^\w+)\((.*)\):", line)) and found[1] in values:
            values.update(zip(re.findall(r"%[^:]+", found[2]), values[found[1]]))
        elif found := re.match(r"util.global.store (%\S+), (@\S+) : !hal.buffer$", line):
            self.globals[found[2]] = values[found[1]]
        elif found := re.search(r"= util.global.load (?:immutable )?(@\S+) : !hal.buffer$", line):
            values[name] = self.globals[found[1]]
        elif found := re.search(r'= hal.executable.lookup.function.*::@"?([^")]+)', line):
            values[name] = found[1]
        elif re.match(r"hal.(command_buffer|device.queue).(fill|copy)", line):
            self.add_transfer(line)
        elif line.startswith("hal.command_buffer.dispatch<"):
            self.add_dispatch(line)
        elif "= hal.buffer.load<" in line:
            self.needs_host = True
        elif re.search(r"hal.(buffer.store|\S+\.(update|dispatch))", line):
            raise Failure(f"the benchmark cannot wrap `{line[:60]}`")

    def add_constant(self, size: int) -> Json:
        for index, contents in enumerate(self.constants):
            if len(contents) == size:
                return self.plan.add_weights(self.constants.pop(index))
        raise Failure(f"the benchmark cannot find a constant of {size} bytes")

    def add_transfer(self, line: str) -> None:
        ranges = self.get_ranges(line, *self.get_numbers("length", line))
        numbers = [ranges[0]["size"]]
        if found := re.search(r"pattern\((%\S+) : i(\d+)\)", line):
            bits = int(found[2])
            numbers.append(self.values[found[1]] % 2**bits * ((2**32 - 1) // (2**bits - 1)))
        kernel = "transfer_fill" if found else "transfer_copy"
        scalars = [{"type": "u32", "value": number} for number in numbers]
        grid = [-(-numbers[0] // TRANSFER_BLOCK)]
        self.plan.add_launch(kernel, grid, [TRANSFER_BLOCK], *ranges, *scalars)
        self.is_counted.append(False)

    def add_dispatch(self, line: str) -> None:
        kernel = self.values[re.findall(r"!hal.executable\)\[(%\S+)\]", line)[0]]
        scalars = [{"type": "u32", "value": n % 2**32} for n in self.get_numbers("constants", line)]
        grid = self.get_numbers("workgroups", line)
        self.plan.add_launch(kernel, grid, self.blocks[kernel], *self.get_ranges(line), *scalars)
        self.is_counted.append(not self.is_initializer)
