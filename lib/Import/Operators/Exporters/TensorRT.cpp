//===- TensorRT.cpp - The quantizers of TensorRT's exporters --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/OperatorTable.h"
#include "Import/Operators/Exporters/Levels.h"

namespace qdq::importer {

/// The layout of the scale follows from its shape, where ONNX's own pair has
/// attributes for it.
static Quantizer readQuantizer(Node &node) {
  Term x = node[0], scale = node[1];
  // Model Optimizer writes powers of two as their bytes.
  if (scale.getType() == ElementType::U8)
    scale = scale.bitcast(ElementType::F8E8M0FNU);
  if (!node.expect(scale.isFloat(), "expected a scale of floats, but got {0}",
                   getName(scale.getType())))
    return {node.builder.splat(ElementType::F32, {}, 1)};
  node.expect(!node[2] || holdsOnly(node, node[2], 0),
              "expected a constant zero point of 0");
  int64_t axis = node.getInt("axis", 1);
  int64_t blockSize =
      node.getInt("block_size", 0) ? node.getSize("block_size") : 0;
  if (scale.getNumElements() == 1 && blockSize == 0)
    return Quantizer::perTensor(scale, {});

  if (scale.getRank() == 1 && blockSize == 0) {
    // Older parsers take the first axis.
    if (!node.has("axis") &&
        (node.opset < 13 || x.getRank() < 2 || x.getDim(1) != scale.getDim(0)))
      axis = 0;
    return Quantizer::along(x, node.normalizeAxis(axis, x.getRank()), scale, {},
                            "the input");
  }
  if (!node.expect(scale.getRank() == x.getRank() && x.getRank() > 0,
                   "expected a scale of rank 0, 1 or {0}, but got {1}",
                   x.getRank(), scale.getRank()))
    return {scale};
  const Extent *blocked = llvm::mismatch(x.getShape(), scale.getShape()).first;
  axis = blocked == x.getShape().end() ? 0 : blocked - x.getShape().begin();
  if (blockSize == 0)
    blockSize = node.builder.expectNumber(
        divideCeil(x.getDim(axis), scale.getDim(axis)), "the size of a block");
  Shape shape(x.getShape());
  shape[axis] = divideCeil(shape[axis], blockSize);
  node.builder.expectShape(scale, shape, "the scale");
  return {scale, {}, axis, blockSize};
}

template <ElementType Storage>
static Outputs importQuantize(Node &node) {
  node.expect(node.getType("output_dtype", Storage) == Storage,
              "expected output_dtype to be {0}", getName(Storage));
  return readQuantizer(node).quantize(node[0], Storage);
}

/// Files from before ONNX had 4-bit integers hold each in a byte, so the codes
/// may be of any type.
static Outputs importDequantize(Node &node) {
  Quantizer quantizer = readQuantizer(node);
  ElementType real = quantizer.scale.getType();
  if (real == ElementType::F8E8M0FNU)
    real = ElementType::F32;
  return quantizer.dequantize(node[0], node.getType("output_dtype", real));
}

/// For each block, the scale that takes its largest magnitude to `greatest`.
static Term chooseScales(Term x, int64_t axis, int64_t blockSize,
                         double greatest) {
  return maximizeInBlocks(
             x, axis, blockSize, ElementType::F32,
             [](Term e) { return absolute(e.to(ElementType::F32)); }) /
         greatest;
}

/// Rounds each scale up to a power of two, so that no element saturates.
static Outputs importMXFP8DynamicQuantize(Node &node) {
  constexpr ElementType kStorage = ElementType::F8E4M3FN;
  node.expect(node.getType("output_dtype", kStorage) == kStorage,
              "expected output_dtype to be {0}", getName(kStorage));
  Term x = node[0];
  int64_t axis = node.getAxis(x.getRank(), -1);
  int64_t blockSize = node.getSize("block_size", 32);
  Term scales = map(chooseScales(x, axis, blockSize, 448), [](Term scale) {
    Term exponent = (scale.bitcast(ElementType::U32) + 0x7FFFFF) >> 23;
    return minimum(exponent, 0xFF)
        .to(ElementType::U8)
        .bitcast(ElementType::F8E8M0FNU);
  });
  return {Quantizer{scales, {}, axis, blockSize}.quantize(x, kStorage), scales};
}

/// The scales of the blocks are quantized in turn, by the second input.
static Outputs importFP4DynamicQuantize(Node &node) {
  constexpr ElementType kScaleType = ElementType::F8E4M3FN;
  node.expect(node.getType("scale_type", kScaleType) == kScaleType,
              "expected scale_type to be {0}", getName(kScaleType));
  Term x = node[0];
  int64_t axis = node.getAxis(x.getRank(), 1);
  int64_t blockSize = node.getSize("block_size", 16);
  Quantizer global = Quantizer::perTensor(node[1], {});
  Term scales =
      global.quantize(chooseScales(x, axis, blockSize, 6), kScaleType);
  // A block whose scale is 0 gets the codes 0.
  Term divisors = map(global.dequantize(scales), [](Term scale) {
    return select(scale == 0, kInfinity, scale);
  });
  return {Quantizer{divisors, {}, axis, blockSize}.quantize(
              x, ElementType::F4E2M1FN),
          scales};
}

ArrayRef<Operator> getTensorRTOperators() {
  constexpr const char *quantize = "float any any?";
  constexpr const char *dequantize = "code any any?";
  static constexpr Operator operators[] = {
      {"trt.TRT_FP8QuantizeLinear", quantize,
       importQuantize<ElementType::F8E4M3FN>},
      {"trt.TRT_FP8DequantizeLinear", dequantize, importDequantize},
      {"trt.TRT_MXFP8QuantizeLinear", quantize,
       importQuantize<ElementType::F8E4M3FN>},
      {"trt.TRT_MXFP8DequantizeLinear", dequantize, importDequantize},
      {"trt.TRT_INT4QuantizeLinear", quantize, importQuantize<ElementType::I4>},
      {"trt.TRT_INT4DequantizeLinear", dequantize, importDequantize},
      {"trt.TRT_MXFP8DynamicQuantize", "float[1+]", importMXFP8DynamicQuantize},
      {"trt.TRT_FP4DynamicQuantize", "float[1+] float",
       importFP4DynamicQuantize},
  };
  return operators;
}

} // namespace qdq::importer
