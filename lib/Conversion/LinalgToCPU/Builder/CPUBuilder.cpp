//===- CPUBuilder.cpp - Emits the loops and accesses of a CPU kernel ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"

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

VectorCover::VectorCover(int64_t length, int64_t maxWidth)
    : width(llvm::bit_floor<uint64_t>(std::min(length, maxWidth))),
      count(length / width), tailWidth(llvm::PowerOf2Ceil(length % width)),
      tailStart(length - tailWidth) {}

CPUBuilder::CPUBuilder(plan::KernelOp kernel, const Cpu &cpu)
    : KernelBuilder(UnknownLoc::get(kernel.getContext()),
                    IntegerType::get(kernel.getContext(), 64)),
      cpu(cpu), group(analyzeKernel(getSpace(), kernel)), evaluator(*this) {
  SmallVector<Type> types;
  for (Type type : llvm::concat<const Type>(kernel.getArgumentTypes(),
                                            kernel.getResultTypes()))
    types.push_back(
        MemRefType::get({plan::getStorageBytes(type)}, getI8Type()));
  types.append({MemRefType::get({0}, getI8Type()), getI64Type(), getI64Type()});
  function = func::FuncOp::create(kernel.getLoc(), kernel.getName(),
                                  getFunctionType(types, {}));
  setInsertionPointToStart(function->addEntryBlock());
  setInsertionPoint(func::ReturnOp::create(*this));

  for (BlockArgument tensor : kernel.getArguments())
    evaluator.bindBuffer(tensor, function->getArgument(tensor.getArgNumber()));
  result = function->getArgument(kernel.getNumArguments());
  // Inputs may coincide, but only what is written could tell.
  for (unsigned number : llvm::seq(getArgument(Begin).getArgNumber()))
    function->setArgAttr(number, LLVM::LLVMDialect::getNoAliasAttrName(),
                         getUnitAttr());
}

Value CPUBuilder::allocate(int64_t bytes) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&function->front());
  Value offset = arith::ConstantIndexOp::create(*this, workspaceBytes);
  workspaceBytes += llvm::alignTo(bytes, kCacheLineBytes);
  getArgument(Workspace).setType(
      MemRefType::get({workspaceBytes}, getI8Type()));
  function->setType(getFunctionType(function->front().getArgumentTypes(), {}));
  return memref::ViewOp::create(*this, MemRefType::get({bytes}, getI8Type()),
                                getArgument(Workspace), offset, ValueRange());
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

scf::ForOp CPUBuilder::createSharedLoop(int64_t tripCount) {
  auto getBound = [&](TrailingArgument which) {
    return materialize(addVariable(getArgument(which), grid + 1) * tripCount /
                       grid);
  };
  Value begin = getBound(Begin), end = getBound(End);
  return scf::ForOp::create(*this, begin, end, materialize(1));
}

void CPUBuilder::emitParallelLoop(
    int64_t tripCount, double cycles,
    function_ref<void(const Index &, Value)> body) {
  grid = int64_t(std::clamp(cycles / kMinCyclesPerItem, 1.0,
                            double(std::min(tripCount, kMaxGrid))));
  scf::ForOp loop = createSharedLoop(tripCount);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  Value isFirst =
      arith::CmpIOp::create(*this, arith::CmpIPredicate::eq,
                            loop.getInductionVar(), loop.getLowerBound());
  body(addVariable(loop.getInductionVar(), tripCount), isFirst);
}

void CPUBuilder::emitFurtherParallelLoop(
    int64_t tripCount, function_ref<void(const Index &)> body) {
  scf::ForOp loop = createSharedLoop(tripCount);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  body(addVariable(loop.getInductionVar(), tripCount));
}

void CPUBuilder::forEach(int64_t tripCount,
                         function_ref<void(const Index &)> body) {
  emitLoop(tripCount, {}, [&](const Index &iteration, ValueRange) {
    body(iteration);
    return SmallVector<Value>();
  });
}

void CPUBuilder::forEachVector(int64_t length, int64_t maxWidth,
                               VectorBody body, int64_t unrolled) {
  VectorCover cover(length, maxWidth);
  auto visit = [&](const Index &number) {
    body(number * cover.width, cover.width);
  };
  if (cover.count <= unrolled)
    llvm::for_each(llvm::seq(cover.count), visit);
  else
    forEach(cover.count, visit);
  if (cover.tailWidth)
    body(cover.tailStart, cover.tailWidth);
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
    int64_t rows, int64_t width, function_ref<Value(const Index &)> read,
    function_ref<void(const Index &, int64_t, Value)> write) {
  int64_t height = llvm::bit_floor<uint64_t>(std::min(rows, width));
  // Going through memory lets a loop hold the one copy of `read`'s code.
  Value tile = allocate(height * width * int64_t(sizeof(double)));
  forEach(llvm::divideCeilSigned(rows, height), [&](const Index &number) {
    Index first = clamp(number * height, rows - height + 1);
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
  });
}
