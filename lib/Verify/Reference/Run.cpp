//===- Run.cpp - Compiles the steps and calls them ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Reference.h"

#include "Compiler/Legalize.h"
#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Runtime/Model.h"
#include "Support/Error.h"
#include "Verify/Reference/Steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/TargetSelect.h"

#include <csetjmp>

using namespace mlir;
using namespace qdq;
using namespace qdq::reference;
using llvm::Error;
using llvm::Expected;

namespace {
/// A row-major tensor with at least a byte for each element.
struct Array {
  /// Null if the memory is a weight's, an argument's or the code's own.
  std::shared_ptr<const void> owner;
  const void *data = nullptr;
  SmallVector<int64_t> shape;
};

/// The host's side of a call of generated code.
struct Call {
  SmallVector<std::shared_ptr<const void>> allocations;
  ArrayRef<std::string> messages;
  std::string failure;
  std::jmp_buf exit;
};

class ReferenceModel final : public LoadedModel {
public:
  ReferenceModel(Signature signature, ReferenceOptions options)
      : LoadedModel(std::move(signature.inputs), std::move(signature.outputs)),
        options(std::move(options)) {}

  LogicalResult load(OwningOpRef<ModuleOp> legalized);

private:
  Expected<std::vector<Tensor>> execute(ArrayRef<Tensor> arguments) override;

  LogicalResult loadConstant(arith::ConstantOp constant);
  Error compile();
  Error runStep(const Step &step, DenseMap<Value, Array> &arrays);

  ReferenceOptions options;
  OwningOpRef<ModuleOp> lowered;
  func::FuncOp graph;
  Steps program;
  DenseMap<Value, Array> constants;
  std::unique_ptr<ExecutionEngine> engine;
  llvm::StringMap<void (*)(void **)> functions;
};
} // namespace

//===----------------------------------------------------------------------===//
// What generated code calls
//===----------------------------------------------------------------------===//

/// Set only while generated code runs, since it cannot pass a context along.
/// That code has nothing to unwind, so a failure jumps straight out of it.
static thread_local Call *currentCall;

static void failCheck(uint64_t message) {
  currentCall->failure = currentCall->messages[message];
  std::longjmp(currentCall->exit, 1);
}

static void *allocate(uint64_t size) {
  void *memory = size <= kMaxTensorBytes ? std::calloc(size + 1, 1) : nullptr;
  if (!memory) {
    currentCall->failure = "cannot allocate " + llvm::utostr(size) + " bytes";
    std::longjmp(currentCall->exit, 1);
  }
  currentCall->allocations.emplace_back(memory, std::free);
  return memory;
}

static uint64_t encode(uint64_t type, double value) {
  return encodeElement(ElementType(type), value);
}

/// Returns whether the function ran to its end.
static bool invoke(void (*function)(void **), void **arguments, Call &call) {
  llvm::SaveAndRestore current(currentCall, &call);
  if (setjmp(call.exit))
    return false;
  function(arguments);
  return true;
}

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

static Array unpack(const Tensor &tensor) {
  auto bytes = std::make_shared<std::vector<uint8_t>>(tensor.unpack());
  return {bytes, bytes->data(), llvm::to_vector(tensor.getShape())};
}

LogicalResult ReferenceModel::loadConstant(arith::ConstantOp constant) {
  // Weights are used where they lie.
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant.getValue());
  std::optional<TensorSpec> spec =
      getTensorSpec(constant.getType(), Signedness::Signed);
  if (resource && spec && !isPacked(spec->elementType) &&
      resource.getData().size() == spec->getByteSize()) {
    constants[constant] = {nullptr, resource.getData().data(), spec->shape};
    return success();
  }
  FailureOr<Tensor> tensor = evaluateConstant(constant);
  if (succeeded(tensor))
    constants[constant] = unpack(*tensor);
  return tensor;
}

