//===- WritePlan.cpp - Writes the plan.json of a bundle -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Text.h"
#include "runtime/Bundle/PlanJson.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

using namespace qdq;
using namespace llvm;

static std::string hashBytes(ArrayRef<uint8_t> bytes) {
  return utohexstr(xxh3_64bits(bytes), /*LowerCase=*/true, /*Width=*/16);
}

std::string qdq::getHash(const Blob &file) {
  return hashBytes(file.getBytes());
}

std::string qdq::getPlanHash(const json::Object &plan) {
  std::string text;
  // llvm::json prints the keys in order, and no spaces.
  raw_string_ostream(text) << json::Value(json::Object(plan));
  return hashBytes(arrayRefFromStringRef(text));
}

namespace {
/// Gives each item of a list one line, which suits both reading and diffs.
class PlanWriter {
public:
  PlanWriter(const Bundle &bundle, json::OStream &json)
      : bundle(bundle), json(json) {}

  void writePlan(StringRef codeHash, StringRef weightsHash, StringRef planHash);

private:
  template <typename T>
  void writeList(StringRef key, const std::vector<T> &items) {
    json.attributeArray(key, [&] {
      for (const T &item : items)
        json.rawValue([&](raw_ostream &os) {
          json::OStream line(os);
          line.object([&] { PlanWriter(bundle, line).write(item); });
        });
    });
  }
  template <typename... Kinds>
  void write(const std::variant<Kinds...> &item) {
    std::visit([&](const auto &kind) { write(kind); }, item);
  }

  json::Value convert(Amount amount) const;
  json::Value convert(const Condition &condition) const;
  json::Value convert(const Guard &guard) const;
  void writeCall(StringRef key, const CallStep &call);

  // These write the members of an object.
  void write(const Symbol &symbol);
  void write(const DerivedValue &value);
  void write(const Requirement &requirement);
  void write(const Port &port);
  void write(const Alias &alias);
  void write(const StatePair &state);
  void write(const BufferRange &buffer);
  void write(BufferArgument argument);
  void write(ScalarArgument argument);
  void write(AmountArgument argument);
  void write(CheckArgument argument);
  void write(const TableArgument &argument);
  void write(const Launch &launch);
  void write(LaunchStep step);
  void write(CopyStep step);
  void write(const ReadStep &step);
  void write(const CallStep &step);
  void write(const IfStep &step);
  void write(const WhileStep &step);
  void write(const Program &program);
  void write(const BundlePart &part);

  const Bundle &bundle;
  json::OStream &json;
};
} // namespace

json::Value PlanWriter::convert(Amount amount) const {
  if (amount.isFixed())
    return amount.getFixed();
  return toUTF8(bundle.getName(amount));
}

json::Value PlanWriter::convert(const Condition &condition) const {
  auto [lhs, test, rhs] = condition;
  return json::Array{convert(lhs), kTestNames[unsigned(test)], convert(rhs)};
}

json::Value PlanWriter::convert(const Guard &guard) const {
  json::Array conditions;
  for (const Condition &condition : guard)
    conditions.push_back(convert(condition));
  return conditions;
}

void PlanWriter::writeCall(StringRef key, const CallStep &call) {
  if (call.programs.empty())
    return;
  json.attributeArray(key, [&] {
    for (unsigned program : call.programs)
      json.value(toUTF8(bundle.programs[program].name));
  });
}

void PlanWriter::write(const Symbol &symbol) {
  json.attribute("name", toUTF8(symbol.name));
  json.attribute("from", kSymbolSourceNames[unsigned(symbol.source)]);
  json.attribute("min", symbol.min);
  json.attribute("max", symbol.max);
}

void PlanWriter::write(const DerivedValue &value) {
  json.attribute("name", toUTF8(value.name));
  json.attribute("op", kValueOpNames[unsigned(value.op)]);
  json.attribute("lhs", convert(value.lhs));
  json.attribute("rhs", convert(value.rhs));
}

void PlanWriter::write(const Requirement &requirement) {
  json.attribute("condition", convert(requirement.condition));
  json.attribute("message", toUTF8(requirement.message));
}

void PlanWriter::write(const Port &port) {
  json.attribute("name", toUTF8(port.name));
  json.attribute("type", getName(port.spec.elementType));
  json.attributeArray("shape", [&] {
    for (unsigned axis = 0; axis < port.spec.shape.size(); ++axis)
      json.value(convert(port.getDimension(axis)));
  });
}

void PlanWriter::write(const Alias &alias) {
  json.attribute("input", alias.input);
  json.attribute("output", alias.output);
  json.attribute("required", alias.isRequired);
  if (alias.symbol)
    json.attribute("symbol", convert(Amount::symbol(*alias.symbol)));
}

void PlanWriter::write(const StatePair &state) {
  json.attribute("input", state.input);
  json.attribute("output", state.output);
  if (state.outerAxis != 0)
    json.attribute("outer_axis", state.outerAxis);
}

void PlanWriter::write(const BufferRange &buffer) {
  json.attribute("kind", kBufferKindNames[unsigned(buffer.kind)]);
  if (buffer.isPort() || buffer.index != 0)
    json.attribute("index", buffer.index);
  json.attribute("offset", convert(buffer.offset));
  json.attribute("size", convert(buffer.size));
}

void PlanWriter::write(BufferArgument argument) {
  json.attribute("buffer", argument.index);
}

