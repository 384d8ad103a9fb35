//===- Job.cpp - Compiling in the C API -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/CAPI/Job.h"

#include "QDQ/Support/Version.h"
#include "Support/Error.h"
#include "runtime/CAPI/Bundle.h"
#include "runtime/CAPI/Support.h"
#include "runtime/Jobs/Key.h"
#include "runtime/Jobs/RunJob.h"

using namespace llvm;
using namespace qdq;

static constexpr StringLiteral kCompilerFile = "libQDQCompiler.so";

Expected<const Compiler &> capi::loadCompiler() {
  Expected<void *> entry = loadFunction(kCompilerFile, "qdqGetCompiler");
  if (!entry)
    return addContext("cannot load the compiler", entry.takeError());
  if (const Compiler *compiler =
          reinterpret_cast<decltype(&qdqGetCompiler)>(*entry)(getVersion()))
    return *compiler;
  return makeError("cannot load the compiler: {0} is not of QDQ {1}",
                   kCompilerFile, getVersion());
}

static std::optional<std::string> readCompilerId() {
  std::optional<std::string> path =
      expectedToOptional(capi::findBesideLibrary(kCompilerFile));
  return path ? readBuildId(*path) : std::nullopt;
}

QDQError *qdqJobCreateFromFile(const char *path, QDQJob **job) {
  return capi::create(job, [&]() -> Expected<std::unique_ptr<QDQJob>> {
    if (!path)
      return makeError("expected the path of a model");
    auto result = std::make_unique<QDQJob>();
    result->job.path = path;
    return result;
  });
}

QDQError *qdqJobCreateFromMemory(const void *data, size_t byteSize,
                                 const char *name, QDQJob **job) {
  return capi::create(job, [&]() -> Expected<std::unique_ptr<QDQJob>> {
    if (!data)
      return makeError("expected a model");
    auto result = std::make_unique<QDQJob>();
    result->job.path = name ? name : "<memory>";
    result->job.contents = StringRef(static_cast<const char *>(data), byteSize);
    return result;
  });
}

void qdqJobDestroy(QDQJob *job) { delete job; }

QDQError *qdqJobAddExternalData(QDQJob *job, const char *location,
                                const void *data, size_t byteSize) {
  return capi::guard([&]() -> Error {
    if (!job || !location || (!data && byteSize != 0))
      return makeError("expected a job, a location and its data");
    if (!job->job.contents)
      return makeError("a model in a file has its external data beside it");
    job->job.externalData[location] = {static_cast<const uint8_t *>(data),
                                       byteSize};
    return Error::success();
  });
}

QDQError *qdqJobSetOption(QDQJob *job, const char *name, const char *value) {
  return capi::guard([&]() -> Error {
    if (!job || !name)
      return makeError("expected a job and the name of an option");
    return job->job.options.set(name, value ? std::optional<StringRef>(value)
                                            : std::nullopt);
  });
}

void qdqJobSetProgressCallback(QDQJob *job, QDQProgressCallback callback,
                               void *context) {
  job->callback = callback;
  job->context = context;
}

QDQError *qdqJobCompile(const QDQJob *job, QDQBundle **bundle) {
  return capi::create(bundle, [&]() -> Expected<std::unique_ptr<QDQBundle>> {
    if (!job)
      return makeError("expected a job");
    auto notify = [&](const JobProgress &state) {
      QDQProgress progress = {state.stage.c_str(), state.done, state.total};
      return job->callback(job->context, &progress) == 0;
    };
    Expected<Compiled> compiled =
        runJob(job->job, {readCompilerId, capi::loadCompiler},
               job->callback ? ProgressCallback(notify) : nullptr);
    if (!compiled)
      return compiled.takeError();
    return std::make_unique<QDQBundle>(std::move(*compiled));
  });
}
