//===- RunJob.cpp - From a model to a bundle, through the cache -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Jobs/RunJob.h"

#include "Support/Error.h"
#include "Support/Files.h"
#include "Support/ModelPaths.h"
#include "runtime/Jobs/Cache.h"
#include "runtime/Jobs/Key.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

#include <future>

using namespace llvm;
using namespace qdq;

char CompileError::ID;

void CompileError::log(raw_ostream &os) const {
  os << join(describe(messages, Message::Severity::Error), "\n");
}

static Error makeCancellation() {
  return makeError("the compile was cancelled");
}

namespace {
/// One job on its way through the cache.
///
/// A key covers the model's external data, but only the compiler can parse a
/// model to find those files. So a model that has any gets a second entry,
/// under the hash of its own file, which lists them.
class CachedJob {
public:
  CachedJob(const Job &job, const Cache &cache, JobMonitor &monitor)
      : job(job), cache(cache), monitor(monitor) {}

  Expected<Compiled> run(const CompilerSource &source);

private:
  KeyBuilder startKey() const {
    return KeyBuilder([this] { return monitor.isCancelled.load(); });
  }
  Expected<std::string> hashModel() const;
  std::string hashExternalFiles(ArrayRef<std::string> locations) const;
  std::vector<std::string> readLocations(StringRef modelHash) const;

  const Job &job;
  const Cache &cache;
  JobMonitor &monitor;
};
} // namespace

static Expected<Compiled> compile(const Job &job, const Compiler &compiler,
                                  JobMonitor &monitor) {
  Compiled result;
  if (monitor.isCancelled || !compiler.compile(job, monitor, result))
    return make_error<CompileError>(std::move(result.messages));
  return result;
}

Expected<std::string> CachedJob::hashModel() const {
  std::unique_ptr<MemoryBuffer> file;
  if (!job.contents)
    if (Error error = readFile(job.path).moveInto(file))
      return error;
  StringRef contents = file ? file->getBuffer() : *job.contents;
  KeyBuilder key = startKey();
  // MLIR's ops go by their file and line, in messages and in the plan.
  // A report has the path as its title.
  bool usesPath =
      !isOnnxModel(job.path, contents) || !job.options.getAll("report").empty();
  key.add(usesPath ? "at " + job.path : "");
  key.add(contents);
  for (const auto &[location, bytes] : job.externalData)
    key.add(location).add(toStringRef(bytes));
  // Only the compiler knows at which `=` an input's name ends.
  for (StringRef rest : job.options.getAll("constant"))
    while (!(rest = rest.split('=').second).empty())
      if (sys::fs::is_regular_file(rest))
        if (auto source = expectedToOptional(readFile(rest)))
          key.add(rest).add((*source)->getBuffer());
  return key.finish();
}

std::string
CachedJob::hashExternalFiles(ArrayRef<std::string> locations) const {
  KeyBuilder key = startKey();
  SmallString<128> model(job.path);
  (void)sys::fs::make_absolute(model);
  for (const std::string &location : locations) {
    // The file of a tensor that no node reads need not exist.
    auto path = expectedToOptional(locateExternalData(location, model));
    auto file = path ? expectedToOptional(readFile(*path)) : std::nullopt;
    key.add(location).add(file ? "present" : "absent");
    if (file)
      key.add((*file)->getBuffer());
  }
  return key.finish();
}

/// A list that is wrong or lost leads to a key that no bundle has.
std::vector<std::string> CachedJob::readLocations(StringRef modelHash) const {
  std::vector<std::string> locations;
  if (std::optional<Blob> list = cache.read(modelHash))
    for (StringRef location : split(toStringRef(list->getBytes()), '\0'))
      locations.push_back(location.str());
  return locations;
}

