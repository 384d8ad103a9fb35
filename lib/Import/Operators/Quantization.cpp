//===- Quantization.cpp - Quantizing, and the QOperator family ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An operator on quantized tensors becomes its "twin" in the QDQ style. For
// example, QLinearAdd becomes two dequantize ops, Add and a quantize op. The
// same rewrites then optimize both styles of model.
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/OperatorTable.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace qdq::importer {

//===----------------------------------------------------------------------===//
// Quantize and dequantize
//===----------------------------------------------------------------------===//

/// The parameters of QuantizeLinear or DequantizeLinear.
static Quantizer readQuantizer(Node &node, Term scale, Term zeroPoint) {
  int64_t axis = node.getInt("axis", 1);
  int64_t blockSize = node.getInt("block_size", 0);
  node.expect(blockSize >= 0,
              "expected block_size not to be negative, but got {0}", blockSize);
  // The axis of per-tensor parameters is ignored, even when out of range.
  if (scale.getNumElements() == 1 && (scale.getRank() <= 1 || blockSize == 0))
    return Quantizer::perTensor(scale, zeroPoint);

  if (zeroPoint)
    node.builder.expectShape(zeroPoint, scale.getShape(), "the zero point");
  Quantizer quantizer{scale, zeroPoint,
                      node.normalizeAxis(axis, node[0].getRank())};
  if (blockSize > 0)
    quantizer.blockSize = blockSize;
  // The verifier compares numbers.
  Shape wanted(node[0].getShape());
  if (node.hasFailed() || wanted.empty() ||
      (toNumbers(wanted) && toNumbers(scale.getShape())))
    return quantizer;
  Extent &along = wanted[*quantizer.axis];
  along =
      divideCeil(along, std::clamp<int64_t>(blockSize, 1, int64_t(1) << 40));
  node.builder.expectShape(scale, blockSize > 0 ? wanted : Shape{along},
                           "the scale");
  return quantizer;
}

static Outputs importQuantizeLinear(Node &node) {
  Term x = node[0], scale = node[1], zeroPoint = node[2];
  ElementType storage = node.getType(
      "output_dtype", zeroPoint ? zeroPoint.getType() : ElementType::U8);
  if (zeroPoint)
    node.expect(zeroPoint.getType() == storage,
                "output_dtype {0} contradicts the zero point's type {1}",
                getName(storage), getName(zeroPoint.getType()));
  if (node.getInt("precision", 0) != 0) {
    ElementType precision = node.getType("precision");
    if (!node.expect(isFloat(precision) && getBitWidth(precision) >= 16,
                     "expected a precision of 16 bits or more, but got {0}",
                     getName(precision)))
      return {};
    x = x.to(precision);
    scale = convert(scale, precision);
  }
  if (!x.isFloat())
    x = x.to(ElementType::F32);
  return readQuantizer(node, scale, zeroPoint)
      .quantize(x, storage, node.getFlag("saturate", true));
}

static Outputs importDequantizeLinear(Node &node) {
  Term x = node[0], scale = node[1], zeroPoint = node[2];
  ElementType real =
      node.getType("output_dtype", scale.getType() == ElementType::F8E8M0FNU
                                       ? ElementType::F32
                                       : scale.getType());
  if (zeroPoint && x.getType() == ElementType::I32 &&
      expectZeroPointType(zeroPoint, ElementType::I32)) {
    for (int64_t value : node.getConstantInts(2, "an i32 zero point"))
      node.expect(value == 0, "expected a zero point of 0 for i32, but got {0}",
                  value);
    zeroPoint = {};
  }
  return readQuantizer(node, scale, zeroPoint).dequantize(x, real);
}

static Outputs importDynamicQuantizeLinear(Node &node) {
  Quantizer chosen = chooseQuantizer(node[0]);
  return {chosen.quantize(node[0], ElementType::U8), chosen.scale,
          chosen.zeroPoint};
}

//===----------------------------------------------------------------------===//
// Operators on per-tensor codes
//===----------------------------------------------------------------------===//

/// Dequantizes the input at `index` by the scale and zero point after it.
static Term dequantizeInput(Node &node, size_t index) {
  return Quantizer::perTensor(node[index + 1], node[index + 2])
      .dequantize(node[index]);
}

/// Quantizes `y` by the scale at `index` and the zero point after it. With no
/// zero point, the codes have the type of `like`.
static Term quantizeOutput(Node &node, Term y, size_t index, Term like) {
  Term zeroPoint = node[index + 1];
  return Quantizer::perTensor(node[index], zeroPoint)
      .quantize(y, (zeroPoint ? zeroPoint : like).getType());
}

static Outputs importUnaryTwin(Node &node, StringRef name) {
  Term y = node.importAs(name, dequantizeInput(node, 0));
  return quantizeOutput(node, y, 3, node[0]);
}

static Outputs importBinaryTwin(Node &node, StringRef name) {
  Term y =
      node.importAs(name, {dequantizeInput(node, 0), dequantizeInput(node, 3)});
  return quantizeOutput(node, y, 6, node[0]);
}

static Outputs importPoolTwin(Node &node, StringRef name) {
  int64_t channels = node.getFlag("channels_last") ? node[0].getRank() - 1 : 1;
  Term x = moveAxis(dequantizeInput(node, 0), channels, 1);
  Term y = moveAxis(node.importAs(name, x), 1, channels);
  return quantizeOutput(node, y, 3, node[0]);
}

static Outputs importQLinearSoftmax(Node &node) {
  // Unlike Softmax's, the default axis is the last one in every opset.
  int64_t rank = node[0].getRank(), axis = node.getAxis(rank, -1);
  Axes axes = getAxisRange(axis, node.getInt("opset") < 13 ? rank : axis + 1);
  Term y = softmax(dequantizeInput(node, 0), axes);
  // ONNX Runtime cuts the range from 0 to 1 into a whole number of steps, so it
  // takes a scale of 0.3 for 1/3.
  Term scale = map(node[3], [](Term stated) {
    return 1 / apply<mlir::math::FloorOp>(1 / stated);
  });
  return Quantizer::perTensor(scale, node[4]).quantize(y, node[0].getType());
}

static Outputs importQLinearWhere(Node &node) {
  Term y = node.importAs(
      "Where", {node[0], dequantizeInput(node, 1), dequantizeInput(node, 4)});
  return quantizeOutput(node, y, 7, node[1]);
}

static Outputs importQLinearConcat(Node &node) {
  size_t count = node.getInputs().size();
  if (!node.expect(count % 3 == 2, "expected each tensor to come with a scale "
                                   "and a zero point"))
    return {};
  SmallVector<Term> parts;
  for (size_t index = 2; index < count; index += 3)
    parts.push_back(dequantizeInput(node, index));
  return quantizeOutput(node, node.importAs("Concat", parts), 0, node[2]);
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

/// The scale of an i32 bias is `lhsScale * rhsScale`, like that of the sums.
static Term dequantizeBias(Term bias, Term lhsScale, Term rhsScale) {
  if (!bias)
    return bias;
  Term scale = lhsScale.widen();
  scale = scale * rhsScale.widen();
  if (scale.getRank() == 0)
    return Quantizer{scale}.dequantize(bias);
  bias = broadcastTo(bias, broadcastShapes(bias.getBuilder(), bias.getShape(),
                                           scale.getShape()));
  return Quantizer{scale, {}, bias.getRank() - 1}.dequantize(bias);
}

static Outputs importQLinearConv(Node &node) {
  Quantizer input = Quantizer::perTensor(node[1], node[2]);
  Quantizer weight =
      Quantizer::along(node[3], 0, node[4], node[5], "the weight");
  Term y = node.importAs("Conv",
                         {input.dequantize(node[0]), weight.dequantize(node[3]),
                          dequantizeBias(node[8], input.scale, weight.scale)});
  return quantizeOutput(node, y, 6, node[0]);
}

/// Dequantizes an operand of a matrix product. Its parameters may vary along
/// the batch axes and along `freeAxis`, the one that is not summed over: -2
/// (rows) for the left operand, and -1 (columns) for the right one.
static Term dequantizeMatrix(Term x, Term scale, Term zeroPoint,
                             int64_t freeAxis) {
  int64_t rank = x.getRank();
  if (rank < 2)
    return Quantizer::perTensor(scale, zeroPoint).dequantize(x);
  if (scale.getRank() < 2 || scale.getNumElements() == 1)
    return Quantizer::along(x, rank + freeAxis, scale, zeroPoint, "a matrix")
        .dequantize(x);

  int64_t summed = rank - 3 - freeAxis;
  Shape shape(x.getShape());
  shape[summed] = 1;
  // One block covers the axis, unless that is empty.
  if (!x.getDim(summed).isNumber())
    x.getBuilder().expectAtMost(1, x.getDim(summed),
                                "expected a matrix that is not empty");
  return Quantizer{broadcastTo(scale, shape),
                   zeroPoint ? broadcastTo(zeroPoint, shape) : zeroPoint,
                   summed, std::max<int64_t>(x.getDim(summed).getMax(), 1)}
      .dequantize(x);
}

static Outputs importQLinearMatMul(Node &node) {
  Term y = node.importAs("MatMul",
                         {dequantizeMatrix(node[0], node[1], node[2], -2),
                          dequantizeMatrix(node[3], node[4], node[5], -1)});
  return quantizeOutput(node, y, 6, node[0]);
}

/// Whether `scale` has one number, or one for each column of each matrix: [N]
/// for a `matrix` of [K, N], or [B, 1, N] for [B, K, N].
static bool isPerColumn(Term scale, Term matrix) {
  if (scale.getRank() < 2)
    return scale.getNumElements() == 1 ||
           (matrix.getRank() == 2 && scale.getDim(0) == matrix.getDim(-1));
  Shape shape(matrix.getShape());
  if (shape.size() >= 2)
    shape.end()[-2] = 1;
  return scale.getShape() == ArrayRef(shape);
}

/// `a * b * scale + bias`, from real numbers `a` and codes `b`.
///
/// These operators are fusions of a product and a Mul, so a scale may have any
/// shape that broadcasts to the product. ONNX Runtime applies one that is not
/// per column after the bias, as it does `lastScale`, which may be null.
static Term multiplyByCodes(Node &node, Term a, Term b, Term scale,
                            Term zeroPoint, Term bias, Term lastScale = {}) {
  bool isInside = isPerColumn(scale, b);
  // Other sizes might make the scale per column, and so move it before the
  // bias.
  bool isPerRow =
      scale.getRank() > 1 && scale.getDim(-1) == 1 && b.getDim(-1).isNumber();
  if (!isInside && !isPerRow && bias)
    for (const Extent &size :
         llvm::concat<const Extent>(scale.getShape(), b.getShape()))
      node.builder.expectNumber(size,
                                "a size that tells what the scale is for");
  Term inside = isInside ? scale : node.builder.splat(scale.getType(), {}, 1);
  Term y =
      node.importAs("MatMul", {a, dequantizeMatrix(b, inside, zeroPoint, -1)});
  Shape shape(y.getShape());
  y = addBias(y, bias);
  for (Term factor : {lastScale, isInside ? Term() : scale})
    if (factor)
      y = y * factor.widen();
  node.builder.expectShape(y, shape, "the scaled product");
  return y;
}

static Outputs importMatMulIntegerToFloat(Node &node) {
  auto isScalar = [](Term x) {
    return x.getRank() < 2 && x.getNumElements() == 1;
  };
  // The fusion may have swapped the scales, which shows in their shapes: [N] is
  // for the columns of B even where it is given for A, and [M, 1] for rows.
  Term lhsScale = node[2], rhsScale = node[3];
  for (Term scale : {lhsScale, rhsScale})
    if (scale.getRank() > 0)
      node.builder.expectNumber(scale.getDim(-1), "the last size of a scale");
  if (isScalar(lhsScale) ? rhsScale.getRank() > 1 && rhsScale.getDim(-2) != 1
                         : lhsScale.getRank() == 1 || lhsScale.getDim(-1) != 1)
    std::swap(lhsScale, rhsScale);
  Term lastScale;
  if (!isScalar(lhsScale))
    lastScale =
        std::exchange(lhsScale, node.builder.splat(lhsScale.getType(), {}, 1));
  Term a = Quantizer::perTensor(lhsScale, node[4]).dequantize(node[0]);
  return multiplyByCodes(node, a, node[1], rhsScale, node[5], node[6],
                         lastScale)
      .to(node[2].getType());
}

static Outputs importDynamicQuantizeMatMul(Node &node) {
  Quantizer chosen = chooseQuantizer(node[0]);
  Term a = chosen.dequantize(chosen.quantize(node[0], ElementType::U8));
  return multiplyByCodes(node, a, node[1], node[2], node[3], node[4])
      .to(node[0].getType());
}

static Outputs importQGemm(Node &node) {
  bool transposeB = node.getFlag("transB");
  Quantizer a = Quantizer::perTensor(node[1], node[2]);
  Quantizer b = Quantizer::along(node[3], !transposeB, node[4], node[5], "B");
  Term lhs = a.dequantize(node[0]), rhs = b.dequantize(node[3]);
  Term product =
      contract(getMatmulNest(lhs, rhs, node.getFlag("transA"), transposeB));
  Term y = addBias(product, dequantizeBias(node[6], a.scale, b.scale));
  node.builder.expectShape(y, product.getShape(), "the sum with C");
  node.expect(bool(node[7]) == bool(node[8]),
              "expected y_scale and y_zero_point together");
  // Unlike Gemm's, this alpha scales the bias too.
  if (double alpha = node.getFloat("alpha", 1); alpha != 1)
    y = y * alpha;
  return node[7] ? quantizeOutput(node, y, 7, node[0]) : y;
}

ArrayRef<Operator> getQuantizationOperators() {
  constexpr const char *quantize = "number scale code?";
  constexpr const char *dequantize = "code scale code?";
  constexpr const char *unary = "byte float byte? float byte?";
  constexpr const char *pool = "byte[3+] float byte? float byte?";
  constexpr const char *binary =
      "byte float byte? byte float byte? float byte?";
  static constexpr Operator operators[] = {
      {"QuantizeLinear", quantize, importQuantizeLinear},
      {"DequantizeLinear", dequantize, importDequantizeLinear},
      {"DynamicQuantizeLinear", "float", importDynamicQuantizeLinear},
      {"QLinearConv",
       "byte[3+] float byte? byte[3+] float byte? float byte? int[1]?",
       importQLinearConv},
      {"QLinearMatMul", "code float code? code float code? float code?",
       importQLinearMatMul},
      {"com.microsoft.QuantizeLinear", quantize, importQuantizeLinear},
      {"com.microsoft.DequantizeLinear", dequantize, importDequantizeLinear},
      {"com.microsoft.QLinearAdd", binary,
       [](Node &node) { return importBinaryTwin(node, "Add"); }},
      {"com.microsoft.QLinearMul", binary,
       [](Node &node) { return importBinaryTwin(node, "Mul"); }},
      {"com.microsoft.QLinearSigmoid", unary,
       [](Node &node) { return importUnaryTwin(node, "Sigmoid"); }},
      {"com.microsoft.QLinearLeakyRelu", unary,
       [](Node &node) { return importUnaryTwin(node, "LeakyRelu"); }},
      {"com.microsoft.QLinearReduceMean", unary,
       [](Node &node) { return importUnaryTwin(node, "ReduceMean"); }},
      {"com.microsoft.QLinearSoftmax", "byte[1+] float byte? float byte?",
       importQLinearSoftmax},
      {"com.microsoft.QLinearAveragePool", pool,
       [](Node &node) { return importPoolTwin(node, "AveragePool"); }},
      {"com.microsoft.QLinearGlobalAveragePool", pool,
       [](Node &node) { return importPoolTwin(node, "GlobalAveragePool"); }},
      {"com.microsoft.QLinearWhere",
       "bool byte float byte byte float byte float byte", importQLinearWhere},
      {"com.microsoft.QLinearConcat", "float byte number*",
       importQLinearConcat},
      {"com.microsoft.QGemm",
       "byte[2] float byte? byte[2] float byte? int? float? byte?",
       importQGemm},
      {"com.microsoft.MatMulIntegerToFloat",
       "byte byte float float byte? byte? float?", importMatMulIntegerToFloat},
      {"com.microsoft.DynamicQuantizeMatMul", "float byte float byte? float?",
       importDynamicQuantizeMatMul},
  };
  return operators;
}

} // namespace qdq::importer
