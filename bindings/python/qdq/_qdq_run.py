"""What a session leaves to qdq-run: the reference, `verify`, `benchmark` and sampled profiles."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from qdq._compile import Bundle
from qdq._options import Flag
from qdq._ports import Port
from qdq._tools import call_qdq_run
from qdq._types import NUMPY_NAMES, Array

# The flags that change what a model computes.
_LOSSY = {"qdq-strip", "precision", "int8-activations"}


@contextmanager
def _stage(
    source: str | bytes | Bundle, inputs: Mapping[str, Array]
) -> Iterator[tuple[Path, str, list[Flag]]]:
    """Gives a temporary folder, the model's path, and the flags that give the inputs."""
    with tempfile.TemporaryDirectory(prefix="qdq-") as name:
        folder = Path(name)
        flags: list[Flag] = []
        for index, (port, array) in enumerate(inputs.items()):
            # A .npy file cannot name the types of ml_dtypes, and float32 holds each exactly.
            exact = array if array.dtype.name in NUMPY_NAMES else array.astype(np.float32)
            np.save(folder / f"{index}.npy", exact)
            flags.append(("input", f"{port}={folder}/{index}.npy"))
        if isinstance(source, bytes):
            (folder / "model").write_bytes(source)
            source = f"{folder}/model"
        elif isinstance(source, Bundle):
            source.save(folder / "bundle")
            source = f"{folder}/bundle"
        yield folder, source, flags


def run_reference(
    source: str | bytes, flags: Sequence[Flag], inputs: Mapping[str, Array], outputs: Sequence[Port]
) -> list[Array]:
    with _stage(source, inputs) as (folder, model, words):
        words += [flag for flag in flags if flag[0] != "report"]
        call_qdq_run(model, [("device", "reference"), ("output-dir", f"{folder}/outputs"), *words])
        return [
            np.load(folder / f"outputs/output_{index}.npy").astype(port.dtype, copy=False)
            for index, port in enumerate(outputs)
        ]


def run_bundle(bundle: Bundle, flags: Sequence[Flag], inputs: Mapping[str, Array]) -> str:
    """Gives what the tool prints."""
    with _stage(bundle, inputs) as (_, model, words):
        return call_qdq_run(model, [*words, *flags])


def verify(
    bundle: Bundle,
    source: str | bytes,
    flags: Sequence[Flag],
    inputs: Mapping[str, Array],
    exact: bool,
) -> str:
    with _stage(source, inputs) as (folder, model, words):
        words += [("verify", "exact" if exact else None), ("target", bundle.target)]
        # A bundle does not record its lossy options, which the comparison must allow for.
        if any(name in _LOSSY for name, _ in flags):
            words += [flag for flag in flags if flag[0] != "report"]
        else:
            words += [flag for flag in flags if flag[0] not in ("report", "dim", "shape", "state")]
            words.append(("verify-against", model))
            bundle.save(model := f"{folder}/bundle")
        lines = call_qdq_run(model, words).splitlines()
    return "\n".join(line.removeprefix("verify: ") for line in lines if line.startswith("verify: "))
