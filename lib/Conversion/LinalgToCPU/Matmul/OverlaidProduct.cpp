//===- OverlaidProduct.cpp - Four columns in three multiplications --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/Instructions.h"
#include "Conversion/LinalgToCPU/Matmul/Product.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace qdq;

/// The vectors of columns in a group, and those of words that stand for them.
constexpr int64_t kColumns = 4, kOverlays = kColumns - 1;

namespace {
/// A 16-bit multiplier has room for two weights. Overlay the columns w0 to w3
/// as `w0 + 256 w1`, `w1 + 256 w2` and `w2 + 256 w3`. Their sums of products
/// with a row are
///
///   t0 = s0 + 256 s1,   t1 = s1 + 256 s2,   t2 = s2 + 256 s3
///
/// so `t0 - 256 t1 + 65536 t2 = s0 + 2^24 s3`. A block along K is short enough
/// for each s to fit in 24 bits, which gives s0, and then the others in turn.
///
/// The crossed form adds Winograd's trick for inner products,
///
///   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
///
/// whose last two terms are summed once for a row and once for a column. It
/// takes as many instructions, but only a quarter of them multiply.
class OverlaidProduct final : public Product {
public:
  OverlaidProduct(const Matmul &matmul, const TileSizes &blocking,
                  CPUBuilder &builder)
      : Product(matmul, blocking, builder),
        isCrossed(blocking.algorithm == Algorithm::Crossed),
        depth(blocking.depth.getNumber()),
        blocks(divideCeil(matmul.k, depth).getNumber()),
        stepDepth(isCrossed ? 4 : 2), groups(blocking.vectors / kColumns),
        perPass(blocking.getVectorsPerPass()) {}

  void stageLhs(const TilePlace &place) override;
  void stageRhs(const TilePlace &place) override;
  void computeSums(const TilePlace &place, SumVisitor visit) override;

private:
  /// Without the crossed additions, this keeps -128 + 256 * -128 in a word.
  static constexpr int64_t kBias = 128;

  /// Whether the crossed loop takes two steps in a turn, with like instructions
  /// together. On a Zen 3 that gains 2% in a long loop, and loses in a short
  /// one.
  bool groupsInstructions() const {
    constexpr int64_t kLongDepth = 256;
    return isCrossed && depth >= kLongDepth;
  }
  Value sumRowTerms(const Index &start);
  /// Where a vector of overlays lies, for the pair of steps at `k`.
  Index locateOverlay(const Index &pass, const Index &k, const Index &vector);
  void stageGroup(const TilePlace &place, const Index &group);
  Sums addStep(const TilePlace &place, const Index &pass, const Index &k,
               ValueRange sums);
  Sums separate(ArrayRef<Value> totals);
  Index locateInts(const Index &vector) {
    return vector * blocking.lanes + builder.getLane(blocking.lanes);
  }

  bool isCrossed;
  int64_t depth, blocks, stepDepth, groups, perPass;
  /// The panel's overlays, and what the sums of each row and of each overlay
  /// start from.
  Value overlays, rowTerms, columnTerms;
};
} // namespace

/// What the block of a staged row from `start` on adds to each sum, wrongly.
Value OverlaidProduct::sumRowTerms(const Index &start) {
  int64_t width = 2 * blocking.lanes;
  auto addVector = [&](const Index &offset, int64_t count, Value sum) {
    Value words = builder.load(stagedLhs, builder.getI16Type(),
                               start + offset + builder.getLane(width));
    if (count < width)
      words = vector::ShuffleOp::create(
          builder, words, builder.getZero(words.getType()),
          llvm::map_to_vector(llvm::seq(width), [&](int64_t i) {
            return i < count ? i : width + i;
          }));
    if (!isCrossed)
      return multiplyAdd(words, getSplat(words, kBias), sum);
    auto partners =
        llvm::map_to_vector(llvm::seq(width), [](int64_t i) { return i ^ 2; });
    return multiplyAdd(
        words, vector::ShuffleOp::create(builder, words, words, partners), sum);
  };
  Value sum = builder.emitLoop(
      depth / width, getZeroSums(), [&](const Index &step, ValueRange sums) {
        return Sums{addVector(step * width, width, sums.front())};
      })[0];
  if (int64_t rest = depth % width)
    sum = addVector(depth - rest, rest, sum);
  sum = vector::ReductionOp::create(builder, vector::CombiningKind::ADD, sum);
  // Each of two partners has counted their product.
  return isCrossed ? shiftRightSigned(sum, 1) : sum;
}

