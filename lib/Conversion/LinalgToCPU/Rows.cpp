//===- Rows.cpp - Reductions that the results of a row share --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/LoopNest.h"
#include "Conversion/LinalgToCPU/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

/// Up to this many registers of a row are kept from one pass over it to the
/// next, so that softmax computes each exponential once.
constexpr int64_t kMaxUnrolledRegisters = 16;

/// Whether the largest tensor that the reductions read lies along their loops.
static bool reducesAlongMemory(const Group &group) {
  constexpr int64_t kMinLength = 8;
  return llvm::any_of(group.getRowReductions(), [&](const Access *reduction) {
    LoopNest nest(group, group.getReducedIndices(*reduction));
    const Atom *variable = getVariable(nest.getInnerVariable());
    const Access *leaf = findLargestLeaf(group, [&](const Access &leaf) {
      return getPosition(leaf).dependsOn(variable);
    });
    return leaf && nest.getLength() >= kMinLength &&
           getPosition(*leaf).getStep(variable) == 1;
  });
}

bool qdq::prefersRows(const Group &group) {
  return !group.getRowReductions().empty() &&
         (group.needsRows() || reducesAlongMemory(group));
}

namespace {
class RowsEmitter {
public:
  RowsEmitter(CPUBuilder &builder, int64_t maxWidth)
      : builder(builder), group(builder.getGroup()), maxWidth(maxWidth),
        rows(group, selectDims(/*ofRows=*/true)),
        columns(group, selectDims(/*ofRows=*/false)) {}

  /// Vectors lie along a row.
  void emitAlong();
  /// Each lane of a vector has a row of its own.
  void emitAcross();

private:
  Indices selectDims(bool ofRows) const;
  int64_t getWidth(const LoopNest &nest) const {
    return chooseWidth(group, nest.getInnerVariable(), maxWidth);
  }
  int64_t getUnrolledVectors(const LoopNest &nest) const;
  Value reduce(const Access &reduction, ArrayRef<Index> at);

  CPUBuilder &builder;
  const Group &group;
  int64_t maxWidth;
  LoopNest rows, columns;
};
} // namespace

Indices RowsEmitter::selectDims(bool ofRows) const {
  Indices variables(group.getRootIndices());
  for (auto [dim, variable] : llvm::enumerate(variables))
    if (group.getRowDims()[dim] != ofRows)
      variable = 0;
  return variables;
}

int64_t RowsEmitter::getUnrolledVectors(const LoopNest &nest) const {
  if (!group.needsRows() || nest.size() > 1 ||
      getWidth(nest) < builder.getCpu().getLanes())
    return 1;
  return kMaxUnrolledRegisters * builder.getCpu().getLanes() / getWidth(nest);
}

Value RowsEmitter::reduce(const Access &reduction, ArrayRef<Index> at) {
  auto result = cast<OpResult>(reduction.value);
  auto op = cast<GenericOp>(result.getOwner());
  Operation *combiner = getCombiner(op);
  Value neutral =
      arith::ConstantOp::create(builder, *arith::getNeutralElement(combiner));
  LoopNest nest(group, group.getReducedIndices(reduction));
  VectorCover cover(nest.getLength(), getWidth(nest));

  auto evaluate = [&](const Index &outer, const Index &start, int64_t width) {
    Indices reduced = nest.getIndices(outer, start + builder.getLane(width));
    return builder.splat(builder.getEvaluator().evaluateSummand(
                             combiner, getLoopIndices(result, at, reduced)),
                         width);
  };
  auto reduceRun = [&](const Index &outer, ValueRange totals) {
    auto addVector = [&](const Index &number, ValueRange total) {
      return SmallVector<Value>{builder.apply(
          combiner,
          {total[0], evaluate(outer, number * cover.width, cover.width)})};
    };
    SmallVector<Value> next =
        cover.count <= getUnrolledVectors(nest)
            ? KernelBuilder::emitUnrolled(cover.count, totals[0], addVector)
            : builder.emitLoop(cover.count, totals[0], addVector);
    if (cover.tailWidth) {
      Value isNew = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::uge,
          builder.materialize(builder.getLane(cover.tailWidth) +
                              cover.tailStart),
          builder.splat(builder.materialize(cover.count * cover.width),
                        cover.tailWidth));
      Value tail = builder.select(
          isNew, evaluate(outer, cover.tailStart, cover.tailWidth), neutral);
      next.push_back(builder.apply(combiner, {totals[1], tail}));
    }
    return next;
  };

  SmallVector<Value> totals = {builder.splat(neutral, cover.width)};
  if (cover.tailWidth)
    totals.push_back(builder.splat(neutral, cover.tailWidth));
  Value total = builder.getEvaluator().evaluate(op.getDpsInits().front(), at);
  for (Value part : builder.emitLoop(nest.getOuterCount(), totals, reduceRun))
    total =
        builder.apply(combiner, {total, builder.reduceLanes(combiner, part)});
  return total;
}

void RowsEmitter::emitAlong() {
  int64_t length = rows.getLength();
  builder.emitParallelLoop(
      rows.getOuterCount() * length, estimateCycles(group, builder.getCpu()),
      [&](const Index &number, Value) {
        Indices row = rows.getIndices(number / length, number % length);
        for (const Access *reduction : group.getRowReductions())
          builder.getEvaluator().bindElement(
              reduction->value,
              reduce(*reduction, group.locate(*reduction, row)));

        builder.forEach(columns.getOuterCount(), [&](const Index &outer) {
          builder.forEachVector(
              columns.getLength(), getWidth(columns),
              [&](const Index &start, int64_t width) {
                Indices at = join(
                    row,
                    columns.getIndices(outer, start + builder.getLane(width)));
                builder.storeResult(builder.evaluateRoot(at), at);
              },
              getUnrolledVectors(columns));
        });
      });
}

void RowsEmitter::emitAcross() {
  rows.distribute(
      builder, getWidth(rows),
      [&](const Index &outer, const Index &start, int64_t width) {
        Indices row = rows.getIndices(outer, start + builder.getLane(width));
        // The evaluator remembers these for the loop below.
        for (const Access *reduction : group.getRowReductions())
          builder.getEvaluator().evaluate(reduction->value,
                                          group.locate(*reduction, row));

        int64_t length = columns.getLength();
        builder.forEach(
            columns.getOuterCount() * length, [&](const Index &number) {
              Indices at = join(
                  row, columns.getIndices(number / length, number % length));
              builder.storeResult(builder.evaluateRoot(at), at);
            });
      });
}

void qdq::emitRows(CPUBuilder &builder, int64_t width) {
  const Group &group = builder.getGroup();
  // Borders along the rows would split the vectors that hold their reductions.
  bool hasBorders = llvm::any_of(group.getAccesses(), [](const Access &access) {
    return !access.isLeaf &&
           isa<tensor::PadOp, tensor::ConcatOp>(access.value.getDefiningOp());
  });
  RowsEmitter emitter(builder, width);
  if (reducesAlongMemory(group) || hasBorders || group.getRowDims().none())
    emitter.emitAlong();
  else
    emitter.emitAcross();
}
