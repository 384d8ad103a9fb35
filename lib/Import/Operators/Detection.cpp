//===- Detection.cpp - Non-maximum suppression ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Irregular.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

/// Brings boxes to two lower coordinates and two upper ones. ONNX gives either
/// two opposite corners, or a center and the two sizes.
static Term orderCorners(Term boxes, bool hasCenters) {
  Builder &builder = boxes.getBuilder();
  Term first = sliceAxis(boxes, 2, 0, 2), second = sliceAxis(boxes, 2, 2, 2);
  Nest nest{{boxes.getDim(0), boxes.getDim(1), 2, 2}};
  Indices at = builder.loops(2);
  at.push_back(builder.getAffineDimExpr(3));
  nest.inputs = {{first, at}, {second, at}};
  Term corners = builder.generate(nest, [&](Terms e) {
    Term isLower = builder.index(2) == 0;
    return hasCenters
               ? select(isLower, e[0] - e[1] * 0.5, e[0] + e[1] * 0.5)
               : select(isLower, minimum(e[0], e[1]), maximum(e[0], e[1]));
  });
  return reshape(corners, boxes.getShape());
}

/// An optional input of one element, as a tensor of rank 0.
static Term getNumber(Node &node, size_t index, StringRef name) {
  Term input = node[index];
  if (!input || !node.builder.expectEqual(input.getNumElements(), 1,
                                          "expected {0} to be one number, but "
                                          "got the shape {1}",
                                          name, formatList(input.getShape())))
    return {};
  return reshape(input, {});
}

/// The most boxes that a class can keep. Exporters write "all" as the largest
/// integer.
static Extent getLimit(Node &node, const Extent &length) {
  Term limit = getNumber(node, 2, "max_output_boxes_per_class");
  if (!limit)
    return 0;
  if (std::optional<Extent> size = node.tryGetExtent(2);
      size && !size->isNumber())
    return minimum(maximum(*size, 0), length);
  limit = clamp(limit.to(ElementType::I64), 0, INT32_MAX);
  return minimum(
      node.builder.readSize(limit, INT32_MAX, node.builder.nameSize(2)),
      length);
}

static Term getMaxOverlap(Node &node) {
  Term limit = getNumber(node, 3, "iou_threshold");
  if (!limit)
    return node.builder.splat(ElementType::F32, {}, 0);
  if (std::optional<Tensor> known = node.values.peek(node[3]))
    node.expect(0 <= known->getDouble(0) && known->getDouble(0) <= 1,
                "expected an iou_threshold from 0 to 1, but got {0}",
                known->getDouble(0));
  return limit.to(ElementType::F32);
}

/// For each number below `count`, the last position in the ascending vector
/// `starts` whose element is at most that, by a binary search.
static Term findRows(Term starts, const Extent &count) {
  Builder &builder = starts.getBuilder();
  Extent last = starts.getDim(0) - 1;
  int64_t steps = llvm::bit_width<uint64_t>(
      std::clamp<int64_t>(last.getMax(), 1, INT32_MAX));
  Term zero = builder.scalar(ElementType::I64, 0);
  return builder.accumulate({{count, steps}, {}, {1}}, zero, [&](Terms row) {
    Term step =
        zero.literal(double(int64_t(1) << (steps - 1))) >> builder.index(1);
    Term next = clamp(row[0] + step, 0, last);
    return SmallVector<Term>{
        select(extract(starts, next) <= builder.index(0), next, row[0])};
  })[0];
}

/// Lists each position in `kept` that is not padding, after its batch and its
/// class.
static Term listKept(Term kept) {
  Builder &builder = kept.getBuilder();
  Extent classes = kept.getDim(1), rows = kept.getDim(0) * classes;
  kept = reshapeAxes(kept, 0, 2, rows);
  Term counts =
      reduce(getReductionNest(kept, 1), kSum, ElementType::I32, [](Terms e) {
        return (e[0] >= 0).to(ElementType::I32);
      }).to(ElementType::I64);
  Term starts = scan(counts, 0, Combining::Add, /*isExclusive=*/true);
  Extent count = builder.readSize(sum(counts, 0));
  NestInput found{findRows(starts, count), builder.loops(1)};
  return builder.generate({{count, 3}, {found}}, [&](Terms e) {
    Term number = builder.index(0), column = builder.index(1);
    Term row = clamp(e[0], 0, rows - 1);
    Term rank = clamp(number - extract(starts, row), 0, kept.getDim(1) - 1);
    Term box = extract(kept, {row, rank}).to(ElementType::I64);
    Extent divisor = maximum(classes, 1);
    return select(column == 0, row / divisor,
                  select(column == 1, row % divisor, box));
  });
}

static Outputs importNonMaxSuppression(Node &node) {
  Term boxes = node[0].to(ElementType::F32),
       scores = node[1].to(ElementType::F32);
  bool hasCenters = node.getFlag("center_point_box");
  if (!node.builder.expectShape(boxes, {scores.getDim(0), scores.getDim(2), 4},
                                "the boxes"))
    return {};
  Extent k = getLimit(node, scores.getDim(2));
  Term maxOverlap = getMaxOverlap(node);
  Term minScore = getNumber(node, 4, "score_threshold");
  if (node.hasFailed() || k == 0 || scores.getNumElements() == 0)
    return node.builder.empty(ElementType::I64, {0, 3});
  return listKept(suppress(orderCorners(boxes, hasCenters), scores, k,
                           maxOverlap,
                           minScore ? minScore.to(ElementType::F32) : Term()));
}

ArrayRef<Operator> getDetectionOperators() {
  static constexpr Operator operators[] = {
      {"NonMaxSuppression", "float[3] float[3] int? float? float?",
       importNonMaxSuppression, "the run waits for the number of boxes"},
  };
  return operators;
}

} // namespace qdq::importer
