//===- qdq-run.cpp - Runs a model or a bundle -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CacheFlags.h"
#include "CompiledSizes.h"
#include "Device.h"
#include "Driver/Options.h"
#include "Driver/Sources.h"
#include "Driver/Workspace.h"
#include "InputFlags.h"
#include "OutputFolder.h"
#include "PartFlags.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Pipelines/GivenPlan.h"
#include "QDQ/Pipelines/States.h"
#include "QDQ/Pipelines/Verify.h"
#include "QDQ/Support/Host.h"
#include "RewriteFlags.h"
#include "StateFlag.h"
#include "runtime/Bundle/ReplaceFolder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;
namespace cl = llvm::cl;

static constexpr StringLiteral kOverview =
    "Runs a model (.onnx, .mlir or MLIR bytecode), a plan or a bundle.\n"
    "\n"
    "  qdq-run model.onnx --target=gfx942 --input=x.npy --verify\n"
    "  qdq-run bundle --input=image=x.npy --output-dir=results\n";

namespace {
enum class VerifyMode { Off, Close, Exact };
enum class ProfileMode { Off, Table, JSON };

/// Takes `hip:N` besides the devices' names.
struct DeviceParser : cl::parser<DeviceKind> {
  using parser::parser;

  bool parse(cl::Option &option, StringRef name, StringRef text,
             DeviceKind &kind) {
    if (!text.consume_front("hip:"))
      return parser::parse(option, name, text, kind);
    kind = DeviceKind::Hip;
    return text.getAsInteger(10, gpu->emplace()) &&
           option.error("expected a GPU's number, as in hip:1, but got 'hip:" +
                        text + "'");
  }

  std::optional<unsigned> *gpu = nullptr;
};

struct Flags {
  Flags() { device.getParser().gpu = &gpu; }

  cl::cat category{getCategory()};
  cl::opt<std::string> model{cl::Positional, cl::Required,
                             cl::desc("MODEL|BUNDLE"), category};
  cl::opt<DeviceKind, /*ExternalStorage=*/false, DeviceParser> device{
      "device", cl::desc("Where to run"), cl::init(DeviceKind::Auto), category,
      cl::values(
          clEnumValN(DeviceKind::Auto, "auto",
                     "The GPU; else the emulator if a chip is named; else the "
                     "CPU (default)"),
          clEnumValN(DeviceKind::Hip, "hip",
                     "An AMD GPU; hip:N is the one that HIP numbers N"),
          clEnumValN(DeviceKind::Emulator, "emulator",
                     "The GPU's machine code, emulated and checked"),
          clEnumValN(DeviceKind::Cpu, "cpu", "This machine's CPU"),
          clEnumValN(DeviceKind::Reference, "reference",
                     "The graph as written, on the host"))};
  std::optional<unsigned> gpu;
  cl::opt<std::string> target{
      "target", cl::value_desc("CHIP"),
      cl::desc("What to compile for: gfx942, cpu, cpu:avx2, ..."), category};
  cl::opt<unsigned> threads{
      "threads", cl::value_desc("N"),
      cl::desc(
          "Threads of the CPU or the emulator (default: one for each core)"),
      category};

  cl::opt<uint64_t> instructionLimit{
      "instruction-limit", cl::value_desc("N"), category,
      cl::init(emulator::Options().instructionLimit),
      cl::desc("The instructions after which an emulated wave has run away")};

  cl::list<std::string> inputs{
      "input", cl::value_desc("[NAME=]SOURCE"), category,
      cl::desc("A .npy or .pb file, values such as 1.5 or [[1,2],[3,4]], or\n"
               "random[:LOW:HIGH]. Unnamed inputs follow the model's order")};
  cl::opt<uint64_t> seed{"seed", cl::value_desc("N"),
                         cl::desc("The seed of random inputs and operators"),
                         category};
  PartFlags part;
  ShapeFlags shapes;
  StateFlag states;
  RewriteFlags rewrites;
  CacheFlags cache;

