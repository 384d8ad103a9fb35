//===- ShareKernels.cpp - Keeps one of each set of identical kernels ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace qdq {
#define GEN_PASS_DEF_SHAREKERNELSPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static size_t hashBody(plan::KernelOp kernel) {
  llvm::hash_code hash = hash_value(kernel.getFunctionType());
  kernel.front().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

static bool areIdentical(plan::KernelOp lhs, plan::KernelOp rhs) {
  return lhs.getScheduleAttr() == rhs.getScheduleAttr() &&
         OperationEquivalence::isRegionEquivalentTo(
             &lhs.getRegion(), &rhs.getRegion(),
             OperationEquivalence::IgnoreLocations);
}

namespace {
struct ShareKernelsPass : qdq::impl::ShareKernelsPassBase<ShareKernelsPass> {
  void runOnOperation() override;
};
} // namespace

void ShareKernelsPass::runOnOperation() {
  std::map<size_t, SmallVector<plan::KernelOp, 1>> kept;
  DenseMap<StringAttr, StringAttr> replacements;
  for (auto kernel :
       llvm::make_early_inc_range(getOperation().getOps<plan::KernelOp>())) {
    auto &candidates = kept[hashBody(kernel)];
    auto *twin = llvm::find_if(candidates, [&](plan::KernelOp candidate) {
      return areIdentical(candidate, kernel);
    });
    if (twin == candidates.end()) {
      candidates.push_back(kernel);
      continue;
    }
    replacements[kernel.getNameAttr()] = twin->getNameAttr();
    kernel.erase();
  }
  getOperation().walk([&](plan::DispatchOp dispatch) {
    if (StringAttr name =
            replacements.lookup(dispatch.getKernelAttr().getAttr()))
      dispatch.setKernel(name);
  });
}
