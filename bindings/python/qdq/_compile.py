"""Compiling, and its result."""

import json
import os
import warnings
from collections.abc import Sequence
from typing import Any, Protocol, Self, Unpack, runtime_checkable

from qdq import _compiles, _devices, _native
from qdq._errors import CompileWarning, Error
from qdq._options import CompileOptions, Flag, Path, Progress, encode, to_flags
from qdq._progress import ProgressLine


@runtime_checkable
class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


Model = Path | bytes | ModelProto


class Bundle:
    """A compiled model: kernels, weights and a launch plan. It pickles with all of those."""

    __module__ = "qdq"

    def __init__(self, native: _native.Bundle) -> None:
        self._native = native

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Maps a bundle's folder. A bundle is native code, so load only what you trust."""
        return cls(_native.Bundle.read(encode(folder)))

    def save(self, folder: Path) -> None:
        """Creates `folder`, or replaces the bundle there in one step."""
        self._native.write(encode(folder))

    @property
    def target(self) -> str:
        """As in `gfx942`, `cpu:avx2` or `gfx1100,cpu:avx2`."""
        return self._native.target

    @property
    def is_from_cache(self) -> bool:
        return self._native.is_from_cache

    @property
    def report(self) -> dict[str, Any]:
        """Each node's kernel and precision, and why anything is in float. Needs `report=True`."""
        data: dict[str, Any] = json.loads(self.format_report("json"))
        return data

    def format_report(self, format: str) -> str:
        """The text of `--report=FORMAT`, if the option `report` named that format."""
        text = self._native.get_report(format)
        if text is None:
            raise Error(f"the bundle has no such report; compile it with report={format!r}")
        return text

    def _select(self, target: str) -> Self:
        return type(self)(self._native.select(encode(target)))

    def __getstate__(self) -> bytes:
        return self._native.pack()

    def __setstate__(self, packed: bytes) -> None:
        self._native = _native.Bundle.unpack(packed)

    def __repr__(self) -> str:
        return f"<qdq.Bundle for {self.target}>"


def get_source(model: Model) -> str | bytes:
    """The path of a model, or else its contents."""
    if isinstance(model, str | os.PathLike):
        return os.fsdecode(model)
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, ModelProto):
        return model.SerializeToString()
    raise TypeError(f"expected a path, bytes or an onnx.ModelProto, but got {type(model).__name__}")


def build(
    source: str | bytes, words: Sequence[Flag], progress: Progress, stacklevel: int
) -> Bundle:
    flags = [(encode(name), None if value is None else encode(value)) for name, value in words]
    line = ProgressLine(is_wanted=progress is not False)
    show = progress if callable(progress) else line

    def notify(stage: str, done: int, total: int) -> None:
        _compiles.stop_if_exiting()
        show(stage, done, total)

    try:
        with _compiles.in_flight():
            if isinstance(source, bytes):
                native = _native.Bundle.compile_memory(source, flags, notify)
            else:
                native = _native.Bundle.compile_file(encode(source), flags, notify)
    finally:
        line.show("")
    for text in native.warnings:
        warnings.warn(text.decode(errors="backslashreplace"), CompileWarning, stacklevel + 1)
    return Bundle(native)


def compile(
    model: Model,
    output: Path | None = None,
    *,
    target: str | None = None,
    **options: Unpack[CompileOptions],
) -> Bundle:
    """Compiles an ONNX or MLIR model, or takes it from the cache.

    Args:
        model: A path, a file's contents, or an `onnx.ModelProto`.
        output: A folder to save the bundle to.
        target: A chip such as `gfx942`, `cpu`, or an instruction set such as `cpu:avx2`; or
            several of those, with commas. By default this machine's GPU, or else its CPU.
    """
    if target is None:
        target = _devices.get_chip(_devices.open_device("auto", ""))
    flags = [("target", target), *to_flags(options)]
    bundle = build(get_source(model), flags, options.get("progress"), stacklevel=2)
    if output is not None:
        bundle.save(output)
    return bundle
