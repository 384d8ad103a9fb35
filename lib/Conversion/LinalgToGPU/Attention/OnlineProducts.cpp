//===- OnlineProducts.cpp - The two products of attention -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/OnlineProducts.h"

#include "Conversion/LinalgToGPU/Builder/CrossLane.h"
#include "Conversion/LinalgToGPU/Matmul/Products.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;
using Axis = OnlineLayout::Axis;
using Place = OnlineLayout::Place;

OnlineProducts::OnlineProducts(const OnlineTile &tile)
    : tile(tile), builder(tile.builder), layout(tile.layout),
      unit(*layout.unit) {
  prepareQueries();
  int64_t tileKeys = layout.getTile(Axis::Keys);
  if (layout.queries != Place::Memory)
    keys.emplace(builder, layout, tileKeys, layout.getPaddedDepth());
  values.emplace(builder, layout, layout.getTile(Axis::Columns), tileKeys);
}

/// The key that stands in `row` of the first product. The order gives each lane
/// the scores of consecutive keys, which the second product expects of it.
Index OnlineProducts::getKeyOrder(const Index &row) const {
  int64_t step = layout.getKeyStep(), results = unit.getResultsPerLane();
  Index order = layout.getResultOrder(row % kFragmentSize);
  return row / step * step + order / results * layout.getRunLength() +
         row % step / kFragmentSize * results + order % results;
}

/// Keys past the end repeat the last one. What memory holds there could be NaN,
/// or be written by another split.
Index OnlineProducts::locateKey(const Index &key) {
  Value last = arith::SubIOp::create(builder, tile.share.keys.end,
                                     builder.materialize(1));
  return builder.addVariable(
      arith::MinUIOp::create(builder, builder.materialize(key), last),
      tile.attention.keys);
}

/// Gives `floats` in the type that the products take.
Value OnlineProducts::convert(Value floats) {
  Type from = getElementTypeOrSelf(floats);
  if (from == layout.type)
    return floats;
  Type type = getVectorType(layout.type, getWidth(floats));
  if (from.isF32())
    return arith::TruncFOp::create(builder, type, floats);
  return arith::ExtFOp::create(builder, type, floats);
}

/// These two read from memory, at a `depth` that has a lane.
Value OnlineProducts::readQuery(const Index &row, const Index &depth) {
  return convert(tile.softmax.readQuery(tile.locateRow(row), depth));
}

Value OnlineProducts::readKey(const Index &firstKey, const Index &row,
                              const Index &depth) {
  return convert(
      tile.softmax.readKey(locateKey(firstKey + getKeyOrder(row)), depth));
}

Value OnlineProducts::readSlice(Operand operand, const Index &row,
                                const Index &step) {
  int64_t depth = layout.getSliceDepth();
  Index first = step * layout.getStepDepth() +
                tile.getGroup() % unit.operandGroups * depth;
  return builder.concat(
      llvm::map_to_vector(llvm::seq(depth / layout.unitWidth), [&](int64_t i) {
        return operand(row, first + i * layout.unitWidth);
      }));
}

/// A step of the lane's row of a fragment.
Value OnlineProducts::readQueries(int64_t fragment, const Index &step) {
  auto query = [&](const Index &row, const Index &depth) {
    return queries ? queries->load(layout.type, row, depth)
                   : readQuery(row, depth + builder.getSpace().getLane(
                                                layout.unitWidth));
  };
  return readSlice(query, tile.getOwnRow(fragment), step);
}

void OnlineProducts::prepareQueries() {
  if (layout.queries == Place::Registers) {
    // The evaluator remembers them.
    for (int64_t fragment : llvm::seq(layout.getFragments(Axis::Rows)))
      for (int64_t step = 0; step * layout.getStepDepth() < layout.depth;
           ++step)
        readQueries(fragment, step);
  } else if (layout.queries == Place::LDS) {
    queries.emplace(builder, layout, layout.getTile(Axis::Rows),
                    layout.getPaddedDepth());
    queries->fill([&](const Index &row, const Index &depth) {
      Value zeros =
          builder.getZero(VectorType::get(layout.unitWidth, layout.type));
      Value exists =
          *builder.isWithin(tile.firstRow + row, tile.attention.rows);
      return builder
          .emitWhere(
              exists, zeros,
              [&]() -> SmallVector<Value> { return {readQuery(row, depth)}; })
          .front();
    });
  }
}

