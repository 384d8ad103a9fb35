//===- Bundles.cpp - Compiles, reads and writes bundles -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

using namespace qdq::python;

using Job = Owner<QDQJob, qdqJobDestroy>;
using Options = std::vector<std::pair<nb::bytes, std::optional<nb::bytes>>>;

namespace {
/// Calls Python while the compiler works. That runs the handlers of signals
/// too, so Ctrl-C arrives here as an exception, which cancels the job.
struct Watcher {
  nb::callable onProgress;
  std::exception_ptr failure;

  static int notify(void *context, const QDQProgress *progress) {
    auto &self = *static_cast<Watcher *>(context);
    nb::gil_scoped_acquire gil;
    try {
      self.onProgress(progress->stage, progress->done, progress->total);
      return 0;
    } catch (const std::exception &) {
      self.failure = std::current_exception();
      return 1;
    }
  }
};
} // namespace

static Bundle compile(const Job &job, const Options &options,
                      nb::callable onProgress) {
  for (const auto &[name, value] : options)
    check(qdqJobSetOption(job.get(), name.c_str(),
                          value ? value->c_str() : nullptr));
  Watcher watcher{std::move(onProgress)};
  qdqJobSetProgressCallback(job.get(), Watcher::notify, &watcher);

  QDQBundle *handle;
  QDQError *error;
  {
    nb::gil_scoped_release release;
    error = qdqJobCompile(job.get(), &handle);
  }
  Bundle bundle{{handle, {}}};
  if (watcher.failure) {
    qdqErrorDestroy(error);
    std::rethrow_exception(watcher.failure);
  }
  check(error);
  return bundle;
}

static Bundle compileFile(const nb::bytes &path, const Options &options,
                          nb::callable onProgress) {
  QDQJob *job;
  check(qdqJobCreateFromFile(path.c_str(), &job));
  return compile(Job(job), options, std::move(onProgress));
}

static Bundle compileMemory(const nb::bytes &model, const Options &options,
                            nb::callable onProgress) {
  QDQJob *job;
  check(qdqJobCreateFromMemory(model.data(), model.size(), nullptr, &job));
  return compile(Job(job), options, std::move(onProgress));
}

static Bundle readBundle(const nb::bytes &folder) {
  const char *path = folder.c_str();
  RuntimeCall call;
  QDQBundle *handle;
  check(qdqBundleRead(path, &handle));
  return {{handle, {}}};
}

static void writeBundle(const Bundle &bundle, const nb::bytes &folder) {
  const char *path = folder.c_str();
  RuntimeCall call;
  check(qdqBundleWrite(bundle.handle.get(), path));
}

static nb::bytes pack(const Bundle &bundle) {
  size_t size = qdqBundleGetPackedSize(bundle.handle.get());
  nb::bytes packed(nullptr, size);
  void *data = PyBytes_AsString(packed.ptr());
  {
    RuntimeCall call;
    check(qdqBundlePack(bundle.handle.get(), data, size));
  }
  return packed;
}

static Bundle unpack(nb::handle packed) {
  Bytes bytes(packed);
  RuntimeCall call;
  QDQBundle *handle;
  check(qdqBundleUnpack(bytes.data(), bytes.size(), &handle));
  return {{handle, {}}};
}

static Bundle selectPart(const Bundle &bundle, const nb::bytes &target) {
  const char *name = target.c_str();
  RuntimeCall call;
  QDQBundle *handle;
  check(qdqBundleSelect(bundle.handle.get(), name, &handle));
  return {{handle, {}}};
}

static nb::list getWarnings(const Bundle &bundle) {
  nb::list warnings;
  while (const char *text =
             qdqBundleGetWarning(bundle.handle.get(), warnings.size()))
    warnings.append(nb::bytes(text));
  return warnings;
}

void qdq::python::bindBundles(nb::module_ &module) {
  nb::class_<Bundle>(module, "Bundle")
      .def_static("compile_file", compileFile)
      .def_static("compile_memory", compileMemory)
      .def_static("read", readBundle)
      .def_static("unpack", unpack)
      .def("write", writeBundle)
      .def("pack", pack)
      .def("select", selectPart)
      .def("get_report",
           [](const Bundle &self, const char *format) {
             return qdqBundleGetReport(self.handle.get(), format);
           })
      .def_prop_ro("warnings", getWarnings)
      .def_prop_ro("target",
                   [](const Bundle &self) {
                     return qdqBundleGetTarget(self.handle.get());
                   })
      .def_prop_ro("is_from_cache", [](const Bundle &self) -> bool {
        return qdqBundleIsFromCache(self.handle.get());
      });
}
