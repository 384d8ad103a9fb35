//===- SerializeHost.cpp - A module of kernels to a shared library --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Passes.h"
#include "Target/LLVM/HostLibrary.h"
#include "Target/LLVM/SerializeKernels.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace qdq {
#define GEN_PASS_DEF_SERIALIZEHOSTPASS
#include "QDQ/Target/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static FailureOr<std::string> serialize(ModuleOp module, const Cpu &cpu) {
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    if (!function.isExternal() &&
        function.getNumArguments() <= kTrailingArguments)
      return function.emitOpError(
          "expected a kernel's buffers, a workspace and a range as arguments");

  return serializeKernels(
      module, [&](llvm::Module &unit) { return compileForHost(unit, cpu); },
      linkHostLibrary);
}

namespace {
struct SerializeHostPass : qdq::impl::SerializeHostPassBase<SerializeHostPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void SerializeHostPass::runOnOperation() {
  llvm::Expected<const Cpu &> cpu = lookUpCpu(target);
  if (!cpu) {
    emitError(getOperation().getLoc(), toString(cpu.takeError()));
    return signalPassFailure();
  }

  for (auto module : llvm::to_vector(getOperation().getOps<ModuleOp>())) {
    FailureOr<std::string> library = serialize(module, *cpu);
    if (failed(library))
      return signalPassFailure();
    OpBuilder builder(module);
    LLVM::GlobalOp::create(
        builder, module.getLoc(),
        LLVM::LLVMArrayType::get(builder.getI8Type(), library->size()),
        /*isConstant=*/true, LLVM::Linkage::External,
        module.getName().value_or("kernels"), builder.getStringAttr(*library));
    module.erase();
  }
}
