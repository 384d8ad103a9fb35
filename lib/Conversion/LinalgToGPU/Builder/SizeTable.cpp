//===- SizeTable.cpp - Keeps growing sizes out of a launch ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/SizeTable.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace qdq;

/// Nothing writes to it, so LLVM reads it with scalar loads.
static Value addTableArgument(gpu::GPUFuncOp function, Type sizeType,
                              int64_t length) {
  Builder builder(function);
  auto type =
      MemRefType::get({length}, sizeType, AffineMap(),
                      gpu::AddressSpaceAttr::get(builder.getContext(),
                                                 gpu::AddressSpace::Global));
  DictionaryAttr attributes = builder.getDictionaryAttr(
      {{LLVM::LLVMDialect::getNoAliasAttrName(), builder.getUnitAttr()},
       {LLVM::LLVMDialect::getReadonlyAttrName(), builder.getUnitAttr()}});
  unsigned number = function.getNumArguments();
  (void)function.insertArgument(number, type, attributes, function.getLoc());
  return function.getArgument(number);
}

/// Upstream's own does not expect LDS among the entry block's arguments.
static void eraseArgument(gpu::GPUFuncOp function, unsigned number) {
  SmallVector<Type> types(function.getArgumentTypes());
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  types.erase(types.begin() + number);
  attributes.erase(attributes.begin() + number);
  function.front().eraseArgument(number);
  function.setType(FunctionType::get(function.getContext(), types, {}));
  function.setAllArgAttrs(attributes);
}

/// Puts the ops from the insertion point on under `workgroup.x < grid`.
static void skipPastGrid(ImplicitLocOpBuilder &builder, Value grid) {
  Value workgroup = arith::IndexCastUIOp::create(
      builder, grid.getType(),
      gpu::BlockIdOp::create(builder, gpu::Dimension::x));
  Value isWithin = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult,
                                         workgroup, grid);
  Block *inside = scf::IfOp::create(builder, isWithin).thenBlock();
  Block *outside = builder.getInsertionBlock();
  inside->getOperations().splice(inside->begin(), outside->getOperations(),
                                 builder.getInsertionPoint(),
                                 outside->getTerminator()->getIterator());
}

void qdq::moveSizesToTable(EmittedKernel &kernel,
                           const GrowingSymbols &growing) {
  auto function = cast<gpu::GPUFuncOp>(*kernel.function);
  Extents sizes = std::exchange(kernel.sizes, {});
  unsigned first = function.getNumArguments() - sizes.size();
  SmallVector<BlockArgument> moved;
  for (auto [number, size] : llvm::enumerate(sizes)) {
    if (!growing.affect(size)) {
      kernel.sizes.push_back(size);
      continue;
    }
    kernel.table.push_back(size);
    moved.push_back(function.getArgument(first + number));
  }
  kernel.isGridOpen = growing.affect(kernel.grid);
  if (kernel.isGridOpen)
    kernel.table.push_back(kernel.grid);
  if (kernel.table.empty())
    return;

  auto builder = ImplicitLocOpBuilder::atBlockBegin(
      UnknownLoc::get(function.getContext()), &function.front());
  Type sizeType = builder.getIntegerType(kernel.sizeBits);
  Value table = addTableArgument(function, sizeType, kernel.table.size());
  int64_t position = 0;
  auto loadNext = [&]() -> Value {
    Value at = arith::ConstantIndexOp::create(builder, position++);
    Value size = vector::LoadOp::create(builder, VectorType::get({1}, sizeType),
                                        table, at);
    return vector::ExtractOp::create(builder, size, 0);
  };
  for (BlockArgument size : moved) {
    size.replaceAllUsesWith(loadNext());
    eraseArgument(function, size.getArgNumber());
  }
  if (kernel.isGridOpen)
    skipPastGrid(builder, loadNext());
}
