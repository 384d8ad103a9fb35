//===- Model.cpp - Models in the C API ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "runtime/CAPI/Support.h"

using namespace llvm;
using namespace qdq;

static Expected<Bundle> readBundle(const char *folder) {
  if (!folder)
    return makeError("expected a folder");
  return Bundle::read(folder);
}

Expected<std::unique_ptr<QDQModel>>
capi::loadModel(const QDQDeviceHandle &device, const Bundle &bundle) {
  auto result = std::make_unique<QDQModel>();
  result->device = device;
  if (Error error = Model::load(device.device, bundle).moveInto(result->model))
    return error;
  result->signature =
      std::make_shared<capi::Signature>(result->model->getPlan());
  return result;
}

QDQError *qdqModelLoad(const char *folder, QDQDevice device, QDQModel **model) {
  return qdqModelLoadWithThreads(folder, device, /*threads=*/0, model);
}

QDQError *qdqModelLoadWithThreads(const char *folder, QDQDevice device,
                                  unsigned threads, QDQModel **model) {
  return capi::create(model, [&]() -> Expected<std::unique_ptr<QDQModel>> {
    Expected<Bundle> bundle = readBundle(folder);
    if (!bundle)
      return bundle.takeError();
    Expected<QDQDeviceHandle> handle =
        capi::openDevice(device, bundle->target, /*gpu=*/-1, threads);
    if (!handle)
      return handle.takeError();
    // Its first `qdqModelRun` is then like any other.
    Expected<std::unique_ptr<QDQModel>> result =
        capi::loadModel(*handle, *bundle);
    if (result)
      if (Error error =
              capi::createSession(**result).moveInto((*result)->ownSession))
        return error;
    return result;
  });
}

QDQError *qdqModelLoadOnDevice(const char *folder,
                               const QDQDeviceHandle *device,
                               QDQModel **model) {
  return capi::create(model, [&]() -> Expected<std::unique_ptr<QDQModel>> {
    if (!device)
      return makeError("expected a device");
    Expected<Bundle> bundle = readBundle(folder);
    if (!bundle)
      return bundle.takeError();
    return capi::loadModel(*device, *bundle);
  });
}

void qdqModelDestroy(QDQModel *model) { delete model; }

QDQDevice qdqModelGetDevice(const QDQModel *model) {
  return qdqDeviceGetKind(&model->device);
}

const QDQDeviceHandle *qdqModelGetDeviceHandle(const QDQModel *model) {
  return &model->device;
}

size_t qdqModelGetNumInputs(const QDQModel *model) {
  return model->signature->inputs.size();
}

size_t qdqModelGetNumOutputs(const QDQModel *model) {
  return model->signature->outputs.size();
}

const QDQTensorInfo *qdqModelGetInput(const QDQModel *model, size_t index) {
  return index < qdqModelGetNumInputs(model) ? &model->signature->inputs[index]
                                             : nullptr;
}

const QDQTensorInfo *qdqModelGetOutput(const QDQModel *model, size_t index) {
  return index < qdqModelGetNumOutputs(model)
             ? &model->signature->outputs[index]
             : nullptr;
}

int qdqModelGetStateOutput(const QDQModel *model, size_t input) {
  for (StatePair state : model->model->getPlan().states)
    if (state.input == input)
      return state.output;
  return -1;
}

void qdqModelSetSeed(const QDQModel *model, uint64_t seed) {
  model->model->setSeed(seed);
}
