//===- Overflow.cpp - Finds where f16 overflows ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verify/Overflow.h"

#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Transforms/Passes.h"
#include "QDQ/Transforms/Precision.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace qdq;

static bool computesInHalf(ModuleOp module) {
  auto isHalf = [](Type type) { return getElementTypeOrSelf(type).isF16(); };
  return module
      .walk([&](Operation *op) {
        return WalkResult(failure(llvm::any_of(op->getResultTypes(), isHalf)));
      })
      .wasInterrupted();
}

/// A copy in the normal form, after `pass` if there is one.
static OwningOpRef<ModuleOp> rewriteCopy(ModuleOp module,
                                         std::unique_ptr<Pass> pass = nullptr) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager passes(module.getContext());
  passes.addPass(createCheckSlicesPass());
  passes.addPass(createNormalizePass());
  if (pass)
    passes.addPass(std::move(pass));
  return succeeded(passes.run(*copy)) ? std::move(copy) : nullptr;
}

FailureOr<OwningOpRef<ModuleOp>> verify::widenAsCompiled(ModuleOp module) {
  if (!computesInHalf(module))
    return OwningOpRef<ModuleOp>();
  std::vector<WideTensor> widened;
  OwningOpRef<ModuleOp> copy =
      rewriteCopy(module, createWidenOverflowsPass(widened));
  if (!copy)
    return failure();
  return widened.empty() ? nullptr : std::move(copy);
}

FailureOr<std::string> verify::findOverflow(ModuleOp module,
                                            ArrayRef<Tensor> inputs,
                                            const ReferenceOptions &options) {
  if (!computesInHalf(module))
    return std::string();
  OwningOpRef<ModuleOp> copy = rewriteCopy(module);
  if (!copy)
    return failure();
  func::FuncOp function = *getEntryFunction(*copy);
  SmallVector<Value> peaks = measureHalfTensors(function);
  if (peaks.empty())
    return std::string();
  function.front().getTerminator()->setOperands(peaks);
  function.removeResAttrsAttr();
  function.setFunctionType(FunctionType::get(module.getContext(),
                                             function.getArgumentTypes(),
                                             ValueRange(peaks).getTypes()));
  auto places = llvm::map_to_vector(peaks, std::mem_fn(&Value::getLoc));
  // This removes the f16 ops, which the reference would run too.
  PassManager passes(module.getContext());
  passes.addPass(createNormalizePass());
  if (failed(passes.run(*copy)))
    return failure();

  FailureOr<std::unique_ptr<LoadedModel>> model = loadReference(*copy, options);
  if (failed(model))
    return failure();
  llvm::Expected<std::vector<Tensor>> measured = (*model)->run(inputs);
  if (!measured)
    return emitError(UnknownLoc::get(module.getContext()), "the reference: ")
           << toString(measured.takeError());

  // From here on, f16 rounds to infinity.
  constexpr double kOverflow = 65520;
  for (auto [place, peak] : llvm::zip_equal(places, *measured))
    if (peak.getDouble(0) >= kOverflow)
      return "the graph as written overflows at " + describeLocation(place) +
             llvm::to_string(llvm::format(
                 ", whose values reach %.3g, while f16 ends at 65504",
                 peak.getDouble(0)));
  return std::string();
}
