//===- Columns.cpp - Scans and scatters on a CPU --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Both go along the middle of three dimensions. A column is what one position
// in the other two has of it.

#include "Conversion/LinalgToCPU/Irregular/Irregular.h"

#include "Dialect/Irregular/Transforms/Formulas.h"
#include "Emit/Irregular/Access.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace qdq::irregular {

/// Shares among the threads the vectors that cover `rows` rows of `length`.
/// Some overlap, so `body` must give the same result if it is repeated.
static void
shareVectors(CPUBuilder &builder, const Extent &rows, const Extent &length,
             int64_t width, double cycles,
             function_ref<void(const Index &row, const Index &lanes)> body) {
  for (auto [number, run] : llvm::enumerate(coverWithVectors(length, width))) {
    auto visit = [&, &run = run](const Index &item) {
      Indices at = delinearize(item, {rows, run.count});
      body(at[0],
           builder.locate(run, at[1], length) + builder.getLane(run.width));
    };
    if (number == 0)
      builder.emitParallelLoop(rows * run.count, cycles,
                               [&](const Index &item, Value) { visit(item); });
    else
      builder.emitFurtherParallelLoop(rows * run.count, visit);
  }
}

/// As `combine`. For the maximum or the minimum of two single floats, LLVM
/// would branch on a sign, which data mispredicts half the time.
static Expr combineWithoutBranches(Combiner combiner, Expr lhs, Expr rhs) {
  Type type = lhs.getElementType();
  if (!isa<FloatType>(type) || getWidth(lhs) > 1 ||
      !(isMaximum(combiner) || isMinimum(combiner)))
    return combine(combiner, lhs, rhs);
  // Equal floats differ at most in the sign of zero, which the bits settle.
  Type bits = lhs.getBuilder().getIntegerType(
      getWideType(type).getIntOrFloatBitWidth());
  Expr a = lhs.to(getWideType(type)), b = rhs.to(getWideType(type));
  auto pick = isMaximum(combiner) ? greater : lesser;
  Expr first = pick(a, b).bitcast(bits), second = pick(b, a).bitcast(bits);
  Expr both = isMaximum(combiner) ? first & second : first | second;
  Expr isNumber = (a == a) & (b == b);
  return select(isNumber, both.bitcast(a.getElementType()), a + b).to(type);
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

namespace {
class Scanner {
public:
  Scanner(CPUBuilder &builder, ScanOp op)
      : builder(builder), op(op), shape(getShape(op)),
        type(getElementTypeOrSelf(op.getType())),
        result(builder, builder.getResultBuffers().front(), op) {}

  /// Scans the positions from `first` on of the columns `a` and `b`, where `b`
  /// may have lanes.
  void scanColumns(const Index &a, const Index &b, const Extent &first,
                   Expr total);
  /// Scans a column whose elements are consecutive.
  void scanRow(const Index &a, int64_t width);
  Expr getNeutral() {
    return createNeutral(builder, op.getCombiner(), getWideType(type));
  }

private:
  Expr read(ArrayRef<Index> at) {
    return evaluate(builder, builder.getEvaluator(), op.getInput(), at)
        .to(getWideType(type));
  }
  /// Gives a vector's results and the new total.
  std::pair<Expr, Expr> scanInOrder(Expr vector, Expr total);
  std::pair<Expr, Expr> scanAsTree(Expr vector, Expr total);

  CPUBuilder &builder;
  ScanOp op;
  Extents shape;
  Type type;
  Array result;
};
} // namespace

void Scanner::scanColumns(const Index &a, const Index &b, const Extent &first,
                          Expr total) {
  auto step = [&](const Index &trip, ValueRange carried) {
    Indices at = {
        a, op.getReversed() ? shape[1] - first - 1 - trip : trip + first, b};
    Expr before(builder, carried[0]);
    Expr after = combine(op.getCombiner(), before, read(at));
    result.store(linearize(at, shape),
                 (op.getExclusive() ? before : after).to(type));
    return SmallVector<Value>{after};
  };
  builder.emitLoop(shape[1] - first, total.getValue(), step);
}

/// Floats keep their order, and so get the bits that ONNX Runtime gives. A
/// phase that is summed over a long signal needs that.
std::pair<Expr, Expr> Scanner::scanInOrder(Expr vector, Expr total) {
  int64_t width = getWidth(vector);
  SmallVector<Value> totals(width);
  for (int64_t trip : llvm::seq(width)) {
    int64_t lane = op.getReversed() ? width - 1 - trip : trip;
    Expr before = total;
    total = combine(op.getCombiner(), total,
                    {builder, builder.slice(vector, lane, 1)});
    totals[lane] = op.getExclusive() ? before : total;
  }
  return {{builder, builder.concat(totals)}, total};
}

/// Each lane takes in the one that is 1 before it, then 2, 4 and so on.
std::pair<Expr, Expr> Scanner::scanAsTree(Expr vector, Expr total) {
  int64_t width = getWidth(vector);
  auto shift = [&](Expr own, int64_t distance) {
    auto mask = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
      int64_t from = op.getReversed() ? lane + distance : lane - distance;
      return 0 <= from && from < width ? from : width + lane;
    });
    Value filler = builder.splat(getNeutral(), width);
    return Expr(builder, vector::ShuffleOp::create(builder, own.getValue(),
                                                   filler, mask));
  };
  for (int64_t distance = 1; distance < width; distance *= 2)
    vector = combine(op.getCombiner(), vector, shift(vector, distance));
  Expr last(builder,
            builder.slice(vector, op.getReversed() ? 0 : width - 1, 1));
  return {combine(op.getCombiner(), total,
                  op.getExclusive() ? shift(vector, 1) : vector),
          combine(op.getCombiner(), total, last)};
}