  cl::opt<std::string> outputFolder{
      "output-dir", cl::value_desc("DIR"), category,
      cl::desc("Write output_N.npy or output_N.pb there instead of printing")};
  cl::opt<OutputFormat> outputFormat{
      "output-format", cl::desc("The format of output files"), category,
      cl::values(clEnumValN(OutputFormat::Npy, "npy", "NumPy (default)"),
                 clEnumValN(OutputFormat::Pb, "pb", "ONNX TensorProto"))};
  cl::opt<unsigned> printLimit{
      "print-limit", cl::value_desc("N"), cl::init(256), category,
      cl::desc("The elements to print of each output (default: 256)")};

  cl::opt<VerifyMode> verify{
      "verify", cl::ValueOptional, category,
      cl::desc("Compare with the reference, and name the layer that diverges"),
      cl::values(clEnumValN(VerifyMode::Close, "", "Allow for rounding"),
                 clEnumValN(VerifyMode::Exact, "exact", "Compare every bit"))};
  cl::opt<std::string> verifyAgainst{
      "verify-against", cl::value_desc("MODEL"), category,
      cl::desc("Verify with this model on the reference, as a bundle needs")};
  cl::opt<ProfileMode> profile{
      "profile", cl::ValueOptional, category,
      cl::desc("For each kernel: counts on the emulator, time elsewhere"),
      cl::values(clEnumValN(ProfileMode::Table, "", "As a table"),
                 clEnumValN(ProfileMode::Table, "table", "As a table"),
                 clEnumValN(ProfileMode::JSON, "json",
                            "As JSON, alone on standard output"))};
  cl::opt<uint64_t> profileSample{
      "profile-sample", cl::value_desc("N"), category,
      cl::desc(
          "Emulate only N workgroups of each launch, and scale the counts")};
  cl::opt<bool> benchmark{
      "benchmark", cl::desc("Warm up, repeat, and print the median time"),
      category};
};

/// One run of the tool, from its flags to its last line.
class Runner {
public:
  Runner(const Flags &flags, JobOptions options);

  LogicalResult run();

private:
  LogicalResult openDevice(StringRef target);
  LogicalResult readInputs(ArrayRef<DeclaredInput> declared,
                           const BundlePlan *plan = nullptr);
  LogicalResult applyStates(ArrayRef<DeclaredInput> declared);
  FailureOr<ModelFile> openModel(StringRef path);
  FailureOr<OwningOpRef<ModuleOp>> loadForInputs(ModelFile file);
  FailureOr<std::unique_ptr<LoadedModel>> loadBundle();
  FailureOr<std::unique_ptr<LoadedModel>> loadPlan(ModelFile file);
  FailureOr<std::unique_ptr<LoadedModel>> loadModel();
  /// Checks the flags against a bundle, and reads its inputs.
  LogicalResult prepareFor(const Bundle &bundle);

  LogicalResult emitOutputs(ArrayRef<Port> ports, ArrayRef<Tensor> outputs);
  FailureOr<OwningOpRef<ModuleOp>> loadForCompiledSizes();
  LogicalResult verify(ArrayRef<Tensor> outputs);

  bool runsBundle() const { return llvm::sys::fs::is_directory(flags.model); }
  bool verifies() const {
    return flags.verify != VerifyMode::Off || !flags.verifyAgainst.empty();
  }
  /// Whether standard output is for JSON or a page alone.
  bool reservesOutput() const {
    return flags.profile == ProfileMode::JSON ||
           flags.rewrites.reportStandsAlone();
  }
  /// Where text for people goes.
  raw_ostream &getStream() const { return reservesOutput() ? err() : out(); }

  const Flags &flags;
  Workspace workspace;
  ChosenDevice device;
  ImportOptions shapes;
  std::vector<Tensor> inputs;
  /// What this run reads, and so must not overwrite.
  std::vector<std::string> inputFiles;
  OwningOpRef<ModuleOp> module;
  Report account;
  /// The model of --verify-against.
  std::optional<ModelFile> referenceFile;
  /// Those of the bundle or the plan that runs.
  CompiledSizes compiledSizes;
};
} // namespace

Runner::Runner(const Flags &flags, JobOptions options)
    : flags(flags), workspace(options.getCount("compile-threads").value_or(0)) {
  workspace.getContext().getDiagEngine().registerHandler(printDiagnostic);
  workspace.watch(showCompileProgress);
  device.jobOptions = std::move(options);
}

