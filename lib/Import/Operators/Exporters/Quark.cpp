//===- Quark.cpp - The quantizers of AMD Quark ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/OperatorTable.h"
#include "Import/Operators/Exporters/Levels.h"

#include "llvm/ADT/StringSwitch.h"

namespace qdq::importer {

//===----------------------------------------------------------------------===//
// The extended pair
//===----------------------------------------------------------------------===//

/// The pair adds 32-bit integers and 16-bit floats to ONNX's own types.
static bool isExtended(ElementType type) {
  return getBitWidth(type) > (isFloat(type) ? 8U : 16U);
}

/// The input at `index` in `type`, shaped to broadcast along the node's axis.
static Term getParameter(Node &node, size_t index, ElementType type) {
  Term x = node[0], parameter = node[index];
  node.ignore({"axis"});
  if (!parameter)
    return node.builder.splat(type, {}, 0);
  if (parameter.getNumElements() == 1)
    return reshape(parameter, {}).to(type);
  int64_t axis = node.getAxis(x.getRank(), 1);
  node.builder.expectShape(parameter, x.getDim(axis),
                           index == 1 ? "the scale" : "the zero point");
  return alignWith(parameter.to(type), axis, x.getRank());
}

/// Such a pair is only a cast, which a product can leave to the matrix unit.
static bool isNeutral(Node &node) {
  node.ignore({"axis"});
  return holdsOnly(node, node[1], 1) &&
         (!node[2] || holdsOnly(node, node[2], 0));
}

static Outputs importExtendedQuantizeLinear(Node &node) {
  if (!node[2] || !isExtended(node[2].getType()))
    return node.importAs("QuantizeLinear", {node[0], node[1], node[2]});
  ElementType storage = node[2].getType();
  Term y = node[0].to(ElementType::F32);
  if (isFloat(storage)) {
    if (!isNeutral(node)) {
      y = y / getParameter(node, 1, ElementType::F32);
      y = y + getParameter(node, 2, ElementType::F32);
    }
    constexpr double kLargestHalf = 65504;
    if (storage == ElementType::F16)
      y = clamp(y, -kLargestHalf, kLargestHalf);
    return y.to(storage);
  }
  Term scale = getParameter(node, 1, ElementType::F32);
  Term zeroPoint = getParameter(node, 2, ElementType::I64);
  return map({y, scale, zeroPoint}, [&](Terms e) {
    // Far past any code, and far from overflowing the sum.
    Term level =
        clamp(round(e[0] / e[1], Rounding::HalfToEven), -0x1p40, 0x1p40);
    auto getLimit = [&](double side) {
      return node.builder.scalar(storage, side).to(ElementType::I64);
    };
    Term least = getLimit(-kInfinity), greatest = getLimit(kInfinity);
    return clamp(level.to(ElementType::I64) + e[2], least, greatest)
        .to(storage);
  });
}

static Outputs importExtendedDequantizeLinear(Node &node) {
  Term x = node[0];
  ElementType real = node[1].getType();
  if (!isExtended(x.getType()) || (x.getType() == ElementType::I32 &&
                                   (!node[2] || holdsOnly(node, node[2], 0))))
    return node.importAs("DequantizeLinear", {x, node[1], node[2]});
  expectZeroPointType(node[2], x.getType());
  if (isNeutral(node))
    return x.to(real);
  ElementType wide = x.isFloat() ? ElementType::F32 : ElementType::I64;
  Term zeroPoint = getParameter(node, 2, wide);
  Term scale = getParameter(node, 1, ElementType::F32);
  return map({x, zeroPoint, scale}, [&](Terms e) {
    return ((e[0].to(wide) - e[1]).to(ElementType::F32) * e[2]).to(real);
  });
}

//===----------------------------------------------------------------------===//
// Blocks that share an exponent
//===----------------------------------------------------------------------===//

/// The biased exponent of a scalar f32, which is 255 unless that is finite.
static Term getExponent(Term x) {
  return (x.bitcast(ElementType::I32) >> 23) & 0xFF;
}

namespace {
/// A tensor of f32 in blocks along one axis.
struct Blocks {
  Blocks(Node &node, int64_t defaultSize);

