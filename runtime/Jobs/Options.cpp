//===- Options.cpp - The options of a compile, by name --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Jobs/Options.h"

#include "Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;
using namespace qdq;

namespace {
enum class Kind { Text, OptionalText, Precision, List, Switch, Count };

struct Option {
  StringLiteral name;
  Kind kind;
  /// Whether the bundle, its warnings or its reports may depend on it.
  bool isRelevant = true;
};
} // namespace

static constexpr Option kOptions[] = {
    {"target", Kind::Text},
    {"entry", Kind::Text},
    {"outputs", Kind::List},
    {"constant", Kind::List},
    {"dim", Kind::List},
    {"shape", Kind::List},
    {"state", Kind::List},
    {"qdq-strip", Kind::OptionalText},
    {"precision", Kind::Precision},
    {"int8-activations", Kind::Switch},
    {"report", Kind::List},
    {"tune", Kind::Switch},
    {"tune-gpu", Kind::Count, /*isRelevant=*/false},
    {"tune-threads", Kind::Count, /*isRelevant=*/false},
    {"cache", Kind::Switch, /*isRelevant=*/false},
    {"cache-dir", Kind::Text, /*isRelevant=*/false},
    {"compile-threads", Kind::Count, /*isRelevant=*/false},
};
static constexpr unsigned kMaxCount = 1024;

static const Option *findOption(StringRef name) {
  const Option *option =
      find_if(kOptions, [&](const Option &row) { return row.name == name; });
  return option == std::end(kOptions) ? nullptr : option;
}

std::optional<bool> qdq::parseSwitch(StringRef text) {
  return StringSwitch<std::optional<bool>>(text)
      .CasesLower({"true", "1", "on"}, true)
      .CasesLower({"false", "0", "off"}, false)
      .Default(std::nullopt);
}

/// Gives each meaning of a switch or a count one spelling.
static Expected<std::string> normalize(const Option &option,
                                       std::optional<StringRef> value) {
  if (option.kind == Kind::Switch) {
    if (std::optional<bool> isOn = parseSwitch(value.value_or("true")))
      return toStringRef(*isOn).str();
    return makeError("expected option '{0}' to be true or false, but got '{1}'",
                     option.name, *value);
  }
  if (!value && option.kind != Kind::OptionalText)
    return makeError("expected option '{0}' to have a value", option.name);
  if (option.kind == Kind::Precision && value != "f16" && value != "bf16")
    return makeError("expected option '{0}' to be f16 or bf16, but got '{1}'",
                     option.name, *value);
  if (option.kind != Kind::Count)
    return value.value_or("").str();
  unsigned count = 0;
  if (!to_integer(*value, count, 10) || count > kMaxCount)
    return makeError("expected option '{0}' to be from 0 to {1}, but got '{2}'",
                     option.name, kMaxCount, *value);
  return utostr(count);
}

Error JobOptions::set(StringRef name, std::optional<StringRef> value) {
  const Option *option = findOption(name);
  if (!option)
    return makeError(
        "unknown option '{0}'; expected one of {1}", name,
        join(map_range(kOptions, std::mem_fn(&Option::name)), ", "));
  Expected<std::string> text = normalize(*option, value);
  if (!text)
    return text.takeError();
  std::vector<std::string> &list = values[option->name];
  if (option->kind != Kind::List)
    list.clear();
  list.push_back(std::move(*text));
  return Error::success();
}

ArrayRef<std::string> JobOptions::getAll(StringRef name) const {
  assert(findOption(name) && "no such option");
  auto entry = values.find(name);
  if (entry == values.end())
    return {};
  return entry->second;
}

std::optional<StringRef> JobOptions::getText(StringRef name) const {
  ArrayRef<std::string> list = getAll(name);
  return list.empty() ? std::nullopt : std::optional<StringRef>(list.back());
}

std::optional<bool> JobOptions::getSwitch(StringRef name) const {
  return parseSwitch(getText(name).value_or(""));
}

std::optional<unsigned> JobOptions::getCount(StringRef name) const {
  unsigned count = 0;
  if (!to_integer(getText(name).value_or(""), count, 10))
    return std::nullopt;
  return count;
}

std::vector<std::string> JobOptions::listRelevant() const {
  std::vector<std::string> assignments;
  for (const auto &[name, list] : values)
    if (findOption(name)->isRelevant)
      for (const std::string &value : list)
        assignments.push_back((name + "=" + value).str());
  return assignments;
}
