"""What the tests of the package share."""

from contextlib import contextmanager
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples"
DIGITS = EXAMPLES / "digits/model.onnx"

# A running sum, if `total` is the state that `sum` continues.
ADD = b"""
func.func @main(%x: tensor<?x2xf32> {qdq.name = "x"}, %t: tensor<2xf32> {qdq.name = "total"})
    -> (tensor<?x2xf32> {qdq.name = "y"}, tensor<2xf32> {qdq.name = "sum"}) {
  %y = arith.addf %x, %x : tensor<?x2xf32>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<?x2xf32>) outs(%t : tensor<2xf32>)
      dimensions = [0]
  return %y, %sum : tensor<?x2xf32>, tensor<2xf32>
}"""


@contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"expected {kind.__name__}: {text}")


def is_loaded(library):
    return library in Path("/proc/self/maps").read_text()
