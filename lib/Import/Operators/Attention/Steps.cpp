//===- Steps.cpp - The steps that all attention operators share -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Attention/Steps.h"

#include "Import/Build/Formulas.h"
#include "Import/Build/Movement.h"
#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/IR/TypeUtilities.h"

namespace qdq::importer {

Term splitHeads(Term x, const Extent &numHeads) {
  x.getBuilder().expectEqual(x.getDim(2) % numHeads, 0,
                             "cannot split {0} features into {1} heads",
                             x.getDim(2), numHeads);
  return moveAxis(reshapeAxes(x, 2, 1, {numHeads, x.getDim(2) / numHeads}), 2,
                  1);
}

Term mergeHeads(Term x) {
  return reshapeAxes(moveAxis(x, 1, 2), 2, 2, x.getDim(1) * x.getDim(3));
}

bool expectHeads(Node &node, Term query, Term key, Term value) {
  // Heads are grouped at compile time.
  int64_t heads =
      node.builder.expectNumber(query.getDim(1), "the number of heads");
  int64_t keyHeads =
      node.builder.expectNumber(key.getDim(1), "the number of key heads");
  const char *misfit =
      "a query, key and value of shapes {0}, {1} and {2} do not fit";
  std::string q = formatList(query.getShape()), k = formatList(key.getShape()),
              v = formatList(value.getShape());
  return node.builder.expectEqual(query.getDim(0), key.getDim(0), misfit, q, k,
                                  v) &&
         node.builder.expectEqualShapes(key.getShape().drop_back(),
                                        value.getShape().drop_back(), misfit, q,
                                        k, v) &&
         node.expect(keyHeads > 0 && heads % keyHeads == 0, misfit, q, k, v) &&
         !node.hasFailed();
}

Attention::Attention(Node &node, Term query, Term key, Term value)
    : node(node), query(query), key(key), value(value),
      scale(node.getFloat("scale", 0)) {
  if (scale == 0 && (node.isContrib() || !node.has("scale")))
    scale = 1 / std::sqrt(node.builder.expectNumber(query.getDim(3),
                                                    "the size of a head"));
  node.builder.expectSameType(query, key);
  node.builder.expectEqual(
      query.getDim(3), key.getDim(3),
      "expected queries and keys of one size, but got {0} and {1}",
      query.getDim(3), key.getDim(3));
}

void Attention::applySoftcap() { cap = node.getFloat("softcap", 0); }

void Attention::applyMask(Term mask, std::optional<Extent> numKeys) {
  Builder &builder = node.builder;
  Extent covered = numKeys.value_or(key.getDim(2));
  if (!builder.expectAtMost(
          mask.getDim(-1), covered,
          "expected a mask or bias for at most {0} keys, but got shape {1}",
          covered, formatList(mask.getShape())))
    return;
  mask = pad(mask, {0}, covered - mask.getDim(-1), mask.literal(-kInfinity));
  mask = sliceAxis(mask, mask.getRank() - 1, 0, key.getDim(2));
  Shape shape(query.getShape());
  shape.back() = key.getDim(2);
  if (!builder.expectEqualShapes(
          broadcastShapes(builder, shape, mask.getShape()), shape,
          "expected a mask or bias that broadcasts to {0}, but got shape {1}",
          formatList(shape), formatList(mask.getShape())) ||
      builder.hasFailed())
    return;
  // The op stretches a static 1, but not one that data gives.
  auto [stretched, loops] = broadcastAccess(mask, shape);
  Shape sizes(shape.size(), 1);
  for (auto [loop, size] : llvm::zip_equal(loops, stretched.getShape()))
    sizes[llvm::cast<mlir::AffineDimExpr>(loop).getPosition()] = size;
  masks.push_back(reshape(stretched, sizes));
}

void Attention::startAt(const Extent &numPast) {
  if (numPast != 0)
    starts = node.builder.fill(query.getDim(0),
                               node.builder.size(ElementType::I64, numPast));
}

Term Attention::applySteps(Terms elements) const {
  Term score = elements.consume_front();
  if (cap > 0)
    score = tanh(score / cap) * cap;
  for (Term entry : elements)
    score = entry.getType() == ElementType::Bool
                ? select(entry, score, -kInfinity)
                : score + entry.to(score.getType());
  return score;
}

Term Attention::spellOutScores() const {
  Term keys = repeat(key, 1, query.getDim(1) / key.getDim(1));
  SmallVector<Term> operands = {
      contract(getMatmulNest(query, keys, /*transposeA=*/false,
                             /*transposeB=*/true)) *
      scale};
  operands.append(masks);
  return map(operands, [&](Terms e) { return applySteps(e); });
}

Term Attention::attend() const {
  Builder &builder = node.builder;
  Shape shape(query.getShape());
  shape.back() = value.getDim(3);
  Term init = builder.empty(value.getType(), shape);
  if (builder.hasFailed() || init.getNumElements() == 0)
    return init;

  auto getReach = [&](int64_t reach) {
    return reach < 0 || reach > INT32_MAX ? nullptr
                                          : builder.getI64IntegerAttr(reach);
  };
  bool usesPositions = getReach(behind) || getReach(ahead);
  auto op = AttentionOp::create(
      builder, init.getValue().getType(), query.getValue(), key.getValue(),
      value.getValue(), lengths.getValue(),
      usesPositions ? starts.getValue() : nullptr,
      sinks ? sinks.to(query.getWideType()).getValue() : nullptr,
      llvm::map_to_vector(masks, std::mem_fn(&Term::getValue)), init.getValue(),
      llvm::APFloat(scale), getReach(behind), getReach(ahead), allowsEmpty);
  if (cap > 0 || !masks.empty()) {
    mlir::OpBuilder::InsertionGuard guard(builder);
    mlir::Block *body = builder.createBlock(&op.getBody());
    SmallVector<Term> elements = {
        {builder, body->addArgument(op.getScoreType(), op.getLoc()),
         query.getWideType()}};
    for (Term mask : masks)
      elements.emplace_back(
          builder,
          body->addArgument(mlir::getElementTypeOrSelf(mask.getValue()),
                            op.getLoc()),
          mask.getType());
    YieldOp::create(builder, applySteps(elements).getValue());
  }
  return builder.define(op, value.getType(), shape);
}

} // namespace qdq::importer
