//===- LowerToLoops.cpp - Lowers the ops to loops on tensors --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Irregular/Transforms/LowerToLoops.h"

#include "Dialect/Irregular/Transforms/Formulas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace qdq::irregular {

static Expr getSize(Expr tensor, int64_t dim) {
  ImplicitLocOpBuilder &builder = tensor.getBuilder();
  return {builder, builder.createOrFold<tensor::DimOp>(tensor.getValue(), dim)};
}

static Expr extract(Expr tensor, ArrayRef<Expr> at) {
  ImplicitLocOpBuilder &builder = tensor.getBuilder();
  return {builder, tensor::ExtractOp::create(builder, tensor.getValue(),
                                             llvm::to_vector_of<Value>(at))};
}

static Expr insert(Expr element, Expr tensor, ArrayRef<Expr> at) {
  ImplicitLocOpBuilder &builder = tensor.getBuilder();
  return {builder, tensor::InsertOp::create(builder, element.getValue(),
                                            tensor.getValue(),
                                            llvm::to_vector_of<Value>(at))};
}

/// A loop from 0 to `count` that carries one value.
static Expr fold(Expr count, Expr initial,
                 function_ref<Expr(Expr position, Expr carried)> body) {
  return forEach({0, count}, initial, [&](Expr position, Carried carried) {
    return Exprs{body(position, carried[0])};
  })[0];
}

//===----------------------------------------------------------------------===//
// Sorting
//===----------------------------------------------------------------------===//

/// Whether `lhs` comes strictly before `rhs`.
static Expr precedes(Combiner combiner, Expr lhs, Expr rhs) {
  if (isMaximum(combiner))
    std::swap(lhs, rhs);
  if (isa<FloatType>(lhs.getElementType()))
    return (lhs <= lhs) & ~(rhs <= lhs);
  if (isUnsigned(combiner))
    return lhs < rhs;
  ImplicitLocOpBuilder &builder = lhs.getBuilder();
  return {builder, arith::CmpIOp::create(builder, arith::CmpIPredicate::slt,
                                         lhs.getValue(), rhs.getValue())};
}

/// Two rows of `length` positions, for `sort` to merge from one to the other.
static Expr createSortSpace(Expr length) {
  ImplicitLocOpBuilder &builder = length.getBuilder();
  return {builder,
          tensor::EmptyOp::create(
              builder, {builder.getIndexAttr(2), getAsOpFoldResult(length)},
              builder.getIndexType())};
}

/// Sorts positions by their elements, with a merge sort. Gives `space`, and the
/// row of it that has them.
static std::pair<Expr, Expr> sort(Expr space, Combiner combiner,
                                  function_ref<Expr(Expr)> getElement) {
  Expr length = getSize(space, 1), zero = length.literal(0);
  auto merge = [&](Expr into, Expr side, Expr start, Expr run) {
    Expr middle = lesser(start + run, length);
    Expr end = lesser(middle + run, length);
    auto takeNext = [&](Expr i, Carried state) {
      Expr left = state[1], right = state[2];
      Expr a = extract(state[0], {side, lesser(left, end - 1)});
      Expr b = extract(state[0], {side, lesser(right, end - 1)});
      Expr takesRight =
          (right < end) &
          ((left == middle) | precedes(combiner, getElement(b), getElement(a)));
      return Exprs{insert(select(takesRight, b, a), state[0], {1 - side, i}),
                   select(takesRight, left, left + 1),
                   select(takesRight, right + 1, right)};
    };
    return forEach({start, end}, {into, start, middle}, takeNext)[0];
  };

  space = fold(length, space,
               [&](Expr i, Expr own) { return insert(i, own, {zero, i}); });
  Exprs sorted = repeatWhile(
      {space, zero, length.literal(1)},
      [&](Carried state) { return state[2] < length; },
      [&](Carried state) {
        Expr side = state[1], run = state[2];
        Exprs merged = forEach({0, length, 2 * run}, state[0],
                               [&](Expr start, Carried in) {
                                 return Exprs{merge(in[0], side, start, run)};
                               });
        return Exprs{merged[0], 1 - side, 2 * run};
      });
  return {sorted[0], sorted[1]};
}

//===----------------------------------------------------------------------===//
// The ops
//===----------------------------------------------------------------------===//

static Expr createLoops(ImplicitLocOpBuilder &builder, TopKOp op) {
  Expr input(builder, op.getInput()), init(builder, op.getInit());
  Expr k = getSize(init, 1), space = createSortSpace(getSize(input, 1));
  auto rankRow = [&](Expr row, Carried state) {
    std::pair<Expr, Expr> sorted =
        sort(state[1], op.getCombiner(),
             [&](Expr i) { return extract(input, {row, i}); });
    Expr result = fold(k, state[0], [&](Expr i, Expr own) {
      Expr position = extract(sorted.first, {sorted.second, i});
      return insert(position.to(builder.getI64Type()), own, {row, i});
    });
    return Exprs{result, sorted.first};
  };
  return forEach({0, getSize(init, 0)}, {init, space}, rankRow)[0];
}

