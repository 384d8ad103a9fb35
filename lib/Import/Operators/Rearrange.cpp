//===- Rearrange.cpp - Crops, reverses and reinterprets -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Checks.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

/// An odd amount has its larger half at the end.
static Outputs importCenterCropPad(Node &node) {
  Term x = node[0];
  Axes axes = node.has("axes")
                  ? node.normalizeAxes(node.getInts("axes"), x.getRank())
                  : getAxisRange(0, x.getRank());
  Shape sizes = node.getExtents(1, "the shape");
  if (!node.expect(sizes.size() == axes.size(),
                   "expected {0} sizes, but got {1}", axes.size(),
                   sizes.size()) ||
      !node.expectSizes(sizes, "a size", 0))
    return {};
  Shape low(x.getRank()), high(x.getRank());
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    Extent kept = minimum(size, x.getDim(axis));
    x = sliceAxis(x, axis, (x.getDim(axis) - kept) / 2, kept);
    low[axis] = (size - kept) / 2;
    high[axis] = size - kept - low[axis];
  }
  return pad(x, low, high, x.literal(0));
}

static Outputs importReverseSequence(Node &node) {
  Builder &builder = node.builder;
  Term x = node[0], lengths = node[1];
  int64_t batch = node.getFlag("batch_axis", true);
  int64_t time = node.getFlag("time_axis", false);
  if (!node.expect(batch != time,
                   "expected batch_axis and time_axis to differ") ||
      !builder.expectShape(lengths, x.getDim(batch), "the lengths"))
    return {};
  requireRange(node, lengths, 0, x.getDim(time), "length",
               "the number of steps");
  Nest nest{Shape(x.getShape()), {{lengths, builder.loops(1, batch)}}};
  return builder.generate(nest, [&](Terms given) {
    Term length = clamp(given[0].to(ElementType::I64), 0, x.getDim(time));
    SmallVector<Term> at = builder.indices(x.getRank());
    at[time] = select(at[time] < length, length - 1 - at[time], at[time]);
    return extract(x, at);
  });
}

/// A boolean is stored as a byte.
static Outputs importBitCast(Node &node) {
  Term x = node[0];
  ElementType type = node.getType("to");
  if (!node.expect(getBitWidth(type) == getBitWidth(x.getType()),
                   "expected types of one width, but got {0} and {1}",
                   getName(x.getType()), getName(type)))
    return {};
  if (x.getType() == ElementType::Bool)
    x = x.to(ElementType::U8);
  return type == ElementType::Bool ? x.bitcast(ElementType::U8).to(type)
                                   : x.bitcast(type);
}

ArrayRef<Operator> getRearrangingOperators() {
  static constexpr Operator operators[] = {
      {"BitCast", "any", importBitCast},
      {"CenterCropPad", "ordered int[1]", importCenterCropPad},
      {"ReverseSequence", "any[2+] int[1]", importReverseSequence},
  };
  return operators;
}

} // namespace qdq::importer
