//===- Model.cpp - A bundle on a device -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Model.h"

#include "runtime/Devices/Stream.h"

using namespace qdq;
using namespace llvm;

Model::Model(std::shared_ptr<Device> device, const Bundle &bundle)
    : device(std::move(device)), plan(bundle),
      weightsSize(bundle.weights.size()) {
  plan.addDefaultProgram();
}

Model::~Model() = default;

Expected<std::shared_ptr<const Model>>
Model::load(std::shared_ptr<Device> device, const Bundle &bundle) {
  if (!bundle.parts.empty()) {
    Expected<Bundle> part = bundle.select(device->getTarget());
    if (!part)
      return part.takeError();
    return load(std::move(device), *part);
  }
  if (Error error = bundle.verify())
    return error;
  std::shared_ptr<Model> model(new Model(device, bundle));
  if (Error error = device->loadCode(bundle).moveInto(model->code))
    return error;
  for (const Launch &launch : bundle.launches)
    if (Error error = model->code->getKernel(launch.kernel)
                          .moveInto(model->kernels.emplace_back()))
      return error;
  if (Error error =
          device->loadWeights(bundle.weights).moveInto(model->weights))
    return error;
  if (device->getKind() != DeviceKind::Hip)
    model->sharedWeights = bundle.weights;
  return model;
}