/// Calls `body` for each position in the first and the last of 3 dimensions.
static Expr foldColumns(Expr init,
                        function_ref<Expr(Expr a, Expr b, Expr result)> body) {
  Expr inner = getSize(init, 2);
  return fold(getSize(init, 0), init, [&](Expr a, Expr outer) {
    return fold(inner, outer,
                [&](Expr b, Expr own) { return body(a, b, own); });
  });
}

static Expr createLoops(ImplicitLocOpBuilder &builder, ScanOp op) {
  Expr input(builder, op.getInput()), length = getSize(input, 1);
  Type type = input.getElementType(), wide = getWideType(type);
  Expr neutral = createNeutral(builder, op.getCombiner(), wide);
  return foldColumns({builder, op.getInit()}, [&](Expr a, Expr b, Expr result) {
    return forEach({0, length}, {result, neutral}, [&](Expr j, Carried state) {
      Expr i = op.getReversed() ? length - 1 - j : j;
      Expr total = combine(op.getCombiner(), state[1],
                           extract(input, {a, i, b}).to(wide));
      Expr shown = op.getExclusive() ? state[1] : total;
      return Exprs{insert(shown.to(type), state[0], {a, i, b}), total};
    })[0];
  });
}

static Expr createLoops(ImplicitLocOpBuilder &builder, ScatterOp op) {
  Expr indices(builder, op.getIndices()), updates(builder, op.getUpdates());
  Expr init(builder, op.getInit());
  Expr length = getSize(init, 1), count = getSize(updates, 1);
  return foldColumns(init, [&](Expr a, Expr b, Expr result) {
    return fold(count, result, [&](Expr j, Expr own) {
      Expr i = (op.movesSlices() ? extract(indices, {a, j})
                                 : extract(indices, {a, j, b}))
                   .to(builder.getIndexType());
      return when(i < length, own, [&] {
        Expr old = extract(own, {a, i, b});
        Expr next = combine(op.getCombiner(), old, extract(updates, {a, j, b}));
        return Exprs{insert(next, own, {a, i, b})};
      })[0];
    });
  });
}

static Expr createLoops(ImplicitLocOpBuilder &builder, SuppressOp op) {
  Expr boxes(builder, op.getBoxes()), scores(builder, op.getScores());
  Expr length = getSize(scores, 2), k = getSize({builder, op.getInit()}, 2);
  Expr limit = extract({builder, op.getMaxOverlap()}, {});

  auto suppressClass = [&](Expr batch, Expr kind, Carried outer) {
    auto getScore = [&](Expr i) { return extract(scores, {batch, kind, i}); };
    auto getBox = [&](Expr i) {
      Box box;
      for (auto [number, coordinate] : llvm::enumerate(box))
        coordinate = extract(boxes, {batch, i, i.literal(number)});
      return box;
    };
    std::pair<Expr, Expr> sorted = sort(outer[1], Combiner::Maximum, getScore);
    auto consider = [&](Expr rank, Carried state) {
      Expr result = state[0], kept = state[1];
      Expr i = extract(sorted.first, {sorted.second, rank});
      Expr mayStay = kept < k;
      if (Value least = op.getMinScore())
        mayStay = mayStay & (getScore(i) > extract({builder, least}, {}));
      Box own = getBox(i);
      Expr stays =
          fold(select(mayStay, kept, 0), mayStay, [&](Expr j, Expr all) {
            Expr other =
                extract(result, {batch, kind, j}).to(i.getElementType());
            return all & ~overlaps(getBox(other), own, limit);
          });
      return when(stays, state, [&] {
        return Exprs{
            insert(i.to(builder.getI32Type()), result, {batch, kind, kept}),
            kept + 1};
      });
    };
    return Exprs{forEach({0, length}, {outer[0], k.literal(0)}, consider)[0],
                 sorted.first};
  };

  Value none = arith::ConstantIntOp::create(builder, -1, /*width=*/32);
  Expr init(
      builder,
      linalg::FillOp::create(builder, none, Value(op.getInit())).getResult(0));
  Expr space = createSortSpace(length), classes = getSize(scores, 1);
  return forEach(
      {0, getSize(scores, 0)}, {init, space}, [&](Expr batch, Carried state) {
        return forEach({0, classes}, state, [&](Expr kind, Carried own) {
          return suppressClass(batch, kind, own);
        });
      })[0];
}

template <typename Op>
static LogicalResult lower(Op op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  for (const SizeRule &rule : getSizeRules(op)) {
    if (rule.isStatic())
      continue;
    Expr found = getSize({builder, rule.found.tensor}, rule.found.index);
    Expr other =
        getSize({builder, rule.reference.tensor}, rule.reference.index);
    cf::AssertOp::create(
        builder, (rule.mayBeLess ? found <= other : found == other).getValue(),
        (op.getOperationName() + ": expected " + rule.str()).str());
  }
  rewriter.replaceOp(op, createLoops(builder, op).getValue());
  return success();
}

void populateLowerToLoopsPatterns(RewritePatternSet &patterns) {
  patterns.add(lower<TopKOp>);
  patterns.add(lower<ScanOp>);
  patterns.add(lower<ScatterOp>);
  patterns.add(lower<SuppressOp>);
}

} // namespace qdq::irregular
