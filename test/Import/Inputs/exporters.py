"""Cases of other exporters' quantizers, with numpy's result for each."""

import ml_dtypes
import numpy as np
from graphs import RANDOM, Bundle, Graph, normal

F32 = np.float32
QONNX, OPENVINO, QUARK = "qonnx.custom_op.general.", "org.openvinotoolkit.", "com.amd.quark."
ROUNDINGS = {
    "ROUND": np.round,
    "FLOOR": np.floor,
    "ceil": np.ceil,
    "DOWN": np.trunc,
    "UP": lambda x: np.sign(x) * np.ceil(np.abs(x)),
    "HALF_UP": lambda x: np.sign(x) * np.floor(np.abs(x.astype(float)) + 0.5).astype(F32),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(np.abs(x.astype(float)) - 0.5).astype(F32),
}
QUARK_ROUNDINGS = [ROUNDINGS["HALF_UP"], lambda x: np.floor(x.astype(float) + 0.5), np.round]

# Multiples of 1/16 make ties for the scales below, and a few values lie past every range.
X = np.where(
    RANDOM.random((4, 6, 40)) < 0.5, np.round(normal(4, 6, 40) * 48) / 16, normal(4, 6, 40)
)
X[0, 0, :4] = 0, -1000, 1000, 1e-6
X[1, :, 32:] = 0
X[2, 0, 0] = 1.999
X = X.astype(F32)


def column(*numbers):
    return np.array(numbers, F32)[:, None]


ROWS = column(0.125, 0.25, 0.03, 0.5, 0.0625, 0.011)


def get_range(bits, signed, narrow):
    half = 2 ** (bits - 1)
    return (narrow - half, half - 1) if signed else (0, 2 * half - 1 - narrow)


def int_quant(x, scale, zero, bits, signed, narrow, rounding_mode="ROUND"):
    y = x / scale + zero
    if signed and bits == 1:
        return (np.where(y >= 0, 1, -1) - zero) * scale
    return (ROUNDINGS[rounding_mode](np.clip(y, *get_range(bits, signed, narrow))) - zero) * scale


def trunc(x, scale, zero, bits, *rest, rounding_mode, signed=1, narrow=0):
    whole, to_whole = np.round(x / scale + zero), ROUNDINGS[rounding_mode]
    if len(rest) == 1:
        return (to_whole(whole / 2 ** (bits - rest[0])) - zero) * scale
    divisor = 2 ** np.round(np.log2(rest[0] / scale))
    level = to_whole(np.clip(whole / divisor, *get_range(rest[1], signed, narrow)))
    return (level - zero / divisor) * rest[0]


def round_to_float(x, digits, least_exponent, to_whole=np.round):
    step = 2.0 ** (np.maximum(np.frexp(x)[1] - 1, least_exponent) - digits)
    return to_whole(x / step) * step


def float_quant(x, scale, bits, digits, bias, most, rounding_mode="ROUND", saturation=1, **has):
    y = round_to_float(x / scale, digits, 1 - bias, ROUNDINGS[rounding_mode])
    most = min(most, (2 - 2.0**-digits) * 2.0 ** (2**bits - 1 - bias))
    beyond = most if saturation else np.inf if has["has_inf"] else np.nan
    return np.where(np.abs(y) > most, np.copysign(beyond, y), y) * scale


def fake_quantize(x, low, high, first, last, levels):
    with np.errstate(invalid="ignore", divide="ignore"):
        y = np.round((x - low) / F32(high - low) * F32(levels - 1)) / (levels - 1)
        y = y * (last - first) + first
    return np.where(x <= np.minimum(low, high), first, np.where(x > np.maximum(low, high), last, y))


def to_small_float(x, name):
    small = getattr(ml_dtypes, name)
    most = float(ml_dtypes.finfo(small).max)
    return np.clip(x, -most, most).astype(small).astype(F32)