void OnlineProducts::stage(const Index &firstKey) {
  if (keys)
    keys->fill([&](const Index &row, const Index &depth) {
      return readKey(firstKey, row, depth);
    });
  values->fillTransposed(
      layout.getValueWidth(), [&](const Index &columns, const Index &key) {
        return convert(tile.softmax.readValue(locateKey(firstKey + key),
                                              tile.firstColumn + columns));
      });
}

/// Multiplies a step of the fragment of `first` that starts at `firstRow` by
/// each of `seconds`, and adds the products to as many `sums`.
void OnlineProducts::multiply(Operand first, const Index &firstRow,
                              const Index &step, ArrayRef<Value> seconds,
                              ArrayRef<Value *> sums) {
  Fragment fragment;
  for (const Index &row : getRowsOfFirstOperand(unit, builder.getThread().lane))
    fragment.rows.push_back(readSlice(first, firstRow + row, step));
  awaitRows(builder, fragment);
  for (auto [second, sum] : llvm::zip_equal(seconds, sums)) {
    *sum = multiplyFragments(builder, unit, layout.instruction->depth, fragment,
                             {{second}}, *sum);
    // LLVM would read far ahead, and spill what it has read.
    if (layout.isOnVectorUnit())
      builder.pin(*sum);
  }
}

SmallVector<Value> OnlineProducts::multiplyKeys(const Index &firstKey) {
  int64_t rowFragments = layout.getFragments(Axis::Rows);
  int64_t keyFragments = layout.getFragments(Axis::Keys);
  auto key = [&](const Index &row, const Index &depth) {
    return keys ? keys->load(layout.type, row, depth)
                : readKey(firstKey, row,
                          depth + builder.getSpace().getLane(layout.unitWidth));
  };
  auto emitStep = [&](const Index &step, ValueRange carried) {
    SmallVector<Value> products = carried;
    auto slices =
        llvm::map_to_vector(llvm::seq(rowFragments), [&](int64_t row) {
          return readQueries(row, step);
        });
    for (int64_t fragment : llvm::seq(keyFragments))
      multiply(key, tile.getFirst(Axis::Keys, fragment), step, slices,
               llvm::map_to_vector(llvm::seq(rowFragments), [&](int64_t row) {
                 return &products[row * keyFragments + fragment];
               }));
    return products;
  };

  SmallVector<Value> products(
      rowFragments * keyFragments,
      builder.splat(tile.softmax.getFloat(0), unit.getResultsPerLane()));
  // A loop's trip takes a whole period of the swizzle.
  int64_t steps = llvm::divideCeil(layout.depth, layout.getStepDepth());
  int64_t unrolled = steps;
  if (layout.isOnVectorUnit() || layout.queries == Place::Memory)
    unrolled =
        OnlineLayout::kSwizzledUnits * layout.unitWidth / layout.getStepDepth();
  return builder.emitLoop(
      llvm::divideCeil(steps, unrolled), products,
      [&](const Index &trip, ValueRange carried) {
        return GPUBuilder::emitUnrolled(
            unrolled, carried, [&](const Index &step, ValueRange carried) {
              return emitStep(trip * unrolled + step, carried);
            });
      });
}

void OnlineProducts::multiplyValues(int64_t run, ArrayRef<Value> weights,
                                    OnlineTile::State &state) {
  auto operands = llvm::map_to_vector(weights, [&](Value own) {
    own = convert(own);
    // Where the groups hold copies of an operand, each needs the other's run.
    return unit.operandGroups < unit.getResultGroups()
               ? joinHalfWaves(builder, own)
               : own;
  });
  auto value = [&](const Index &row, const Index &depth) {
    return values->load(layout.type, row, depth);
  };
  int64_t stepsPerRun = layout.getKeyStep() / layout.getStepDepth();
  for (int64_t step : llvm::seq(stepsPerRun)) {
    auto slices = llvm::map_to_vector(operands, [&](Value operand) {
      return builder.slice(operand, step * layout.getSliceDepth(),
                           layout.getSliceDepth());
    });
    for (int64_t fragment : llvm::seq(layout.getFragments(Axis::Columns)))
      multiply(value, tile.getFirst(Axis::Columns, fragment),
               tile.getFirst(Axis::Keys) / layout.getStepDepth() +
                   run * stepsPerRun + step,
               slices, llvm::map_to_vector(state, [&](OnlineTile::Row &row) {
                 return &row.sums[fragment];
               }));
  }
}
