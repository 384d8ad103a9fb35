//===- ChainedProduct.cpp - Sums of 16 bits that cannot overflow ----------===//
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

/// The elements of K in a step.
constexpr int64_t kStepDepth = 4;

namespace {
/// `vpmaddubsw` multiplies twice as many pairs as `vpmaddwd`, but into 16 bits,
/// which saturate. The weights tell when that cannot happen. Staging cuts a
/// panel's steps along K into chains, in which the positive weights of each
/// lane add up to at most 128, and so do the negative ones. A chain is summed
/// in 16 bits, and only then widened.
///
/// A lane with (9, -40), (70, 3) and (50, -2) thus starts a new chain at the
/// third step. A step with (100, 90) becomes two, with (100, 0) and (0, 90).
class ChainedProduct final : public Product {
public:
  ChainedProduct(const Matmul &matmul, const TileSizes &blocking,
                 CPUBuilder &builder)
      : Product(matmul, blocking, builder),
        steps(blocking.depth.getNumber() / kStepDepth), capacity(2 * steps),
        words(VectorType::get({2 * blocking.lanes}, builder.getI16Type())) {}

  void stageRhs(const TilePlace &place) override;

private:
  /// What is known of a chain: its first step in the block, and where in the
  /// staged panel its weights start.
  enum Field { FirstStep, FirstSlot, NumFields };

  Sums accumulate(const TilePlace &place) override;
  Value isTooHeavy(ValueRange weights);
  Sums stageStep(const TilePlace &place, const Index &step, ValueRange carried);
  void describeChain(Value chain, const Index &step, Value slot);
  void storeSlot(Value slot, ValueRange weights);
  Index locateSlot(const Index &slot, int64_t vector) {
    return (slot * blocking.vectors + vector) * blocking.lanes * kStepDepth +
           builder.getLane(blocking.lanes * kStepDepth);
  }
  Value increment(Value count, int64_t amount = 1) {
    return add(count, builder.materialize(amount));
  }
  Sums addChain(const TilePlace &place, const Index &chain);

  /// The steps of a block, and the most chains or slots that they can take.
  int64_t steps, capacity;
  VectorType words;
  Value slots, chains;
  Index chainCount;
};
} // namespace

/// Whether any lane of these sums of weights is past the limit.
Value ChainedProduct::isTooHeavy(ValueRange weights) {
  Value most = weights.front();
  for (Value weight : weights.drop_front())
    most = arith::MaxSIOp::create(builder, most, weight);
  return vector::ReductionOp::create(
      builder, vector::CombiningKind::OR,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::sgt, most,
                            getSplat(most, kMaxChainWeight)));
}

void ChainedProduct::describeChain(Value chain, const Index &step, Value slot) {
  Index fields = builder.addVariable(chain, capacity + 1) * NumFields;
  builder.store(chains, builder.materialize(step), fields + FirstStep);
  builder.store(chains, slot, fields + FirstSlot);
}

void ChainedProduct::storeSlot(Value slot, ValueRange weights) {
  Index own = builder.addVariable(slot, capacity);
  for (int64_t vector : llvm::seq(blocking.vectors))
    builder.store(slots, weights[vector], locateSlot(own, vector));
}

