//===- VerifyPlan.cpp - Checks a plan before anything trusts it -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Bundle.h"

#include "Support/Error.h"
#include "Support/Text.h"
#include "runtime/Bundle/Limits.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

/// The executor recurses once for each call.
constexpr unsigned kMaxCallDepth = 64;

static Error checkIndex(StringRef what, unsigned index, size_t count) {
  if (index < count)
    return Error::success();
  return makeError("expected {0} index below {1}, but got {2}", what, count,
                   index);
}

static Error claimName(StringSet<> &taken, StringRef name) {
  if (name.empty())
    return makeError("expected a name");
  if (!taken.insert(toUTF8(name)).second)
    return makeError("the name '{0}' is taken", name);
  return Error::success();
}

namespace {
/// Checks the lists of a plan in order, so that each may rely on the earlier
/// ones.
class PlanVerifier {
public:
  explicit PlanVerifier(const Bundle &bundle)
      : bundle(bundle), isInInputShape(bundle.symbols.size()),
        aliasOfInput(bundle.inputs.size()),
        aliasOfOutput(bundle.outputs.size()),
        isStateInput(bundle.inputs.size()),
        isStateOutput(bundle.outputs.size()),
        depths(bundle.programs.size(), 1) {}

  Error verify();

private:
  template <typename Items>
  Error verifyEach(StringRef key, const Items &items) {
    for (auto [index, item] : enumerate(items))
      if (Error error = verify(item))
        return addContext(key + "[" + Twine(index) + "]", std::move(error));
    return Error::success();
  }
  template <typename... Kinds>
  Error verify(const std::variant<Kinds...> &item) {
    return std::visit([&](const auto &kind) { return verify(kind); }, item);
  }

  Error verifyAmounts(ArrayRef<Amount> amounts);
  Error verifySource(unsigned symbol, Symbol::Source source, StringRef from);
  Error verifyPair(unsigned input, unsigned output);
  Error verifyPorts();
  bool dependsOnSteps(Amount amount) const;

  Error verify(const Symbol &symbol);
  Error verify(const DerivedValue &value);
  Error verify(const Condition &condition);
  Error verify(const Requirement &requirement);
  Error verify(const Port &port);
  Error verify(const Alias &alias);
  Error verify(const StatePair &state);
  Error verify(const BufferRange &buffer);
  Error verify(BufferArgument argument);
  Error verify(ScalarArgument argument);
  Error verify(AmountArgument argument);
  Error verify(CheckArgument argument);
  Error verify(const TableArgument &argument);
  Error verify(const Launch &launch);
  Error verify(LaunchStep step);
  Error verify(CopyStep step);
  Error verify(const ReadStep &step);
  Error verifyCallees(const CallStep &call);
  Error verify(const CallStep &step);
  Error verify(const IfStep &step);
  Error verify(const WhileStep &step);
  Error verify(const Program &program);

  const Bundle &bundle;
  StringSet<> amountNames, programNames;
  /// For each value so far, whether it needs a symbol that a step sets.
  std::vector<bool> valueDependsOnSteps;
  BitVector isInInputShape;
  std::vector<const Alias *> aliasOfInput, aliasOfOutput;
  BitVector isStateInput, isStateOutput;
  /// For each program, the longest chain of calls that ends in it.
  std::vector<unsigned> depths;
  unsigned currentProgram = 0;
};
} // namespace

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

Error PlanVerifier::verifyAmounts(ArrayRef<Amount> amounts) {
  for (Amount amount : amounts) {
    if (amount.isFixed())
      continue;
    bool isSymbol = amount.getKind() == Amount::Kind::Symbol;
    if (Error error = checkIndex(
            isSymbol ? "a symbol" : "a value", amount.getIndex(),
            isSymbol ? bundle.symbols.size() : valueDependsOnSteps.size()))
      return error;
  }
  return Error::success();
}

bool PlanVerifier::dependsOnSteps(Amount amount) const {
  if (amount.getKind() == Amount::Kind::Symbol)
    return bundle.symbols[amount.getIndex()].source != Symbol::Source::Shape;
  return !amount.isFixed() && valueDependsOnSteps[amount.getIndex()];
}

