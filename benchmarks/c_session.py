"""A bundle on the CPU, through the C API, so that a timing has as little Python as it can."""

import ctypes
from pathlib import Path

from bundles import Failure


class CSession:
    def __init__(self, library: ctypes.CDLL, bundle: Path, threads: int) -> None:
        self.library = library
        self.library.qdqErrorGetMessage.restype = ctypes.c_char_p
        self.model, self.session = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("qdqModelLoadWithThreads", bytes(bundle), 0, threads, ctypes.byref(self.model))
        self.call("qdqSessionCreate", self.model, ctypes.byref(self.session))

    def __del__(self) -> None:
        self.library.qdqSessionDestroy(self.session)
        self.library.qdqModelDestroy(self.model)

    def call(self, name: str, *arguments: object) -> None:
        function = getattr(self.library, name)
        function.restype = ctypes.c_void_p
        if error := function(*arguments):
            raise Failure(self.library.qdqErrorGetMessage(ctypes.c_void_p(error)).decode())