/// Gives some value to whatever LLVM would treat as poison, such as an overlong
/// shift. It could otherwise drop the bounds check of an index computed so.
/// This also drops fast-math flags, which the reference must not act on.
static void removePoison(llvm::Function &function) {
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    if (isa<llvm::GetElementPtrInst>(instruction))
      continue;
    instruction.dropPoisonGeneratingFlags();
    if (isa<llvm::FPMathOperator>(instruction))
      instruction.copyFastMathFlags(llvm::FastMathFlags());
    for (llvm::Use &use : instruction.operands())
      if (isa<llvm::UndefValue>(use) && !use->getType()->isAggregateType())
        use = llvm::Constant::getNullValue(use->getType());
    if (instruction.isShift() ||
        isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction)) {
      llvm::IRBuilder<> builder(instruction.getNextNode());
      llvm::Value *frozen = builder.CreateFreeze(&instruction);
      instruction.replaceUsesWithIf(
          frozen, [&](llvm::Use &use) { return use.getUser() != frozen; });
    }
  }
}

Error ReferenceModel::compile() {
  static const bool hasTarget = !llvm::InitializeNativeTarget() &&
                                !llvm::InitializeNativeTargetAsmPrinter();
  if (!hasTarget)
    return makeError("LLVM has no back end for this machine");
  auto host = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();

  auto optimize = [&, target = machine->get()](llvm::Module *module) {
    // Below this, optimizing a function takes longer than running it as it is.
    constexpr double kHotIterations = 4e6;
    for (llvm::Function &function : *module) {
      if (function.getName() == kAllocateFunction)
        function.setReturnDoesNotAlias();
      if (function.getName() == kFailFunction)
        function.setDoesNotReturn();
      if (function.isDeclaration())
        continue;
      removePoison(function);
      function.addFnAttr(llvm::Attribute::NoInline);
      if (program.iterations.lookup(function.getName()) < kHotIterations)
        function.addFnAttr(llvm::Attribute::OptimizeNone);
    }
    return makeOptimizingTransformer(/*optLevel=*/2, /*sizeLevel=*/0,
                                     target)(module);
  };
  ExecutionEngineOptions engineOptions;
  engineOptions.transformer = optimize;
  engineOptions.enableGDBNotificationListener = false;
  engineOptions.enablePerfNotificationListener = false;
  if (Error error = ExecutionEngine::create(*program.functions, engineOptions,
                                            std::move(*machine))
                        .moveInto(engine))
    return error;

  engine->registerSymbols([](llvm::orc::MangleAndInterner mangle) {
    using llvm::orc::ExecutorSymbolDef;
    return llvm::orc::SymbolMap{
        {mangle(kAllocateFunction), ExecutorSymbolDef::fromPtr(&allocate)},
        {mangle(kFailFunction), ExecutorSymbolDef::fromPtr(&failCheck)},
        {mangle(kEncodeFunction), ExecutorSymbolDef::fromPtr(&encode)}};
  });
  for (StringRef name : program.iterations.keys())
    if (Error error = engine->lookupPacked(name).moveInto(functions[name]))
      return error;
  return Error::success();
}

LogicalResult ReferenceModel::load(OwningOpRef<ModuleOp> legalized) {
  lowered = std::move(legalized);
  lowered->walk([&](irregular::RunNumberOp op) {
    IRRewriter(op).replaceOpWithNewOp<arith::ConstantIndexOp>(
        op, getFirstRunNumber(options.seed));
  });
  PassManager passes(lowered->getContext());
  passes.addPass(createConvertQDQToLinalgPass());
  if (failed(passes.run(*lowered)))
    return failure();
  graph = *getEntryFunction(*lowered);

  for (auto constant : graph.getOps<arith::ConstantOp>())
    if (!isRecomputed(constant) && failed(loadConstant(constant)))
      return failure();

  program = splitIntoSteps(graph);
  if (failed(lowerToLLVM(program)))
    return failure();
  if (Error error = compile())
    return emitError(lowered->getLoc(), "cannot compile the reference: ")
           << toString(std::move(error));
  return success();
}

