//===- Kernel.cpp - Runs a compiled part as one node ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Kernel.h"

#include "bindings/onnxruntime/Memory.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/Sequence.h"

using llvm::ArrayRef;

namespace qdq::provider {

//===----------------------------------------------------------------------===//
// One run
//===----------------------------------------------------------------------===//

/// Even with a GPU, what ONNX Runtime's own nodes compute may arrive in the
/// host's memory. So each tensor is asked.
static bool isOnHost(const OrtValue *tensor) {
  const OrtEpApi &api = Ort::GetEpApi();
  return api.MemoryDevice_GetDeviceType(api.Value_GetMemoryDevice(tensor)) ==
         OrtMemoryInfoDeviceType_CPU;
}

/// A session, and the bindings of its runs.
class Kernel::Runner {
public:
  explicit Runner(const Kernel &kernel)
      : kernel(kernel), model(kernel.model.get()),
        device(*qdqModelGetDeviceHandle(model)),
        session(create<QDQSession>(qdqSessionCreate, model)),
        inputs(kernel.inputPositions.size()),
        outputs(kernel.outputPositions.size()) {}

  void run(Ort::KernelContext context);

private:
  void bindInput(size_t index, Ort::ConstValue tensor);
  void bindOutput(size_t index, Ort::KernelContext context);
  Ort::UnownedValue allocateOutput(size_t index, Ort::KernelContext context);
  void copyOutput(size_t index, Ort::KernelContext context);
  QDQBuffer *wrap(QDQElementType type, ArrayRef<int64_t> shape,
                  const void *address, size_t byteSize);
  QDQError *tryRun();

  const Kernel &kernel;
  const QDQModel *model;
  const QDQDeviceHandle &device;
  Owned<QDQSession> session;

