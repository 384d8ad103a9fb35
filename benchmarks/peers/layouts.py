"""What an expert would do to the constants ahead of time, for either peer."""

import numpy as np
from workloads import Array, Gemm, Int8Layer, Tensors


def prepare_int8_layer(workload: Int8Layer, tensors: Tensors) -> tuple[Array, Array, Array]:
    """Returns weights, a bias that includes the input's zero point, and requantizing multipliers.

    The weights' first axis is the output channel, and their last the input channel.
    """
    w = tensors["w"].T if isinstance(workload, Gemm) else tensors["w"].transpose(0, 2, 3, 1)
    sums = w.reshape(len(w), -1).sum(axis=1, dtype=np.int32)
    return w, tensors["b"] - sums * int(tensors["x_zero"]), tensors["b_scale"] / tensors["y_scale"]
