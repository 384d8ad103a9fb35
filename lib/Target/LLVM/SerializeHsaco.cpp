//===- SerializeHsaco.cpp - A gpu.module to a gpu.binary ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Chip.h"
#include "QDQ/Target/Passes.h"
#include "Target/LLVM/CodeObject.h"
#include "Target/LLVM/SerializeKernels.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

namespace qdq {
#define GEN_PASS_DEF_SERIALIZEHSACOPASS
#include "QDQ/Target/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
struct SerializeHsacoPass
    : qdq::impl::SerializeHsacoPassBase<SerializeHsacoPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void SerializeHsacoPass::runOnOperation() {
  llvm::Expected<const Chip &> target = lookUpChip(chip);
  if (!target) {
    emitError(getOperation().getLoc(), toString(target.takeError()));
    return signalPassFailure();
  }

  IRRewriter rewriter(&getContext());
  for (auto module :
       llvm::to_vector(getOperation().getOps<gpu::GPUModuleOp>())) {
    FailureOr<std::string> hsaco = serializeKernels(
        module,
        [&](llvm::Module &unit) { return compileForAMDGPU(unit, chip); },
        linkHsaco);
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