LogicalResult Runner::openDevice(StringRef target) {
  device.compileOptions.target = target;
  device.threads = flags.threads;
  device.seed = flags.seed;
  device.emulatorOptions.instructionLimit = flags.instructionLimit;
  device.emulatorOptions.sampledWorkgroups = flags.profileSample;
  device.isProfiling = flags.profile != ProfileMode::Off || flags.profileSample;
  if (failed(device.open(flags.device, flags.gpu)))
    return failure();

  DeviceKind kind = device.getKind();
  if (flags.benchmark && kind == DeviceKind::Emulator)
    return fail("the emulator cannot tell how long a GPU would take; "
                "--profile gives its counts");
  if (flags.cache.tune && kind != DeviceKind::Hip && kind != DeviceKind::Cpu)
    return fail(
        Twine("--tune needs a GPU or the CPU to time kernels on; the ") +
        (kind == DeviceKind::Emulator ? "emulator does not model time"
                                      : "reference has none"));
  if (device.isProfiling && kind == DeviceKind::Reference)
    return fail("the reference has no kernels to profile; name a chip, as in "
                "--target=gfx942");
  if (flags.rewrites.reports() && kind == DeviceKind::Reference)
    return fail("the reference rewrites nothing and has no kernels to report "
                "on; name a chip, as in --target=gfx942");
  // A page takes a profile in.
  if (flags.rewrites.reports() && device.isProfiling && reservesOutput() &&
      (!flags.rewrites.reportsPage() || flags.profile == ProfileMode::JSON))
    return fail("JSON stands alone on standard output; ask for --report and "
                "--profile in separate runs");
  if (flags.profileSample && (kind != DeviceKind::Emulator || verifies()))
    return fail("--profile-sample needs the emulator, and leaves no whole "
                "outputs to verify");
  if (flags.profileSample && !flags.outputFolder.empty())
    warn("with --profile-sample, the outputs hold only what the sampled "
         "workgroups wrote");
  if (flags.outputFormat.getNumOccurrences() > 0 && flags.outputFolder.empty())
    warn("--output-format has an effect only with --output-dir");
  if (kind == DeviceKind::Reference && !target.empty())
    warn("--target has no effect on the reference");
  if (kind == DeviceKind::Reference && flags.rewrites.int8Activations)
    warn("--int8-activations has no effect on the reference");
  return success();
}

/// Every input gets a tensor, a state that is left out too. So the reference
/// and each repetition of a benchmark start from the same state.
LogicalResult Runner::readInputs(ArrayRef<DeclaredInput> declared,
                                 const BundlePlan *plan) {
  auto names = llvm::map_to_vector(
      declared,
      [](const DeclaredInput &input) -> StringRef { return input.name; });
  FailureOr<std::vector<bool>> isState =
      report(findStateInputs(flags.states.patterns, names));
  if (failed(isState))
    return failure();
  if (plan)
    for (StatePair state : plan->states)
      (*isState)[state.input] = true;
  return report(tool::readInputs(declared, *isState, plan, flags.inputs, shapes,
                                 flags.seed, inputFiles)
                    .moveInto(inputs));
}

/// `module` has the sizes of this run, in which a cache's output is longer than
/// its input. So an output need only suit the input as it is `declared`.
LogicalResult Runner::applyStates(ArrayRef<DeclaredInput> declared) {
  if (flags.states.patterns.empty())
    return success();
  FailureOr<func::FuncOp> function = getEntryFunction(*module);
  if (failed(function))
    return failure();
  FailureOr<Signature> signature =
      getSignature(*function, /*mayBeDynamic=*/true);
  if (failed(signature))
    return failure();
  // A cache that keeps its size is updated in place, as in a session. The
  // reference could not tell what that leaves past the cache's length.
  if (!verifies() &&
      llvm::expectedToOptional(pairStates(
          flags.states.patterns, signature->inputs, signature->outputs)))
    for (const std::string &pattern : flags.states.patterns)
      cantFail(device.jobOptions.set("state", pattern));
  for (auto [input, port] : llvm::zip_equal(declared, signature->inputs))
    for (auto [axis, size] : llvm::enumerate(port.spec.shape))
      if (!input.shape || !(*input.shape)[axis].size)
        size = Port::kDynamic;
  return report(
      pairStates(flags.states.patterns, signature->inputs, signature->outputs)
          .takeError());
}

