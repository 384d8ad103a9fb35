"""Opens devices, and shares them between sessions."""

import re
import warnings
from numbers import Integral
from weakref import WeakValueDictionary

from qdq import _native

# In the order of QDQDevice.
KINDS = ["auto", "hip", "emulator", "cpu"]
AUTO, HIP, EMULATOR, CPU = range(len(KINDS))

_open: WeakValueDictionary[tuple[object, ...], _native.Device] = WeakValueDictionary()


def open_device(
    name: str, target: str, threads: int = 0, instruction_limit: int = 0
) -> _native.Device:
    """An empty `target` takes the device's own."""
    if numbered := re.fullmatch(r"hip:(\d{1,9})", name):
        kind, gpu = HIP, int(numbered[1])
    elif name in KINDS:
        kind, gpu = KINDS.index(name), -1
    else:
        raise ValueError(
            "expected device to be 'auto', 'hip', 'hip:N', 'emulator', 'cpu' or 'reference', "
            f"but got {name!r}"
        )
    for option, count, bits in (
        ("threads", threads, 32),
        ("instruction_limit", instruction_limit, 64),
    ):
        if not isinstance(count, Integral) or not 0 <= count < 2**bits:
            raise ValueError(f"expected {option} to be a count, but got {count!r}")
    if kind == EMULATOR and not target:
        raise ValueError("the emulator needs a chip, as in target='gfx942'")

    device = _native.Device.open(kind, target, gpu, threads)
    if device.note:
        warnings.warn(device.note, RuntimeWarning, stacklevel=4)
    if device.kind == EMULATOR and instruction_limit:
        device = _native.Device.open_emulator(target, threads, instruction_limit)

    # Sessions on one device pass tensors with no copy, and do not each start a thread for every
    # core. One that asks for a number of the CPU's threads gets them to itself.
    if device.kind == CPU and threads:
        return device
    settings = () if device.kind == HIP else (threads, instruction_limit)
    return _open.setdefault((device.kind, device.target, device.gpu, *settings), device)


def get_chip(device: _native.Device) -> str:
    """The target to compile for. Leaving out a GPU's settings suits it either way."""
    return device.target.partition(":")[0]


def describe(device: _native.Device) -> str:
    return f"hip:{device.gpu}" if device.kind == HIP else KINDS[device.kind]
