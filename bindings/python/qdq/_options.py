"""The options of a compile, and their spelling as the tools' flags."""

import json
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

Path = str | os.PathLike[str]
Flag = tuple[str, str | None]
Progress = bool | Callable[[str, int, int], object] | None


class CompileOptions(TypedDict, total=False):
    """The keywords that `compile` and `Session` share. docs/Python.md explains them."""

    entry: str | None
    outputs: str | Sequence[str] | None
    constants: Mapping[str, Path | ArrayLike] | None
    dims: Mapping[str, int | tuple[int, int]] | None
    shapes: Mapping[str, Sequence[int]] | None
    state: str | Sequence[str] | Mapping[str, str] | None
    strip: bool | int | str | None
    precision: Literal["f16", "bf16"] | None
    int8_activations: bool | None
    report: bool | str | Sequence[str] | None
    tune: bool | None
    cache: bool | Path | None
    compile_threads: int | None
    progress: Progress


def _spell_numbers(separator: str, numbers: Any) -> str:
    return separator.join(str(operator.index(each)) for each in numbers)


def _spell_bool(value: object) -> str:
    if not isinstance(value, bool):
        raise TypeError(f"expected True or False, but got {value!r}")
    return str(value).lower()


def _spell_source(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return os.path.abspath(source)
    return json.dumps(np.asarray(source).tolist())


def _spell_option(name: str, value: Any) -> Iterator[Flag]:
    if name in ("dims", "shapes", "constants") and not isinstance(value, Mapping):
        raise TypeError(f"expected a dict, but got {value!r}")
    match name, value:
        case (_, None) | ("strip" | "report", False) | ("progress", _):
            pass
        case "entry", _:
            yield "entry", str(value)
        case "constants", _:
            for port, source in value.items():
                yield "constant", f"{port}={_spell_source(source)}"
        case "dims", _:
            for dim, size in value.items():
                sizes = size if isinstance(size, tuple | list) else [size]
                yield "dim", f"{dim}={_spell_numbers(':', sizes)}"
        case "shapes", _:
            for port, shape in value.items():
                yield "shape", f"{port}={_spell_numbers('x', shape)}"
        case "state", Mapping():
            yield from (("state", f"{past}={present}") for past, present in value.items())
        case "report", True:
            yield "report", "json"
        case "state" | "report" | "outputs", _:
            yield from (
                (name, str(each)) for each in ([value] if isinstance(value, str) else value)
            )
        case "strip", _:
            yield "qdq-strip", None if value is True else str(value)
        case "precision", _:
            yield "precision", str(value)
        case "int8_activations", _:
            yield "int8-activations", _spell_bool(value)
        case ("tune", _) | ("cache", bool()):
            yield name, _spell_bool(value)
        case "cache", _:
            yield from [("cache", "true"), ("cache-dir", os.fsdecode(value))]
        case "compile_threads", _:
            yield "compile-threads", str(operator.index(value))


def to_flags(options: CompileOptions) -> list[Flag]:
    flags: list[Flag] = []
    for name, value in options.items():
        if name not in CompileOptions.__annotations__:
            known = ", ".join(CompileOptions.__annotations__)
            raise TypeError(f"unknown option {name!r}; those of a compile are {known}")
        try:
            flags += _spell_option(name, value)
        except TypeError as error:
            raise TypeError(f"option {name}: {error}") from None
    return flags


def encode(text: Path) -> bytes:
    """C would silently end a text at its first null character."""
    data = os.fsencode(text)
    if b"\0" in data:
        raise ValueError(f"expected no null character, but got {text!r}")
    return data