Expected<Compiled> CachedJob::run(const CompilerSource &source) {
  Expected<std::string> modelHash = hashModel();
  if (!modelHash)
    return modelHash.takeError();
  std::vector<std::string> locations;
  if (!job.contents)
    locations = readLocations(*modelHash);
  std::string filesHash = hashExternalFiles(locations);
  std::string winners = cache.readWinners(job.options);
  auto getKey = [&](StringRef buildId) {
    KeyBuilder key;
    return key.add(buildId)
        .add(job.options)
        .add(*modelHash)
        .add(filesHash)
        .add(winners)
        .finish();
  };
  if (monitor.isCancelled)
    return makeCancellation();
  if (std::optional<std::string> buildId = source.getBuildId())
    if (std::optional<Compiled> found = cache.find(getKey(*buildId)))
      return std::move(*found);

  Expected<const Compiler &> compiler = source.load();
  if (!compiler)
    return compiler.takeError();
  if (!job.contents) {
    std::vector<std::string> listed = compiler->listExternalData(job);
    if (std::exchange(locations, listed) != listed)
      filesHash = hashExternalFiles(locations);
  }
  Expected<Compiled> result = compile(job, *compiler, monitor);
  std::optional<std::string> buildId = compiler->getBuildId();
  if (!result || !buildId)
    return result;

  monitor.setProgress({"writing to the cache"});
  // If a file has changed meanwhile, the bundle may be of either version.
  if (!job.contents && (expectedToOptional(hashModel()) != *modelHash ||
                        hashExternalFiles(locations) != filesHash))
    return result;
  if (monitor.isCancelled || cache.readWinners(job.options) != winners)
    return result;
  if (!locations.empty())
    consumeError(cache.write(*modelHash,
                             StringRef(join(locations, StringRef("\0", 1)))));
  cache.keep(getKey(*buildId), *result);
  return result;
}

static Expected<Compiled> compileForOne(const Job &job,
                                        const std::optional<Cache> &cache,
                                        const CompilerSource &source,
                                        JobMonitor &monitor) {
  // Tuning has to see the device, which is no part of a key.
  if (cache && job.options.getSwitch("tune") != true)
    return CachedJob(job, *cache, monitor).run(source);
  Expected<const Compiler &> compiler = source.load();
  if (!compiler)
    return compiler.takeError();
  return compile(job, *compiler, monitor);
}

/// Each target has its own entry in the cache.
static Expected<Compiled> compileForEach(Job job,
                                         const std::optional<Cache> &cache,
                                         const CompilerSource &source,
                                         JobMonitor &monitor) {
  std::string targets = job.options.getText("target")->str();
  if (!job.options.getAll("report").empty())
    return makeError("expected one target to report on, but got {0}", targets);
  Compiled all;
  all.isFromCache = true;
  std::vector<Bundle> bundles;
  StringSet<> seenTargets, seenMessages;
  for (StringRef target : split(targets, ',')) {
    cantFail(job.options.set("target", target.trim()));
    Expected<Compiled> one = compileForOne(job, cache, source, monitor);
    if (!one)
      return one;
    all.isFromCache &= one->isFromCache;
    for (const Message &message : one->messages)
      if (seenMessages.insert(message.position + message.text).second)
        all.messages.push_back(message);
    // `cpu` may turn out to be a set that is named too.
    if (seenTargets.insert(one->bundle.target).second)
      bundles.push_back(std::move(one->bundle));
  }
  if (Error error = Bundle::join(bundles).moveInto(all.bundle))
    return error;
  return all;
}

static Expected<Compiled> work(Job job, const CompilerSource &source,
                               JobMonitor &monitor) {
  if (job.options.getText("target").value_or("").empty())
    return makeError("expected the option 'target', such as gfx942 or cpu");
  Expected<std::optional<Cache>> cache = Cache::open(job.options);
  if (!cache)
    return cache.takeError();

  // A pipe can be read only once.
  std::unique_ptr<MemoryBuffer> piped;
  if (!job.contents && (job.path == "-" || isPipeOrDevice(job.path))) {
    if (Error error = readFileOrStdin(job.path).moveInto(piped))
      return error;
    job.path = piped->getBufferIdentifier();
    job.contents = piped->getBuffer();
  }
  return job.options.getText("target")->contains(',')
             ? compileForEach(job, *cache, source, monitor)
             : compileForOne(job, *cache, source, monitor);
}

Expected<Compiled> qdq::runJob(const Job &job, const CompilerSource &source,
                               ProgressCallback onProgress) {
  JobMonitor monitor;
  if (!onProgress)
    return work(job, source, monitor);

  // If no thread can be started, this defers the work to `get`.
  std::future<Expected<Compiled>> future =
      std::async(std::launch::async | std::launch::deferred,
                 [&] { return work(job, source, monitor); });
  do
    monitor.isCancelled = !onProgress(monitor.getProgress());
  while (!monitor.isCancelled && future.wait_for(std::chrono::milliseconds(
                                     50)) == std::future_status::timeout);
  Expected<Compiled> result = future.get();
  if (!monitor.isCancelled)
    return result;
  consumeError(result.takeError());
  return makeCancellation();
}