void OverlaidProduct::stageLhs(const TilePlace &place) {
  rowTerms = builder.allocate(blocking.getTiles() * blocking.tileRows * blocks *
                              int64_t(sizeof(int32_t)));
  copyLhs(place, blocks * depth, [&](const Index &row) {
    builder.forEach(blocks, [&](const Index &block) {
      builder.store(rowTerms,
                    sumRowTerms(row * stagedLhsStride + block * depth),
                    row * blocks + block);
    });
  });
}

Index OverlaidProduct::locateOverlay(const Index &pass, const Index &k,
                                     const Index &vector) {
  return ((pass * depth + k) * perPass + vector * 2) * blocking.lanes +
         builder.getLane(2 * blocking.lanes);
}

void OverlaidProduct::stageGroup(const TilePlace &place, const Index &group) {
  // The first overlay of each group comes first, then the second, and so on.
  auto getNumber = [&](int64_t overlay) { return group + overlay * groups; };
  auto stage = [&](const Index &k) {
    // Past the end of K the left operand is zero, so any weights will do.
    Index source =
        builder.clamp((place.k + k) / 2, divideCeil(matmul.k, 2)) * 2;
    auto columns = llvm::map_to_vector(llvm::seq(kColumns), [&](int64_t i) {
      return stagedRhs ? loadStagedRhs(group * kColumns + i, k)
                       : readRhs(place, group * kColumns + i, source);
    });
    return llvm::map_to_vector(llvm::seq(kOverlays), [&](int64_t i) {
      Value word = add(columns[i], shiftLeft(columns[i + 1], 8));
      if (!isCrossed)
        word = add(word, getSplat(word, kBias));
      Index number = getNumber(i);
      builder.store(overlays, word,
                    locateOverlay(number / perPass, k, number % perPass));
      return word;
    });
  };
  if (!isCrossed)
    return builder.forEach(depth / 2,
                           [&](const Index &step) { stage(step * 2); });

  Sums terms = builder.emitLoop(
      depth / stepDepth, Sums(kOverlays, getZeroSums()),
      [&](const Index &step, ValueRange carried) {
        Sums next = carried;
        SmallVector<Value> first = stage(step * stepDepth);
        for (auto [i, second] : llvm::enumerate(stage(step * stepDepth + 2)))
          next[i] = multiplyAdd(first[i], second, next[i]);
        return next;
      });
  for (int64_t i : llvm::seq(kOverlays))
    builder.store(columnTerms, subtract(getZeroSums(), terms[i]),
                  locateInts(getNumber(i)));
}

void OverlaidProduct::stageRhs(const TilePlace &place) {
  if (!findVectors())
    gatherPanel(place, /*needsZeros=*/true);
  int64_t lanes = groups * kOverlays * blocking.lanes;
  overlays = builder.allocate(lanes * depth * int64_t(sizeof(int16_t)));
  columnTerms = builder.allocate(lanes * int64_t(sizeof(int32_t)));
  builder.forEach(groups,
                  [&](const Index &group) { stageGroup(place, group); });
}

