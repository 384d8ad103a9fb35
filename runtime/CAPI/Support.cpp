//===- Support.cpp - What the C API's functions share ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/CAPI/Support.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"

#include <climits>
#include <dlfcn.h>

using namespace llvm;
using namespace qdq;

static_assert(QDQTypeI8 == unsigned(ElementType::I8) &&
                  QDQTypeF4E2M1FN == unsigned(ElementType::F4E2M1FN) &&
                  QDQTypeF64 + 1 == kNumElementTypes,
              "QDQElementType must mirror ElementType");

struct QDQError {
  std::string message;
};

const char *qdqErrorGetMessage(const QDQError *error) {
  return error->message.c_str();
}

void qdqErrorDestroy(QDQError *error) { delete error; }

QDQError *capi::guard(function_ref<Error()> body) {
  try {
    Error error = body();
    return error ? new QDQError{toString(std::move(error))} : nullptr;
  } catch (const std::bad_alloc &) {
    return new QDQError{"out of memory"};
  }
}

Expected<std::string> capi::findBesideLibrary(StringRef name) {
  Dl_info info;
  void *self = nullptr;
  char folder[PATH_MAX];
  if (dladdr1(reinterpret_cast<void *>(&findBesideLibrary), &info, &self,
              RTLD_DL_LINKMAP) == 0 ||
      dlinfo(self, RTLD_DI_ORIGIN, folder) != 0)
    return makeError("cannot find the folder of libQDQ.so");
  return (Twine(folder) + "/" + name).str();
}

Expected<void *> capi::loadFunction(StringRef name, const char *function) {
  Expected<std::string> path = findBesideLibrary(name);
  if (!path)
    return path.takeError();
  void *library = dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
  if (void *entry = library ? dlsym(library, function) : nullptr)
    return entry;
  return makeError("{0}", dlerror());
}

void capi::setSpec(QDQTensorInfo &info, const TensorSpec &spec) {
  info.elementType = QDQElementType(spec.elementType);
  info.elementTypeName = getName(spec.elementType).data();
  info.rank = spec.shape.size();
  info.shape = spec.shape.data();
  // A run that failed may leave a shape that is too large to have a size.
  bool isSized = all_of(spec.shape, [](int64_t size) { return size >= 0; }) &&
                 !errorToBool(spec.verify());
  info.byteSize = isSized ? spec.getByteSize() : 0;
}

capi::Signature::Signature(const BundlePlan &plan) {
  auto describe = [&](const Port &port) {
    std::vector<const char *> &names = dimensionNames.emplace_back();
    for (unsigned axis = 0; axis < port.spec.shape.size(); ++axis) {
      Amount size = port.getDimension(axis);
      names.push_back(size.isFixed() ? nullptr : plan.getName(size).data());
    }
    QDQTensorInfo info = {port.name.c_str()};
    setSpec(info, port.spec);
    info.dimensionNames = names.data();
    return info;
  };
  transform(plan.inputs, std::back_inserter(inputs), describe);
  transform(plan.outputs, std::back_inserter(outputs), describe);
  for (StatePair state : plan.states)
    inputs[state.input].isState = outputs[state.output].isState = 1;
}
