//===- Rows.cpp - Reductions that the results of a row share --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/LoopNest.h"
#include "Conversion/LinalgToCPU/Schedules/Schedules.h"
#include "Emit/WidenedSum.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

/// Up to this many registers of a row are kept from one pass over it to the
/// next.
constexpr int64_t kMaxUnrolledRegisters = 16;

/// Whether the largest tensor that the reductions read lies along their loops.
static bool reducesAlongMemory(const Group &group) {
  constexpr int64_t kMinLength = 8;
  return llvm::any_of(
      group.getRowReductions(), [&](const ElementRead *reduction) {
        LoopNest nest(group, group.getReducedIndices(*reduction));
        const Atom *variable = getVariable(nest.getInnerVariable());
        const ElementRead *leaf =
            findLargestLeaf(group, [&](const ElementRead &leaf) {
              return getPosition(leaf).dependsOn(variable);
            });
        return leaf && nest.getLength().estimate() >= kMinLength &&
               getPosition(*leaf).getStep(variable).estimate() == 1;
      });
}

bool qdq::prefersRows(const Group &group) {
  return !group.getRowReductions().empty() &&
         (group.needsRows() || reducesAlongMemory(group));
}

namespace {
/// Computes a reduction in whichever form combines fastest.
///
/// x86's float maximum ignores the sign of a zero and favours one operand's
/// NaN, so IEEE's takes six instructions, each waiting for the last. Floats
/// become integers of the same order instead, with NaN where it wins or loses.
class Combiner {
public:
  Combiner(CPUBuilder &builder, Operation *op)
      : builder(builder), op(op), type(op->getResult(0).getType()),
        isMaximum(isa<arith::MaximumFOp, arith::MaxNumFOp>(op)),
        hasKeys((type.isF32() || type.isFloat(16)) &&
                (isMaximum || isa<arith::MinimumFOp, arith::MinNumFOp>(op))) {}

  Value enter(Value value) const {
    if (!hasKeys)
      return value;
    if (!type.isF32())
      value = arith::ExtFOp::create(
          builder, getVectorType(builder.getF32Type(), getWidth(value)), value);
    Value isNaN =
        arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, value, value);
    Value key = flipNegatives(builder.bitcast(value, builder.getI32Type()));
    bool isOnTop = isa<arith::MaximumFOp, arith::MinNumFOp>(op);
    return builder.select(
        isNaN, getConstant(key, isOnTop ? INT32_MAX : INT32_MIN), key);
  }
  Value combine(Value lhs, Value rhs) const {
    if (!hasKeys)
      return builder.apply(op, {lhs, rhs});
    return isMaximum ? Value(arith::MaxSIOp::create(builder, lhs, rhs))
                     : arith::MinSIOp::create(builder, lhs, rhs);
  }
  Value combineLanes(Value vector) const {
    if (!hasKeys || getWidth(vector) == 1)
      return builder.reduceLanes(op, vector);
    return vector::ReductionOp::create(builder,
                                       isMaximum ? vector::CombiningKind::MAXSI
                                                 : vector::CombiningKind::MINSI,
                                       vector);
  }
  Value leave(Value value) const {
    if (!hasKeys)
      return value;
    value = builder.bitcast(flipNegatives(value), builder.getF32Type());
    return type.isF32() ? value : arith::TruncFOp::create(builder, type, value);
  }

private:
  Value getConstant(Value like, int64_t value) const {
    return createScalarOrSplatConstant(builder, builder.getLoc(),
                                       like.getType(), value);
  }
  Value flipNegatives(Value bits) const {
    Value sign = arith::ShRSIOp::create(builder, bits, getConstant(bits, 31));
    return arith::XOrIOp::create(
        builder, bits,
        arith::AndIOp::create(builder, sign, getConstant(bits, INT32_MAX)));
  }

  CPUBuilder &builder;
  Operation *op;
  Type type;
  bool isMaximum, hasKeys;
};
} // namespace

static int64_t getUnrolledVectors(const CPUBuilder &builder,
                                  const LoopNest &nest, int64_t width) {
  int64_t lanes = builder.getCpu().getLanes();
  bool isReused =
      builder.getGroup().needsRows() && nest.size() == 1 && width >= lanes;
  return isReused ? kMaxUnrolledRegisters * lanes / width : 1;
}