  Term findExponents() const {
    return maximizeInBlocks(x, axis, size, ElementType::I32, getExponent);
  }
  /// For each block, the scale that lies `drop` powers of two below its
  /// exponent. It is NaN for a block that is not finite.
  Quantizer getQuantizer(Term exponents, int64_t drop) const;
  /// `f` of each element over its scale.
  Term mapScaled(const Quantizer &quantizer,
                 llvm::function_ref<Term(Term)> f) const;
  /// Rounds each element to one of `levels` times its scale.
  Term roundToIntegers(const Quantizer &quantizer, Levels levels) const;

  Node &node;
  Term x;
  int64_t axis, size;
  Rounding rounding;
};
} // namespace

Blocks::Blocks(Node &node, int64_t defaultSize)
    : node(node), x(alignWith(node[0].to(ElementType::F32), 0, 1)),
      axis(x.getRank() == 1 ? 0 : node.getAxis(x.getRank(), 1)),
      size(node.getSize("block_size", defaultSize)) {
  node.ignore({"axis"});
  int64_t mode = node.getInt("rounding_mode", 0);
  node.expect(0 <= mode && mode <= 2,
              "expected rounding_mode to be 0, 1 or 2, but got {0}", mode);
  rounding = mode == 0   ? Rounding::HalfAwayFromZero
             : mode == 1 ? Rounding::HalfUp
                         : Rounding::HalfToEven;
}

Quantizer Blocks::getQuantizer(Term exponents, int64_t drop) const {
  Term scales = map(exponents, [&](Term exponent) {
    return select(exponent >= 0xFF, 0xFF, maximum(exponent - double(drop), 0))
        .to(ElementType::U8)
        .bitcast(ElementType::F8E8M0FNU);
  });
  return {scales, {}, axis, size};
}

Term Blocks::mapScaled(const Quantizer &quantizer,
                       llvm::function_ref<Term(Term)> f) const {
  Term scales = spreadOverBlocks(convert(quantizer.scale, ElementType::F32),
                                 axis, size, x.getDim(axis));
  return map(x, scales, [&](Term e, Term scale) { return f(e / scale); });
}

Term Blocks::roundToIntegers(const Quantizer &quantizer, Levels levels) const {
  Term rounded = mapScaled(quantizer, [&](Term e) {
    return clamp(round(e, rounding), levels.least, levels.greatest);
  });
  std::optional<ElementType> storage = levels.findStorage(isWeight(node[0]));
  if (!storage)
    return rounded *
           spreadOverBlocks(convert(quantizer.scale, ElementType::F32), axis,
                            size, x.getDim(axis));
  Quantizer byOne{node.builder.splat(ElementType::F32, {}, 1)};
  return quantizer.dequantize(byOne.quantize(rounded, *storage));
}

/// Quark leaves a single number as it is.
static Term finish(Node &node, const Blocks &blocks, Term y) {
  return reshape(blocks.x.getNumElements() == 1 ? blocks.x : y,
                 node[0].getShape())
      .to(node[0].getType());
}

/// The formats MX4, MX6 and MX9: each small block may lower the exponent of the
/// block that it is in, by a little.
static Term roundInSubBlocks(Blocks blocks, int64_t digits, Levels levels) {
  Node &node = blocks.node;
  Term outer = blocks.findExponents();
  int64_t outerSize =
      std::exchange(blocks.size, node.getSize("sub_block_size", 2));
  int64_t shiftBits = node.getInt("sub_block_shift_bits", 1);
  if (!node.expect(outerSize % blocks.size == 0,
                   "expected sub_block_size to divide {0}, but got {1}",
                   outerSize, blocks.size) ||
      !node.expect(
          0 <= shiftBits && shiftBits <= 8,
          "expected sub_block_shift_bits to be from 0 to 8, but got {0}",
          shiftBits))
    return blocks.x;
  Term inner = blocks.findExponents();
  outer = spreadOverBlocks(outer, blocks.axis, outerSize / blocks.size,
                           inner.getDim(blocks.axis));
  Term exponents = map(outer, inner, [&](Term shared, Term own) {
    return select(shared == 0xFF, shared,
                  maximum(own, shared - ((1 << shiftBits) - 1)));
  });
  return blocks.roundToIntegers(blocks.getQuantizer(exponents, digits - 1),
                                levels);
}

/// AMD's NPU compiler does not clamp. It takes the next exponent for a block in
/// which one of the largest elements would not fit a byte.
static Term roundAsNpu(const Blocks &blocks, int64_t digits) {
  Term exponents = blocks.findExponents();
  Term overflows =
      blocks.mapScaled(blocks.getQuantizer(exponents, digits - 1), [&](Term e) {
        Term level = round(e, blocks.rounding);
        Term isLarge = absolute(e) >= std::ldexp(1, digits - 1);
        return (isLarge & ((level >= 128) | (level < -128)))
            .to(ElementType::I32);
      });
  exponents =
      exponents + maximizeInBlocks(overflows, blocks.axis, blocks.size,
                                   ElementType::I32, [](Term e) { return e; });
  double bound = std::ldexp(1, digits);
  return blocks.roundToIntegers(blocks.getQuantizer(exponents, digits - 1),
                                {-bound, digits == 7 ? 127 : bound});
}

static Outputs importBFPQuantizeDequantize(Node &node) {
  Blocks blocks(node, /*defaultSize=*/8);
  if (node.getFlag("convert_to_bfloat_before_bfp"))
    blocks.x = blocks.x.to(ElementType::BF16).widen();
  // The width counts a sign and the block's 8 bits of exponent.
  int64_t digits = node.getSize("bit_width", 16) - 9;
  bool isForNpu = node.getFlag("use_compiler_version_cpu_kernel");
  bool hasSubBlocks =
      node.getChoice("bfp_method", {"to_bfp", "to_bfp_prime",
                                    "to_bfp_prime_shared"}) != "to_bfp";
  node.ignore({"sub_block_size", "sub_block_shift_bits"});
  if (!node.expect(2 <= digits && digits <= 23,
                   "expected bit_width to be from 11 to 32, but got {0}",
                   digits + 9))
    return {};
  double greatest = std::ldexp(1, digits) - 1;
  Levels levels{-greatest, greatest};
  if (hasSubBlocks)
    return finish(node, blocks, roundInSubBlocks(blocks, digits, levels));
  if (isForNpu)
    return finish(node, blocks, roundAsNpu(blocks, digits));
  Quantizer quantizer = blocks.getQuantizer(blocks.findExponents(), digits - 1);
  return finish(node, blocks, blocks.roundToIntegers(quantizer, levels));
}

/// The OCP's microscaling formats. Floats always round ties to even.
static Outputs importMXQuantizeDequantize(Node &node) {
  Blocks blocks(node, /*defaultSize=*/32);
  node.getChoice("scale_dtype", {"e8m0"});
  StringRef format =
      node.getChoice("element_dtype", {"int8", "fp8_e5m2", "fp8_e4m3",
                                       "fp6_e3m2", "fp6_e2m3", "fp4_e2m1"});
  Term exponents = blocks.findExponents();
  if (format == "int8")
    return finish(
        node, blocks,
        blocks.roundToIntegers(blocks.getQuantizer(exponents, 6), {-128, 127}));

  auto levels = llvm::StringSwitch<FloatLevels>(format)
                    .Case("fp8_e5m2", {2, -14, 57344})
                    .Case("fp8_e4m3", {3, -6, 448})
                    .Case("fp6_e3m2", {2, -2, 28})
                    .Case("fp6_e2m3", {3, 0, 7.5})
                    .Default({1, 0, 6});
  Quantizer quantizer =
      blocks.getQuantizer(exponents, std::ilogb(levels.greatest));
  ElementType storage = *levels.findStorage();
  auto roundToLevel = [&](Term e) {
    return clamp(levels.round(e, Rounding::HalfToEven), -levels.greatest,
                 levels.greatest);
  };
  Term codes =
      levels.fills(storage)
          ? quantizer.quantize(blocks.x, storage)
          : convert(blocks.mapScaled(quantizer, roundToLevel), storage);
  return finish(node, blocks, quantizer.dequantize(codes));
}

ArrayRef<Operator> getQuarkOperators() {
  static constexpr Operator operators[] = {
      {"com.amd.quark.ExtendedQuantizeLinear", "float float any?",
       importExtendedQuantizeLinear},
      {"com.amd.quark.ExtendedDequantizeLinear", "any float any?",
       importExtendedDequantizeLinear},
      {"com.amd.quark.BFPQuantizeDequantize", "float",
       importBFPQuantizeDequantize},
      {"com.amd.quark.MXQuantizeDequantize", "float",
       importMXQuantizeDequantize},
  };
  return operators;
}

} // namespace qdq::importer
