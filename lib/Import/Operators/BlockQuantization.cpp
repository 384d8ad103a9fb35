//===- BlockQuantization.cpp - Weights that are quantized in blocks -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/Checks.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

/// The attribute `bits`, as an unsigned type.
static ElementType getCodeType(Node &node) {
  int64_t bits = node.getInt("bits", 4);
  node.expect(bits == 2 || bits == 4 || bits == 8,
              "expected bits to be 2, 4 or 8, but got {0}", bits);
  return bits == 2   ? ElementType::U2
         : bits == 4 ? ElementType::U4
                     : ElementType::U8;
}

/// Unpacks zero points of `type` to `shape`. Each row is padded to whole bytes,
/// so three 4-bit zero points take two. If `packed` is null, they all lie in
/// the middle of the range, at 8 for 4 bits.
static Term unpackZeroPoints(Node &node, Term packed, ElementType type,
                             ArrayRef<Extent> shape) {
  unsigned bits = getBitWidth(type);
  if (!packed)
    return node.builder.splat(type, shape, 1 << (bits - 1));
  Shape bytes(shape);
  bytes.back() = divideCeil(shape.back() * bits, 8);
  expectZeroPointType(packed, ElementType::U8);
  node.builder.expectEqual(
      packed.getNumElements(), multiplySizes(bytes),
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
  node.expect(packed.getType() == ElementType::U8, "expected B to hold u8");
  node.builder.expectShape(
      packed, {columns, numBlocks, blockBytes},
      llvm::formatv("B, with K = {0} in blocks of {1},", depth, blockSize)
          .str());
  node.builder.expectEqual(
      node[2].getNumElements(), columns * numBlocks,
      "expected {0} scales, one for each block, but got {1}",
      columns * numBlocks, node[2].getNumElements());
  for (Term perBlock : {node[2], zeroPoints})
    if (perBlock && perBlock.getRank() > 1)
      node.builder.expectEqual(
          perBlock.getDim(0), columns,
          "expected scales and zero points to have {0} rows, but got shape {1}",
          columns, formatList(perBlock.getShape()));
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
  if (blockOfRow)
    requireRange(node, blockOfRow, 0, numBlocks - 1, "g_idx", "the blocks");
  auto spread = [&](Term perBlock) {
    Term all = blockOfRow ? gather(perBlock, 1, blockOfRow)
                          : repeat(perBlock, 1, blockSize);
    node.builder.expectAtMost(depth, all.getDim(1),
                              "expected g_idx to cover K");
    return sliceAxis(all, 1, 0, depth);
  };
  return map({codes, spread(zeroPoints), spread(scales)}, [&](Terms e) {
    auto wide = llvm::map_to_vector(
        e, [](Term element) { return element.to(ElementType::F32); });
    return ((wide[0] - wide[1]) * wide[2]).to(real);
  });
}

/// An empty B stands for a projection that is left out, whose product is zero.
static Term omitProduct(Node &node) {
  node.ignore({"K", "bits", "block_size", "accuracy_level"});
  node.ignoreInputs({2, 3, 4});
  Shape shape(node[0].getShape());
  shape.back() = node.getSize("N");
  Term zeros = node.builder.fill(shape, node[0].literal(0));
  return node[5] ? zeros + node[5] : zeros;
}

static Outputs importMatMulNBits(Node &node) {
  node.expect(node.getInt("weight_prepacked", 0) == 0,
              "weights that are prepacked for CUDA are not supported");
  if (node[5])
    node.builder.expectShape(node[5], {node.getSize("N")}, "the bias");
  if (node[1].getNumElements() == 0)
    return omitProduct(node);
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

/// The entry of `table` at a scalar `code`. Selects keep a vector of codes in
/// registers, where loads would take it apart.
static Term lookUp(Term code, ArrayRef<float> table) {
  if (table.size() == 1)
    return code.getBuilder().scalar(ElementType::F32, table.front());
  size_t half = table.size() / 2;
  Term low = lookUp(code, table.take_front(half));
  Term high = lookUp(code, table.drop_front(half));
  return select((code & double(half)) == 0, low, high);
}

/// The values of the 16 codes of bitsandbytes, as fractions of a block's
/// largest magnitude.
static ArrayRef<float> getBnb4Values(Node &node) {
  static constexpr float kFp4[] = {
      0, 1.F / 192,  2.F / 3,  1,  1.F / 3,  1.F / 2,  1.F / 6,  1.F / 4,
      0, -1.F / 192, -2.F / 3, -1, -1.F / 3, -1.F / 2, -1.F / 6, -1.F / 4};
  // Quantiles of the normal distribution.
  static constexpr float kNf4[] = {
      -1,           -0.6961928F,  -0.52507305F,  -0.3949175F,
      -0.28444138F, -0.18477343F, -0.091050036F, 0,
      0.0795803F,   0.1609302F,   0.2461123F,    0.33791524F,
      0.44070983F,  0.562617F,    0.72295684F,   1};
  int64_t kind = node.getInt("quant_type");
  node.expect(kind == 0 || kind == 1,
              "expected quant_type to be 0 or 1, but got {0}", kind);
  return kind == 0 ? kFp4 : kNf4;
}

/// MatMulBnb4's weight, as an N by K matrix of floats. Its blocks run on from
/// one row to the next.
static Term dequantizeBnb4(Node &node) {
  int64_t depth = node.getSize("K"), columns = node.getSize("N");
  int64_t blockSize = node.getSize("block_size"), count = columns * depth;
  ArrayRef<float> table = getBnb4Values(node);
  auto flatten = [&](Term x, const Extent &size, StringRef what) {
    x = reshape(x, x.getNumElements());
    node.builder.expectShape(x, size, what);
    return x;
  };
  Term bytes = flatten(node[1], divideCeil(count, 2), "B");
  Term scales = flatten(node[2], divideCeil(count, blockSize), "absmax");
  node.expect(bytes.getType() == ElementType::U8, "expected B to hold u8");
  if (node.hasFailed())
    return {};

  // The first code of a byte is in its high bits.
  bytes = map(bytes, [](Term byte) { return (byte >> 4) | (byte << 4); });
  Term codes = sliceAxis(unpackLastAxis(bytes, ElementType::U4), 0, 0, count);
  bool hasWholeBlocks = depth % blockSize == 0;
  Shape shape = hasWholeBlocks ? Shape{columns, depth / blockSize, blockSize}
                               : Shape{count};
  scales = hasWholeBlocks
               ? reshape(scales, {columns, depth / blockSize, 1})
               : sliceAxis(repeat(scales, 0, blockSize), 0, 0, count);
  Term weight = map(reshape(codes, shape), scales, [&](Term code, Term scale) {
    Term value = lookUp(code.to(ElementType::U32), table);
    return (value * scale.to(ElementType::F32)).to(node[0].getType());
  });
  return reshape(weight, {columns, depth});
}

static Outputs importMatMulBnb4(Node &node) {
  node.ignore({"training_mode"});
  Term weight = dequantizeBnb4(node);
  if (!weight)
    return {};
  if (node.getFlag("transB", true))
    weight = moveAxis(weight, 0, 1);
  return node.importAs("MatMul", {node[0], weight});
}

static Outputs importGatherBlockQuantized(Node &node) {
  Term codes = node[0], scales = node[2], zeroPoints = node[3];
  int64_t rank = codes.getRank();
  int64_t gatherAxis = node.normalizeAxis(node.getInt("gather_axis", 0), rank);
  int64_t axis = node.normalizeAxis(node.getInt("quantize_axis", 1), rank);
  // A block size of 0 makes the whole axis one block.
  int64_t blockSize =
      codes.isFloat() && node.getInt("block_size", 128) == 0
          ? std::max<int64_t>(node.builder.expectNumber(codes.getDim(axis),
                                                        "the size of a block"),
                              1)
          : node.getSize("block_size", 128);
  if (codes.isFloat()) {
    node.ignore({"bits"});
    node.expect(!zeroPoints, "expected no zero points for floats");
    // One scale may serve all the indices of any other axis.
    Shape shape(codes.getShape());
    shape[axis] = divideCeil(shape[axis], blockSize);
    const char *misfit = "expected scales that broadcast to {0} with a scale "
                         "for each block, but got {1}";
    std::string wanted = formatList(shape),
                given = formatList(scales.getShape());
    if (!node.expect(scales.getRank() == rank, misfit, wanted, given) ||
        !node.builder.expectEqual(scales.getDim(axis), shape[axis], misfit,
                                  wanted, given))
      return {};
    scales = broadcastTo(scales, shape);
  } else if (ElementType type = getCodeType(node);
             codes.getType() == ElementType::U8) {
    node.expect(axis == rank - 1,
                "expected bytes to be quantized along their last axis");
    codes = unpackLastAxis(codes, type);
    zeroPoints = unpackZeroPoints(node, zeroPoints, type, scales.getShape());
  } else {
    node.expect(getBitWidth(codes.getType()) == getBitWidth(type),
                "expected data of {0} bits or packed in u8, but got {1}",
                getBitWidth(type), getName(codes.getType()));
  }
  Quantizer quantizer{scales, zeroPoints, axis, blockSize};
  requireIndices(node, node[1], codes.getDim(gatherAxis));
  if (axis == gatherAxis || scales.getRank() != rank)
    return gather(quantizer.dequantize(codes, scales.getType()), gatherAxis,
                  node[1]);

  // Gathering first dequantizes only the rows that are used.
  node.builder.expectEqual(scales.getDim(gatherAxis), codes.getDim(gatherAxis),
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

ArrayRef<Operator> getBlockQuantizationOperators() {
  static constexpr Operator operators[] = {
      {"com.microsoft.MatMulNBits",
       "float[1+] byte float number? int[1]? float[1]?", importMatMulNBits,
       "2, 4 and 8 bits; no prepacked weights"},
      {"com.microsoft.MatMulBnb4", "float[1+] byte float", importMatMulBnb4},
      {"com.microsoft.GatherBlockQuantized", "code[1+] int float[1+] code?",
       importGatherBlockQuantized,
       "an index that is out of range is an error, where ONNX Runtime gives "
       "zeros"},
  };
  return operators;
}

} // namespace qdq::importer
