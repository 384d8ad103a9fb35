//===- States.cpp - Pairs inputs with outputs by name ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/States.h"

#include "Support/Error.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace qdq;

namespace {
/// An input that a pattern names.
struct Match {
  StringRef pattern;
  unsigned input;
  /// What the `*` stands for in the input's name.
  StringRef stem;
};
} // namespace

/// What the `*` of `glob` stands for in `name`, if that matches.
static std::optional<StringRef> matchStem(StringRef glob, StringRef name) {
  auto [prefix, suffix] = glob.split('*');
  if (name.consume_front(prefix) && name.consume_back(suffix) &&
      (name.empty() || glob.contains('*')))
    return name;
  return std::nullopt;
}

static std::string listNames(ArrayRef<StringRef> names) {
  constexpr size_t kMaxListed = 8;
  if (names.empty())
    return "none";
  return "'" + join(names.take_front(kMaxListed), "', '") +
         (names.size() > kMaxListed ? "', ..." : "'");
}

static Expected<std::vector<Match>> matchInputs(ArrayRef<std::string> patterns,
                                                ArrayRef<StringRef> names) {
  std::vector<Match> matches;
  for (StringRef pattern : patterns) {
    auto [input, output] = pattern.split('=');
    if (input.empty() || output.empty() || input.count('*') > 1 ||
        input.count('*') != output.count('*'))
      return makeError("expected a state as INPUT=OUTPUT, with one * on both "
                       "sides or on neither, but got '{0}'",
                       pattern);
    size_t before = matches.size();
    for (auto [index, name] : enumerate(names))
      if (std::optional<StringRef> stem = matchStem(input, name))
        matches.push_back({pattern, unsigned(index), *stem});
    if (matches.size() == before)
      return makeError("state '{0}': no input matches '{1}'; the model has {2}",
                       pattern, input, listNames(names));
  }
  return matches;
}

/// Exporters pair `past_key_values.0.key` with `present.0.key`, so the stem
/// loses its first words until an output has that name. It never loses a digit,
/// which would pair one layer with another.
static Expected<unsigned> findOutput(const Match &match, StringRef inputName,
                                     ArrayRef<StringRef> names) {
  auto [prefix, suffix] = match.pattern.split('=').second.split('*');
  StringRef stem = match.stem;
  do {
    const auto *found = find(names, (prefix + stem + suffix).str());
    if (found != names.end())
      return found - names.begin();
    if (stem.empty() || isDigit(stem.front()))
      break;
    stem = isAlpha(stem.front()) ? stem.drop_while(isAlpha) : stem.drop_front();
  } while (!stem.empty());
  return makeError("input '{0}' has no output '{1}{2}{3}'; the model has {4}",
                   inputName, prefix, match.stem, suffix, listNames(names));
}

static Error checkAgreement(const Port &input, const Port &output) {
  auto mayBeEqual = [](int64_t lhs, int64_t rhs) {
    return lhs == rhs || lhs == Port::kDynamic || rhs == Port::kDynamic;
  };
  if (input.spec.elementType == output.spec.elementType &&
      equal(input.spec.shape, output.spec.shape, mayBeEqual))
    return Error::success();
  return makeError("output '{0}' is {1}, and cannot become input '{2}', which "
                   "is {3}",
                   output.name, output.describeType(), input.name,
                   input.describeType());
}

Expected<std::vector<bool>> qdq::findStateInputs(ArrayRef<std::string> patterns,
                                                 ArrayRef<StringRef> names) {
  Expected<std::vector<Match>> matches = matchInputs(patterns, names);
  if (!matches)
    return matches.takeError();
  std::vector<bool> isState(names.size());
  for (const Match &match : *matches)
    isState[match.input] = true;
  return isState;
}

Expected<std::vector<StatePair>> qdq::pairStates(ArrayRef<std::string> patterns,
                                                 ArrayRef<Port> inputs,
                                                 ArrayRef<Port> outputs) {
  auto getName = [](const Port &port) -> StringRef { return port.name; };
  Expected<std::vector<Match>> matches =
      matchInputs(patterns, map_to_vector(inputs, getName));
  if (!matches)
    return matches.takeError();

  SmallVector<StringRef> outputNames = map_to_vector(outputs, getName);
  std::vector<StatePair> states;
  auto addState = [&](const Match &match) -> Error {
    const Port &input = inputs[match.input];
    Expected<unsigned> output = findOutput(match, input.name, outputNames);
    if (!output)
      return output.takeError();
    for (StatePair other : states) {
      if (other.input == match.input)
        return makeError("input '{0}' is already paired with output '{1}'",
                         input.name, outputNames[other.output]);
      if (other.output == *output)
        return makeError("output '{0}' is already paired with input '{1}'",
                         outputNames[*output], inputs[other.input].name);
    }
    states.push_back({match.input, *output});
    return checkAgreement(input, outputs[*output]);
  };
  for (const Match &match : *matches)
    if (Error error = addState(match))
      return addContext("state '" + match.pattern + "'", std::move(error));
  return states;
}
