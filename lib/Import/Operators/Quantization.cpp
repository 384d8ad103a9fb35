//===- Quantization.cpp - Quantizing, and the QOperator family ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An operator on quantized tensors becomes its QDQ twin: dequantize, the float
// operator, quantize. So both styles of model meet the same rewrites.
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/OperatorTable.h"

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
  node.opset = node.getInt("opset");
  return importUnaryTwin(node, "Softmax");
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

/// An i32 bias is in steps of the product of its factors' scales.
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

/// Dequantizes an operand of a matrix product, whose parameters may vary along
/// its batch axes and its free axis, which is -2 on the left and -1 on the
/// right.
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
  return Quantizer{broadcastTo(scale, shape),
                   zeroPoint ? broadcastTo(zeroPoint, shape) : zeroPoint,
                   summed, std::max<int64_t>(x.getDim(summed), 1)}
      .dequantize(x);
}

static Outputs importQLinearMatMul(Node &node) {
  Term y = node.importAs("MatMul",
                         {dequantizeMatrix(node[0], node[1], node[2], -2),
                          dequantizeMatrix(node[3], node[4], node[5], -1)});
  return quantizeOutput(node, y, 6, node[0]);
}

static Term addBias(Term y, Term bias) { return bias ? y + bias.widen() : y; }

static Outputs importMatMulIntegerToFloat(Node &node) {
  Term y = node.importAs("MatMul",
                         {dequantizeMatrix(node[0], node[2], node[4], -2),
                          dequantizeMatrix(node[1], node[3], node[5], -1)});
  return addBias(y, node[6]).to(node[2].getType());
}

static Outputs importDynamicQuantizeMatMul(Node &node) {
  Quantizer chosen = chooseQuantizer(node[0]);
  Term a = chosen.dequantize(chosen.quantize(node[0], ElementType::U8));
  Term y = node.importAs("MatMul",
                         {a, dequantizeMatrix(node[1], node[2], node[3], -1)});
  return addBias(y, node[4]).to(node[0].getType());
}

static Outputs importQGemm(Node &node) {
  bool transposeB = node.getFlag("transB");
  Quantizer a = Quantizer::perTensor(node[1], node[2]);
  Quantizer b = Quantizer::along(node[3], !transposeB, node[4], node[5], "B");
  Term lhs = a.dequantize(node[0]), rhs = b.dequantize(node[3]);
  Term y = addBias(
      contract(getMatmulNest(lhs, rhs, node.getFlag("transA"), transposeB)),
      dequantizeBias(node[6], a.scale, b.scale));
  // Unlike Gemm's, this alpha scales the bias too.
  if (double alpha = node.getFloat("alpha", 1); alpha != 1)
    y = y * alpha;
  return node[7] ? quantizeOutput(node, y, 7, node[0]) : y;
}

//===----------------------------------------------------------------------===//
// Weights in blocks
//===----------------------------------------------------------------------===//

/// The attribute `bits`, as an unsigned type.
static ElementType getCodeType(Node &node) {
  int64_t bits = node.getInt("bits", 4);
  node.expect(bits == 2 || bits == 4 || bits == 8,
              "expected bits to be 2, 4 or 8, but got {0}", bits);
  return bits == 2   ? ElementType::U2
         : bits == 4 ? ElementType::U4
                     : ElementType::U8;
}

/// The zero points of packed codes, in `shape`. They are packed too, with each
/// row padded to whole bytes, and by default lie in the middle of the range.
static Term unpackZeroPoints(Node &node, Term packed, ElementType type,
                             ArrayRef<int64_t> shape) {
  unsigned bits = getBitWidth(type);
  if (!packed)
    return node.builder.splat(type, shape, 1 << (bits - 1));
  Shape bytes(shape);
  bytes.back() = llvm::divideCeil(shape.back() * bits, 8);
  expectZeroPointType(packed, ElementType::U8);
  node.expect(packed.getNumElements() == multiplySizes(bytes),
              "expected packed zero points of shape {0}, but got {1}",
              formatList(bytes), formatList(packed.getShape()));
  return sliceAxis(unpackLastAxis(reshape(packed, bytes), type),
                   shape.size() - 1, 0, shape.back());
}