Sums OverlaidProduct::addStep(const TilePlace &place, const Index &pass,
                              const Index &k, ValueRange sums) {
  auto load = [&](const Index &at) {
    return llvm::map_to_vector(llvm::seq(perPass), [&](int64_t vector) {
      return builder.load(overlays, builder.getI16Type(),
                          locateOverlay(pass, at, vector));
    });
  };
  SmallVector<Value> b0 = load(k), b1 = isCrossed ? load(k + 2) : b0;
  Sums next;
  for (const TilePlace::Row &row : place.rows) {
    Value a0 = broadcastLhs(place, row, place.k + k);
    if (!isCrossed) {
      multiplyAddRow(a0, b0, sums, next);
      continue;
    }
    Value a1 = broadcastLhs(place, row, place.k + k + 2);
    Sums lhs, rhs;
    for (int64_t vector : llvm::seq(perPass)) {
      lhs.push_back(add(a0, b1[vector]));
      rhs.push_back(add(a1, b0[vector]));
    }
    if (!groupsInstructions()) {
      for (auto [left, right] : llvm::zip_equal(lhs, rhs))
        next.push_back(multiplyAdd(left, right, sums[next.size()]));
      continue;
    }
    std::array<Value, 2> ends = {lhs.front(), rhs.back()};
    keepTogether(builder, builder.getCpu(), ends);
    lhs.front() = ends.front();
    multiplyAddEach(lhs, rhs, sums, next);
  }
  return next;
}

/// From t0, t1 and t2 to s0, s1, s2 and s3.
Sums OverlaidProduct::separate(ArrayRef<Value> totals) {
  Value first = totals.back();
  for (Value total : llvm::reverse(totals.drop_back()))
    first = subtract(total, shiftLeft(first, 8));
  Sums sums = {shiftRightSigned(shiftLeft(first, 8), 8)};
  for (Value total : totals)
    sums.push_back(shiftRightSigned(subtract(total, sums.back()), 8));
  return sums;
}

void OverlaidProduct::computeSums(const TilePlace &place, SumVisitor visit) {
  Type i32 = builder.getI32Type();
  int64_t count = groups * kOverlays, passes = count / perPass,
          steps = depth / stepDepth;
  Value totals = builder.allocate(blocking.tileRows * count * blocking.lanes *
                                  int64_t(sizeof(int32_t)));
  builder.forEach(passes, [&](const Index &pass) {
    Sums sums;
    for (const TilePlace::Row &row : place.rows) {
      Value rowTerm = builder.splat(
          builder.load(rowTerms, i32, row.inItem * blocks + place.k / depth),
          blocking.lanes);
      for (int64_t vector : llvm::seq(perPass))
        sums.push_back(subtract(
            isCrossed ? builder.load(columnTerms, i32,
                                     locateInts(pass * perPass + vector))
                      : getZeroSums(),
            rowTerm));
    }
    prefetchBetweenLoops(place, depth, pass, passes);
    int64_t unrolled = groupsInstructions() ? getDividingWidth(steps, 2) : 1;
    sums = builder.emitLoop(
        steps / unrolled, sums, [&](const Index &turn, ValueRange carried) {
          return KernelBuilder::emitUnrolled(
              unrolled, carried, [&](const Index &step, ValueRange own) {
                return addStep(place, pass,
                               (turn * unrolled + step) * stepDepth, own);
              });
        });
    for (int64_t i : llvm::seq<int64_t>(sums.size()))
      builder.store(
          totals, sums[i],
          locateInts(pass * perPass + (i / perPass * count + i % perPass)));
  });

  builder.forEach(blocking.tileRows, [&](const Index &row) {
    for (int64_t group : llvm::seq(groups)) {
      Sums sums =
          separate(llvm::map_to_vector(llvm::seq(kOverlays), [&](int64_t i) {
            return builder.load(totals, i32,
                                locateInts(row * count + (i * groups + group)));
          }));
      for (int64_t i : llvm::seq(kColumns))
        visit(row, group * kColumns + i, sums[i]);
    }
  });
}

std::unique_ptr<Product> qdq::createOverlaidProduct(const Matmul &matmul,
                                                    const TileSizes &blocking,
                                                    CPUBuilder &builder) {
  return std::make_unique<OverlaidProduct>(matmul, blocking, builder);
}
