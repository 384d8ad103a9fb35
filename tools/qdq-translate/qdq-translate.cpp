//===- qdq-translate.cpp - Imports ONNX models as MLIR --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver/Sources.h"
#include "Output.h"
#include "PartFlags.h"
#include "QDQ/Import/Onnx.h"
#include "Support/Error.h"
#include "Tool.h"

#include "mlir/Bytecode/BytecodeWriter.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;
namespace cl = llvm::cl;

static constexpr StringLiteral kOverview =
    R"(Imports an ONNX model as qdq, linalg, tensor and arith ops

  qdq-translate --import-onnx model.onnx --dim=batch=8 -o model.mlir
)";

namespace {
enum class Action { Import, ListOperators };

struct Flags {
  cl::opt<Action> action{
      cl::desc("What to do"), cl::init(Action::Import),
      cl::values(clEnumValN(Action::Import, "import-onnx",
                            "Import MODEL (the default)"),
                 clEnumValN(Action::ListOperators, "list-onnx-ops",
                            "List the supported operators")),
      cl::cat(getCategory())};
  cl::opt<std::string> model{cl::Positional, cl::desc("MODEL"),
                             cl::cat(getCategory())};
  cl::opt<std::string> output{
      "o", cl::value_desc("FILE"), cl::init("-"),
      cl::desc("Where to write; standard output by default"),
      cl::cat(getCategory())};
  cl::opt<bool> bytecode{
      "emit-bytecode",
      cl::desc("Write MLIR bytecode, in which weights take half the space"),
      cl::cat(getCategory())};
  cl::opt<bool> locations{"locations", cl::init(true),
                          cl::desc("Print node names as locations (default)"),
                          cl::cat(getCategory())};
  cl::opt<bool> elideWeights{
      "elide-weights",
      cl::desc("Leave out large constants, for text that is only to be read"),
      cl::cat(getCategory())};
  PartFlags part;
  ShapeFlags shapes;
};
} // namespace

static llvm::Error print(ModuleOp module, const Flags &flags, raw_ostream &os) {
  if (flags.bytecode)
    return succeeded(writeBytecodeToFile(module, os))
               ? llvm::Error::success()
               : makeError("cannot write bytecode");
  OpPrintingFlags printing;
  printing.assumeVerified().enableDebugInfo(flags.locations);
  if (flags.elideWeights)
    printing.elideLargeElementsAttrs().elideLargeResourceString(0);
  module.print(os, printing);
  return llvm::Error::success();
}

static llvm::Error translate(const Flags &flags) {
  if (flags.action == Action::ListOperators)
    return writeOutput(flags.output, [](raw_ostream &os) {
      printSupportedOnnxOperators(os);
      return llvm::Error::success();
    });

  if (flags.model.empty())
    return makeError("expected a model; see --help");
  ImportOptions options;
  if (llvm::Error error = flags.shapes.addTo(options))
    return error;
  SourceReader reader(options, printMessages);
  llvm::Expected<OnnxModel> model = OnnxModel::open(
      flags.model, getEdits(flags.part.outputs, flags.part.constants, reader));
  if (!model)
    return model.takeError();
  llvm::append_range(reader.files, model->getFiles());
  if (llvm::Error error = checkNotInput(flags.output, reader.files))
    return error;
  MLIRContext context;
  context.getDiagEngine().registerHandler(printDiagnostic);
  auto module = model->import(context, options);
  if (!module)
    return addContext(flags.model, module.takeError());
  return writeOutput(flags.output, [&](raw_ostream &os) {
    return print(**module, flags, os);
  });
}

int main(int argc, char **argv) {
  Flags flags;
  // An ONNX model has one graph.
  flags.part.entry.removeArgument();
  return runTool(argc, argv, kOverview,
                 [&] { return report(translate(flags)); });
}
