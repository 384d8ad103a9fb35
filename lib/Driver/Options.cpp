//===- Options.cpp - What a job's options mean ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver/Options.h"

#include "QDQ/Dialect/QDQ/QDQ.h"
#include "QDQ/Pipelines/GivenPlan.h"
#include "QDQ/Pipelines/Report.h"
#include "QDQ/Support/Host.h"
#include "QDQ/Transforms/Precision.h"
#include "Support/Error.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace qdq;

llvm::Error qdq::addShapes(ArrayRef<std::string> dimensions,
                           ArrayRef<std::string> shapes,
                           ImportOptions &options) {
  for (StringRef assignment : dimensions)
    if (llvm::Error error = options.addDimension(assignment))
      return error;
  for (StringRef assignment : shapes) {
    auto [name, sizes] = assignment.rsplit('=');
    SmallVector<int64_t> shape;
    for (StringRef size : llvm::split(sizes, 'x'))
      if (!llvm::to_integer(size, shape.emplace_back(), 10) || shape.back() < 0)
        return makeError("expected --shape=INPUT=AxBx..., but got '{0}'",
                         assignment);
    options.inputShapes[name] = shape;
  }
  return llvm::Error::success();
}

CompileOptions qdq::getCompileOptions(const JobOptions &options) {
  CompileOptions result;
  result.target = options.getText("target").value_or("");
  result.int8Activations = options.getSwitch("int8-activations") == true;
  result.states = options.getAll("state");
  return result;
}

void qdq::limitAccuracyLevels(ModuleOp module, const JobOptions &options) {
  if (options.getSwitch("int8-activations") == false)
    module.walk([](Operation *op) {
      op->removeDiscardableAttr(QDQDialect::accuracyLevelAttrName);
    });
}

static FailureOr<std::unique_ptr<Pass>>
createLossyPass(MLIRContext *context, std::optional<StringRef> strip,
                std::optional<StringRef> precision,
                std::vector<WideTensor> &kept) {
  std::string options = strip.value_or("").str();
  if (!options.empty() && !strip->contains('='))
    options.insert(0, "types=");
  if (precision)
    options +=
        (options.empty() ? "precision=" : " precision=") + precision->str();
  std::unique_ptr<Pass> pass =
      strip ? createStripPass(kept) : createNarrowFloatsPass(kept);
  if (failed(pass->initializeOptions(options, [&](const Twine &) {
        return emitError(UnknownLoc::get(context),
                         "expected --qdq-strip to have storage types, or the "
                         "options types=LIST and clamp=BOOL, but got '" +
                             strip.value_or("") + "'");
      })))
    return failure();
  return pass;
}

static LogicalResult refuseGraphOptions(ModuleOp plan,
                                        const JobOptions &options) {
  for (StringRef name :
       {"qdq-strip", "precision", "int8-activations", "report"})
    if (!options.getAll(name).empty())
      return emitError(UnknownLoc::get(plan.getContext()), "--")
             << name << " needs a model's graph, but got a plan";
  return success();
}

LogicalResult qdq::applyLossyOptions(ModuleOp module, const JobOptions &options,
                                     Report *report) {
  if (isPlan(module))
    return refuseGraphOptions(module, options);
  limitAccuracyLevels(module, options);
  std::optional<StringRef> strip = options.getText("qdq-strip");
  std::optional<StringRef> precision = options.getText("precision");
  if (!strip && !precision)
    return success();
  if (report)
    report->recordSource(module);
  std::vector<WideTensor> kept;
  FailureOr<std::unique_ptr<Pass>> pass =
      createLossyPass(module.getContext(), strip, precision, kept);
  if (failed(pass))
    return failure();
  PassManager passes(module.getContext());
  passes.addPass(std::move(*pass));
  if (failed(passes.run(module)))
    return failure();
  if (report)
    report->recordWideTensors(kept);
  return success();
}