void Scanner::scanRow(const Index &a, int64_t width) {
  Extent length = shape[1], vectors = width > 1 ? length / width : 0;
  auto step = [&](const Index &trip, ValueRange carried) {
    Index start = op.getReversed() ? length - (trip + 1) * width : trip * width;
    Indices at = {a, start + builder.getLane(width), 0};
    Expr own = read(at), before(builder, carried[0]);
    auto [totals, after] = isa<FloatType>(type) ? scanInOrder(own, before)
                                                : scanAsTree(own, before);
    result.store(linearize(at, shape), totals.to(type));
    return SmallVector<Value>{after};
  };
  Value total = builder.emitLoop(vectors, getNeutral().getValue(), step)[0];
  scanColumns(a, 0, vectors * width, {builder, total});
}

void emitScan(CPUBuilder &builder, ScanOp op, int64_t width) {
  Scanner scanner(builder, op);
  Extents shape = getShape(op);
  auto elements = double(getNumElements(op).estimate());
  if (shape[2] == 1) {
    constexpr double kCyclesPerElement = 3;
    return builder.emitParallelLoop(
        shape[0], elements * kCyclesPerElement, [&](const Index &a, Value) {
          scanner.scanRow(a, std::min(width, builder.getCpu().getLanes()));
        });
  }
  shareVectors(builder, shape[0], shape[2], width, elements,
               [&](const Index &a, const Index &b) {
                 int64_t lanes = b.getLane() ? b.getLane()->getWidth() : 1;
                 Value neutral = builder.splat(scanner.getNeutral(), lanes);
                 scanner.scanColumns(a, b, 0, {builder, neutral});
               });
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

void emitInit(CPUBuilder &builder, ScatterOp op, int64_t width) {
  Extent count = getNumElements(op);
  shareVectors(builder, 1, count, width,
               double(count.estimate()) / double(builder.getCpu().getLanes()),
               [&](const Index &, const Index &position) {
                 builder.storeResult(
                     builder.getEvaluator().evaluate(
                         op.getInit(), delinearize(position, getShape(op))),
                     position);
               });
}

/// Asks for the element that a later update of a single column will write. The
/// hardware cannot guess it, and stores wait for their lines one after another.
static void prefetchLaterPlace(CPUBuilder &builder, ScatterOp op,
                               const Index &a, const Index &j) {
  constexpr int64_t kDistance = 32, kCachedBytes = 256 << 10;
  Extents shape = getShape(op);
  Extent count = getShape(op.getUpdates())[1];
  Extent bytes = plan::getStorageBytes(op.getType().getElementType());
  if (shape[2] != 1 || isAtMost(shape[1] * bytes, kCachedBytes) ||
      isAtMost(count, kDistance))
    return;
  Indices later = {a, builder.clamp(j + kDistance, count)};
  later.resize(op.getIndices().getType().getRank());
  Expr index =
      lesser(evaluate(builder, builder.getEvaluator(), op.getIndices(), later),
             materialize(builder, shape[1] - 1));
  Index place = a * shape[1] + assumeBelow(builder, index, shape[1]);
  builder.prefetch(builder.getResultBuffers().front(), place * bytes,
                   /*isNeededSoon=*/true);
}

/// Each work item takes a block of columns through all the updates, so no two
/// threads write one element, and the order is that of the op.
void emitUpdates(CPUBuilder &builder, ScatterOp op, int64_t width) {
  constexpr int64_t kBlockColumns = 256;
  Extents shape = getShape(op);
  Extent inner = shape[2], blocks = divideCeil(inner, kBlockColumns);
  Array result(builder, builder.getResultBuffers().front(), op);
  auto read = [&](Value tensor, ArrayRef<Index> at) {
    return evaluate(builder, builder.getEvaluator(), tensor, at);
  };
  auto ifInside = [&](Expr index, function_ref<void(const Index &)> body) {
    when(index < materialize(builder, shape[1]),
         [&] { body(assumeBelow(builder, index, shape[1])); });
  };
  width = llvm::bit_floor<uint64_t>(std::min(width, inner.getMax()));

  auto updateBlock = [&](const Index &a, const Index &block, const Index &j) {
    auto update = [&](const Index &i, const Index &b) {
      Index place = linearize({a, i, b}, shape);
      result.store(place,
                   combineWithoutBranches(op.getCombiner(), result.load(place),
                                          read(op.getUpdates(), {a, j, b})));
    };
    Expr begin = materialize(builder, block * kBlockColumns);
    Expr end = lesser(begin + kBlockColumns, materialize(builder, inner));
    if (!op.movesSlices())
      return forEach({begin, end}, [&](Expr column) {
        Index b = assumeBelow(builder, column, inner);
        ifInside(read(op.getIndices(), {a, j, b}),
                 [&](const Index &i) { update(i, b); });
      });
    ifInside(read(op.getIndices(), {a, j}), [&](const Index &i) {
      forEach({begin / width, end / width}, [&](Expr number) {
        update(i, getVector(builder, number, width, inner));
      });
      forEach({end / width * width, end}, [&](Expr column) {
        update(i, assumeBelow(builder, column, inner));
      });
    });
  };
  builder.emitParallelLoop(
      shape[0] * blocks, double(getNumElements(op.getUpdates()).estimate()),
      [&](const Index &item, Value) {
        Indices at = delinearize(item, {shape[0], blocks});
        builder.forEach(getShape(op.getUpdates())[1], [&](const Index &j) {
          prefetchLaterPlace(builder, op, at[0], j);
          updateBlock(at[0], at[1], j);
        });
      });
}

} // namespace qdq::irregular