/// The input of a `reduction` along its last dimension, if that is costly and
/// the same row of it is needed again, as softmax needs its exponentials.
static OpOperand *findReusedInput(const Group &group,
                                  const ElementRead &reduction) {
  constexpr double kMinOps = 8;
  auto result = cast<OpResult>(reduction.value);
  auto op = cast<GenericOp>(result.getOwner());
  ArrayRef<Index> reduced = group.getReducedIndices(reduction);
  if (op.getNumDpsInputs() != 1 || reduced.size() != 1 || reduced[0] == 0)
    return nullptr;
  OpOperand *input = op.getDpsInputOperand(0);
  auto producer = input->get().getDefiningOp<GenericOp>();
  AffineMap map = op.getMatchingIndexingMap(input);
  if (!producer || !map.isPermutation() ||
      getOpsPerElement(producer) < kMinOps ||
      plan::getStorageBits(input->get().getType()) < 8)
    return nullptr;

  Indices at = applyMap(map, getLoopIndices(result, reduction.at, reduced));
  bool isReused = false;
  for (const ElementRead &access : group.getAccesses()) {
    if (access.value != input->get())
      continue;
    if (ArrayRef(access.at).drop_back() != ArrayRef(at).drop_back())
      return nullptr;
    isReused |= access.at.back() != at.back();
  }
  return isReused && at.back() == reduced[0] ? input : nullptr;
}

