//===- CPUBuilder.cpp - Emits the loops and accesses of a CPU kernel ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"

#include "Emit/Scatter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

/// Less work than this is done before another core could fetch its inputs.
constexpr double kMinCyclesPerItem = 2000;
/// More than any pool can use.
constexpr int64_t kMaxGrid = 1 << 16;

const Cpu *qdq::lookUpCpu(Operation *op, StringRef target) {
  llvm::Expected<const Cpu &> cpu = lookUpCpu(target);
  if (cpu)
    return &*cpu;
  emitError(op->getLoc(), toString(cpu.takeError()));
  return nullptr;
}

SmallVector<VectorRun, 3> qdq::coverWithVectors(const Extent &length,
                                                int64_t maxWidth) {
  constexpr int64_t kMaxTailWidth = 8;
  if (length == 0)
    return {{1, 0, 0}};
  auto width = int64_t(llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(length.getMax(), 1, maxWidth)));
  SmallVector<VectorRun, 3> runs = {{width, 0, length / width}};
  Extent rest = length % width, covered = length - rest;
  if (rest.isNumber() && isAtMost(width, length)) {
    if (rest != 0)
      runs.push_back(
          {int64_t(llvm::PowerOf2Ceil(rest.getNumber())), covered, 1, 1});
    return runs;
  }

  int64_t step = getDividingWidth(length, width);
  int64_t tailWidth = std::min(width, kMaxTailWidth);
  if (step >= tailWidth) {
    if (rest != 0)
      runs.push_back({step, covered, rest / step});
    return runs;
  }
  Extent holdsTail = getIndicator(length, tailWidth);
  runs.push_back(
      {tailWidth, covered, holdsTail * divideCeil(rest, tailWidth), step});
  if (holdsTail != 1)
    runs.push_back({step, 0, (1 - holdsTail) * (length / step)});
  return runs;
}

CPUBuilder::CPUBuilder(plan::KernelOp kernel, const Cpu &cpu)
    : KernelBuilder(UnknownLoc::get(kernel.getContext()),
                    IntegerType::get(kernel.getContext(), 64)),
      cpu(cpu), group(analyzeKernel(getSpace(), kernel)), evaluator(*this),
      scatter(kernel.getScatter()) {
  SmallVector<Type> types;
  for (Type type : llvm::concat<const Type>(kernel.getArgumentTypes(),
                                            kernel.getResultTypes()))
    types.push_back(MemRefType::get(
        {getNominalBytes(plan::getStorageBytes(type))}, getI8Type()));
  types.append({MemRefType::get({0}, getI8Type()), getI64Type(), getI64Type()});
  function = func::FuncOp::create(kernel.getLoc(), kernel.getName(),
                                  getFunctionType(types, {}));
  setInsertionPointToStart(function->addEntryBlock());
  setInsertionPoint(func::ReturnOp::create(*this));

  for (auto [buffer, type] :
       llvm::zip(function->getArguments(),
                 llvm::concat<const Type>(kernel.getArgumentTypes(),
                                          kernel.getResultTypes())))
    setBytes(buffer, plan::getStorageBytes(type));
  for (BlockArgument tensor : kernel.getArguments())
    evaluator.bindBuffer(tensor, function->getArgument(tensor.getArgNumber()));
  result = function->getArgument(kernel.getNumArguments());
  // Inputs may coincide, but only what is written could tell.
  for (unsigned number : llvm::seq(getArgument(Begin).getArgNumber()))
    function->setArgAttr(number, LLVM::LLVMDialect::getNoAliasAttrName(),
                         getUnitAttr());
}

void CPUBuilder::storeResult(Value value, const Index &position) {
  if (scatter)
    return storeScattered(scatter, *this, evaluator, result, value, position);
  store(result, value, position);
}

Value CPUBuilder::addSizeArgument() {
  unsigned number = getArgument(Workspace).getArgNumber();
  (void)function->insertArgument(number, getI64Type(), /*argAttrs=*/nullptr,
                                 getLoc());
  return function->getArgument(number);
}

Value CPUBuilder::allocate(const Extent &bytes) {
  InsertionGuard guard(*this);
  // A symbolic offset is computed before the statement that asks for it.
  if (workspaceBytes.isNumber())
    setInsertionPointToStart(&function->front());
  else if (getInsertionBlock() != &function->front())
    setInsertionPoint(function->front().findAncestorOpInBlock(
        *getInsertionBlock()->getParentOp()));
  Value offset = materializeIndex(workspaceBytes);
  workspaceBytes += roundUp(bytes, kCacheLineBytes);
  getArgument(Workspace).setType(
      MemRefType::get({getNominalBytes(workspaceBytes)}, getI8Type()));
  function->setType(getFunctionType(function->front().getArgumentTypes(), {}));
  Value buffer = memref::ViewOp::create(
      *this, MemRefType::get({getNominalBytes(bytes)}, getI8Type()),
      getArgument(Workspace), offset, ValueRange());
  setBytes(buffer, bytes);
  return buffer;
}

void CPUBuilder::prefetch(Value argument, const Index &address,
                          bool isNeededSoon) {
  memref::PrefetchOp::create(
      *this,
      function->getArgument(cast<BlockArgument>(argument).getArgNumber()),
      materializeAddress(address), /*isWrite=*/false,
      /*localityHint=*/isNeededSoon ? 3 : 2,
      /*isDataCache=*/true);
}