FailureOr<std::unique_ptr<LoadedModel>>
qdq::loadReference(ModuleOp module, ReferenceOptions options) {
  OwningOpRef<ModuleOp> copy = module.clone();
  if (failed(legalize(*copy)))
    return failure();
  FailureOr<func::FuncOp> entry = getEntryFunction(*copy);
  if (failed(entry))
    return failure();
  // Data may decide the shape of an output, but not of an input.
  FailureOr<Signature> signature = getSignature(
      *entry, llvm::all_of(entry->getArgumentTypes(), [](Type type) {
        return isa<ShapedType>(type) && cast<ShapedType>(type).hasStaticShape();
      }));
  if (failed(signature))
    return failure();
  auto model = std::make_unique<ReferenceModel>(std::move(*signature),
                                                std::move(options));
  if (failed(model->load(std::move(copy))))
    return failure();
  return std::unique_ptr<LoadedModel>(std::move(model));
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// A memref's descriptor is its allocated and its aligned pointer, its offset,
/// its sizes and its strides, each a word.
static constexpr size_t kSizesWord = 3;

static void appendDescriptor(const Array &array, SmallVector<int64_t> &words) {
  auto address = reinterpret_cast<intptr_t>(array.data);
  words.append({address, address, 0});
  words.append(array.shape);
  ArrayRef<int64_t> shape = array.shape;
  for (size_t axis = 1; axis <= shape.size(); ++axis)
    words.push_back(llvm::product_of(shape.drop_front(axis)));
}

Error ReferenceModel::runStep(const Step &step,
                              DenseMap<Value, Array> &arrays) {
  Call call;
  call.messages = program.failures;
  SmallVector<int64_t> argumentWords, resultWords;
  for (Value argument : step.arguments) {
    appendDescriptor(arrays.at(argument), argumentWords);
    // A result may be an argument under another shape.
    call.allocations.push_back(arrays.at(argument).owner);
  }
  for (Type type : step.op->getResultTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      resultWords.append(kSizesWord + 2 * tensor.getRank(), 0);

  SmallVector<void *> pointers;
  for (int64_t &word : argumentWords)
    pointers.push_back(&word);
  pointers.push_back(resultWords.data());
  if (!invoke(functions.at(step.function), pointers.data(), call))
    return isa<UnknownLoc>(step.op->getLoc())
               ? makeError("{0}", call.failure)
               : makeError("{0}: {1}", describeLocation(step.op->getLoc()),
                           call.failure);

  ArrayRef<int64_t> words = resultWords;
  for (Value result : step.op->getResults()) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type)
      continue;
    Array &array = arrays[result];
    array.data = reinterpret_cast<const void *>(words[1]);
    array.shape.assign(words.slice(kSizesWord, type.getRank()));
    for (const std::shared_ptr<const void> &allocation : call.allocations)
      if (allocation.get() == array.data)
        array.owner = allocation;
    words = words.drop_front(kSizesWord + 2 * type.getRank());
  }
  return Error::success();
}

Expected<std::vector<Tensor>>
ReferenceModel::execute(ArrayRef<Tensor> arguments) {
  // These outlive the run, so the arrays that view them need no owner.
  DenseMap<Value, Array> given = constants;
  for (auto [value, tensor] : llvm::zip_equal(graph.getArguments(), arguments))
    given[value] = unpack(tensor);
  DenseMap<Value, Array> arrays = given;

  DenseMap<Value, unsigned> remainingUses;
  for (const Step &step : program.steps)
    for (Value argument : step.arguments)
      ++remainingUses[argument];
  for (Value result : program.results)
    ++remainingUses[result];

  for (auto [index, step] : llvm::enumerate(program.steps)) {
    if (options.onProgress)
      options.onProgress(index, program.steps.size());
    if (Error error = runStep(step, arrays))
      return error;
    for (Value argument : step.arguments)
      if (--remainingUses[argument] == 0)
        arrays.erase(argument);
  }

  std::vector<Tensor> outputs;
  for (auto [port, result] : llvm::zip_equal(getOutputs(), program.results)) {
    const Array &array = arrays.at(result);
    TensorSpec spec{port.spec.elementType, {}};
    spec.shape.assign(array.shape);
    size_t size =
        isPacked(spec.elementType) ? spec.getNumElements() : spec.getByteSize();
    outputs.push_back(
        Tensor::pack(spec, {static_cast<const uint8_t *>(array.data), size}));
  }
  return outputs;
}