/// Carries the chains and the slots so far, and then the weight of the last
/// chain: for each vector, its positive part and its negative part.
Sums ChainedProduct::stageStep(const TilePlace &place, const Index &step,
                               ValueRange carried) {
  Value chain = carried[0], slot = carried[1];
  Sums bytes, alone, joined;
  for (int64_t vector : llvm::seq(blocking.vectors)) {
    Value weights = stagedRhs
                        ? loadStagedRhs(vector, step * kStepDepth)
                        : readRhs(place, vector, place.k + step * kStepDepth);
    auto sumPairs = [&](Value terms) {
      return multiplyPairs(builder, builder.getCpu(), getSplat(terms, 1),
                           terms);
    };
    Value positive = sumPairs(
        arith::MaxSIOp::create(builder, weights, getSplat(weights, 0)));
    bytes.push_back(weights);
    alone.append({positive, subtract(positive, sumPairs(weights))});
  }
  for (auto [before, own] : llvm::zip_equal(carried.drop_front(2), alone))
    joined.push_back(add(before, own));

  // A chain's rows are read in one piece, so it ends where they jump.
  Value starts = isTooHeavy(joined);
  Value isAtJump = *builder.isWithin(step % getStepsInRun(), 1);
  starts = isAtJump ? arith::OrIOp::create(builder, starts, isAtJump)
                    : getSplat(starts, 1);
  // Unless this step starts a chain, a later one writes over this.
  describeChain(chain, step, slot);

  auto branch = scf::IfOp::create(builder, carried.getTypes(),
                                  isTooHeavy(alone), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  for (int64_t half : {0, 1})
    storeSlot(increment(slot, half),
              llvm::map_to_vector(bytes, [&](Value weights) {
                return keepHalfOfPairs(builder, weights, half);
              }));
  describeChain(increment(chain), step, increment(slot));
  Sums next = {increment(chain, 2), increment(slot, 2)};
  next.append(alone.size(), getSplat(alone.front(), kMaxChainWeight + 1));
  scf::YieldOp::create(builder, next);

  builder.setInsertionPointToStart(branch.elseBlock());
  storeSlot(slot, bytes);
  next = {builder.select(starts, increment(chain), chain), increment(slot)};
  for (auto [own, sum] : llvm::zip_equal(alone, joined))
    next.push_back(builder.select(starts, own, sum));
  scf::YieldOp::create(builder, next);
  return branch.getResults();
}

void ChainedProduct::stageRhs(const TilePlace &place) {
  if (!findVectors())
    gatherPanel(place, /*needsZeros=*/true);
  slots = builder.allocate(capacity * blocking.getColumns() * kStepDepth);
  chains =
      builder.allocate((capacity + 1) * NumFields * int64_t(sizeof(int64_t)));
  Sums state(2, builder.materialize(Index()));
  state.append(2 * blocking.vectors, builder.getZero(words));
  state = builder.emitLoop(steps, state,
                           [&](const Index &step, ValueRange carried) {
                             return stageStep(place, step, carried);
                           });
  // One more chain tells where the last ends.
  describeChain(state[0], steps, state[1]);
  chainCount = builder.addVariable(state[0], capacity + 1);
}

/// The tile's sums over one chain, in 16 bits.
Sums ChainedProduct::addChain(const TilePlace &place, const Index &chain) {
  auto read = [&](const Index &number, Field field, int64_t extent) {
    return builder.addVariable(
        builder.load(chains, builder.getI64Type(), number * NumFields + field),
        extent);
  };
  Index step = read(chain, FirstStep, steps),
        slot = read(chain, FirstSlot, capacity),
        end = read(chain + 1, FirstSlot, capacity + 1);
  int64_t run = getStepsInRun().getNumber();

  auto addStep = [&](const Index &number, ValueRange sums) {
    Index own = builder.assumeBelow(slot + number, capacity);
    Index k = step / run * run + builder.assumeBelow(step % run + number, run);
    auto rhs =
        llvm::map_to_vector(llvm::seq(blocking.vectors), [&](int64_t vector) {
          return builder.load(slots, builder.getI8Type(),
                              locateSlot(own, vector));
        });
    Sums next;
    for (const TilePlace::Row &row : place.rows) {
      Value lhs = broadcastLhs(place, row, place.k + k * kStepDepth);
      Sums products = llvm::map_to_vector(rhs, [&](Value vector) {
        return multiplyPairs(builder, builder.getCpu(), lhs, vector);
      });
      if (!sums.empty())
        keepTogether(builder, builder.getCpu(), products);
      for (Value pairs : products)
        next.push_back(sums.empty() ? pairs : add(sums[next.size()], pairs));
    }
    return next;
  };
  Sums first = addStep(0, {});
  return builder.emitLoop(end - slot - 1, run, first,
                          [&](const Index &number, ValueRange sums) {
                            return addStep(number + 1, sums);
                          });
}

Sums ChainedProduct::accumulate(const TilePlace &place) {
  // The registers hold a chain's sums, so the wide ones wait in memory.
  int64_t count = place.getHeight() * blocking.vectors;
  Value totals =
      builder.allocate(count * blocking.lanes * int64_t(sizeof(int32_t)));
  auto locate = [&](int64_t number) {
    return builder.getLane(blocking.lanes) + number * blocking.lanes;
  };
  auto load = [&](int64_t number) {
    return builder.load(totals, builder.getI32Type(), locate(number));
  };
  prefetchBetweenLoops(place, blocking.depth.getNumber(), 0, 1);
  for (int64_t number : llvm::seq(count))
    builder.store(totals, getZeroSums(), locate(number));
  builder.forEach(chainCount, capacity, [&](const Index &chain) {
    Sums sums = addChain(place, chain);
    for (int64_t number : llvm::seq(count))
      builder.store(
          totals,
          addPairs(builder, builder.getCpu(), sums[number], load(number)),
          locate(number));
  });
  return llvm::map_to_vector(llvm::seq(count), load);
}

std::unique_ptr<Product> qdq::createChainedProduct(const Matmul &matmul,
                                                   const TileSizes &blocking,
                                                   CPUBuilder &builder) {
  return std::make_unique<ChainedProduct>(matmul, blocking, builder);
}
