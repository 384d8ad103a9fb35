//===- Driver.cpp - The compiler behind a job -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver/Driver.h"

#include "Driver/Options.h"
#include "Driver/Sources.h"
#include "Driver/Winners.h"
#include "Driver/Workspace.h"
#include "QDQ/Import/Survey.h"
#include "QDQ/Pipelines/ModelFile.h"
#include "QDQ/Pipelines/Report.h"
#include "QDQ/Target/Checkpoint.h"
#include "Support/Error.h"
#include "runtime/Jobs/Key.h"

#include <dlfcn.h>
#include <link.h>

using namespace mlir;
using namespace qdq;

namespace {
class Driver final : public Compiler {
public:
  std::optional<std::string> getBuildId() const override { return buildId; }
  std::vector<std::string> listExternalData(const Job &job) const override;
  bool compile(const Job &job, JobMonitor &monitor,
               Compiled &result) const override;
  std::optional<std::string> survey(const Job &job,
                                    Survey &result) const override;

  std::optional<std::string> buildId;
};
} // namespace

static OnnxExternalData getExternalData(const Job &job) {
  OnnxExternalData data;
  for (const auto &[location, bytes] : job.externalData)
    data[location] = bytes;
  return data;
}

std::vector<std::string> Driver::listExternalData(const Job &job) const {
  // The whole model may be refused where a part of it is not.
  ModelEdits edits;
  edits.outputs = job.options.getAll("outputs");
  std::optional<OnnxModel> model =
      expectedToOptional(OnnxModel::open(job.path, edits));
  return model ? model->getExternalLocations() : std::vector<std::string>();
}

/// Refuses bad options before any time goes into the model.
static llvm::Expected<ImportOptions> checkOptions(const JobOptions &options) {
  if (llvm::Error error = verifyTarget(options.getText("target").value_or("")))
    return error;
  for (StringRef format : options.getAll("report"))
    if (!Report::isFormat(format))
      return makeError("expected a report to be summary, table, json or html, "
                       "but got '{0}'",
                       format);
  ImportOptions shapes;
  if (llvm::Error error =
          addShapes(options.getAll("dim"), options.getAll("shape"), shapes))
    return error;
  return shapes;
}

static LogicalResult compileModel(const Job &job, MLIRContext &context,
                                  Compiled &result) {
  llvm::Expected<ImportOptions> shapes = checkOptions(job.options);
  if (!shapes)
    return emitError(UnknownLoc::get(&context), toString(shapes.takeError()));
  StringRef entry = job.options.getText("entry").value_or("");
  SourceReader reader(*shapes, [&](const Message &message) {
    // A note would pass for a part of the message before it.
    result.messages.push_back({Message::Severity::Warning, message.text});
  });
  ModelEdits edits = getEdits(job.options.getAll("outputs"),
                              job.options.getAll("constant"), reader);
  FailureOr<ModelFile> file =
      job.contents ? ModelFile::parse({*job.contents, job.path}, context,
                                      getExternalData(job), entry, edits)
                   : ModelFile::open(job.path, context, entry, edits);
  if (failed(file) || failed(checkpoint(&context, "importing the model")))
    return failure();

  Report report(file->getNodes());
  report.setTitle(job.path);
  CompileOptions options = getCompileOptions(job.options);
  if (!job.options.getAll("report").empty())
    options.report = &report;
  FailureOr<OwningOpRef<ModuleOp>> module = std::move(*file).load(*shapes);
  if (failed(module) ||
      failed(applyLossyOptions(**module, job.options, options.report)))
    return failure();
  FailureOr<Bundle> bundle = compileWithWinners(**module, options, job.options);
  if (failed(bundle))
    return failure();

  result.bundle = std::move(*bundle);
  for (const std::string &format : job.options.getAll("report")) {
    llvm::raw_string_ostream os(result.reports[format] = "");
    report.print(os, format);
  }
  return success();
}

bool Driver::compile(const Job &job, JobMonitor &monitor,
                     Compiled &result) const {
  Workspace workspace(job.options.getCount("compile-threads").value_or(0));
  workspace.getContext().getDiagEngine().registerHandler(
      [&](Diagnostic &diagnostic) {
        appendMessages(diagnostic, result.messages);
      });
  workspace.watch([&](JobProgress progress) {
    monitor.setProgress(std::move(progress));
    return !monitor.isCancelled;
  });
  return succeeded(compileModel(job, workspace.getContext(), result));
}

static std::vector<Survey::Size> convert(ArrayRef<OnnxDimension> dimensions) {
  std::vector<Survey::Size> sizes;
  for (const OnnxDimension &dimension : dimensions)
    sizes.push_back({dimension.size, dimension.symbol});
  return sizes;
}

std::optional<std::string> Driver::survey(const Job &job,
                                          Survey &result) const {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  llvm::Expected<OnnxSurvey> found = surveyOnnxModel(
      {job.contents.value_or(""), job.path}, getExternalData(job), context);
  if (!found)
    return toString(found.takeError());
  result.refusals = std::move(found->refusals);
  for (const SurveyedValue &value : found->values) {
    result.values.push_back({value.name, convert(value.shape)});
    if (value.elements)
      result.values.back().elements = convert(*value.elements);
  }
  return std::nullopt;
}

/// The program or the library that this code is in.
static std::string findOwnFile() {
  Dl_info info;
  void *map = nullptr;
  if (!dladdr1(reinterpret_cast<void *>(&findOwnFile), &info, &map,
               RTLD_DL_LINKMAP))
    return "";
  StringRef name = static_cast<link_map *>(map)->l_name;
  return name.empty() ? "/proc/self/exe" : name.str();
}

const Compiler &qdq::getCompiler() {
  static const Driver kDriver = [] {
    Driver driver;
    driver.buildId = readBuildId(findOwnFile());
    return driver;
  }();
  return kDriver;
}

CompilerSource qdq::getLinkedCompiler() {
  return {[] { return getCompiler().getBuildId(); },
          []() -> llvm::Expected<const Compiler &> { return getCompiler(); }};
}
