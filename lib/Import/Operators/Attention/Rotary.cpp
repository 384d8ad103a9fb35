//===- Rotary.cpp - Rotary position embeddings ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Operators/Attention/Rotary.h"

#include "Import/Checks.h"
#include "Import/OperatorTable.h"
#include "Import/Operators/Attention/Steps.h"

namespace qdq::importer {

Term countFrom(Term first, const Extent &count) {
  Builder &builder = first.getBuilder();
  Shape shape = {first.getDim(0), count};
  return builder.generate({shape, {{first, builder.loops(1)}}},
                          [&](Terms e) { return e[0] + builder.index(1); });
}

void requirePositions(Node &node, Term positions, Term table) {
  requireRange(node, positions, 0, table.getDim(0) - 1, "a position",
               "the rotary tables");
}

/// Rotates pairs of the leading features of `x`, by angles that are given as
/// [batch, position, pair]. Of 4 features, the pairs are (0, 1) and (2, 3) if
/// `isInterleaved`, and else (0, 2) and (1, 3).
static Term rotate(Term x, Term cosines, Term sines, bool isInterleaved) {
  Builder &builder = x.getBuilder();
  Extent numPairs = cosines.getDim(2), rest = x.getDim(3) - 2 * numPairs;
  if (!builder.expectAtMost(0, rest, "cannot rotate {0} of {1} features",
                            2 * numPairs, x.getDim(3)))
    return x;
  if (!builder.expectEqualShapes(
          cosines.getShape().drop_back(),
          {cosines.getDim(0) == 1 ? 1 : x.getDim(0), x.getDim(2)},
          "expected positions for {0} sequences of {1} tokens, but got {2}",
          x.getDim(0), x.getDim(2), formatList(cosines.getShape().drop_back())))
    return x;
  int64_t memberAxis = isInterleaved ? 4 : 3;
  Term pairs =
      reshapeAxes(sliceAxis(x, 3, 0, 2 * numPairs), 3, 1,
                  isInterleaved ? Shape{numPairs, 2} : Shape{2, numPairs});
  auto align = [&](Term angles) {
    return reshapeAxes(reshapeAxes(angles, 1, 0, {1}), memberAxis, 0, {1});
  };
  Term partners = sliceAxis(pairs, memberAxis, 1, 2, -1);
  Term turned =
      mapWide({pairs, partners, align(cosines), align(sines)}, [&](Terms e) {
        Term across = e[1] * e[3];
        Term isFirst = builder.index(memberAxis) == 0;
        return e[0] * e[2] + select(isFirst, -across, across);
      });
  return concat({reshapeAxes(turned, 3, 2, 2 * numPairs),
                 sliceAxis(x, 3, 2 * numPairs, rest)},
                3);
}

Term rotateAt(Term x, Term positions, Term cosines, Term sines,
              bool isInterleaved) {
  const char *misfit = "expected two caches of one shape and rank 2";
  if (!x.getBuilder().expect(cosines.getRank() == 2, misfit) ||
      !x.getBuilder().expectEqualShapes(sines.getShape(), cosines.getShape(),
                                        misfit))
    return x;
  Term rows = gather(cosines, 0, positions);
  return rotate(x, rows, gather(sines, 0, positions), isInterleaved);
}

/// The part of a table that holds the angles of `numPairs` pairs.
static Term narrowTable(Node &node, Term table, int64_t numPairs) {
  if (!node.isContrib() || table.getDim(1) == numPairs)
    return sliceAxis(table, table.getRank() - 1, 0, numPairs);
  // ONNX Runtime steps through the table by `numPairs`, however wide it is.
  Term flat = reshape(table, table.getNumElements());
  return reshape(sliceAxis(flat, 0, 0, table.getDim(0) * numPairs),
                 {table.getDim(0), numPairs});
}

/// Both RotaryEmbedding operators, which differ in the order of their inputs.
static Outputs embedPositions(Node &node, Term positions, Term cosines,
                              Term sines) {
  Term x = node[0];
  bool isInterleaved = node.getFlag("interleaved"), isFlat = x.getRank() == 3;
  int64_t width = 2 * node.builder.expectNumber(cosines.getDim(-1),
                                                "the width of cos_cache"),
          numHeads = node.getInt("num_heads", 0);
  int64_t stated = node.getInt("rotary_embedding_dim", 0);
  if (!node.expect(x.getRank() <= 4, "expected an input of rank 3 or 4") ||
      !node.builder.expectShape(sines, cosines.getShape(), "sin_cache") ||
      !node.expect(width > 0 && 0 <= stated && stated <= width,
                   "expected caches for {0} features, but they hold {1}",
                   stated, width) ||
      !node.expect(!isFlat || stated == 0 || numHeads > 0,
                   "expected num_heads with rotary_embedding_dim"))
    return {};
  if (isFlat)
    x = splitHeads(x,
                   numHeads > 0 ? numHeads : maximum(x.getDim(2) / width, 1));
  int64_t numPairs = (stated ? stated : width) / 2;
  if (stated == 0 &&
      !node.builder.expectEqual(
          x.getDim(3) / 2, numPairs,
          "expected caches for heads of {0} features, but they hold {1}",
          x.getDim(3), width))
    return {};
  cosines = narrowTable(node, cosines, numPairs);
  sines = narrowTable(node, sines, numPairs);

  if (positions) {
    // A single position is that of the first token.
    if (positions.getRank() < 2)
      positions =
          countFrom(reshape(positions, {1}).to(ElementType::I64), x.getDim(2));
    requirePositions(node, positions, cosines);
  }
  if (!node.expect(positions ? positions.getRank() == 2
                             : cosines.getRank() == 3,
                   "expected positions of rank 2, or else caches of rank 3"))
    return {};
  Term y = positions ? rotateAt(x, positions, cosines, sines, isInterleaved)
                     : rotate(x, cosines, sines, isInterleaved);
  return isFlat ? mergeHeads(y) : y;
}

static Outputs importContribRotaryEmbedding(Node &node) {
  node.expect(node.getFloat("scale", 1) == 1 &&
                  !node.getFlag("is_packed_batching"),
              "scale and packed batching are not supported");
  return embedPositions(node, node[1], node[2], node[3]);
}

ArrayRef<Operator> getRotaryOperators() {
  static constexpr Operator operators[] = {
      {"RotaryEmbedding", "float[3+] float[2+] float[2+] int?",
       [](Node &node) {
         return embedPositions(node, node[3], node[1], node[2]);
       }},
      {"com.microsoft.RotaryEmbedding", "float[3+] int float[2] float[2]",
       importContribRotaryEmbedding, "no `scale` or packed batching"},
  };
  return operators;
}

} // namespace qdq::importer
