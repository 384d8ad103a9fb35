//===- Fragments.cpp - Brings a matmul's operand into registers -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/Fragments.h"

#include "Emit/RhsBatch.h"

#include "Conversion/LinalgToGPU/Builder/LoadToLDS.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;
using Axis = TileLayout::Axis;

FragmentReader::FragmentReader(GPUBuilder &builder, const Matmul &matmul,
                               const TileLayout &tiling,
                               const TilePosition &position, Axis axis,
                               Axis runAxis)
    : builder(builder), matmul(matmul), tiling(tiling), position(position),
      axis(axis), operand(axis == Axis::M ? matmul.lhs : matmul.rhs),
      source(operand.value), size(axis == Axis::M ? matmul.m : matmul.n),
      // Weights are packed before anyone knows how the result will lie.
      batch(axis == Axis::M ? position.batch
                            : readRhsBatch(builder, builder.getEvaluator(),
                                           matmul, position.batch)),
      isInterleaved(axis == Axis::N || axis == runAxis),
      unitWidth(kVectorBits / tiling.getOperandBits()),
      unitsPerLane(tiling.depth / unitWidth),
      // A chain has a barrier of its own between trips.
      buffers(!isAtMost(matmul.k, tiling.tile[Axis::K]) && !position.prepareTrip
                  ? 2
                  : 1) {
  if (tiling.isStaged(axis))
    lds = builder.allocateLDS(tiling.getTileBytes(axis) * buffers);
}

Index FragmentReader::locate(const Index &row) const {
  return position.origin[axis] +
         (isInterleaved ? tiling.interleave(axis, row) : row);
}

/// `row` must be in bounds.
Value FragmentReader::evaluate(const Index &row, const Index &k) {
  Type type = operand.getElementType();
  Evaluator &evaluator = builder.getEvaluator();
  Indices at = {batch, row, k};
  int64_t width = getLane(at)->getWidth();
  if (k.getLane() && !matmul.k.isNumber() && !isMultipleOf(matmul.k, width) &&
      !k.isBelow(matmul.k))
    return evaluateNearEnd(row, k.substitute(k.getLane(), 0), width);
  // Past the end of K one zero is enough, unless the other could be infinite.
  Value value =
      axis == Axis::N && isa<IntegerType>(type) &&
              (!k.getLane() || isMultipleOf(matmul.k, width))
          ? evaluator.evaluate(operand.value, at)
          : evaluator.evaluatePadded(operand.value, at, builder.getZero(type));
  return builder.splat(value, width);
}

/// Gives `width` elements along a symbolic K from `first` on, with zeros past
/// the end. Only the one vector in which K ends is read element by element.
Value FragmentReader::evaluateNearEnd(const Index &row, const Index &first,
                                      int64_t width) {
  auto read = [&](const Index &k) {
    return builder.getEvaluator().evaluate(operand.value, {batch, row, k});
  };
  // In words, which LLVM leaves packed across a branch.
  auto pack = [&](Value vector) -> SmallVector<Value> {
    return {
        builder.bitcast(builder.splat(vector, width), builder.getI32Type())};
  };
  Type type = operand.getElementType();
  Value zero = builder.getZero(type);
  Extent vectors = matmul.k / width, tail = matmul.k % width;

  SmallVector<Value> words = pack(builder.getZero(getVectorType(type, width)));
  words =
      builder.emitWhere(*builder.isWithin(first / width, vectors), words, [&] {
        return pack(read(builder.assumeBelow(first / width, vectors) * width +
                         builder.getSpace().getLane(width)));
      });
  Value hasEnd = *builder.isWithin(Index(matmul.k - 1) - first, width - 1);
  words = builder.emitWhere(hasEnd, words, [&] {
    return pack(
        builder.concat(llvm::map_to_vector(llvm::seq(width), [&](int64_t i) {
          if (i == width - 1)
            return zero;
          Value element = read(builder.clamp(vectors * width + i, matmul.k));
          return builder.select(*builder.isWithin(i, tail), element, zero);
        })));
  });
  return builder.bitcast(words.front(), type);
}

/// Where a unit of the lanes of `group` starts.
Index FragmentReader::getK(const Index &trip, const Index &step,
                           const Index &group, const Index &unit) const {
  // Any order will do if both operands have it, but scales belong to the
  // elements that the instruction takes to be consecutive.
  Index number = operand.scales ? unit * tiling.getUnit().operandGroups + group
                                : group * unitsPerLane + unit;
  return trip * tiling.tile[Axis::K] + step * tiling.getStepDepth() +
         number * unitWidth;
}