FailureOr<ModelFile> Runner::openModel(StringRef path) {
  showProgress("reading the model");
  SourceReader reader(shapes, printMessages);
  FailureOr<ModelFile> file = ModelFile::open(
      path, workspace.getContext(), flags.part.entry,
      getEdits(flags.part.outputs, flags.part.constants, reader));
  llvm::append_range(inputFiles, reader.files);
  if (succeeded(file))
    llvm::append_range(inputFiles, file->getFiles());
  return file;
}

FailureOr<OwningOpRef<ModuleOp>> Runner::loadForInputs(ModelFile file) {
  ImportOptions options = shapes;
  for (auto [input, tensor] : llvm::zip(file.getInputs(), inputs))
    options.inputData[input.name] = &tensor;
  showProgress("importing the model");
  return std::move(file).load(options);
}

LogicalResult Runner::prepareFor(const Bundle &bundle) {
  compiledSizes = {bundle.inputs, bundle.symbols};
  if ((!shapes.dimensions.empty() || !shapes.bounds.empty() ||
       !shapes.inputShapes.empty()) &&
      compiledSizes.areFixed())
    return fail(runsBundle() ? "a bundle's shapes are fixed; give --dim and "
                               "--shape to qdq-compile"
                             : "a plan's shapes are fixed; give --dim and "
                               "--shape to qdq-translate");
  std::vector<DeclaredInput> declared;
  for (const Port &port : bundle.inputs) {
    std::vector<OnnxDimension> shape;
    for (unsigned axis = 0; axis < port.spec.shape.size(); ++axis) {
      Amount size = port.getDimension(axis);
      shape.push_back(
          size.isFixed()
              ? OnnxDimension{size.getFixed()}
              : OnnxDimension{std::nullopt, bundle.getName(size).str()});
    }
    declared.push_back({port.name, port.spec.elementType, std::move(shape)});
  }
  if (failed(report(
          pairStates(flags.states.patterns, bundle.inputs, bundle.outputs)
              .takeError())))
    return failure();
  return readInputs(declared, &bundle);
}

FailureOr<std::unique_ptr<LoadedModel>> Runner::loadBundle() {
  FailureOr<Bundle> bundle = report(Bundle::read(flags.model));
  if (failed(bundle))
    return failure();
  for (StringRef name : kBundleFiles)
    inputFiles.push_back(flags.model + "/" + name.str());
  if (flags.device == DeviceKind::Reference)
    return fail("the reference runs a model, and a bundle holds only kernels");
  if (flags.rewrites.reports() || flags.rewrites.strips() ||
      flags.rewrites.narrows() || flags.rewrites.int8Activations)
    return fail("a bundle is already compiled; give --report, --qdq-strip, "
                "--precision and --int8-activations to qdq-compile, or run "
                "the model");
  if (flags.cache.tune)
    return fail("a bundle is already compiled; give --tune to qdq-compile, or "
                "run the model");
  if (flags.rewrites.int8Activations.getNumOccurrences() > 0 && !verifies())
    warn("--int8-activations=false does not change a bundle; give it to "
         "qdq-compile, or run the model");
  if (verifies() && flags.verifyAgainst.empty())
    return fail("a bundle holds no graph to verify with; name its model with "
                "--verify-against=MODEL");
  if (!bundle->parts.empty()) {
    std::string wanted = flags.target;
    if (wanted.empty() &&
        failed(report(device.findTarget(flags.device, flags.gpu, bundle->target)
                          .moveInto(wanted))))
      return failure();
    if (failed(bundle = report(bundle->select(wanted))))
      return failure();
  }
  auto getChip = [](StringRef target) {
    return isCpuTarget(target) ? target : target.split(':').first;
  };
  bool suits = flags.target == "cpu"
                   ? isCpuTarget(bundle->target)
                   : getChip(flags.target) == getChip(bundle->target);
  if (!flags.target.empty() && !suits)
    return fail("the bundle was built for " + bundle->target + ", not " +
                flags.target);

  if (flags.part.isAnyGiven() && flags.verifyAgainst.empty())
    return fail("a bundle has one entry, with its inputs and outputs; give "
                "--entry, --outputs and --constant to qdq-compile");
  if (failed(openDevice(bundle->target)) || failed(prepareFor(*bundle)))
    return failure();
  return device.load(*bundle);
}

