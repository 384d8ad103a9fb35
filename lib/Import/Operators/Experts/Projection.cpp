//===- Projection.cpp - One layer of all the experts ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Experts/Projection.h"

#include "Import/Build/Movement.h"
#include "Import/Build/Quantizers.h"

namespace qdq::importer {

static std::string getInputName(Projection::Kind kind, StringRef part) {
  return llvm::formatv("fc{0}_{1}", kind + 1, part);
}

static Term readBias(Node &node, size_t index, Projection::Kind kind,
                     Projection::Sizes sizes) {
  if (node[index])
    node.builder.expectShape(node[index], {sizes.experts, sizes.columns},
                             getInputName(kind, "experts_bias"));
  return node[index];
}

Projection Projection::readFloat(Node &node, Kind kind, Sizes sizes) {
  Term weights = node[2 + 2 * kind];
  if (!weights)
    return {};
  // Older files state the shape transposed, for the same order of elements.
  Shape shape = {sizes.experts, sizes.columns, sizes.depth};
  if (weights.getDim(1) == sizes.depth && weights.getDim(2) == sizes.columns)
    weights = reshapeAxes(weights, 1, 2, {sizes.columns, sizes.depth});
  Term bias = readBias(node, 3 + 2 * kind, kind, sizes);
  node.builder.expectShape(weights, shape,
                           getInputName(kind, "experts_weights"));
  node.builder.expectSameType(node[0], weights);
  return node.hasFailed() ? Projection() : Projection{weights, {}, bias};
}

int64_t getCodeBits(Node &node, Projection::Kind kind) {
  int64_t bits = node.getInt(getInputName(kind, "expert_weight_bits"),
                             node.getInt("expert_weight_bits", 4));
  return node.expect(llvm::is_contained({2, 3, 4, 8}, bits),
                     "expected weights of 2, 3, 4 or 8 bits, but got {0}", bits)
             ? bits
             : 8;
}

/// Reads each 3 bytes as 8 codes, low bits first, and holds those in 4 bits.
static Term unpackThreeBits(Term bytes) {
  Builder &builder = bytes.getBuilder();
  Extent numGroups = bytes.getDim(2) / 3;
  // With a fourth byte, each code is within two bytes of its group. The result
  // is then no larger than its source, so constant weights are stored this way.
  Term groups =
      pad(reshapeAxes(bytes, 2, 1, {numGroups, 3}), {0}, {1}, bytes.literal(0));
  Shape shape(groups.getShape());
  shape.back() = 8;
  Term codes = builder.generate({shape}, [&](Terms) {
    SmallVector<Term> at = builder.indices(4);
    Term bit = at[3] * 3;
    at[3] = bit / 8;
    Term low = extract(groups, at).to(ElementType::U32);
    at[3] = at[3] + 1;
    Term pair = low | (extract(groups, at).to(ElementType::U32) << 8);
    return ((pair >> (bit % 8).to(ElementType::U32)) & 7).to(ElementType::U4);
  });
  return reshapeAxes(codes, 2, 2, numGroups * 8);
}

namespace {
/// Reads one projection of a QMoE node.
class QuantizedReader {
public:
  QuantizedReader(Node &node, Projection::Kind kind, Projection::Sizes sizes)
      : node(node), kind(kind), sizes(sizes), codes(node[2 + 3 * kind]) {}

  Term readIntegers();
  Projection readFp8();
  Projection readFp4(int64_t blockSize, ElementType scaleType);

private:
  /// Null unless the input is there, in that shape.
  Term readInput(size_t index, ArrayRef<Extent> shape, StringRef part);
  Term readScales(ArrayRef<Extent> shape);
  Term readGlobalScales();
  Term readZeroPoints(int64_t bits, ElementType type, ArrayRef<Extent> shape);
  bool expectCodes(ElementType type, int64_t rows, int64_t bitsPerRow);
  Term dequantize(Term unpacked, Term scales, Term zeroPoints,
                  int64_t blockSize);