void PlanWriter::write(ScalarArgument argument) {
  unsigned width = getBitWidth(argument.type);
  uint64_t bits = argument.bits & maskTrailingOnes<uint64_t>(width);
  json.attribute("type", getName(argument.type));
  // Tools differ in how they print a fraction, which would upset the plan's
  // hash, and JSON has no infinity or NaN.
  if (isSignedInteger(argument.type))
    json.attribute("value", SignExtend64(bits, width));
  else if (isFloat(argument.type) || argument.type == ElementType::Bool)
    json.attribute("bits", bits);
  else
    json.attribute("value", bits);
}

void PlanWriter::write(AmountArgument argument) {
  json.attribute("type", getName(argument.type));
  json.attribute("value", convert(argument.amount));
}

void PlanWriter::write(CheckArgument argument) {
  json.attribute("check", argument.index);
}

void PlanWriter::write(const TableArgument &argument) {
  json.attribute("type", getName(argument.type));
  json.attributeArray("table", [&] {
    for (Amount amount : argument.amounts)
      json.value(convert(amount));
  });
}

void PlanWriter::write(const Launch &launch) {
  json.attribute("kernel", toUTF8(launch.kernel));
  json.attributeArray("grid", [&] {
    for (Amount count : launch.grid)
      json.value(convert(count));
  });
  if (launch.isGridOpen)
    json.attribute("open_grid", true);
  json.attribute("block", json::Array(launch.block));
  json.attribute("lds_bytes", convert(launch.ldsBytes));
  json.attributeArray("arguments", [&] {
    for (const Argument &argument : launch.arguments)
      json.object([&] { write(argument); });
  });
  if (!(launch.usefulMultiplyAdds == 0))
    json.attribute("useful_multiply_adds", convert(launch.usefulMultiplyAdds));
  if (!launch.nodes.empty())
    json.attribute("nodes", json::Array(map_range(launch.nodes, toUTF8)));
}

void PlanWriter::write(LaunchStep step) {
  json.attribute("launch", step.launch);
}

void PlanWriter::write(CopyStep step) {
  json.attribute("copy", step.from);
  json.attribute("to", step.to);
}

void PlanWriter::write(const ReadStep &step) {
  json.attribute("read", step.buffer);
  json.attribute("type", getName(step.type));
  json.attribute("to", convert(Amount::symbol(step.symbol)));
  if (!step.guard.empty()) {
    json.attribute("guard", convert(step.guard));
    json.attribute("otherwise", convert(step.otherwise));
  }
  if (!step.requirements.empty())
    writeList("requirements", step.requirements);
}

void PlanWriter::write(const CallStep &step) { writeCall("call", step); }

void PlanWriter::write(const IfStep &step) {
  json.attribute("if", convert(step.condition));
  writeCall("then", step.whenTrue);
  writeCall("else", step.whenFalse);
}

void PlanWriter::write(const WhileStep &step) {
  json.attribute("while", convert(step.condition));
  json.attribute("counter", convert(Amount::symbol(step.counter)));
  writeCall("do", step.body);
}

void PlanWriter::write(const Program &program) {
  json.attribute("name", toUTF8(program.name));
  json.attribute("guard", convert(program.guard));
  writeList("steps", program.steps);
}

void PlanWriter::write(const BundlePart &part) {
  json.attribute("code_offset", part.codeOffset);
  json.attribute("weights_offset", part.weightsOffset);
  json.attributeBegin("plan");
  json.rawValue(StringRef(part.plan).rtrim());
  json.attributeEnd();
}

void PlanWriter::writePlan(StringRef codeHash, StringRef weightsHash,
                           StringRef planHash) {
  json.object([&] {
    json.attribute("format_version", Bundle::kFormatVersion);
    json.attribute("target", toUTF8(bundle.target));
    if (!bundle.cpuFeatures.empty())
      json.attribute("cpu_features", json::Array(bundle.cpuFeatures));
    json.attribute("code_size", bundle.code.size());
    json.attribute("code_hash", codeHash);
    json.attribute("weights_size", bundle.weights.size());
    json.attribute("weights_hash", weightsHash);
    if (!planHash.empty())
      json.attribute("plan_hash", planHash);

    if (!bundle.parts.empty())
      return writeList("parts", bundle.parts);
    writeList("symbols", bundle.symbols);
    writeList("values", bundle.values);
    writeList("requirements", bundle.requirements);
    writeList("inputs", bundle.inputs);
    writeList("outputs", bundle.outputs);
    writeList("aliases", bundle.aliases);
    writeList("states", bundle.states);
    writeList("buffers", bundle.buffers);
    json.attributeArray("checks", [&] {
      for (StringRef message : bundle.checks)
        json.value(toUTF8(message));
    });
    writeList("launches", bundle.launches);
    if (bundle.programs.empty())
      return;
    json.attributeArray("programs", [&] {
      for (const Program &program : bundle.programs)
        json.object([&] { write(program); });
    });
    writeCall("entry", bundle.entry);
  });
}

void qdq::printPlan(const Bundle &bundle, raw_ostream &os) {
  std::string codeHash = getHash(bundle.code);
  std::string weightsHash = getHash(bundle.weights);
  auto print = [&](raw_ostream &stream, StringRef planHash) {
    json::OStream json(stream, /*IndentSize=*/2);
    PlanWriter(bundle, json).writePlan(codeHash, weightsHash, planHash);
  };

  std::string unhashed;
  raw_string_ostream draft(unhashed);
  print(draft, /*planHash=*/"");
  print(os, getPlanHash(*cantFail(json::parse(unhashed)).getAsObject()));
  os << '\n';
}
