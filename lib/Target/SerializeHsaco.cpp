//===- SerializeHsaco.cpp - A gpu.module to a gpu.binary ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Chip.h"
#include "QDQ/Target/Passes.h"
#include "Target/CodeObject.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace qdq {
#define GEN_PASS_DEF_SERIALIZEHSACOPASS
#include "QDQ/Target/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

using Unit = OwningOpRef<gpu::GPUModuleOp>;

/// Splits a module so that its kernels can compile in parallel, unless they
/// could call each other. There is always at least one unit.
static SmallVector<Unit> splitIntoUnits(gpu::GPUModuleOp module) {
  auto kernels = llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>());
  SmallVector<Unit> units;
  if (kernels.empty() || !llvm::all_of(kernels, [](Operation *function) {
        return function->hasAttr(ROCDL::ROCDLDialect::getKernelFuncAttrName());
      })) {
    units.emplace_back(module.clone());
    return units;
  }

  SymbolTable symbols(module);
  for (LLVM::LLVMFuncOp kernel : kernels) {
    gpu::GPUModuleOp unit = *units.emplace_back(module.cloneWithoutRegions());
    unit.getBodyRegion().emplaceBlock();
    SetVector<Operation *> globals;
    kernel.walk([&](LLVM::AddressOfOp address) {
      globals.insert(symbols.lookup(address.getGlobalName()));
    });
    for (Operation *global : globals)
      unit.push_back(global->clone());
    kernel->moveBefore(unit.getBody(), unit.getBody()->end());
  }
  return units;
}

namespace {
struct SerializeHsacoPass
    : qdq::impl::SerializeHsacoPassBase<SerializeHsacoPass> {
  using Base::Base;
  void runOnOperation() override;
  FailureOr<std::string> serialize(gpu::GPUModuleOp module);
};
} // namespace

FailureOr<std::string> SerializeHsacoPass::serialize(gpu::GPUModuleOp module) {
  SmallVector<Unit> units = splitIntoUnits(module);
  SmallVector<std::string> objects(units.size());
  auto compile = [&](size_t i) -> LogicalResult {
    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> translated =
        translateModuleToLLVMIR(*units[i], context, "qdq");
    if (!translated)
      return failure();
    llvm::Expected<std::string> object = compileToObject(*translated, chip);
    if (!object)
      return emitError(module.getLoc(), toString(object.takeError()));
    objects[i] = std::move(*object);
    return success();
  };
  if (failed(failableParallelForEachN(&getContext(), 0, units.size(), compile)))
    return failure();

  llvm::Expected<std::string> hsaco = linkHsaco(objects);
  if (!hsaco)
    return emitError(module.getLoc(), toString(hsaco.takeError()));
  return std::move(*hsaco);
}

void SerializeHsacoPass::runOnOperation() {
  llvm::Expected<const Chip &> target = lookUpChip(chip);
  if (!target) {
    emitError(getOperation().getLoc(), toString(target.takeError()));
    return signalPassFailure();
  }

  IRRewriter rewriter(&getContext());
  for (auto module :
       llvm::to_vector(getOperation().getOps<gpu::GPUModuleOp>())) {
    FailureOr<std::string> hsaco = serialize(module);
    if (failed(hsaco))
      return signalPassFailure();
    auto targetAttr = ROCDL::ROCDLTargetAttr::get(
        &getContext(), /*optLevel=*/2, kAMDGPUTriple, target->name,
        getTargetFeatures(chip), std::to_string(kCodeObjectVersion));
    Attribute object =
        gpu::ObjectAttr::get(targetAttr, gpu::CompilationTarget::Binary,
                             rewriter.getStringAttr(*hsaco),
                             /*properties=*/nullptr, /*kernels=*/nullptr);
    rewriter.setInsertionPoint(module);
    rewriter.replaceOpWithNewOp<gpu::BinaryOp>(module, module.getName(),
                                               /*offloadingHandler=*/nullptr,
                                               ArrayRef(object));
  }
}