  Node &node;
  Projection::Kind kind;
  Projection::Sizes sizes;
  Term codes;
};
} // namespace

Term QuantizedReader::readInput(size_t index, ArrayRef<Extent> shape,
                                StringRef part) {
  std::string name = getInputName(kind, part);
  Term input = node[index];
  if (!node.expect(bool(input), "expected the input {0}", name))
    return {};
  // A last size of 1 may be left out.
  if (shape.back() == 1)
    input = alignWith(input, 0, shape.size());
  return node.builder.expectShape(input, shape, name) ? input : Term();
}

Term QuantizedReader::readScales(ArrayRef<Extent> shape) {
  Term scales = readInput(3 + 3 * kind, shape, "scales");
  if (scales)
    node.expect(scales.isFloat(), "expected {0} to hold floats, but got {1}",
                getInputName(kind, "scales"), getName(scales.getType()));
  return scales;
}

Term QuantizedReader::readGlobalScales() {
  if (!node.expect(kind != Projection::Up, "fc3 has no global scale"))
    return {};
  return readInput(15 + kind, {sizes.experts}, "global_scale");
}

bool QuantizedReader::expectCodes(ElementType type, int64_t rows,
                                  int64_t bitsPerRow) {
  std::string name = getInputName(kind, "experts_weights");
  return node.expect(codes.getType() == type,
                     "expected {0} to hold {1}, but got {2}", name,
                     getName(type), getName(codes.getType())) &&
         node.expect(bitsPerRow % 8 == 0,
                     "expected rows of whole bytes in {0}, but got {1} bits",
                     name, bitsPerRow) &&
         node.builder.expectShape(codes, {sizes.experts, rows, bitsPerRow / 8},
                                  name);
}

Term QuantizedReader::dequantize(Term unpacked, Term scales, Term zeroPoints,
                                 int64_t blockSize) {
  if (node.hasFailed())
    return {};
  return Quantizer{scales, zeroPoints, 2, blockSize}.dequantize(
      unpacked, node[0].getType());
}

/// They are packed along the blocks, or along the columns if the node has no
/// blocks.
Term QuantizedReader::readZeroPoints(int64_t bits, ElementType type,
                                     ArrayRef<Extent> shape) {
  size_t index = 11 + kind;
  // Those of 3 bits can only be in the middle.
  if (bits == 3)
    node.ignoreInputs({index});
  if (bits == 3 || !node[index])
    return node.builder.splat(type, shape, 1 << (bits - 1));
  Shape packed(node[index].getRank() == 2 && shape.back() == 1
                   ? shape.drop_back()
                   : shape);
  Extent count =
      std::exchange(packed.back(), divideCeil(packed.back() * bits, 8));
  Term bytes = readInput(index, packed, "zero_points");
  if (!bytes || !expectZeroPointType(bytes, ElementType::U8))
    return {};
  return reshape(
      sliceAxis(unpackLastAxis(bytes, type), packed.size() - 1, 0, count),
      shape);
}

Term QuantizedReader::readIntegers() {
  int64_t bits = getCodeBits(node, kind);
  ElementType type = bits == 2   ? ElementType::U2
                     : bits == 8 ? ElementType::U8
                                 : ElementType::U4;
  int64_t blockSize = node.getInt("block_size", 0) > 0
                          ? node.getSize("block_size")
                          : sizes.depth;
  Shape shape = {sizes.experts, sizes.columns,
                 divideCeil(sizes.depth, blockSize)};
  if (!node.expect(node.getInt("weights_prepacked", -1) != 1,
                   "weights that are prepacked for one provider are not "
                   "supported") ||
      !expectCodes(ElementType::U8, sizes.columns, sizes.depth * bits))
    return {};
  Term scales = readScales(shape);
  Term zeroPoints = readZeroPoints(bits, type, shape);
  return dequantize(bits == 3 ? unpackThreeBits(codes)
                              : unpackLastAxis(codes, type),
                    scales, zeroPoints, blockSize);
}

/// The scales are for square blocks, or else for whole experts.
Projection QuantizedReader::readFp8() {
  node.ignore({"weights_prepacked"});
  if (!expectCodes(ElementType::F8E4M3FN, sizes.columns, sizes.depth * 8))
    return {};
  if (node.getInt("block_size", 0) <= 0)
    return {convert(codes, node[0].getType()), readGlobalScales()};
  int64_t blockSize = node.getSize("block_size");
  Term scales = readScales({sizes.experts, divideCeil(sizes.columns, blockSize),
                            divideCeil(sizes.depth, blockSize)});
  if (!scales)
    return {};
  scales = sliceAxis(repeat(scales, 1, blockSize), 1, 0, sizes.columns);
  return {dequantize(codes, scales, {}, blockSize)};
}

Projection QuantizedReader::readFp4(int64_t blockSize, ElementType scaleType) {
  int64_t stated = node.getInt("block_size", 0);
  node.expect(stated <= 0 || stated == blockSize,
              "expected block_size to be {0}, but got {1}", blockSize, stated);
  // The shape is [expert, depth, column / 2]. Prepacked bytes run along the
  // depth nevertheless, and may say so.
  bool isPrepacked = node.getInt("weights_prepacked", -1) == 1;
  int64_t rows = sizes.depth, length = sizes.columns;
  if (isPrepacked && codes.getDim(1) == length)
    std::swap(rows, length);
  Term scales = readScales(
      {sizes.experts, sizes.columns, divideCeil(sizes.depth, blockSize)});
  if (!expectCodes(ElementType::U8, rows, length * 4) || !scales ||
      !node.expect(scales.getType() == scaleType,
                   "expected scales of {0}, but got {1}", getName(scaleType),
                   getName(scales.getType())))
    return {};
  Term unpacked = unpackLastAxis(codes, ElementType::F4E2M1FN);
  unpacked = isPrepacked
                 ? reshapeAxes(unpacked, 1, 2, {sizes.columns, sizes.depth})
                 : moveAxis(unpacked, 2, 1);
  if (scaleType != ElementType::F8E8M0FNU)
    scales = convert(scales, node[0].getType());
  return {dequantize(unpacked, scales, {}, blockSize), readGlobalScales()};
}

Projection Projection::readQuantized(Node &node, Kind kind, Sizes sizes) {
  if (!node[2 + 3 * kind])
    return {};
  QuantizedReader reader(node, kind, sizes);
  StringRef format =
      node.getChoice("quant_type", {"int", "fp8", "fp4", "nvfp4"});
  Projection projection = format == "int"   ? Projection{reader.readIntegers()}
                          : format == "fp8" ? reader.readFp8()
                          : format == "fp4"
                              ? reader.readFp4(32, ElementType::F8E8M0FNU)
                              : reader.readFp4(16, ElementType::F8E4M3FN);
  projection.bias = readBias(node, 4 + 3 * kind, kind, sizes);
  return node.hasFailed() ? Projection() : projection;
}

} // namespace qdq::importer
