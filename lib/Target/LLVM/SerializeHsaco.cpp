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
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Support/BLAKE3.h"

#include <map>
#include <mutex>

namespace qdq {
#define GEN_PASS_DEF_SERIALIZEHSACOPASS
#include "QDQ/Target/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
/// The objects that one pass has made. After a kernel has spilled, the compiler
/// runs the pass again on a module in which only that kernel has changed.
class ObjectCache {
public:
  llvm::Expected<std::string> compile(llvm::Module &unit, StringRef chip);

private:
  std::mutex mutex;
  std::map<llvm::BLAKE3Result<>, std::string> objects;
};

struct SerializeHsacoPass
    : qdq::impl::SerializeHsacoPassBase<SerializeHsacoPass> {
  using Base::Base;
  void runOnOperation() override;

  std::shared_ptr<ObjectCache> cache = std::make_shared<ObjectCache>();
};
} // namespace

llvm::Expected<std::string> ObjectCache::compile(llvm::Module &unit,
                                                 StringRef chip) {
  std::string source = chip.str();
  llvm::raw_string_ostream os(source);
  llvm::WriteBitcodeToFile(unit, os);
  auto key = llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(source));
  {
    std::scoped_lock lock(mutex);
    if (auto known = objects.find(key); known != objects.end())
      return known->second;
  }
  llvm::Expected<std::string> object = compileForAMDGPU(unit, chip);
  if (object) {
    std::scoped_lock lock(mutex);
    objects.emplace(key, *object);
  }
  return object;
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
    FailureOr<std::string> hsaco = serializeKernels(
        module, [&](llvm::Module &unit) { return cache->compile(unit, chip); },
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
