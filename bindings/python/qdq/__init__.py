"""Compiles quantized ONNX and MLIR models, and runs them on AMD GPUs and CPUs.

session = qdq.Session("model.onnx")
outputs = session.run({"images": images})
"""

from qdq._arrays import DeviceArray
from qdq._compile import Bundle, compile
from qdq._errors import CompileWarning, Error, InputError
from qdq._native import version as __version__
from qdq._options import CompileOptions
from qdq._ports import Port
from qdq._session import Session

__all__ = [
    "Bundle",
    "CompileOptions",
    "CompileWarning",
    "DeviceArray",
    "Error",
    "InputError",
    "Port",
    "Session",
    "__version__",
    "compile",
]
