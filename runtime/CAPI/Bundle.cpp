//===- Bundle.cpp - Bundles in the C API ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/CAPI/Bundle.h"

#include "Support/Error.h"
#include "runtime/CAPI/Support.h"

using namespace llvm;
using namespace qdq;

QDQBundle::QDQBundle(Compiled result)
    : compiled(std::move(result)),
      warnings(describe(compiled.messages, Message::Severity::Warning)) {}

const Packed &QDQBundle::getPacked() const {
  std::call_once(isPacked, [&] { packed.emplace(compiled); });
  return *packed;
}

QDQError *qdqBundleRead(const char *folder, QDQBundle **bundle) {
  return capi::create(bundle, [&]() -> Expected<std::unique_ptr<QDQBundle>> {
    if (!folder)
      return makeError("expected a folder");
    Compiled compiled;
    if (Error error = Bundle::read(folder).moveInto(compiled.bundle))
      return error;
    return std::make_unique<QDQBundle>(std::move(compiled));
  });
}

QDQError *qdqBundleWrite(const QDQBundle *bundle, const char *folder) {
  return capi::guard([&]() -> Error {
    if (!bundle || !folder)
      return makeError("expected a bundle and a folder");
    if (Error error = bundle->compiled.bundle.weights.checkUnchanged())
      return error;
    return bundle->compiled.bundle.write(folder);
  });
}

void qdqBundleDestroy(QDQBundle *bundle) { delete bundle; }

size_t qdqBundleGetPackedSize(const QDQBundle *bundle) {
  size_t size = 0;
  // `qdqBundlePack` meets the same failure, and reports it.
  qdqErrorDestroy(capi::guard([&]() -> Error {
    if (Error error = bundle->compiled.bundle.weights.checkUnchanged())
      return error;
    size = bundle->getPacked().size();
    return Error::success();
  }));
  return size;
}

QDQError *qdqBundlePack(const QDQBundle *bundle, void *data, size_t byteSize) {
  return capi::guard([&]() -> Error {
    if (!bundle || !data)
      return makeError("expected a bundle, and memory to pack it into");
    if (Error error = bundle->compiled.bundle.weights.checkUnchanged())
      return error;
    const Packed &packed = bundle->getPacked();
    if (byteSize != packed.size())
      return makeError("expected {0} bytes for the packed bundle, but got {1}",
                       packed.size(), byteSize);
    auto *next = static_cast<char *>(data);
    for (StringRef piece : packed.getPieces())
      next = copy(piece, next);
    return Error::success();
  });
}

QDQError *qdqBundleUnpack(const void *data, size_t byteSize,
                          QDQBundle **bundle) {
  return capi::create(bundle, [&]() -> Expected<std::unique_ptr<QDQBundle>> {
    if (!data)
      return makeError("expected a packed bundle");
    MutableArrayRef<uint8_t> bytes;
    Expected<Blob> packed = Blob::allocate(byteSize, bytes);
    if (!packed)
      return packed.takeError();
    std::copy_n(static_cast<const uint8_t *>(data), byteSize, bytes.data());
    Expected<Compiled> compiled = unpack(*packed);
    if (!compiled)
      return compiled.takeError();
    return std::make_unique<QDQBundle>(std::move(*compiled));
  });
}

const char *qdqBundleGetTarget(const QDQBundle *bundle) {
  return bundle->compiled.bundle.target.c_str();
}

QDQError *qdqBundleSelect(const QDQBundle *bundle, const char *target,
                          QDQBundle **part) {
  return capi::create(part, [&]() -> Expected<std::unique_ptr<QDQBundle>> {
    if (!bundle || !target)
      return makeError("expected a bundle and a target");
    Compiled compiled = bundle->compiled;
    if (Error error =
            bundle->compiled.bundle.select(target).moveInto(compiled.bundle))
      return error;
    return std::make_unique<QDQBundle>(std::move(compiled));
  });
}

int qdqBundleIsFromCache(const QDQBundle *bundle) {
  return bundle->compiled.isFromCache;
}

size_t qdqBundleGetNumWarnings(const QDQBundle *bundle) {
  return bundle->warnings.size();
}

const char *qdqBundleGetWarning(const QDQBundle *bundle, size_t index) {
  return index < bundle->warnings.size() ? bundle->warnings[index].c_str()
                                         : nullptr;
}

const char *qdqBundleGetReport(const QDQBundle *bundle, const char *format) {
  auto report = bundle->compiled.reports.find(format ? format : "");
  return report == bundle->compiled.reports.end() ? nullptr
                                                  : report->second.c_str();
}

QDQError *qdqModelLoadBundle(const QDQBundle *bundle,
                             const QDQDeviceHandle *device, QDQModel **model) {
  return capi::create(model, [&]() -> Expected<std::unique_ptr<QDQModel>> {
    if (!bundle || !device)
      return makeError("expected a bundle and a device");
    return capi::loadModel(*device, bundle->compiled.bundle);
  });
}