/// Where in `row` the unit `number` lies, and also which unit lies at `number`.
/// The lanes that access LDS in one cycle, whether along a row or down a
/// fragment, then hit different banks.
Index FragmentReader::swizzle(const Index &row, const Index &number) {
  int64_t period = getSwizzlePeriod();
  int64_t rowsPerLine = getUnitsPerLine() / period;
  Index phase = row / rowsPerLine % period;
  // CDNA reads rows 0-3 of one group together with rows 4-7 of the next, whose
  // units differ by 1. So their phases must not: they count 0, 3, 2, 1.
  if (rowsPerLine == 4 && tiling.getUnit().kind == MatrixUnit::Kind::MFMA)
    phase = phase * (period - 1) % period;
  return number / period * period +
         builder.exclusiveOr(number % period, phase, period);
}

/// The units that the groups of lanes read together are neighbours.
Index FragmentReader::getLDSPosition(const Index &buffer, const Index &row,
                                     const Index &step, const Index &group,
                                     const Index &unit) {
  Index number =
      (step * unitsPerLane + unit) * tiling.getUnit().operandGroups + group;
  return (buffer * tiling.tile[axis] + row) * tiling.tile[Axis::K] +
         swizzle(row, number) * unitWidth +
         builder.getSpace().getLane(unitWidth);
}

/// Each thread takes a place in LDS, and finds the unit that belongs there. A
/// wave then fills consecutive bytes, as a load straight to LDS must.
bool FragmentReader::stageInOrder(const Index &trip, const Index &buffer) {
  const GPUBuilder::Thread &thread = builder.getThread();
  int64_t perRow = tiling.tile[Axis::K] / unitWidth;
  int64_t units = tiling.tile[axis] * perRow;
  Index lane = builder.getSpace().getLane(unitWidth);
  bool bypassesRegisters = false;
  for (int64_t first = 0; first < units; first += tiling.getThreads()) {
    Index place = thread.id + first;
    Index row = builder.clamp(place / perRow, tiling.tile[axis]);
    Indices at = delinearize(swizzle(row, place % perRow),
                             {tiling.tile[Axis::K] / tiling.getStepDepth(),
                              unitsPerLane, tiling.getUnit().operandGroups});
    Value value = evaluate(builder.clamp(locate(row), size),
                           getK(trip, at[0], at[2], at[1]) + lane);
    Value isInTile = *builder.isWithin(place, units);
    place = buffer * units + place;
    if (!isInTile && !tiling.isChained &&
        tryLoadToLDS(builder, value, lds,
                     (place - thread.lane) * (kVectorBits / 8)))
      bypassesRegisters = true;
    else
      builder.emitIf(isInTile, [&] {
        builder.store(lds, value, place * unitWidth + lane);
      });
  }
  return bypassesRegisters;
}

/// Where one access to a narrow source gives several `units`. These lie apart
/// in LDS, and neighbouring threads write only as many neighbouring units as
/// there are groups. So the next threads take the rows that the swizzle sends
/// to the other banks: with 4 groups and 8 units to a line, rows 0 and 4.
void FragmentReader::stageWidened(const Index &trip, const Index &buffer,
                                  int64_t units) {
  int64_t groups = tiling.getUnit().operandGroups;
  int64_t line = getUnitsPerLine(), period = getSwizzlePeriod();
  enum { Block, Step, Unit, Middle, High, Low, Group };
  int64_t shape[] = {tiling.tile[axis] / line,
                     tiling.tile[Axis::K] / tiling.getStepDepth(),
                     unitsPerLane / units,
                     groups,
                     period / groups,
                     line / period,
                     groups};
  int64_t accesses = llvm::product_of(shape);
  int64_t perBlock = accesses / shape[Block];
  for (int64_t first = 0; first < accesses; first += tiling.getThreads()) {
    Index number = builder.getThread().id + first;
    Indices at = delinearize(number % perBlock, toExtents(shape));
    Index row = builder.clamp(number / perBlock, shape[Block]) * line +
                (at[High] * groups + at[Middle]) * shape[Low] + at[Low];
    // Rows past the end repeat the last one, and their results are dropped.
    Value value = evaluate(builder.clamp(locate(row), size),
                           getK(trip, at[Step], at[Group], at[Unit] * units) +
                               builder.getSpace().getLane(units * unitWidth));
    builder.emitIf(*builder.isWithin(number / perBlock, shape[Block]), [&] {
      for (int64_t i : llvm::seq(units))
        builder.store(lds, builder.slice(value, i * unitWidth, unitWidth),
                      getLDSPosition(buffer, row, at[Step], at[Group],
                                     at[Unit] * units + i));
    });
  }
}