/// A plan's sizes are settled, so it is compiled before its inputs are read.
FailureOr<std::unique_ptr<LoadedModel>> Runner::loadPlan(ModelFile file) {
  if (flags.device == DeviceKind::Reference)
    return fail("the reference runs a model, and a plan holds only kernels");
  if (verifies() && flags.verifyAgainst.empty())
    return fail("a plan holds no graph to verify with; name its model with "
                "--verify-against=MODEL");
  FailureOr<OwningOpRef<ModuleOp>> plan = std::move(file).load();
  if (failed(plan) ||
      failed(applyLossyOptions(**plan, device.jobOptions, /*report=*/nullptr)))
    return failure();
  if (failed(openDevice(choosePlanTarget(**plan, flags.target))))
    return failure();
  FailureOr<Bundle> bundle = device.compile(**plan);
  if (failed(bundle) || failed(prepareFor(*bundle)))
    return failure();
  return device.load(*bundle);
}

FailureOr<std::unique_ptr<LoadedModel>> Runner::loadModel() {
  FailureOr<ModelFile> file = openModel(flags.model);
  if (failed(file))
    return failure();
  if (file->isPlan())
    return loadPlan(std::move(*file));
  if (failed(openDevice(flags.target)) || failed(readInputs(file->getInputs())))
    return failure();
  std::vector<DeclaredInput> declared = file->getInputs();
  account = Report(file->getNodes());
  account.setTitle(flags.model);
  FailureOr<OwningOpRef<ModuleOp>> loaded = loadForInputs(std::move(*file));
  if (failed(loaded) ||
      failed(applyLossyOptions(**loaded, device.jobOptions,
                               flags.rewrites.reports() ? &account : nullptr)))
    return failure();
  module = std::move(*loaded);
  if (failed(applyStates(declared)))
    return failure();

  llvm::SaveAndRestore reporting(device.compileOptions.report,
                                 flags.rewrites.reports() ? &account : nullptr);
  FailureOr<std::unique_ptr<LoadedModel>> model = device.load(*module);
  if (succeeded(model) && !flags.rewrites.reportsPage())
    flags.rewrites.print(account);
  return model;
}

LogicalResult Runner::emitOutputs(ArrayRef<Port> ports,
                                  ArrayRef<Tensor> outputs) {
  if (flags.outputFolder.empty()) {
    for (auto [port, tensor] : llvm::zip_equal(ports, outputs)) {
      tensor.print(getStream() << port.name << ": ", flags.printLimit);
      getStream() << '\n';
    }
    return success();
  }

  std::vector<NamedOutput> named;
  for (auto [port, tensor] : llvm::zip_equal(ports, outputs))
    named.push_back({port.name, &tensor});
  FailureOr<std::vector<std::string>> paths = report(writeOutputFolder(
      flags.outputFolder, flags.outputFormat, named, inputFiles));
  if (failed(paths))
    return failure();
  for (auto [output, path] : llvm::zip_equal(named, *paths))
    getStream() << output.name << ": " << output.tensor->getSpec() << " in "
                << path << '\n';
  return success();
}

/// The model of --verify-against, with the symbolic sizes of the bundle.
FailureOr<OwningOpRef<ModuleOp>> Runner::loadForCompiledSizes() {
  std::optional<ModelFile> file = openModel(flags.verifyAgainst);
  if (!file)
    return failure();
  ImportOptions options = compiledSizes.getOptions(file->getInputs());
  FailureOr<OwningOpRef<ModuleOp>> loaded = std::move(*file).load(options);
  if (succeeded(loaded))
    limitAccuracyLevels(**loaded, device.jobOptions);
  return loaded;
}