Error PlanVerifier::verifySource(unsigned symbol, Symbol::Source source,
                                 StringRef from) {
  if (Error error = checkIndex("a symbol", symbol, bundle.symbols.size()))
    return error;
  if (bundle.symbols[symbol].source != source)
    return makeError("expected the symbol '{0}' to be from '{1}'",
                     bundle.symbols[symbol].name, from);
  return Error::success();
}

Error PlanVerifier::verify(const Symbol &symbol) {
  if (symbol.min > symbol.max)
    return makeError("expected min to be at most max, but got {0} and {1}",
                     symbol.min, symbol.max);
  if (symbol.source == Symbol::Source::Shape && symbol.min < 0)
    return makeError("expected a dimension's min to be at least 0, but got {0}",
                     symbol.min);
  if (symbol.source == Symbol::Source::Loop && symbol.min != 0)
    return makeError("expected a counter's min to be 0, but got {0}",
                     symbol.min);
  return claimName(amountNames, symbol.name);
}

Error PlanVerifier::verify(const DerivedValue &value) {
  if (Error error = verifyAmounts({value.lhs, value.rhs}))
    return error;
  valueDependsOnSteps.push_back(dependsOnSteps(value.lhs) ||
                                dependsOnSteps(value.rhs));
  return claimName(amountNames, value.name);
}

Error PlanVerifier::verify(const Condition &condition) {
  return verifyAmounts({condition.lhs, condition.rhs});
}

