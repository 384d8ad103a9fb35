//===- CachedModule.cpp - Looks a loaded module up in the cache -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver/Driver.h"
#include "Driver/Options.h"
#include "Driver/Winners.h"
#include "Driver/Workspace.h"
#include "runtime/Jobs/Cache.h"
#include "runtime/Jobs/Key.h"

#include "mlir/Bytecode/BytecodeWriter.h"

using namespace mlir;
using namespace qdq;

namespace {
class KeyStream final : public raw_ostream {
public:
  explicit KeyStream(KeyBuilder &key) : key(key) {}
  ~KeyStream() override { flush(); }

private:
  void write_impl(const char *data, size_t size) override {
    key.add(StringRef(data, size));
    position += size;
  }
  uint64_t current_pos() const override { return position; }

  KeyBuilder &key;
  uint64_t position = 0;
};
} // namespace

static std::optional<std::string>
getKey(ModuleOp module, const JobOptions &options, StringRef winners) {
  std::optional<std::string> buildId = getCompiler().getBuildId();
  if (!buildId)
    return std::nullopt;
  KeyBuilder key;
  key.add("module").add(*buildId).add(options).add(winners);
  if (KeyStream os(key); failed(writeBytecodeToFile(module, os)))
    return std::nullopt;
  return key.finish();
}

llvm::Expected<Compiled> qdq::compileThroughCache(ModuleOp module,
                                                  const JobOptions &options,
                                                  Report *report) {
  std::optional<Cache> cache;
  if (llvm::Error error = Cache::open(options).moveInto(cache))
    return error;
  std::string winners = cache ? cache->readWinners(options) : "";
  std::optional<std::string> key;
  if (cache && !report && options.getSwitch("tune") != true)
    key = getKey(module, options, winners);
  if (std::optional<Compiled> found = key ? cache->find(*key) : std::nullopt)
    return std::move(*found);

  Compiled result;
  ScopedDiagnosticHandler handler(module.getContext(),
                                  [&](Diagnostic &diagnostic) {
                                    appendMessages(diagnostic, result.messages);
                                  });
  CompileOptions settings = getCompileOptions(options);
  settings.report = report;
  FailureOr<Bundle> bundle = compileWithWinners(module, settings, options);
  if (failed(bundle))
    return llvm::make_error<CompileError>(std::move(result.messages));
  result.bundle = std::move(*bundle);
  if (key && cache->readWinners(options) == winners)
    cache->keep(*key, result);
  return result;
}