def fake_convert(x, scale, shift=0, destination_type="f8e4m3"):
    name = {"f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}[destination_type]
    return (to_small_float(round_to_float(x * scale - shift, 10, -14), name) + shift) / scale


def spread_maxima(x, axis, size):
    """Gives each element the largest in its block."""
    maxima = np.maximum.reduceat(x, np.arange(0, x.shape[axis], size), axis)
    return maxima.repeat(size, axis).take(range(x.shape[axis]), axis)


def find_exponents(x, axis, size):
    return spread_maxima(np.where(x == 0, -127, np.frexp(x)[1] - 1), axis, size)


def block_float(x, axis=1, bit_width=16, block_size=8, rounding_mode=0, **options):
    if options.get("convert_to_bfloat_before_bfp"):
        x = x.astype(ml_dtypes.bfloat16).astype(F32)
    digits, to_whole = bit_width - 9, QUARK_ROUNDINGS[rounding_mode]
    exponents = find_exponents(x, axis, block_size)
    if options.get("bfp_method") == "to_bfp_prime":
        exponents = np.maximum(find_exponents(x, axis, 2), exponents - 1)
    step = 2.0 ** (exponents + 1 - digits)
    if options.get("use_compiler_version_cpu_kernel"):
        step *= 1 + spread_maxima(to_whole(x / step) >= 128, axis, block_size)
        return to_whole(x / step) * step
    return np.clip(to_whole(x / step), 1 - 2**digits, 2**digits - 1) * step


def microscale(x, element_dtype, axis=1, block_size=32, rounding_mode=0):
    exponents = find_exponents(x, axis, block_size)
    if element_dtype == "int8":
        step = 2.0 ** (exponents - 6)
        return np.clip(QUARK_ROUNDINGS[rounding_mode](x / step), -128, 127) * step
    name = element_dtype.replace("fp", "float") + "fn" * (element_dtype != "fp8_e5m2")
    scale = 2.0 ** (exponents - ml_dtypes.finfo(getattr(ml_dtypes, name)).maxexp + 1)
    return to_small_float(x / scale, name) * scale


def extended_pair(x, scale, zero, axis=1):
    dtype = zero.dtype
    scale, zero = (column(*each) if each.ndim else each.astype(F32) for each in (scale, zero))
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return (
            np.clip(np.round(x / scale).astype(float) + zero, limits.min, limits.max) - zero
        ) * scale
    return ((x / scale + zero).astype(dtype).astype(F32) - zero) * scale


def tensorrt_pair(to_code):
    def compute(x, scale, axis=1, block_size=None):
        if scale.ndim == 1:
            scale = scale[:, None]
        elif scale.ndim:
            scale = scale.astype(F32).repeat(block_size or 8, -1)[..., : x.shape[-1]]
        return to_code(x / scale) * scale

    return compute


def dynamic_fp8(x):
    most = spread_maxima(np.abs(x), -1, 32) / F32(448)
    scale = 2.0 ** np.ceil(np.log2(np.maximum(most, 2.0**-127)))
    return to_small_float(x / scale, "float8_e4m3fn") * scale


def dynamic_fp4(x, whole):
    most = spread_maxima(np.abs(x), -1, 16) / F32(6)
    scale = to_small_float(most / whole, "float8_e4m3fn") * whole
    return to_small_float(x / np.where(scale == 0, np.inf, scale), "float4_e2m1fn") * scale


class Case:
    """`operator` is a name, or a function that adds the nodes."""

    def __init__(self, operator, formula, *operands, **attributes):
        self.operator, self.formula, self.attributes = operator, formula, attributes
        self.operands = [F32(each) if type(each) in (int, float) else each for each in operands]

    def add_to(self, g, x):
        if isinstance(self.operator, str):
            return g(self.operator, x, *self.operands, **self.attributes)
        return self.operator(g, x, *self.operands, **self.attributes)

    def evaluate(self, x):
        return self.formula(x, *self.operands, **self.attributes)

    def __repr__(self):
        return f"{self.operator}{self.operands} {self.attributes}"


def pair(quantize):
    def add(g, x, *operands, **attributes):
        codes = g(quantize, x, *operands, **attributes)
        return g(quantize.replace("Quantize", "Dequantize"), codes, *operands, **attributes)

    return add


def add_dynamic_fp8(g, x):
    codes, scales = g("trt.TRT_MXFP8DynamicQuantize", x, outputs=2, output_dtype=17)
    return g("trt.TRT_MXFP8DequantizeLinear", codes, scales, axis=-1, block_size=32, output_dtype=1)


def add_dynamic_fp4(g, x, whole):
    blocks = {"axis": -1, "block_size": 16}
    codes, scales = g("trt.TRT_FP4DynamicQuantize", x, whole, outputs=2, scale_type=17, **blocks)
    return g("trt.DequantizeLinear", codes, g("DequantizeLinear", scales, whole), **blocks)


def quant(scale, zero, bits, signed=1, narrow=0, name=QONNX + "Quant", **attributes):
    return Case(name, int_quant, scale, zero, bits, signed=signed, narrow=narrow, **attributes)


def small_float(*operands, **attributes):
    flags = {"has_inf": 0, "has_nan": 0, "has_subnormal": 1, "saturation": 1}
    return Case(QONNX + "FloatQuant", float_quant, *operands, **flags | attributes)


def fake(low, high, levels, first=None, last=None):
    ranges = low, high, low if first is None else first, high if last is None else last
    return Case(OPENVINO + "FakeQuantize", fake_quantize, *ranges, levels=levels)


def extended(scale, zero, name=QUARK + "ExtendedQuantizeLinear", **attributes):
    return Case(pair(name), extended_pair, np.asarray(scale, F32), np.asarray(zero), **attributes)


FP8_PAIR = tensorrt_pair(lambda x: to_small_float(x, "float8_e4m3fn"))
INT4_PAIR = tensorrt_pair(lambda x: np.clip(np.round(x), -8, 7))
POWERS = (2.0 ** RANDOM.integers(-6, 0, (4, 6, 2))).astype(ml_dtypes.float8_e8m0fnu)
BFP, MX = QUARK + "BFPQuantizeDequantize", QUARK + "MXQuantizeDequantize"

CASES = [
    quant(0.125, 0, 8),
    quant(ROWS, 0, 4, narrow=1, name=QONNX + "IntQuant"),
    quant(0.125, 0, 3, signed=0, narrow=1, name="onnx.brevitas.Quant"),
    quant(0.125, 0, 2),
    quant(0.125, 0, 1),
    quant(0.125, 0, 1, signed=0),
    quant(2**-10, 0, 12),
    quant(2**-20, 0, 32),
    quant(0.125, 3, 8, signed=0),
    quant(0.125, 200, 4, signed=0),
    quant(ROWS, column(0, 1, 2, -3, 4, 5), 5),
    quant(0.125, 0.5, 3),
    quant(0.125, 0.3, 6),
    quant(np.abs(normal(4, 6, 1)) / 4, 0, 4),
    quant(np.abs(normal(*X.shape)) / 4, 1, 4),
    *(quant(0.125, 0, 6, rounding_mode=mode) for mode in ROUNDINGS),
    Case(QONNX + "BipolarQuant", lambda x, scale: np.where(x >= 0, scale, -scale), ROWS),
    Case(QONNX + "Trunc", trunc, 0.0625, 1, 8, 5, rounding_mode="FLOOR"),
    Case(QONNX + "Trunc", trunc, 0.0625, 0, 8, 0.25, 4, rounding_mode="ROUND", narrow=1),
    Case(QONNX + "Trunc", trunc, ROWS, 3, 8, ROWS * 8, 3, rounding_mode="FLOOR", signed=0),
    small_float(0.01, 4, 3, 7, 448),
    small_float(ROWS, 5, 2, 15, 57344),
    small_float(0.25, 4, 3, 8, 240),
    small_float(0.5, 2, 1, 1, 6),
    small_float(0.25, 3, 2, 3, 1000, rounding_mode="FLOOR"),
    small_float(0.25, 2, 5, 1, 7),
    small_float(0.25, 3, 2, 3, 14, saturation=0, has_inf=1),
    small_float(0.25, 3, 2, 3, 14, saturation=0, has_nan=1),
    fake(-16, 15.875, 256),
    fake(-0.375, 31.5, 256),
    fake(-ROWS * 9, ROWS * 9, 255),
    fake(-ROWS * column(1, 3, 5, 7, 9, 0), ROWS * column(14, 12, 10, 8, 6, 15), 16),
    fake(-2, 2, 256),
    fake(-0.7, 2.3, 256),
    fake(-2, 2, 5, 0, 4),
    fake(2, -2, 9, -1, 1),
    fake(0, 0, 2, -1, 1),
    fake(-1, 1, 4, 0.5, 0.5),
    fake(-4, 4, 2**20 + 1),
    Case(OPENVINO + "FakeConvert", fake_convert, 1 / ROWS),
    Case(OPENVINO + "FakeConvert", fake_convert, 100, 0.5, destination_type="f8e5m2"),
    extended(0.125, np.int8(3)),
    extended(0.001, np.uint16(30000), name="com.vai.quantize.VitisQuantizeLinear"),
    extended(ROWS[:, 0], np.arange(6, dtype=np.int16), axis=1),
    extended(2**-24, np.int32(0)),
    extended(ROWS[:, 0], np.arange(6, dtype=np.int32), axis=-2),
    extended(0.125, np.uint32(9)),
    extended(1, np.float16(0)),
    extended(1, ml_dtypes.bfloat16(0)),
    extended(0.3, ml_dtypes.bfloat16(2)),
    *(Case(BFP, block_float, axis=-1, bit_width=13, rounding_mode=mode) for mode in range(3)),
    Case(BFP, block_float, block_size=4, convert_to_bfloat_before_bfp=1),
    Case(BFP, block_float, axis=2, bit_width=28),
    Case(BFP, block_float, axis=2, rounding_mode=2, use_compiler_version_cpu_kernel=1),
    Case(BFP, block_float, axis=2, bit_width=11, block_size=16, bfp_method="to_bfp_prime"),
    Case(BFP, block_float, block_size=4, rounding_mode=2, bfp_method="to_bfp_prime"),
    *(
        Case(MX, microscale, axis=-1, element_dtype=name)
        for name in ("int8", "fp8_e5m2", "fp8_e4m3", "fp6_e3m2", "fp6_e2m3", "fp4_e2m1")
    ),
    Case(pair("trt.TRT_FP8QuantizeLinear"), FP8_PAIR, np.array(0.01, F32)),
    Case(pair("TRT_FP8QuantizeLinear"), FP8_PAIR, ROWS[:, 0], axis=1),
    Case(pair("trt.TRT_MXFP8QuantizeLinear"), FP8_PAIR, POWERS, axis=-1, block_size=32),
    Case(pair("trt.TRT_INT4QuantizeLinear"), INT4_PAIR, np.abs(normal(4, 6, 5))),
    Case(add_dynamic_fp8, dynamic_fp8),
    Case(add_dynamic_fp4, dynamic_fp4, 0.25),
]


def check(cases, folder, target, evaluate=Case.evaluate):
    """Each quantizer takes an input of a symbolic size, and the same numbers as a weight."""
    g = Graph()
    x, weight = g.input("x", ["batch", *X.shape[1:]]), g.name(X)
    model = g.finish(*(case.add_to(g, each) for case in cases for each in (x, weight)))
    outputs = Bundle(model, folder, target).run({"x": X})
    for number, actual in enumerate(outputs):
        case = cases[number // 2]
        expected = evaluate(case, X)
        assert actual.dtype == F32, case
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6, err_msg=repr(case))
