//===- CacheFormat.cpp - How a cache stores keys or values ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Attention/CacheFormat.h"

#include "Import/Build/Movement.h"
#include "Import/Build/Quantizers.h"

namespace qdq::importer {

CacheFormat::CacheFormat(Node &node, StringRef prefix, Term fresh, Term past,
                         Term given)
    : realType(fresh.getType()), codeType(realType) {
  Builder &builder = node.builder;
  StringRef mode = node.getChoice((prefix + "_quant_type").str(),
                                  {"NONE", "PER_TENSOR", "PER_CHANNEL"});
  int64_t bits = node.getInt("kv_cache_bit_width", 0);
  if (mode == "NONE") {
    if (past)
      builder.expectSameType(past, fresh);
    return;
  }
  if (!node.expect(bits == 4 || bits == 8,
                   "expected kv_cache_bit_width to be 4 or 8, but got {0}",
                   bits) ||
      !node.expect(bool(given), "expected {0}_scale for a quantized cache",
                   prefix))
    return;

  ElementType stored = past        ? past.getType()
                       : bits == 4 ? ElementType::U8
                                   : ElementType::I8;
  node.expect(bits == 4 ? stored == ElementType::U8
                        : stored == ElementType::I8 ||
                              stored == ElementType::F8E4M3FN,
              "expected a cache of u8 for 4 bits, and of i8 or f8E4M3FN for 8, "
              "but got {0} for {1}",
              getName(stored), bits);
  codeType = bits == 4 ? ElementType::I4 : stored;
  if (bits == 4)
    builder.expectEqual(
        fresh.getDim(3) % 2, 0,
        "expected heads of an even size for 4 bits, but got {0}",
        fresh.getDim(3));

  Shape shape;
  if (mode == "PER_CHANNEL")
    shape = {fresh.getDim(1), 1, fresh.getDim(3)};
  if (builder.expectEqual(
          given.getNumElements(), getProduct(shape),
          "expected {0}_scale to have {1} elements, but got {2}", prefix,
          getProduct(shape), given.getNumElements()))
    scale = reshape(given, shape).to(ElementType::F32);
}

Term CacheFormat::encode(Term real) const {
  if (!scale)
    return real;
  Builder &builder = real.getBuilder();
  Term quotients = map(real, scale, [](Term x, Term step) {
    return x.to(ElementType::F32) / select(step == 0, 1, step);
  });
  if (codeType != ElementType::I4)
    return Quantizer{builder.splat(ElementType::F32, {}, 1)}.quantize(quotients,
                                                                      codeType);

  Term codes = Quantizer{builder.splat(ElementType::F32, {}, 1)}.quantize(
      quotients, ElementType::I8);
  Extent pairs = real.getDim(3) / 2;
  return map(sliceAxis(codes, 3, 0, pairs, 2), sliceAxis(codes, 3, 1, pairs, 2),
             [](Term first, Term second) {
               auto bias = [](Term code) {
                 return (clamp(code, -8, 7) + 8).bitcast(ElementType::U8);
               };
               Term low = bias(first);
               return low | (bias(second) << 4);
             });
}

Term CacheFormat::decode(Term stored) const {
  if (!scale)
    return stored;
  Builder &builder = stored.getBuilder();
  Term codes =
      codeType == ElementType::I4
          ? map(repeat(stored, 3, 2),
                [&](Term pair) {
                  Term shift = (builder.index(3).to(ElementType::U8) & 1) << 2;
                  return ((pair >> shift) & 15).to(ElementType::F32) - 8;
                })
          : convert(stored, ElementType::F32);
  return map(codes, scale,
             [&](Term code, Term step) { return (code * step).to(realType); });
}

} // namespace qdq::importer
