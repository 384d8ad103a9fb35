//===- Module.cpp - The extension module qdq._native ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <atomic>
#include <cstring>
#include <pthread.h>
#include <unistd.h>

using namespace qdq::python;

/// It rises only under the GIL, and falls without it.
static std::atomic<int> runtimeCalls = 0;
static std::atomic<bool> usesGpu = false, lostGpu = false;

RuntimeCall::RuntimeCall() {
  ++runtimeCalls;
  thread = PyEval_SaveThread();
}

RuntimeCall::~RuntimeCall() {
  --runtimeCalls;
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    // The interpreter is ending, and this is a daemon thread. Before 3.14,
    // Python unwinds it with `pthread_exit`, which from a destructor aborts the
    // process. So it waits for the end instead, as it would in later versions.
    while (true)
      pause();
  }
}

static void beforeFork() {
  // A fork from outside Python could wait forever, as new calls keep starting.
  while (runtimeCalls != 0 && PyGILState_Check())
    usleep(100);
}

static void afterForkInChild() {
  runtimeCalls = 0;
  lostGpu = usesGpu.load();
}

void qdq::python::noteGpuInUse() { usesGpu = true; }
bool qdq::python::isGpuLost() { return lostGpu; }

void qdq::python::checkGpuIsUsable() {
  if (lostGpu)
    throw Error("HIP does not work in a process that was forked after a GPU "
                "was opened; use multiprocessing's start method 'spawn', to "
                "which a session can be passed");
}

Bytes::Bytes(nb::handle object, int flags) {
  if (PyObject_GetBuffer(object.ptr(), &view, flags) != 0)
    throw nb::python_error();
}

/// A message may quote a path, which need not be UTF-8.
template <typename Exception>
static void translate(const std::exception_ptr &thrown, void *type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Exception &error) {
    const char *text = error.what();
    nb::object message = nb::steal(
        PyUnicode_DecodeUTF8(text, std::strlen(text), "backslashreplace"));
    PyErr_SetObject(static_cast<PyObject *>(type), message.ptr());
  }
}

NB_MODULE(_native, module) {
  // A daemon thread may still hold a session when the interpreter ends.
  nb::set_leak_warnings(false);
  pthread_atfork(beforeFork, nullptr, afterForkInChild);

  // The later translator is asked first.
  nb::module_ errors = nb::module_::import_("qdq._errors");
  nb::register_exception_translator(
      translate<Error>, nb::object(errors.attr("Error")).release().ptr());
  nb::register_exception_translator(
      translate<InputError>,
      nb::object(errors.attr("InputError")).release().ptr());

  module.attr("version") = QDQ_VERSION;
  bindDevices(module);
  bindBundles(module);
  bindBuffers(module);
  bindModels(module);
}