/// The element `at` of a reduction, in vectors of up to `maxWidth`. If the row
/// of a `reused` input does not stay in registers, the evaluator is left to
/// read it from the workspace.
static Value reduce(CPUBuilder &builder, const ElementRead &reduction,
                    ArrayRef<Index> at, int64_t maxWidth,
                    OpOperand *reused = nullptr) {
  auto result = cast<OpResult>(reduction.value);
  auto op = cast<GenericOp>(result.getOwner());
  Operation *sum = getCombiner(op);
  Combiner combiner(builder, sum);
  Value neutral = combiner.enter(
      arith::ConstantOp::create(builder, *arith::getNeutralElement(sum)));
  const Group &group = builder.getGroup();
  LoopNest nest(group, group.getReducedIndices(reduction));
  SmallVector<VectorRun, 3> runs = coverWithVectors(
      nest.getLength(), chooseWidth(group, nest.getInnerVariable(), maxWidth));

  auto isUnrolled = [&](const VectorRun &run) {
    return run.count.isNumber() &&
           isAtMost(run.count, getUnrolledVectors(builder, nest, run.width));
  };
  Value kept;
  if (reused && !llvm::all_of(runs, isUnrolled))
    kept = builder.allocate(nest.getLength() *
                            plan::getStorageBits(reused->get().getType()) / 8);

  Evaluator &evaluator = builder.getEvaluator();
  auto evaluate = [&](const Index &outer, const Index &start, int64_t width) {
    Index columns = start + builder.getLane(width);
    Indices loops = getLoopIndices(result, at, nest.getIndices(outer, columns));
    Value summand = evaluator.evaluateSummand(sum, loops);
    if (kept)
      builder.store(kept,
                    evaluator.evaluate(
                        reused->get(),
                        applyMap(op.getMatchingIndexingMap(reused), loops)),
                    columns);
    return builder.splat(combiner.enter(summand), width);
  };
  auto reduceRow = [&](const Index &outer, ValueRange totals) {
    SmallVector<Value> next;
    for (auto [run, sum] : llvm::zip_equal(runs, totals)) {
      auto addVector = [&, &run = run](const Index &number, ValueRange total) {
        Index start = builder.locate(run, number, nest.getLength());
        // A vector that has moved back repeats some elements.
        Value isNew;
        if (run.step != 0) {
          Value positions =
              builder.materialize(builder.getLane(run.width) + start);
          isNew = arith::CmpIOp::create(
              builder, arith::CmpIPredicate::uge, positions,
              builder.splat(builder.materialize(number * run.width + run.first),
                            run.width));
        }
        Value terms =
            builder.select(isNew, evaluate(outer, start, run.width), neutral);
        if (getWidth(total[0]) < run.width)
          terms = addLanesAndWiden(builder, terms, getWidth(total[0]));
        return SmallVector<Value>{combiner.combine(total[0], terms)};
      };
      next.append(isUnrolled(run)
                      ? KernelBuilder::emitUnrolled(run.count.getNumber(), sum,
                                                    addVector)
                      : builder.emitLoop(run.count, sum, addVector));
    }
    return next;
  };

  int64_t widest = isWidenedSum(sum) ? builder.getCpu().getLanes() : maxWidth;
  auto totals = llvm::map_to_vector(runs, [&](const VectorRun &run) {
    return builder.splat(neutral, std::min(run.width, widest));
  });
  Value total =
      combiner.enter(evaluator.evaluate(op.getDpsInits().front(), at));
  // The nest has no loop for a size of at most 1, which may yet be 0.
  Extent rows = nest.getOuterCount();
  for (const Extent &extent : ReducedLoops(op).extents)
    if (isAtMost(extent, 1))
      rows *= extent;
  for (Value part : builder.emitLoop(rows, totals, reduceRow))
    total = combiner.combine(total, combiner.combineLanes(part));
  if (kept)
    evaluator.bindBuffer(reused->get(), {kept, [length = nest.getLength()](
                                                   const Index &position) {
                                           return position % length;
                                         }});
  return combiner.leave(total);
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

void RowsEmitter::emitAlong() {
  Extent length = rows.getLength();
  builder.emitParallelLoop(
      rows.getOuterCount() * length, estimateCycles(group, builder.getCpu()),
      [&](const Index &number, Value) {
        Indices row = rows.getIndices(number / length, number % length);
        SetVector<Value> reused;
        for (const ElementRead *reduction : group.getRowReductions()) {
          OpOperand *input = findReusedInput(group, *reduction);
          if (input && !reused.insert(input->get()))
            input = nullptr;
          builder.getEvaluator().bindElement(
              reduction->value,
              reduce(builder, *reduction, group.locate(*reduction, row),
                     maxWidth, input));
        }

        builder.forEach(columns.getOuterCount(), [&](const Index &outer) {
          builder.forEachVector(
              columns.getLength(), getWidth(columns),
              [&](const Index &start, int64_t width) {
                Indices at = addIndices(
                    row,
                    columns.getIndices(outer, start + builder.getLane(width)));
                builder.storeResult(builder.evaluateRoot(at), at);
              },
              getUnrolledVectors(builder, columns, getWidth(columns)));
        });
        for (Value tensor : reused)
          builder.getEvaluator().unbindBuffer(tensor);
      });
}

void RowsEmitter::emitAcross() {
  rows.distribute(
      builder, getWidth(rows),
      [&](const Index &outer, const Index &start, int64_t width) {
        Indices row = rows.getIndices(outer, start + builder.getLane(width));
        // The evaluator remembers these for the loop below.
        for (const ElementRead *reduction : group.getRowReductions())
          builder.getEvaluator().evaluate(reduction->value,
                                          group.locate(*reduction, row));

        Extent length = columns.getLength();
        builder.forEach(
            columns.getOuterCount() * length, [&](const Index &number) {
              Indices at = addIndices(
                  row, columns.getIndices(number / length, number % length));
              builder.storeResult(builder.evaluateRoot(at), at);
            });
      });
}

void qdq::emitRows(CPUBuilder &builder, int64_t width) {
  const Group &group = builder.getGroup();
  // Borders along the rows would split the vectors that hold their reductions.
  bool hasBorders =
      llvm::any_of(group.getAccesses(), [](const ElementRead &access) {
        return !access.isLeaf && isa<tensor::PadOp, tensor::ConcatOp>(
                                     access.value.getDefiningOp());
      });
  RowsEmitter emitter(builder, width);
  if (reducesAlongMemory(group) || hasBorders || group.getRowDims().none())
    emitter.emitAlong();
  else
    emitter.emitAcross();
}

void qdq::emitUniformReductions(CPUBuilder &builder) {
  for (const ElementRead *reduction : builder.getGroup().getUniformReductions())
    builder.getEvaluator().bindElement(reduction->value,
                                       reduce(builder, *reduction,
                                              Indices(reduction->at.size()),
                                              builder.getCpu().getLanes()));
}