Error PlanVerifier::verify(const Requirement &requirement) {
  if (Error error = verify(requirement.condition))
    return error;
  for (Amount operand : {requirement.condition.lhs, requirement.condition.rhs})
    if (dependsOnSteps(operand))
      return makeError("'{0}' is not known when a run starts",
                       bundle.getName(operand));
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Error PlanVerifier::verify(const Port &port) {
  TensorSpec smallest = port.spec;
  if (size_t(count(port.spec.shape, Port::kDynamic)) ==
      port.dynamicSizes.size())
    replace(smallest.shape, Port::kDynamic, int64_t(0));
  else if (!port.isFixed())
    return makeError("expected a size for each dynamic dimension");
  if (any_of(port.dynamicSizes, std::mem_fn(&Amount::isFixed)))
    return makeError("expected a symbol or a value for a dynamic dimension");
  if (Error error = smallest.verify())
    return error;
  return verifyAmounts(port.dynamicSizes);
}

Error PlanVerifier::verifyPorts() {
  for (const Port &port : concat<const Port>(bundle.inputs, bundle.outputs))
    if (Error error = verify(port))
      return addContext("tensor '" + port.name + "'", std::move(error));

  for (auto [index, port] : enumerate(bundle.inputs)) {
    for (Amount size : port.dynamicSizes) {
      if (dependsOnSteps(size))
        return makeError("the shape of {0} has '{1}', which is not known when "
                         "a run starts",
                         bundle.describeInput(index), bundle.getName(size));
      if (size.getKind() == Amount::Kind::Symbol)
        isInInputShape.set(size.getIndex());
    }
  }
  for (auto [index, symbol] : enumerate(bundle.symbols))
    if (symbol.source == Symbol::Source::Shape && !isInInputShape[index])
      return makeError("the symbol '{0}' is no dimension of any input",
                       symbol.name);
  return Error::success();
}

Error PlanVerifier::verifyPair(unsigned input, unsigned output) {
  if (Error error = checkIndex("an input", input, bundle.inputs.size()))
    return error;
  return checkIndex("an output", output, bundle.outputs.size());
}

Error PlanVerifier::verify(const Alias &alias) {
  if (Error error = verifyPair(alias.input, alias.output))
    return error;
  if (aliasOfInput[alias.input] || aliasOfOutput[alias.output])
    return makeError("an input or an output may have only one alias");
  aliasOfInput[alias.input] = aliasOfOutput[alias.output] = &alias;
  if (!alias.symbol)
    return Error::success();
  if (alias.isRequired)
    return makeError("expected a required alias to have no symbol");
  return verifySource(*alias.symbol, Symbol::Source::Alias, "alias");
}

Error PlanVerifier::verify(const StatePair &state) {
  if (Error error = verifyPair(state.input, state.output))
    return error;
  if (isStateInput[state.input] || isStateOutput[state.output])
    return makeError("an input or an output may be in only one state");
  isStateInput.set(state.input);
  isStateOutput.set(state.output);
  if (aliasOfInput[state.input] != aliasOfOutput[state.output])
    return makeError("a state's input and output may alias only each other");

  const Port &input = bundle.inputs[state.input];
  const Port &output = bundle.outputs[state.output];
  auto mayBeEqual = [](int64_t lhs, int64_t rhs) {
    return lhs == rhs || lhs == Port::kDynamic || rhs == Port::kDynamic;
  };
  if (input.spec.elementType != output.spec.elementType ||
      !equal(input.spec.shape, output.spec.shape, mayBeEqual))
    return makeError("an output of {0} cannot become an input of {1}",
                     output.describeType(), input.describeType());
  if (state.outerAxis != 0 && (state.outerAxis >= input.spec.shape.size() ||
                               isPacked(input.spec.elementType)))
    return makeError("a state of {0} cannot have axis {1} outermost",
                     input.describeType(), state.outerAxis);
  return Error::success();
}

Error PlanVerifier::verify(const BufferRange &buffer) {
  if (Error error = verifyAmounts({buffer.offset, buffer.size}))
    return error;
  uint64_t memorySize = bundle.weights.size();
  if (buffer.isPort()) {
    ArrayRef<Port> ports = buffer.kind == BufferRange::Kind::Input
                               ? bundle.inputs
                               : bundle.outputs;
    if (Error error = checkIndex("an", buffer.index, ports.size()))
      return error;
    const Port &port = ports[buffer.index];
    memorySize = port.isFixed() ? port.spec.getByteSize() : kMaxTensorBytes;
  }
  auto getLeast = [](Amount amount) {
    return amount.isFixed() ? amount.getFixed() : 0;
  };
  return checkBufferRange(buffer.kind, getLeast(buffer.offset),
                          getLeast(buffer.size), memorySize);
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

Error PlanVerifier::verify(BufferArgument argument) {
  return checkIndex("a buffer", argument.index, bundle.buffers.size());
}

Error PlanVerifier::verify(ScalarArgument argument) {
  if (isPacked(argument.type))
    return makeError("expected a scalar of whole bytes, but got {0}",
                     getName(argument.type));
  return Error::success();
}

static Error checkWholeInteger(ElementType type) {
  if (isWholeInteger(type))
    return Error::success();
  return makeError("expected an integer type of whole bytes, but got {0}",
                   getName(type));
}

Error PlanVerifier::verify(AmountArgument argument) {
  if (Error error = checkWholeInteger(argument.type))
    return error;
  return verifyAmounts(argument.amount);
}

Error PlanVerifier::verify(CheckArgument argument) {
  return checkIndex("a check", argument.index, bundle.checks.size());
}

Error PlanVerifier::verify(const TableArgument &argument) {
  if (argument.amounts.empty())
    return makeError("expected a table of at least one amount");
  if (Error error = checkWholeInteger(argument.type))
    return error;
  return verifyAmounts(argument.amounts);
}

Error PlanVerifier::verify(const Launch &launch) {
  constexpr uint64_t kMaxThreads = 1024;
  if (launch.kernel.empty() || StringRef(launch.kernel).contains('\0'))
    return makeError("expected a kernel name");
  uint64_t threads = 1;
  for (uint32_t size : launch.block)
    threads = SaturatingMultiply<uint64_t>(threads, size);
  if (threads == 0 || threads > kMaxThreads)
    return makeError("expected a block of 1 to {0} threads, but got {1}",
                     kMaxThreads, threads);

  auto [x, y, z] = launch.grid;
  if (Error error =
          verifyAmounts({x, y, z, launch.ldsBytes, launch.usefulMultiplyAdds}))
    return error;
  for (auto [axis, count] : enumerate(launch.grid))
    if (count.isFixed())
      if (Error error = checkWorkgroups(launch, axis, count.getFixed()))
        return error;
  if (launch.ldsBytes.isFixed())
    if (Error error = checkLdsBytes(launch.ldsBytes.getFixed()))
      return error;
  return verifyEach("arguments", launch.arguments);
}

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

Error PlanVerifier::verify(LaunchStep step) {
  return checkIndex("a launch", step.launch, bundle.launches.size());
}

Error PlanVerifier::verify(CopyStep step) {
  if (Error error = checkIndex("a buffer", std::max(step.from, step.to),
                               bundle.buffers.size()))
    return error;
  if (bundle.buffers[step.to].isReadOnly())
    return makeError("cannot copy to {0}, which is read-only",
                     bundle.describeBuffer(step.to));
  return Error::success();
}

Error PlanVerifier::verify(const ReadStep &step) {
  if (Error error = verifySource(step.symbol, Symbol::Source::Buffer, "buffer"))
    return error;
  if (Error error = checkWholeInteger(step.type))
    return error;
  if (Error error = verifyEach("guard", step.guard))
    return error;
  if (Error error = verifyAmounts(step.otherwise))
    return error;
  for (const Requirement &requirement : step.requirements)
    if (Error error = verify(requirement.condition))
      return error;
  return checkIndex("a buffer", step.buffer, bundle.buffers.size());
}

Error PlanVerifier::verifyCallees(const CallStep &call) {
  for (unsigned callee : call.programs) {
    if (Error error = checkIndex("a program", callee, bundle.programs.size()))
      return error;
    if (callee <= currentProgram)
      return makeError("a program may call only later ones, and '{0}' is not",
                       bundle.programs[callee].name);
    depths[callee] = std::max(depths[callee], depths[currentProgram] + 1);
    if (depths[callee] > kMaxCallDepth)
      return makeError("calls nest more than {0} deep", kMaxCallDepth);
  }
  return Error::success();
}

Error PlanVerifier::verify(const CallStep &step) {
  if (step.programs.empty())
    return makeError("expected a program to call");
  return verifyCallees(step);
}

Error PlanVerifier::verify(const IfStep &step) {
  if (Error error = verifyEach("if", step.condition))
    return error;
  if (Error error = verifyCallees(step.whenTrue))
    return error;
  return verifyCallees(step.whenFalse);
}

Error PlanVerifier::verify(const WhileStep &step) {
  if (Error error = verifyEach("while", step.condition))
    return error;
  if (Error error = verifySource(step.counter, Symbol::Source::Loop, "loop"))
    return error;
  return verifyCallees(step.body);
}

Error PlanVerifier::verify(const Program &program) {
  currentProgram = &program - bundle.programs.data();
  if (Error error = claimName(programNames, program.name))
    return error;
  if (Error error = verifyEach("guard", program.guard))
    return error;
  return verifyEach("steps", program.steps);
}

Error PlanVerifier::verify() {
  if (Error error = verifyEach("symbols", bundle.symbols))
    return error;
  if (Error error = verifyEach("values", bundle.values))
    return error;
  if (Error error = verifyEach("requirements", bundle.requirements))
    return error;
  if (Error error = verifyPorts())
    return error;
  if (Error error = verifyEach("aliases", bundle.aliases))
    return error;
  if (Error error = verifyEach("states", bundle.states))
    return error;
  if (Error error = verifyEach("buffers", bundle.buffers))
    return error;
  if (Error error = verifyEach("launches", bundle.launches))
    return error;
  if (Error error = verifyEach("programs", bundle.programs))
    return error;

  if (bundle.entry.programs.empty())
    return makeError("entry: expected a program");
  // A plan with no programs has the default one.
  size_t numPrograms = std::max<size_t>(bundle.programs.size(), 1);
  return addContext("entry",
                    checkIndex("a program", *max_element(bundle.entry.programs),
                               numPrograms));
}

Error Bundle::verify() const {
  // A part is verified when it is selected.
  return parts.empty() ? PlanVerifier(*this).verify() : Error::success();
}