/// Reads vectors across rows, and transposes them in registers.
void FragmentReader::stageAcrossRows(const Index &trip, const Index &buffer) {
  int64_t unitsPerRow = tiling.tile[Axis::K] / unitWidth;
  int64_t width = std::min(
      {source.crossWidth, kVectorBits / source.bits,
       getDividingWidth(position.origin[axis].getDivisor() | kFragmentSize,
                        kFragmentSize)});
  while (width * source.bits > 32 && width > 2 &&
         tiling.tile[axis] / width * unitsPerRow < tiling.getThreads())
    width /= 2;

  int64_t blocks = tiling.tile[axis] / width;
  for (int64_t first = 0; first < blocks * unitsPerRow;
       first += tiling.getThreads()) {
    Index number = builder.getThread().id + first;
    Index block = number % blocks;
    Indices at = delinearize(builder.clamp(number / blocks, unitsPerRow),
                             {tiling.tile[Axis::K] / tiling.getStepDepth(),
                              tiling.getUnit().operandGroups, unitsPerLane});
    Index rows =
        builder.clamp(position.origin[axis] / width + block, size / width) *
            width +
        builder.getSpace().getLane(width);
    auto columns = llvm::map_to_vector(llvm::seq(unitWidth), [&](int64_t i) {
      return evaluate(rows, getK(trip, at[0], at[1], at[2]) + i);
    });

    builder.emitIf(*builder.isWithin(number / blocks, unitsPerRow), [&] {
      for (int64_t i : llvm::seq(width)) {
        Value unit =
            builder.concat(llvm::map_to_vector(columns, [&](Value column) {
              return builder.slice(column, i, 1);
            }));
        Index row = block * width + i;
        if (isInterleaved)
          row = tiling.deinterleave(axis, row);
        builder.store(lds, unit,
                      getLDSPosition(buffer, row, at[0], at[1], at[2]));
      }
    });
  }
}

bool FragmentReader::stage(const Index &trip, const Index &buffer) {
  if (!lds)
    return false;
  int64_t units = std::min(tiling.getOperandBits() / source.bits, unitsPerLane);
  if (source.crossWidth > 1)
    stageAcrossRows(trip, buffer);
  else if (units > 1 && !operand.scales)
    stageWidened(trip, buffer, units);
  else
    return stageInOrder(trip, buffer);
  return false;
}

void FragmentReader::stageNext(const Index &trip, const Extent &trips) {
  stage(builder.clamp(trip + 1, trips), (trip + 1) % buffers);
}

Value FragmentReader::readUnit(const Index &trip, const Index &row,
                               const Index &step, int64_t unit) {
  IndexSpace &space = builder.getSpace();
  Index group =
      builder.getThread().lane / kFragmentSize % tiling.getUnit().operandGroups;
  if (lds)
    return builder.load(lds, operand.getElementType(),
                        getLDSPosition(trip % buffers, row, step, group, unit));

  Index own = builder.clamp(locate(row), size);
  if (operand.scales)
    return evaluate(own,
                    getK(trip, step, group, unit) + space.getLane(unitWidth));
  // The evaluator reads the whole depth only once.
  Value all =
      evaluate(own, getK(trip, step, group, 0) + space.getLane(tiling.depth));
  return builder.slice(all, unit * unitWidth, unitWidth);
}

Fragment FragmentReader::read(const Index &trip, const Index &step,
                              int64_t slice, const Index &fragment) {
  const Index &lane = builder.getThread().lane;
  // On the vector unit, results always run along N.
  Indices rows = {lane % kFragmentSize};
  if (axis == Axis::N)
    rows = getRowsOfFirstOperand(tiling.getUnit(), lane);
  for (Index &row : rows)
    row = fragment * kFragmentSize + row;

  Fragment result{{}, operand.isUnsigned};
  int64_t units = tiling.getSliceDepth() / unitWidth;
  for (const Index &row : rows)
    result.rows.push_back(
        builder.concat(llvm::map_to_vector(llvm::seq(units), [&](int64_t i) {
          return readUnit(trip, row, step, slice * units + i);
        })));
  if (!operand.scales)
    return result;

  // Each group of lanes supplies the scale of one block.
  Index k = getK(trip, step, 0, slice * units) +
            lane / kFragmentSize * tiling.instruction->scaleBlock;
  Type type = getElementTypeOrSelf(operand.scales);
  result.scale = builder.getEvaluator().evaluatePadded(
      operand.scales, {batch, builder.clamp(locate(rows.front()), size), k},
      arith::ConstantOp::create(builder, builder.getFloatAttr(type, 1)));
  return result;
}
