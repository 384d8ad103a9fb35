//===- qdq-compile.cpp - Compiles a model to a bundle ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CacheFlags.h"
#include "Driver/Driver.h"
#include "Output.h"
#include "PartFlags.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Target/Chip.h"
#include "QDQ/Target/Cpu.h"
#include "RewriteFlags.h"
#include "StateFlag.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;
namespace cl = llvm::cl;

static constexpr StringLiteral kOverview =
    R"(Compiles a model (.onnx, .mlir or MLIR bytecode), or a plan that qdq-opt
printed, to a bundle: a folder of kernels, weights and launches for qdq-run.

  qdq-compile model.onnx --target=gfx942 --dim=batch=8 -o bundle
)";

namespace {
struct Flags {
  cl::cat category{getCategory()};
  cl::opt<std::string> model{cl::Positional, cl::desc("MODEL"), category};
  cl::opt<std::string> target{
      "target", cl::value_desc("CHIP"), category,
      cl::desc(
          "A chip such as gfx942, a target id such as gfx942:xnack-, or cpu;\n"
          "or several with commas, of which one is picked when the bundle "
          "loads")};
  cl::opt<std::string> output{
      "o", cl::value_desc("BUNDLE"), category,
      cl::desc("The folder to create, or the bundle to replace")};
  cl::opt<bool> listTargets{"list-targets", category,
                            cl::desc("List the targets, and compile nothing")};
  PartFlags part;
  ShapeFlags shapes;
  StateFlag states;
  RewriteFlags rewrites;
  CacheFlags cache;
};
} // namespace

static SmallVector<StringRef> getTargetNames() {
  SmallVector<StringRef> names;
  for (const Chip &chip : getChips())
    names.push_back(chip.name);
  names.push_back("cpu");
  for (const Cpu &cpu : getCpus())
    names.push_back(cpu.name);
  return names;
}

static llvm::Expected<Compiled> compileModel(const Flags &flags) {
  Job job{flags.model};
  cantFail(job.options.set("target", flags.target));
  if (!flags.part.entry.empty())
    cantFail(job.options.set("entry", flags.part.entry));
  auto add = [&](const cl::list<std::string> &flag) {
    for (StringRef value : flag)
      cantFail(job.options.set(flag.ArgStr, value));
  };
  add(flags.part.outputs);
  add(flags.part.constants);
  add(flags.shapes.dimensions);
  add(flags.shapes.shapes);
  add(flags.states.patterns);
  flags.rewrites.addTo(job.options);
  if (llvm::Error error = flags.cache.addTo(job.options))
    return error;
  return runJob(job, getLinkedCompiler(),
                llvm::errs().is_displayed()
                    ? ProgressCallback(showCompileProgress)
                    : nullptr);
}

static llvm::Error writeUninterrupted(const Bundle &bundle, StringRef folder) {
  DeferredInterrupts deferred;
  return bundle.write(folder);
}

static SmallVector<unsigned> getBuffers(const Launch &launch) {
  SmallVector<unsigned> buffers;
  for (const Argument &argument : launch.arguments)
    if (const auto *buffer = std::get_if<BufferArgument>(&argument))
      buffers.push_back(buffer->index);
  return buffers;
}

/// The launches of one run. A kernel's variants follow each other with the same
/// buffers, and the sizes leave all their grids but one empty.
static size_t countLaunches(ArrayRef<Launch> launches) {
  size_t count = launches.size();
  for (auto [first, second] :
       llvm::zip(launches, llvm::drop_begin(launches, count > 0)))
    if (!second.grid[0].isFixed() && first.kernel != second.kernel &&
        getBuffers(first) == getBuffers(second))
      --count;
  return count;
}

static std::string describeSymbol(const Symbol &symbol) {
  if (symbol.max != Symbol().max)
    return llvm::formatv("{0} from {1} to {2}", symbol.name, symbol.min,
                         symbol.max);
  if (symbol.min != 0)
    return llvm::formatv("{0} of at least {1}", symbol.name, symbol.min);
  return "any " + symbol.name;
}

static std::string describeScratch(const Bundle &bundle) {
  for (const BufferRange &buffer : bundle.buffers)
    if (buffer.kind == BufferRange::Kind::Scratch && !buffer.size.isFixed())
      return "a varying amount";
  return llvm::formatv("{0:N}", bundle.getScratchSize());
}

static void printSummary(const Bundle &bundle, StringRef folder) {
  for (const BundlePart &part : bundle.parts)
    printSummary(cantFail(bundle.select(part.target)), folder);
  if (!bundle.parts.empty())
    return;
  size_t launches = countLaunches(bundle.launches);
  out() << llvm::formatv("{0}: {1} {2} for {3}; ", folder, launches,
                         launches == 1 ? "launch" : "launches", bundle.target);
  SmallVector<std::string> sizes;
  for (const Symbol &symbol : bundle.symbols)
    if (symbol.source == Symbol::Source::Shape)
      sizes.push_back(describeSymbol(symbol));
  if (!sizes.empty())
    out() << llvm::join(sizes, ", ") << "; ";
  if (size_t states = bundle.states.size())
    out() << llvm::formatv(
        "{0} {1}, {2} in place; ", states, states == 1 ? "state" : "states",
        llvm::count_if(bundle.aliases, std::mem_fn(&Alias::isRequired)));
  out() << llvm::formatv(
      "{0:N} bytes of code, {1:N} of weights, {2} of scratch\n",
      bundle.code.size(), bundle.weights.size(), describeScratch(bundle));
}

static LogicalResult run(const Flags &flags) {
  if (flags.listTargets) {
    out() << llvm::join(getTargetNames(), "\n") << '\n';
    return success();
  }
  if (flags.model.empty())
    return fail("expected a model; see --help");
  if (flags.target.empty())
    return fail("expected --target, with one of " +
                llvm::join(getTargetNames(), ", "));
  if (flags.output.empty() || flags.output == "-")
    return fail("expected -o, with the folder to write the bundle to");

  // Not only after the targets before it have been compiled.
  for (StringRef target : llvm::split(flags.target, ','))
    if (failed(report(verifyTarget(target.trim()))))
      return failure();

  FailureOr<Compiled> compiled = report(compileModel(flags));
  if (failed(compiled))
    return failure();
  printMessages(compiled->messages);
  showProgress("writing the bundle");
  if (failed(report(writeUninterrupted(compiled->bundle, flags.output))))
    return failure();
  for (const auto &[format, text] : compiled->reports)
    out() << text;
  if (!flags.rewrites.reportStandsAlone())
    printSummary(compiled->bundle, flags.output);
  return success();
}

int main(int argc, char **argv) {
  Flags flags;
  return runTool(argc, argv, kOverview, [&] { return run(flags); });
}