  std::vector<QDQInputBinding> inputs;
  std::vector<QDQOutputBinding> outputs;
  std::vector<Owned<QDQBuffer>> buffers;
  /// The outputs of this run that the caller has put in an input's memory.
  std::vector<size_t> sharedOutputs;
  llvm::SmallVector<const void *> inputAddresses;
  /// Until a run shows that the bundle cannot update those in place.
  bool updatesInPlace = true;
};

QDQBuffer *Kernel::Runner::wrap(QDQElementType type, ArrayRef<int64_t> shape,
                                const void *address, size_t byteSize) {
  return buffers
      .emplace_back(wrapTensor(device, type, shape, address, byteSize))
      .get();
}

void Kernel::Runner::bindInput(size_t index, Ort::ConstValue tensor) {
  ONNXTensorElementDataType type;
  const int64_t *sizes = nullptr;
  size_t rank = 0;
  Ort::ThrowOnError(Ort::GetApi().GetTensorElementTypeAndShapeDataReference(
      tensor, &type, &sizes, &rank));
  ArrayRef<int64_t> shape(sizes, rank);
  ArrayRef<uint8_t> bytes = getBytes(tensor);
  inputAddresses.push_back(bytes.data());
  if (!isOnHost(tensor) && !bytes.empty())
    inputs[index] = {wrap(qdqModelGetInput(model, index)->elementType, shape,
                          bytes.data(), bytes.size())};
  else
    inputs[index] = {nullptr, bytes.data(), bytes.size(), shape.data(),
                     shape.size()};
}

Ort::UnownedValue Kernel::Runner::allocateOutput(size_t index,
                                                 Ort::KernelContext context) {
  const QDQTensorInfo &info = *qdqSessionGetOutput(session.get(), index);
  Ort::UnownedValue tensor =
      context.GetOutput(*kernel.outputPositions[index], info.shape, info.rank);
  if (tensor.GetTensorSizeInBytes() != info.byteSize)
    fail(ORT_INVALID_GRAPH,
         "output '{0}' is {1} in the bundle, but not in the graph", info.name,
         info.elementTypeName);
  return tensor;
}

/// Leaves the binding empty where the output has to stay in the session for
/// now, as one does whose size only the run finds.
void Kernel::Runner::bindOutput(size_t index, Ort::KernelContext context) {
  const QDQTensorInfo &info = *qdqSessionGetOutput(session.get(), index);
  outputs[index] = {};
  if (!kernel.outputPositions[index] || info.byteSize == 0)
    return;
  Ort::UnownedValue tensor = allocateOutput(index, context);
  void *address = tensor.GetTensorMutableRawData();
  if (llvm::is_contained(inputAddresses, address)) {
    if (!updatesInPlace)
      return;
    sharedOutputs.push_back(index);
  }
  if (!isOnHost(tensor))
    outputs[index] = {wrap(info.elementType, {info.shape, info.rank}, address,
                           info.byteSize)};
  else
    outputs[index] = {nullptr, address, info.byteSize};
}

void Kernel::Runner::copyOutput(size_t index, Ort::KernelContext context) {
  Ort::UnownedValue tensor = allocateOutput(index, context);
  void *address = tensor.GetTensorMutableRawData();
  size_t size = qdqSessionGetOutput(session.get(), index)->byteSize;
  if (size == 0)
    return;
  if (isOnHost(tensor))
    return check(qdqSessionReadOutput(session.get(), index, address, size));
  std::vector<uint8_t> staged(size);
  check(qdqSessionReadOutput(session.get(), index, staged.data(), size));
  upload(device, address, staged.data(), size);
}

QDQError *Kernel::Runner::tryRun() {
  return qdqSessionRun(session.get(), inputs.data(), inputs.size(),
                       outputs.data(), outputs.size());
}

void Kernel::Runner::run(Ort::KernelContext context) {
  buffers.clear();
  sharedOutputs.clear();
  inputAddresses.clear();
  for (auto [index, position] : llvm::enumerate(kernel.inputPositions))
    bindInput(index, context.GetInput(position));
  // Another provider may take sizes that we do not. With this code, ONNX
  // Runtime's Python API goes on to try its own kernels.
  if (QDQError *error =
          qdqSessionInferOutputs(session.get(), inputs.data(), inputs.size()))
    fail(ORT_EP_FAIL, "{0}", takeMessage(error));
  for (size_t index : llvm::seq(outputs.size()))
    bindOutput(index, context);

  QDQError *error = tryRun();
  if (error && !sharedOutputs.empty()) {
    // A run that refuses an overlap has written nothing. One that failed for
    // another reason fails again.
    qdqErrorDestroy(error);
    for (size_t index : sharedOutputs)
      outputs[index] = {};
    error = tryRun();
    updatesInPlace = error != nullptr;
  }
  check(error);

  for (auto [index, output] : llvm::enumerate(outputs))
    if (kernel.outputPositions[index] && !output.buffer && !output.data)
      copyOutput(index, context);
}

//===----------------------------------------------------------------------===//
// Kernel
//===----------------------------------------------------------------------===//

static std::optional<size_t> findPosition(ArrayRef<Ort::ConstValueInfo> values,
                                          const std::string &name) {
  for (auto [position, value] : llvm::enumerate(values))
    if (value && value.GetName() == name)
      return position;
  return std::nullopt;
}

Kernel::Kernel(const CompiledPart &part, Ort::ConstNode fused,
               const QDQDeviceHandle &device)
    : OrtNodeComputeInfo{kApiVersion},
      model(create<QDQModel>(qdqModelLoadBundle, part.bundle.get(), &device)) {
  const Ports &ports = part.ports;
  size_t numInputs = qdqModelGetNumInputs(model.get());
  size_t numOutputs = qdqModelGetNumOutputs(model.get());
  if (ports.inputs.size() != numInputs || ports.outputs.size() != numOutputs)
    fail(ORT_INVALID_GRAPH,
         "expected a bundle with {0} inputs and {1} outputs, but it has {2} "
         "and {3}",
         ports.inputs.size(), ports.outputs.size(), numInputs, numOutputs);

  std::vector<Ort::ConstValueInfo> inputs = fused.GetInputs(),
                                   outputs = fused.GetOutputs();
  for (const std::string &name : ports.inputs) {
    std::optional<size_t> position = findPosition(inputs, name);
    if (!position)
      fail(ORT_INVALID_GRAPH, "the fused node lacks the input '{0}'", name);
    inputPositions.push_back(*position);
  }
  for (const std::string &name : ports.outputs)
    outputPositions.push_back(findPosition(outputs, name));
  idleRunners.push_back(std::make_unique<Runner>(*this));

  CreateState = [](OrtNodeComputeInfo *, OrtNodeComputeContext *,
                   void **state) -> OrtStatus * {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo *, void *) {};
  Compute = [](OrtNodeComputeInfo *self, void *, OrtKernelContext *context) {
    return guard([&] {
      static_cast<Kernel *>(self)->compute(Ort::KernelContext(context));
    });
  };
}

Kernel::~Kernel() = default;

void Kernel::compute(Ort::KernelContext context) {
  std::unique_ptr<Runner> runner;
  if (std::lock_guard lock(mutex); !idleRunners.empty()) {
    runner = std::move(idleRunners.back());
    idleRunners.pop_back();
  }
  if (!runner)
    runner = std::make_unique<Runner>(*this);
  llvm::scope_exit giveBack([&] {
    std::lock_guard lock(mutex);
    idleRunners.push_back(std::move(runner));
  });
  runner->run(context);
}

} // namespace qdq::provider
