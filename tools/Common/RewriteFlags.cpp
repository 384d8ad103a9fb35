//===- RewriteFlags.cpp - --qdq-strip and --report ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RewriteFlags.h"

#include "QDQ/Dialect/QDQ/QDQ.h"
#include "QDQ/Support/Host.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;

void RewriteFlags::warnIfUnused(StringRef target) const {
  if (int8Activations && !isCpuTarget(target))
    warn("--int8-activations has an effect only on the CPU");
}

void RewriteFlags::limitAccuracyLevels(ModuleOp module) const {
  if (int8Activations.getNumOccurrences() > 0 && !int8Activations)
    module.walk([](Operation *op) {
      op->removeDiscardableAttr(QDQDialect::accuracyLevelAttrName);
    });
}

LogicalResult RewriteFlags::apply(ModuleOp module, Report &report) const {
  limitAccuracyLevels(module);
  if (!strips())
    return success();
  if (reports())
    report.recordSource(module);
  std::string options = strip;
  if (!options.empty() && !StringRef(options).contains('='))
    options.insert(0, "types=");
  std::unique_ptr<Pass> pass = createStripPass();
  if (failed(pass->initializeOptions(options, [&](const Twine &) {
        return fail("expected --qdq-strip to have storage types, or the "
                    "options types=LIST and clamp=BOOL, but got '" +
                    strip + "'");
      })))
    return failure();
  PassManager passes(module.getContext());
  passes.addPass(std::move(pass));
  return passes.run(module);
}

void RewriteFlags::print(const Report &report) const {
  if (reportsJSON())
    report.printJSON(out());
  else if (reports())
    report.printTable(out());
}