scf::ForOp CPUBuilder::createSharedLoop(const Extent &tripCount) {
  auto getBound = [&](TrailingArgument which) {
    return materialize(addVariable(getArgument(which), grid + 1) * tripCount /
                       grid);
  };
  Value begin = getBound(Begin), end = getBound(End);
  return scf::ForOp::create(*this, begin, end, materialize(1));
}

void CPUBuilder::emitParallelLoop(
    const Extent &tripCount, double cycles,
    function_ref<void(const Index &, Value)> body) {
  auto trips = double(std::max<int64_t>(tripCount.estimate(), 1));
  if (tripCount.isNumber()) {
    grid = int64_t(std::clamp(cycles / kMinCyclesPerItem, 1.0,
                              std::min(trips, double(kMaxGrid))));
  } else {
    auto tripsPerItem =
        int64_t(std::ceil(kMinCyclesPerItem * trips / std::max(cycles, trips)));
    grid = minimum(maximum(tripCount / tripsPerItem, 1), kMaxGrid);
  }
  scf::ForOp loop = createSharedLoop(tripCount);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  Value isFirst =
      arith::CmpIOp::create(*this, arith::CmpIPredicate::eq,
                            loop.getInductionVar(), loop.getLowerBound());
  body(addVariable(loop.getInductionVar(), tripCount), isFirst);
}

void CPUBuilder::emitFurtherParallelLoop(
    const Extent &tripCount, function_ref<void(const Index &)> body) {
  scf::ForOp loop = createSharedLoop(tripCount);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  body(addVariable(loop.getInductionVar(), tripCount));
}

void CPUBuilder::forEach(const Extent &tripCount,
                         function_ref<void(const Index &)> body) {
  emitLoop(tripCount, {}, [&](const Index &iteration, ValueRange) {
    body(iteration);
    return SmallVector<Value>();
  });
}

void CPUBuilder::forEach(const Index &tripCount, int64_t limit,
                         function_ref<void(const Index &)> body) {
  emitLoop(tripCount, limit, {}, [&](const Index &iteration, ValueRange) {
    body(iteration);
    return SmallVector<Value>();
  });
}

Index CPUBuilder::locate(const VectorRun &run, const Index &number,
                         const Extent &length) {
  Index start = number * run.width + run.first;
  Extent last = length - run.width;
  if (run.step == 0)
    return start.isBelow(last + 1)
               ? start
               : assumeBelow(start / run.width, length / run.width) * run.width;
  if (run.count == 1)
    return last;
  return clamp(start / run.step, last / run.step + 1) * run.step;
}

void CPUBuilder::forEachVector(const VectorRun &run, const Extent &length,
                               VectorBody body, int64_t unrolled) {
  auto visit = [&](const Index &number) {
    body(locate(run, number, length), run.width);
  };
  if (run.count.isNumber() && isAtMost(run.count, unrolled))
    llvm::for_each(llvm::seq(run.count.getNumber()), visit);
  else
    forEach(run.count, visit);
}

void CPUBuilder::forEachVector(const Extent &length, int64_t maxWidth,
                               VectorBody body, int64_t unrolled) {
  for (const VectorRun &run : coverWithVectors(length, maxWidth))
    forEachVector(run, length, body, unrolled);
}

SmallVector<Value> CPUBuilder::interleave(SmallVector<Value> rows) {
  int64_t width = getWidth(rows.front());
  if (width == 1)
    return rows;
  // Each round moves one bit of an element's row number to its position.
  size_t half = rows.size() / 2;
  for (size_t round = half; round > 0; round /= 2) {
    SmallVector<Value> zipped;
    for (size_t row : llvm::seq(half)) {
      for (int64_t first : {int64_t(0), width / 2}) {
        auto mask = llvm::map_to_vector(llvm::seq(width), [&](int64_t i) {
          return first + i / 2 + i % 2 * width;
        });
        zipped.push_back(vector::ShuffleOp::create(*this, rows[row],
                                                   rows[row + half], mask));
      }
    }
    rows = std::move(zipped);
  }
  return rows;
}

void CPUBuilder::transpose(
    const Extent &rows, int64_t width, function_ref<Value(const Index &)> read,
    function_ref<void(const Index &, int64_t, Value)> write) {
  int64_t maxHeight = llvm::bit_floor<uint64_t>(std::min(rows.getMax(), width));
  // Going through memory lets a loop hold the one copy of `read`'s code.
  Value tile = allocate(maxHeight * width * int64_t(sizeof(double)));
  auto emitTile = [&](const Index &first, int64_t height) {
    Type type;
    forEach(height, [&](const Index &row) {
      Value value = read(first + row);
      type = getElementTypeOrSelf(value);
      store(tile, value, row * width + getLane(width));
    });
    SmallVector<Value> columns =
        interleave(llvm::map_to_vector(llvm::seq(height), [&](int64_t row) {
          return load(tile, type, getLane(width) + row * width);
        }));
    for (int64_t column : llvm::seq(width))
      write(first, column,
            slice(columns[column * height / width], column * height % width,
                  height));
  };
  if (!isAtMost(maxHeight, rows))
    return forEachVector(rows, maxHeight, emitTile);
  forEach(divideCeil(rows, maxHeight), [&](const Index &number) {
    emitTile(clamp(number * maxHeight, rows - maxHeight + 1), maxHeight);
  });
}
