"""QDQExecutionProvider, a plugin for ONNX Runtime 1.24 and later.

onnxruntime.register_execution_provider_library("qdq", qdq.provider.get_library_path())
onnxruntime.InferenceSession("model.onnx", providers=["QDQExecutionProvider"])
"""

from pathlib import Path

from qdq._errors import Error

__all__ = ["get_ep_name", "get_library_path"]


def get_ep_name() -> str:
    """The name by which a session asks for the provider."""
    return "QDQExecutionProvider"


def get_library_path() -> str:
    """The file to register with ONNX Runtime or onnxruntime-genai."""
    path = Path(__file__).parent / "lib" / "libQDQProvider.so"
    if not path.exists():
        raise Error(
            "this qdq has no provider, since its build found no headers of ONNX Runtime; "
            "install conda-forge's onnxruntime-cpp, and build qdq with CMAKE_PREFIX_PATH set to "
            "that prefix"
        )
    return str(path)
