//===- SerializeKernels.cpp - A module of kernels to one binary -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/LLVM/SerializeKernels.h"

#include "QDQ/Target/Checkpoint.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

using namespace mlir;
using namespace qdq;

/// A module that is compiled to an object of its own.
using Unit = OwningOpRef<Operation *>;

static bool isDefinition(Operation *op) {
  auto function = dyn_cast<LLVM::LLVMFuncOp>(op);
  return function && !function.isExternal();
}

/// The globals and the functions that `function` names.
static SetVector<Operation *> findUsed(Operation *function,
                                       const SymbolTable &symbols) {
  SetVector<Operation *> used;
  function->walk([&](Operation *op) {
    if (auto address = dyn_cast<LLVM::AddressOfOp>(op))
      used.insert(symbols.lookup(address.getGlobalName()));
    else if (auto call = dyn_cast<LLVM::CallOp>(op); call && call.getCallee())
      used.insert(symbols.lookup(*call.getCallee()));
  });
  return used;
}

/// A unit for each function, unless there is none or one uses another. Setting
/// LLVM up takes as long as a small function does, so the variants of a kernel,
/// which all have its location, share one.
static SmallVector<Unit> splitIntoUnits(Operation *module) {
  SymbolTable symbols(module);
  SmallVector<std::pair<Operation *, SetVector<Operation *>>> kernels;
  for (Operation &op : module->getRegion(0).getOps())
    if (isDefinition(&op))
      kernels.emplace_back(&op, findUsed(&op, symbols));

  SmallVector<Unit> units;
  if (kernels.empty() || llvm::any_of(kernels, [](const auto &kernel) {
        return llvm::any_of(kernel.second, isDefinition);
      })) {
    units.emplace_back(module->clone());
    return units;
  }
  LocationAttr previous;
  DenseSet<Operation *> cloned;
  for (const auto &[kernel, used] : kernels) {
    LocationAttr location = kernel->getLoc();
    if (std::exchange(previous, location) != location ||
        isa<UnknownLoc>(location)) {
      units.emplace_back(module->cloneWithoutRegions())
          ->getRegion(0)
          .emplaceBlock();
      cloned.clear();
    }
    Block &body = units.back()->getRegion(0).front();
    for (Operation *symbol : used)
      if (cloned.insert(symbol).second)
        body.push_back(symbol->clone());
    kernel->moveBefore(&body, body.end());
  }
  return units;
}

FailureOr<std::string> qdq::serializeKernels(Operation *module,
                                             CompileFunction compile,
                                             LinkFunction link) {
  auto take = [&](llvm::Expected<std::string> bytes,
                  std::string &result) -> LogicalResult {
    if (llvm::Error error = std::move(bytes).moveInto(result))
      return emitError(module->getLoc(), toString(std::move(error)));
    return success();
  };
  SmallVector<Unit> units = splitIntoUnits(module);
  SmallVector<std::string> objects(units.size());
  auto compileUnit = [&](size_t i) {
    if (failed(checkpoint(module->getContext(), "compiling kernels", i,
                          units.size())))
      return failure();
    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> translated =
        translateModuleToLLVMIR(*units[i], context, "qdq");
    return translated ? take(compile(*translated), objects[i]) : failure();
  };
  std::string binary;
  if (failed(failableParallelForEachN(module->getContext(), 0, units.size(),
                                      compileUnit)) ||
      failed(take(link(objects), binary)))
    return failure();
  return binary;
}