/// MatMulNBits's weight, as an N by K matrix of floats.
static Term dequantizeNBits(Node &node) {
  int64_t depth = node.getSize("K"), columns = node.getSize("N");
  int64_t blockSize = node.getSize("block_size");
  int64_t numBlocks = llvm::divideCeil(depth, blockSize);
  ElementType type = getCodeType(node), real = node[0].getType();
  Term packed = node[1], zeroPoints = node[3], blockOfRow = node[4];
  int64_t blockBytes = blockSize * getBitWidth(type) / 8;
  node.expect(blockSize % 8 == 0,
              "expected block_size to be a multiple of 8, but got {0}",
              blockSize);
  node.builder.expectShape(
      packed, {columns, numBlocks, blockBytes},
      llvm::formatv("B, with K = {0} in blocks of {1},", depth, blockSize)
          .str());
  node.expect(node[2].getNumElements() == columns * numBlocks,
              "expected {0} scales, one for each block, but got {1}",
              columns * numBlocks, node[2].getNumElements());
  if (node.hasFailed())
    return {};

  Term codes = sliceAxis(
      unpackLastAxis(reshape(packed, {columns, numBlocks * blockBytes}), type),
      1, 0, depth);
  Shape shape = {columns, numBlocks};
  Term scales = reshape(node[2], shape);
  bool hasRealZeroPoints = zeroPoints && zeroPoints.isFloat();
  zeroPoints = hasRealZeroPoints
                   ? reshape(zeroPoints, shape)
                   : unpackZeroPoints(node, zeroPoints, type, shape);
  if (!hasRealZeroPoints && !blockOfRow)
    return Quantizer{scales, zeroPoints, 1, blockSize}.dequantize(codes, real);

  // Neither scattered blocks nor fractional zero points fit `qdq.dequantize`.
  auto spread = [&](Term perBlock) {
    Term all = blockOfRow ? gather(perBlock, 1, blockOfRow)
                          : repeat(perBlock, 1, blockSize);
    node.expect(all.getDim(1) >= depth, "expected g_idx to cover K");
    return sliceAxis(all, 1, 0, depth);
  };
  return map({codes, spread(zeroPoints), spread(scales)}, [&](Terms e) {
    auto wide = llvm::map_to_vector(
        e, [](Term element) { return element.to(ElementType::F32); });
    return ((wide[0] - wide[1]) * wide[2]).to(real);
  });
}

static Outputs importMatMulNBits(Node &node) {
  Term a = node[0], weight = dequantizeNBits(node);
  if (!weight)
    return {};
  Term product = contract(getMatmulNest(alignWith(a, 0, 2), weight,
                                        /*transposeA=*/a.getRank() == 1,
                                        /*transposeB=*/true));
  if (int64_t level = node.getInt("accuracy_level", 0))
    product.getValue().getDefiningOp()->setDiscardableAttr(
        QDQDialect::accuracyLevelAttrName,
        node.builder.getI64IntegerAttr(level));
  Term y = addBias(product, node[5]).to(a.getType());
  return a.getRank() == 1 ? reshape(y, y.getNumElements()) : y;
}

static Outputs importGatherBlockQuantized(Node &node) {
  Term codes = node[0], scales = node[2], zeroPoints = node[3];
  int64_t rank = codes.getRank();
  int64_t gatherAxis = node.normalizeAxis(node.getInt("gather_axis", 0), rank);
  int64_t axis = node.normalizeAxis(node.getInt("quantize_axis", 1), rank);
  int64_t blockSize = node.getSize("block_size", 128);
  ElementType type = getCodeType(node);
  if (codes.getType() == ElementType::U8) {
    node.expect(axis == rank - 1,
                "expected bytes to be quantized along their last axis");
    codes = unpackLastAxis(codes, type);
    zeroPoints = unpackZeroPoints(node, zeroPoints, type, scales.getShape());
  }
  Quantizer quantizer{scales, zeroPoints, axis, blockSize};
  node.expectIndicesWithin(node[1], codes.getDim(gatherAxis));
  if (axis == gatherAxis || scales.getRank() != rank)
    return gather(quantizer.dequantize(codes, scales.getType()), gatherAxis,
                  node[1]);

  // Gathering first dequantizes only the rows that are used.
  node.expect(scales.getDim(gatherAxis) == codes.getDim(gatherAxis),
              "expected {0} scales along gather_axis, but got {1}",
              codes.getDim(gatherAxis), scales.getDim(gatherAxis));
  if (zeroPoints && !node.builder.expectShape(zeroPoints, scales.getShape(),
                                              "the zero point"))
    return {};
  quantizer.scale = gather(scales, gatherAxis, node[1]);
  if (zeroPoints)
    quantizer.zeroPoint = gather(zeroPoints, gatherAxis, node[1]);
  if (axis > gatherAxis)
    *quantizer.axis += node[1].getRank() - 1;
  return quantizer.dequantize(gather(codes, gatherAxis, node[1]),
                              scales.getType());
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
      {"com.microsoft.QLinearSoftmax", unary, importQLinearSoftmax},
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
      {"com.microsoft.MatMulNBits",
       "float[1+] byte float number? int[1]? float[1]?", importMatMulNBits,
       "2, 4 and 8 bits"},
      {"com.microsoft.GatherBlockQuantized", "code[1+] int float[1+] code?",
       importGatherBlockQuantized},
  };
  return operators;
}

} // namespace qdq::importer