LogicalResult Runner::verify(ArrayRef<Tensor> outputs) {
  if (referenceFile) {
    FailureOr<OwningOpRef<ModuleOp>> loaded =
        loadForInputs(std::move(*referenceFile));
    if (failed(loaded))
      return failure();
    module = std::move(*loaded);
    limitAccuracyLevels(*module, device.jobOptions);
  }

  device.isProfiling = false;
  auto runOnDevice = [&](ModuleOp graph) -> FailureOr<std::vector<Tensor>> {
    // The model as it is must repeat the bundle's roundings, but kernels for
    // fixed sizes add in another order than those for symbolic ones.
    OwningOpRef<ModuleOp> symbolic;
    if (graph == *module && !compiledSizes.areFixed() &&
        !flags.verifyAgainst.empty() && flags.verifyAgainst != "-") {
      FailureOr<OwningOpRef<ModuleOp>> loaded = loadForCompiledSizes();
      if (failed(loaded))
        return failure();
      symbolic = std::move(*loaded);
      graph = *symbolic;
    }
    FailureOr<std::unique_ptr<LoadedModel>> model = device.load(graph);
    if (failed(model))
      return failure();
    return report((*model)->run(inputs));
  };
  FailureOr<Verification> result = verifyOutputs(
      *module, inputs, outputs, runOnDevice,
      {flags.verify == VerifyMode::Exact, device.getReferenceOptions(),
       flags.rewrites.int8Activations, flags.rewrites.reportsPage()});
  if (failed(result))
    return failure();
  account.recordVerification(*result);

  for (const Comparison &output : result->outputs)
    getStream() << "verify: " << output.name << ": " << output << '\n';
  for (StringRef sentence : result->notes)
    getStream() << "verify: " << sentence << '\n';
  if (result->passed) {
    if (result->layer)
      getStream() << "verify: every layer is right to within rounding; the "
                  << "drift starts at " << result->layer->name << ": "
                  << *result->layer << '\n';
    getStream() << "verify: the outputs agree with the reference\n";
    return success();
  }
  // A bundle does not record the flags that it was compiled with.
  if (runsBundle() || flags.rewrites.int8Activations)
    note("--verify cannot allow for --int8-activations in a bundle or in a "
         "convolution; to rule that out, run the model without it");
  if (!result->layer)
    return fail("the outputs differ from the reference, though no layer does "
                "when each is observed");
  return fail(llvm::formatv(
      "the outputs differ from the reference; the first layer to diverge is "
      "{0}: {1}",
      result->layer->name, *result->layer));
}

LogicalResult Runner::run() {
  if (failed(report(flags.shapes.addTo(shapes))))
    return failure();
  FailureOr<std::unique_ptr<LoadedModel>> model =
      runsBundle() ? loadBundle() : loadModel();
  if (failed(model))
    return failure();
  if (!flags.verifyAgainst.empty()) {
    referenceFile = openModel(flags.verifyAgainst);
    if (!referenceFile)
      return failure();
    if (referenceFile->isPlan())
      return fail("expected --verify-against to name a model, but got a plan");
  }
  getStream() << "device: " << device.describe() << '\n';
  llvm::outs().flush();

  FailureOr<std::vector<Tensor>> outputs = report((*model)->run(inputs));
  if (failed(outputs) ||
      ((!flags.profileSample || !flags.outputFolder.empty()) &&
       failed(emitOutputs((*model)->getOutputs(), *outputs))))
    return failure();
  bool asJSON = flags.profile == ProfileMode::JSON;
  if (device.isProfiling &&
      failed(device.printProfile(
          **model, inputs, asJSON ? ProfileFormat::JSON : ProfileFormat::Table,
          asJSON ? out() : getStream(), account)))
    return failure();
  LogicalResult verified = verifies() ? verify(*outputs) : success();
  // The page is of most use when the outputs are wrong.
  if (flags.rewrites.reportsPage())
    flags.rewrites.print(account);
  if (failed(verified))
    return failure();

  if (flags.benchmark) {
    FailureOr<double> median = report((*model)->benchmark(inputs));
    if (failed(median))
      return failure();
    getStream() << llvm::formatv("median: {0:f3} ms\n", *median);
  }
  return success();
}

int main(int argc, char **argv) {
  // The shared LLVM library has taken this name, for link-time optimization.
  if (cl::Option *taken = cl::getRegisteredOptions().lookup("threads"))
    taken->removeArgument();
  Flags flags;
  return runTool(argc, argv, kOverview, [&] {
    JobOptions options;
    flags.rewrites.addTo(options);
    if (failed(report(flags.cache.addTo(options))))
      return failure();
    return Runner(flags, std::move(options)).run();
  });
}
