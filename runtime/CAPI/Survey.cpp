//===- Survey.cpp - Which nodes of a model QDQ takes, for C ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "runtime/CAPI/Job.h"
#include "runtime/CAPI/Support.h"

#include <deque>

using namespace llvm;
using namespace qdq;

struct QDQSurvey {
  /// Makes `values` from `found`.
  void describeValues();

  Survey found;
  std::vector<QDQSurveyedValue> values;
  /// What `values` point to.
  std::deque<std::vector<QDQSize>> sizes;
};

void QDQSurvey::describeValues() {
  auto describe = [&](ArrayRef<Survey::Size> given) {
    std::vector<QDQSize> &list = sizes.emplace_back();
    for (const Survey::Size &size : given)
      list.push_back(size.number ? QDQSize{*size.number, nullptr}
                                 : QDQSize{-1, size.formula.c_str()});
    return list.data();
  };
  for (const Survey::Value &value : found.values) {
    ArrayRef<Survey::Size> elements;
    if (value.elements)
      elements = *value.elements;
    values.push_back({value.name.c_str(), value.shape.size(),
                      describe(value.shape), value.elements.has_value(),
                      elements.size(), describe(elements)});
  }
}

QDQError *qdqJobSurvey(const QDQJob *job, QDQSurvey **survey) {
  return capi::create(survey, [&]() -> Expected<std::unique_ptr<QDQSurvey>> {
    if (!job || !job->job.contents)
      return makeError("expected a job whose model is in memory");
    Expected<const Compiler &> compiler = capi::loadCompiler();
    if (!compiler)
      return compiler.takeError();
    auto result = std::make_unique<QDQSurvey>();
    if (std::optional<std::string> failure =
            compiler->survey(job->job, result->found))
      return makeError("{0}", *failure);
    result->describeValues();
    return result;
  });
}

void qdqSurveyDestroy(QDQSurvey *survey) { delete survey; }

size_t qdqSurveyGetNumNodes(const QDQSurvey *survey) {
  return survey->found.refusals.size();
}

const char *qdqSurveyGetRefusal(const QDQSurvey *survey, size_t node) {
  ArrayRef<std::string> refusals = survey->found.refusals;
  return node < refusals.size() && !refusals[node].empty()
             ? refusals[node].c_str()
             : nullptr;
}

size_t qdqSurveyGetNumValues(const QDQSurvey *survey) {
  return survey->values.size();
}

const QDQSurveyedValue *qdqSurveyGetValue(const QDQSurvey *survey,
                                          size_t index) {
  return index < survey->values.size() ? &survey->values[index] : nullptr;
}
