"""As much of the C API as the tests of caches need."""

import ctypes
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np

library = ctypes.CDLL(os.path.join(os.environ["QDQ_BUILD"], "lib", "libQDQ.so"))
F32 = 21


class Info(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type", c_int),
        ("type_name", c_char_p),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
    ]


class Input(ctypes.Structure):
    _fields_ = [
        ("buffer", c_void_p),
        ("data", c_void_p),
        ("size", c_size_t),
        ("shape", POINTER(c_int64)),
        ("rank", c_size_t),
    ]


class Output(ctypes.Structure):
    _fields_ = [("buffer", c_void_p), ("data", c_void_p), ("capacity", c_size_t)]


class Refusal(Exception):
    pass


def get(name, result, *arguments):
    function = library[name]
    function.restype = result
    return function(*arguments)


def call(name, *arguments):
    if error := get(name, c_void_p, *arguments):
        raise Refusal(get("qdqErrorGetMessage", c_char_p, c_void_p(error)).decode())


def get_shape(array):
    return (c_int64 * array.ndim)(*array.shape), c_size_t(array.ndim)


def get_bytes(array):
    return c_void_p(array.ctypes.data), c_size_t(array.nbytes)


def allocate(info):
    return np.empty(info.contents.shape[: info.contents.rank], np.float32)


class Buffer:
    def __init__(self, session, array):
        self.handle = c_void_p()
        device = c_void_p(get("qdqModelGetDeviceHandle", c_void_p, session.model))
        call("qdqBufferCreate", device, F32, *get_shape(array), byref(self.handle))
        call("qdqBufferWrite", self.handle, *get_bytes(array))

    def read(self):
        array = allocate(get("qdqBufferGetInfo", POINTER(Info), self.handle))
        call("qdqBufferRead", self.handle, *get_bytes(array))
        return array


class Session:
    """All outputs are f32."""

    def __init__(self, bundle):
        self.model, self.handle = c_void_p(), c_void_p()
        call("qdqModelLoadWithThreads", bundle.encode(), 0, 1, byref(self.model))
        call("qdqSessionCreate", self.model, byref(self.handle))
        self.inputs, self.outputs = self.get_names("Input"), self.get_names("Output")

    def get_names(self, kind):
        return [
            get(f"qdqModelGet{kind}", POINTER(Info), self.model, c_size_t(i)).contents.name.decode()
            for i in range(get(f"qdqModelGetNum{kind}s", c_size_t, self.model))
        ]

    def run(self, inputs, outputs=None):
        """Each tensor is an array or a buffer. Names that the model lacks are ignored."""

        def bind(kind, tensor):
            if tensor is None:
                return kind()
            if isinstance(tensor, Buffer):
                return kind(tensor.handle)
            return kind(None, *get_bytes(tensor), *(get_shape(tensor) if kind is Input else ()))

        arguments = []
        for kind, names, tensors in (Input, self.inputs, inputs), (Output, self.outputs, outputs):
            bindings = [bind(kind, (tensors or {}).get(name)) for name in names]
            arguments += [(kind * len(names))(*bindings), c_size_t(len(names))]
        call("qdqSessionRun", self.handle, *arguments)

    def read(self, name):
        index = c_size_t(self.outputs.index(name))
        array = allocate(get("qdqSessionGetOutput", POINTER(Info), self.handle, index))
        call("qdqSessionReadOutput", self.handle, index, *get_bytes(array))
        return array

    def reset(self):
        call("qdqSessionReset", self.handle)
