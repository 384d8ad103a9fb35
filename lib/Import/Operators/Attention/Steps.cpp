//===- Steps.cpp - The steps that all attention operators share -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Attention/Steps.h"

#include "Import/Build/Formulas.h"
#include "Import/Build/Movement.h"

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

Term groupHeads(Term x, const Extent &numKeyHeads) {
  if (x.getRank() < 3)
    return x;
  Extent heads = x.getDim(-3), groups = heads == 1 ? 1 : numKeyHeads;
  return reshapeAxes(x, x.getRank() - 3, 1, {groups, heads / groups});
}

Term ungroupHeads(Term x) {
  return reshapeAxes(x, 1, 2, x.getDim(1) * x.getDim(2));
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

Extent countLiveKeys(Node &node, Term lengths, Lengths kind,
                     const Extent &capacity, const Extent &skip) {
  // Fewer keys take less time than the wait would.
  constexpr int64_t kMaxUnread = 64;
  if (isAtMost(capacity, kMaxUnread) || isLess(skip, 0) || isLess(0, skip) ||
      lengths.getNumElements() == 0 || node.values.tryEvaluate(lengths))
    return capacity;
  int64_t added = kind == Lengths::LastPositions ? 1 : 0;
  auto findLongest = [&] {
    Term all = reshape(lengths, lengths.getNumElements()).to(ElementType::I64);
    // A length that is out of range fails a check of its own.
    return map(reduceAxes(all, 0, kMaximum), [&](Term length) {
      return clamp(length, 1 - added, Extent::kMaxSymbol - added) + added;
    });
  };
  Builder &builder = node.builder;
  Extent longest =
      kind == Lengths::Counts
          ? builder.readSize(lengths, "live_keys", findLongest, skip)
          : builder.readSize(lengths, "live_total", findLongest, skip);
  builder.expectAtMost(1, longest, "expected a key");
  return minimum(builder.symbols.simplify(longest), capacity);
}

Term getScores(Node &node, Term query, Term key) {
  double scale = node.getFloat("scale", 0);
  if (scale == 0 && (node.isContrib() || !node.has("scale")))
    scale = 1 / std::sqrt(node.builder.expectNumber(query.getDim(3),
                                                    "the size of a head"));
  Term grouped = groupHeads(query, key.getDim(1));
  return contract(getMatmulNest(grouped, groupHeads(key, key.getDim(1)),
                                /*transposeA=*/false, /*transposeB=*/true)) *
         scale;
}

Term applySoftcap(Node &node, Term scores) {
  double cap = node.getFloat("softcap", 0);
  if (cap <= 0)
    return scores;
  return map(scores, [&](Term score) { return tanh(score / cap) * cap; });
}

Term hideKeys(Term scores, Terms perBatch, Body isVisible) {
  SmallVector<Term> operands = {scores};
  for (Term vector : perBatch)
    operands.push_back(alignWith(vector, 0, 5));
  return map(operands, [&](Terms e) {
    SmallVector<Term> arguments = scores.getBuilder().indices(2, 3);
    llvm::append_range(arguments, e.drop_front());
    return select(isVisible(arguments), e[0], -kInfinity);
  });
}

Term weighValues(Term weights, Term value) {
  Term narrow = weights.to(value.getType());
  Term y = contract(getMatmulNest(narrow, groupHeads(value, value.getDim(1))));
  return ungroupHeads(y.to(value.getType()));
}

Term applyMask(Term scores, Term mask, std::optional<Extent> numKeys) {
  Shape shape(scores.getShape());
  bool isBoolean = mask.getType() == ElementType::Bool;
  Extent covered = numKeys.value_or(scores.getDim(4));
  if (!scores.getBuilder().expectAtMost(
          mask.getDim(-1), covered,
          "expected a mask or bias for at most {0} keys, but got shape {1}",
          covered, formatList(mask.getShape())))
    return scores;
  mask = pad(mask, {0}, covered - mask.getDim(-1), mask.literal(-kInfinity));
  mask = sliceAxis(mask, mask.getRank() - 1, 0, scores.getDim(4));
  Term masked = map(scores, groupHeads(mask, scores.getDim(1)),
                    [&](Term score, Term entry) {
                      return isBoolean ? select(entry, score, -kInfinity)
                                       : score + entry.to(score.getType());
                    });
  return scores.getBuilder().expectShape(masked, shape, "the masked scores")
             ? masked
             : scores;
}

} // namespace qdq::importer
