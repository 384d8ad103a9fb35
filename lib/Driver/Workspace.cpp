//===- Workspace.cpp - A context with threads of its own ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver/Workspace.h"

#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Pipelines/Registration.h"
#include "QDQ/Target/Checkpoint.h"
#include "runtime/Devices/Cores.h"

using namespace mlir;
using namespace qdq;

static llvm::ThreadPoolStrategy chooseThreads(unsigned threads) {
  if (threads == 0)
    threads = runtime::limitToCpuQuota(
        llvm::hardware_concurrency().compute_thread_count());
  return llvm::hardware_concurrency(threads);
}

Workspace::Workspace(unsigned threads)
    : pool(chooseThreads(threads)), context(MLIRContext::Threading::DISABLED) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  if (pool.getMaxConcurrency() > 1)
    context.setThreadPool(pool);
}

void Workspace::watch(std::function<bool(JobProgress)> onProgress) {
  context.registerActionHandler([onProgress = std::move(onProgress)](
                                    function_ref<void()> transform,
                                    const tracing::Action &action) {
    const auto *point = dyn_cast<CheckpointAction>(&action);
    if (!point || onProgress({point->stage.str(), point->done, point->total}))
      transform();
  });
}

static Message::Severity convert(DiagnosticSeverity severity) {
  if (severity == DiagnosticSeverity::Error)
    return Message::Severity::Error;
  return severity == DiagnosticSeverity::Warning ? Message::Severity::Warning
                                                 : Message::Severity::Note;
}

void qdq::appendMessages(const Diagnostic &diagnostic,
                         std::vector<Message> &messages) {
  Message message{convert(diagnostic.getSeverity()), diagnostic.str()};
  Location loc = diagnostic.getLocation();
  if (loc->findInstanceOf<NameLoc>())
    message.text.insert(0, describeLocation(loc) + ": ");
  else if (loc->findInstanceOf<FileLineColLoc>())
    message.position = describeLocation(loc);
  messages.push_back(std::move(message));
  for (const Diagnostic &note : diagnostic.getNotes())
    appendMessages(note, messages);
}
