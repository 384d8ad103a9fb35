//===- Runtime.cpp - Runs a bundle from C ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ-c/Runtime.h"

#include "QDQ/Emulator/Emulator.h"
#include "QDQ/Runtime/Cpu.h"
#include "QDQ/Runtime/Hip.h"
#include "QDQ/Support/Host.h"
#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace qdq;

static_assert(QDQTypeI8 == unsigned(ElementType::I8) &&
                  QDQTypeF4E2M1FN == unsigned(ElementType::F4E2M1FN) &&
                  QDQTypeF64 + 1 == kNumElementTypes,
              "QDQElementType must mirror ElementType");

struct QDQError {
  std::string message;
};

struct QDQModel {
  QDQDevice device = QDQDeviceEmulator;
  std::unique_ptr<LoadedModel> loaded;
  std::vector<QDQTensorInfo> inputs, outputs;
  /// Kept here so that a run allocates nothing.
  std::vector<const void *> inputData;
  std::vector<void *> outputData;
};

/// No exception may cross into C, and a large tensor can raise one.
static QDQError *guard(function_ref<Error()> body) {
  try {
    Error error = body();
    return error ? new QDQError{toString(std::move(error))} : nullptr;
  } catch (const std::bad_alloc &) {
    return new QDQError{"out of memory"};
  }
}

const char *qdqErrorGetMessage(const QDQError *error) {
  return error->message.c_str();
}

void qdqErrorDestroy(QDQError *error) { delete error; }

static std::vector<QDQTensorInfo> describe(ArrayRef<Port> ports) {
  std::vector<QDQTensorInfo> infos;
  for (const auto &[name, spec] : ports)
    infos.push_back({name.c_str(), QDQElementType(spec.elementType),
                     getName(spec.elementType).data(), spec.shape.size(),
                     spec.shape.data(), spec.getByteSize()});
  return infos;
}

static Error load(Bundle bundle, QDQDevice device, unsigned threads,
                  QDQModel &model) {
  bool isForCpu = isCpuTarget(bundle.target);
  if (device == QDQDeviceCpu || (device == QDQDeviceAuto && isForCpu)) {
    model.device = QDQDeviceCpu;
    return loadOnCpu(bundle, {threads}).moveInto(model.loaded);
  }
  if (isForCpu)
    return makeError("the bundle was built for {0}, not for a GPU",
                     bundle.target);
  if (device != QDQDeviceEmulator) {
    Expected<HipDevice> gpu = HipDevice::open();
    if (gpu) {
      model.device = QDQDeviceHip;
      return gpu->load(bundle).moveInto(model.loaded);
    }
    if (device != QDQDeviceAuto)
      return gpu.takeError();
    consumeError(gpu.takeError());
  }
  emulator::Options options;
  options.threads = threads;
  return emulator::load(std::move(bundle), std::move(options))
      .moveInto(model.loaded);
}

QDQError *qdqModelLoad(const char *folder, QDQDevice device, QDQModel **model) {
  return qdqModelLoadWithThreads(folder, device, /*threads=*/0, model);
}

QDQError *qdqModelLoadWithThreads(const char *folder, QDQDevice device,
                                  unsigned threads, QDQModel **model) {
  return guard([&]() -> Error {
    if (model)
      *model = nullptr;
    if (!folder || !model)
      return makeError("expected a folder and a place for the model");
    Expected<Bundle> bundle = Bundle::read(folder);
    if (!bundle)
      return bundle.takeError();
    auto result = std::make_unique<QDQModel>();
    if (Error error = load(std::move(*bundle), device, threads, *result))
      return error;
    result->inputs = describe(result->loaded->getInputs());
    result->outputs = describe(result->loaded->getOutputs());
    result->inputData.resize(result->inputs.size());
    result->outputData.resize(result->outputs.size());
    *model = result.release();
    return Error::success();
  });
}

void qdqModelDestroy(QDQModel *model) { delete model; }

QDQDevice qdqModelGetDevice(const QDQModel *model) { return model->device; }

size_t qdqModelGetNumInputs(const QDQModel *model) {
  return model->inputs.size();
}

size_t qdqModelGetNumOutputs(const QDQModel *model) {
  return model->outputs.size();
}

const QDQTensorInfo *qdqModelGetInput(const QDQModel *model, size_t index) {
  return index < model->inputs.size() ? &model->inputs[index] : nullptr;
}

const QDQTensorInfo *qdqModelGetOutput(const QDQModel *model, size_t index) {
  return index < model->outputs.size() ? &model->outputs[index] : nullptr;
}

template <typename Memory>
static Error checkMemory(StringRef role, ArrayRef<Port> ports,
                         const Memory *memory, size_t count) {
  if (count != ports.size() || (count != 0 && !memory))
    return makeError("expected {0} {1}s, but got {2}", ports.size(), role,
                     memory ? count : 0);
  for (auto [port, given] : zip_equal(ports, ArrayRef(memory, count)))
    if (size_t size = given.data ? given.byteSize : 0;
        size != port.spec.getByteSize())
      return makeError("expected {0} bytes for {1} '{2}' ({3}), but got {4}",
                       port.spec.getByteSize(), role, port.name, port.spec,
                       size);
  return Error::success();
}

QDQError *qdqModelRun(QDQModel *model, const QDQInput *inputs, size_t numInputs,
                      const QDQOutput *outputs, size_t numOutputs) {
  return guard([&]() -> Error {
    if (!model)
      return makeError("expected a model");
    LoadedModel &loaded = *model->loaded;
    if (Error error =
            checkMemory("input", loaded.getInputs(), inputs, numInputs))
      return error;
    if (Error error =
            checkMemory("output", loaded.getOutputs(), outputs, numOutputs))
      return error;

    for (auto [index, data] : enumerate(model->inputData))
      data = inputs[index].data;
    for (auto [index, data] : enumerate(model->outputData))
      data = outputs[index].data;
    return loaded.runInPlace(model->inputData, model->outputData);
  });
}
