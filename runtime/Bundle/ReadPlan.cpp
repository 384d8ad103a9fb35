//===- ReadPlan.cpp - Reads the plan.json of a bundle ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "Support/Text.h"
#include "runtime/Bundle/Format1.h"
#include "runtime/Bundle/Limits.h"
#include "runtime/Bundle/PlanJson.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/JSON.h"

using namespace qdq;
using namespace llvm;
using json::Path;

static bool reject(Path path, StringLiteral message) {
  path.report(message);
  return false;
}

template <typename Enum>
static bool readEnum(const json::Value &value, Enum &result, Path path,
                     ArrayRef<StringLiteral> names, StringLiteral message) {
  const auto *name = find(names, value.getAsString().value_or(""));
  if (name == names.end())
    return reject(path, message);
  result = Enum(name - names.begin());
  return true;
}

static bool readScalar(const json::Value &value, ScalarArgument &scalar,
                       Path path) {
  std::optional<uint64_t> bits;
  if (isFloat(scalar.type)) {
    double real;
    if (!json::fromJSON(value, real, path))
      return false;
    bits = encodeElement(scalar.type, real);
  } else if (scalar.type == ElementType::U64) {
    bits = value.getAsUINT64();
  } else if (std::optional<int64_t> integer = value.getAsInteger()) {
    bits = runtime::encodeInteger(scalar.type, *integer);
  }
  scalar.bits = bits.value_or(0);
  return bits || reject(path, "expected an integer that fits its type");
}

namespace {
/// A symbol, which the file refers to by its name.
struct SymbolIndex {
  unsigned &index;
};

/// Like llvm::json's `fromJSON`, but it knows the names that are in scope. Each
/// `read` gives false after reporting an error at `path`.
class PlanReader {
public:
  bool readPlan(const json::Value &value, Bundle &bundle, FileRecords &files,
                Path path);

private:
  /// The members of one object.
  class Members {
  public:
    Members(PlanReader &reader, const json::Value &value, Path path)
        : reader(reader), object(value.getAsObject()), path(path) {}

    const json::Value *find(StringRef key) const {
      return object ? object->get(key) : nullptr;
    }
    /// A misspelled optional key would otherwise be read as its default.
    bool areAmong(ArrayRef<StringLiteral> keys) {
      if (!object)
        return reject(path, "expected object");
      for (const auto &[key, member] : *object)
        if (!is_contained(keys, StringRef(key)))
          return reject(path.field(key), "unknown key");
      return true;
    }
    template <typename T>
    bool readOptional(StringLiteral key, T &&result) {
      const json::Value *member = find(key);
      return !member || reader.read(*member, result, path.field(key));
    }
    template <typename T>
    bool read(StringLiteral key, T &&result) {
      return find(key) ? readOptional(key, result)
                       : reject(path.field(key), "missing value");
    }

  private:
    PlanReader &reader;
    const json::Object *object;
    Path path;
  };

  /// For the types that llvm::json knows.
  template <typename T>
  bool read(const json::Value &value, T &result, Path path) {
    return json::fromJSON(value, result, path);
  }
  template <typename T>
  bool read(const json::Value &value, std::vector<T> &items, Path path) {
    const json::Array *array = value.getAsArray();
    if (!array)
      return reject(path, "expected array");
    items.clear();
    for (auto [index, item] : enumerate(*array))
      if (!read(item, items.emplace_back(), path.index(index)))
        return false;
    return true;
  }
  template <typename T>
  bool read(const json::Value &value, std::array<T, 3> &extents, Path path) {
    std::vector<T> sizes;
    if (!read(value, sizes, path))
      return false;
    if (sizes.size() != extents.size())
      return reject(path, "expected three sizes");
    copy(sizes, extents.begin());
    return true;
  }

  bool read(const json::Value &value, unsigned &number, Path path);
  bool read(const json::Value &value, ElementType &type, Path path);
  bool read(const json::Value &value, Amount &amount, Path path);
  bool read(const json::Value &value, SymbolIndex &symbol, Path path);
  bool read(const json::Value &value, Symbol::Source &source, Path path);
  bool read(const json::Value &value, Symbol &symbol, Path path);
  bool read(const json::Value &value, DerivedValue::Op &op, Path path);
  bool read(const json::Value &value, DerivedValue &derived, Path path);
  bool read(const json::Value &value, Condition &condition, Path path);
  bool read(const json::Value &value, Requirement &requirement, Path path);
  bool read(const json::Value &value, Port &port, Path path);
  bool read(const json::Value &value, Alias &alias, Path path);
  bool read(const json::Value &value, StatePair &state, Path path);
  bool read(const json::Value &value, BufferRange::Kind &kind, Path path);
  bool read(const json::Value &value, BufferRange &buffer, Path path);
  bool read(const json::Value &value, Argument &argument, Path path);
  bool read(const json::Value &value, Launch &launch, Path path);
  bool read(const json::Value &value, CallStep &call, Path path);
  bool read(const json::Value &value, Program::Step &step, Path path);
  bool read(const json::Value &value, Program &program, Path path);
  bool read(const json::Value &value, BundlePart &part, Path path);

  /// Programs call later ones, so their names are needed ahead.
  void collectProgramNames(const json::Value *programs);

  StringMap<Amount> amounts;
  StringMap<unsigned> programIndices;
  unsigned numSymbols = 0, numValues = 0;
};
} // namespace

bool PlanReader::read(const json::Value &value, unsigned &number, Path path) {
  std::optional<uint64_t> wide = value.getAsUINT64();
  number = wide.value_or(0);
  return wide == number || reject(path, "expected a 32-bit size");
}

bool PlanReader::read(const json::Value &value, ElementType &type, Path path) {
  std::optional<ElementType> parsed =
      parseElementType(value.getAsString().value_or(""));
  type = parsed.value_or(type);
  return parsed || reject(path, "expected an element type such as i8 or f32");
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

bool PlanReader::read(const json::Value &value, Amount &amount, Path path) {
  if (std::optional<StringRef> name = value.getAsString()) {
    amount = amounts.lookup(*name);
    return !amount.isFixed() ||
           reject(path, "expected the name of a symbol or of an earlier value");
  }
  std::optional<int64_t> number = value.getAsInteger();
  amount = number.value_or(0);
  return number || reject(path, "expected a signed 64-bit integer or a name");
}

bool PlanReader::read(const json::Value &value, SymbolIndex &symbol,
                      Path path) {
  Amount amount = amounts.lookup(value.getAsString().value_or(""));
  if (amount.getKind() != Amount::Kind::Symbol)
    return reject(path, "expected the name of a symbol");
  symbol.index = amount.getIndex();
  return true;
}

bool PlanReader::read(const json::Value &value, Symbol::Source &source,
                      Path path) {
  return readEnum(value, source, path, kSymbolSourceNames,
                  "expected shape, buffer, loop, alias or run");
}

bool PlanReader::read(const json::Value &value, Symbol &symbol, Path path) {
  Members members(*this, value, path);
  bool isRead = members.areAmong({"name", "from", "min", "max"}) &&
                members.read("name", symbol.name) &&
                members.readOptional("from", symbol.source) &&
                members.readOptional("min", symbol.min) &&
                members.readOptional("max", symbol.max);
  amounts.try_emplace(symbol.name, Amount::symbol(numSymbols++));
  return isRead;
}

bool PlanReader::read(const json::Value &value, DerivedValue::Op &op,
                      Path path) {
  return readEnum(value, op, path, kValueOpNames,
                  "expected add, sub, mul, floor_div, ceil_div, min or max");
}

bool PlanReader::read(const json::Value &value, DerivedValue &derived,
                      Path path) {
  Members members(*this, value, path);
  bool isRead =
      members.areAmong({"name", "op", "lhs", "rhs"}) &&
      members.read("name", derived.name) && members.read("op", derived.op) &&
      members.read("lhs", derived.lhs) && members.read("rhs", derived.rhs);
  amounts.try_emplace(derived.name, Amount::value(numValues++));
  return isRead;
}

bool PlanReader::read(const json::Value &value, Condition &condition,
                      Path path) {
  const json::Array *parts = value.getAsArray();
  if (!parts || parts->size() != 3)
    return reject(path, R"(expected a condition such as ["n", "<", 8])");
  return read((*parts)[0], condition.lhs, path.index(0)) &&
         readEnum((*parts)[1], condition.test, path.index(1), kTestNames,
                  "expected <, <=, == or !=") &&
         read((*parts)[2], condition.rhs, path.index(2));
}

bool PlanReader::read(const json::Value &value, Requirement &requirement,
                      Path path) {
  Members members(*this, value, path);
  return members.areAmong({"condition", "message"}) &&
         members.read("condition", requirement.condition) &&
         members.read("message", requirement.message);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

bool PlanReader::read(const json::Value &value, Port &port, Path path) {
  Members members(*this, value, path);
  std::vector<Amount> shape;
  if (!members.areAmong({"name", "type", "shape"}) ||
      !members.read("name", port.name) ||
      !members.read("type", port.spec.elementType) ||
      !members.read("shape", shape))
    return false;
  for (Amount size : shape) {
    if (size.isFixed() && size.getFixed() < 0)
      return reject(path.field("shape"), "expected no negative dimension");
    port.spec.shape.push_back(size.isFixed() ? size.getFixed()
                                             : Port::kDynamic);
    if (!size.isFixed())
      port.dynamicSizes.push_back(size);
  }
  return true;
}

bool PlanReader::read(const json::Value &value, Alias &alias, Path path) {
  Members members(*this, value, path);
  return members.areAmong({"input", "output", "required", "symbol"}) &&
         (!members.find("symbol") ||
          members.read("symbol", SymbolIndex{alias.symbol.emplace()})) &&
         members.read("input", alias.input) &&
         members.read("output", alias.output) &&
         members.readOptional("required", alias.isRequired);
}

bool PlanReader::read(const json::Value &value, StatePair &state, Path path) {
  Members members(*this, value, path);
  return members.areAmong({"input", "output", "outer_axis"}) &&
         members.read("input", state.input) &&
         members.read("output", state.output) &&
         members.readOptional("outer_axis", state.outerAxis);
}

bool PlanReader::read(const json::Value &value, BufferRange::Kind &kind,
                      Path path) {
  return readEnum(value, kind, path, kBufferKindNames,
                  "expected input, output, weight or scratch");
}

bool PlanReader::read(const json::Value &value, BufferRange &buffer,
                      Path path) {
  Members members(*this, value, path);
  return members.areAmong({"kind", "index", "offset", "size"}) &&
         members.read("kind", buffer.kind) &&
         members.readOptional("index", buffer.index) &&
         members.readOptional("offset", buffer.offset) &&
         members.read("size", buffer.size);
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

bool PlanReader::read(const json::Value &value, Argument &argument, Path path) {
  Members members(*this, value, path);
  if (members.find("buffer"))
    return members.areAmong({"buffer"}) &&
           members.read("buffer", argument.emplace<BufferArgument>().index);
  if (members.find("check"))
    return members.areAmong({"check"}) &&
           members.read("check", argument.emplace<CheckArgument>().index);
  if (members.find("table")) {
    auto &table = argument.emplace<TableArgument>();
    return members.areAmong({"type", "table"}) &&
           members.read("type", table.type) &&
           members.read("table", table.amounts);
  }

  auto &scalar = argument.emplace<ScalarArgument>();
  if (members.find("bits"))
    return members.areAmong({"type", "bits"}) &&
           members.read("type", scalar.type) &&
           members.read("bits", scalar.bits) &&
           (isUIntN(getBitWidth(scalar.type), scalar.bits) ||
            reject(path.field("bits"), "expected bits that fit the type"));
  if (!members.areAmong({"type", "value"}) ||
      !members.read("type", scalar.type))
    return false;
  if (const json::Value *number = members.find("value");
      number && !number->getAsString())
    return readScalar(*number, scalar, path.field("value"));
  argument = AmountArgument{scalar.type, {}};
  return members.read("value", std::get<AmountArgument>(argument).amount);
}

bool PlanReader::read(const json::Value &value, Launch &launch, Path path) {
  Members members(*this, value, path);
  return members.areAmong({"kernel", "grid", "open_grid", "block", "lds_bytes",
                           "arguments", "useful_multiply_adds", "nodes"}) &&
         members.read("kernel", launch.kernel) &&
         members.read("grid", launch.grid) &&
         members.readOptional("open_grid", launch.isGridOpen) &&
         members.read("block", launch.block) &&
         members.readOptional("lds_bytes", launch.ldsBytes) &&
         members.read("arguments", launch.arguments) &&
         members.readOptional("useful_multiply_adds",
                              launch.usefulMultiplyAdds) &&
         members.readOptional("nodes", launch.nodes);
}

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

void PlanReader::collectProgramNames(const json::Value *programs) {
  if (!programs || !programs->getAsArray())
    return;
  for (auto [index, program] : enumerate(*programs->getAsArray()))
    if (const json::Object *object = program.getAsObject())
      if (std::optional<StringRef> name = object->getString("name"))
        programIndices.try_emplace(*name, index);
}

bool PlanReader::read(const json::Value &value, CallStep &call, Path path) {
  std::vector<std::string> names;
  if (!read(value, names, path))
    return false;
  if (names.empty())
    return reject(path, "expected the name of a program");
  call.programs.clear();
  for (auto [index, name] : enumerate(names)) {
    auto found = programIndices.find(name);
    if (found == programIndices.end())
      return reject(path.index(index), "expected the name of a program");
    call.programs.push_back(found->second);
  }
  return true;
}

bool PlanReader::read(const json::Value &value, Program::Step &step,
                      Path path) {
  Members members(*this, value, path);
  if (members.find("launch"))
    return members.areAmong({"launch"}) &&
           members.read("launch", step.emplace<LaunchStep>().launch);
  if (members.find("copy")) {
    auto &copy = step.emplace<CopyStep>();
    return members.areAmong({"copy", "to"}) &&
           members.read("copy", copy.from) && members.read("to", copy.to);
  }
  if (members.find("read")) {
    auto &reading = step.emplace<ReadStep>();
    return members.areAmong(
               {"read", "type", "to", "guard", "otherwise", "requirements"}) &&
           members.read("read", reading.buffer) &&
           members.read("type", reading.type) &&
           members.read("to", SymbolIndex{reading.symbol}) &&
           members.readOptional("guard", reading.guard) &&
           members.readOptional("otherwise", reading.otherwise) &&
           members.readOptional("requirements", reading.requirements);
  }
  if (members.find("call"))
    return members.areAmong({"call"}) &&
           members.read("call", step.emplace<CallStep>());
  if (members.find("if")) {
    auto &branch = step.emplace<IfStep>();
    return members.areAmong({"if", "then", "else"}) &&
           members.read("if", branch.condition) &&
           members.readOptional("then", branch.whenTrue) &&
           members.readOptional("else", branch.whenFalse);
  }
  if (members.find("while")) {
    auto &loop = step.emplace<WhileStep>();
    return members.areAmong({"while", "counter", "do"}) &&
           members.read("while", loop.condition) &&
           members.read("counter", SymbolIndex{loop.counter}) &&
           members.readOptional("do", loop.body);
  }
  return reject(path, "expected a launch, copy, read, call, if or while step");
}

bool PlanReader::read(const json::Value &value, Program &program, Path path) {
  Members members(*this, value, path);
  return members.areAmong({"name", "guard", "steps"}) &&
         members.read("name", program.name) &&
         members.readOptional("guard", program.guard) &&
         members.read("steps", program.steps);
}

//===----------------------------------------------------------------------===//
// The file
//===----------------------------------------------------------------------===//

bool PlanReader::read(const json::Value &value, BundlePart &part, Path path) {
  Members members(*this, value, path);
  if (!members.areAmong({"code_offset", "weights_offset", "plan"}) ||
      !members.read("code_offset", part.codeOffset) ||
      !members.read("weights_offset", part.weightsOffset))
    return false;
  const json::Value *plan = members.find("plan");
  if (!plan)
    return reject(path.field("plan"), "missing value");
  raw_string_ostream(part.plan) << *plan;
  Members head(*this, *plan, path.field("plan"));
  return head.read("target", part.target) &&
         head.readOptional("cpu_features", part.cpuFeatures);
}

bool PlanReader::readPlan(const json::Value &value, Bundle &bundle,
                          FileRecords &files, Path path) {
  Members members(*this, value, path);
  auto readHead = [&] {
    return members.read("target", bundle.target) &&
           members.readOptional("code_size", files.code.size) &&
           members.readOptional("code_hash", files.code.hash) &&
           members.readOptional("weights_size", files.weights.size) &&
           members.readOptional("weights_hash", files.weights.hash);
  };
  if (members.find("parts"))
    return members.areAmong({"format_version", "target", "code_size",
                             "code_hash", "weights_size", "weights_hash",
                             "parts"}) &&
           readHead() && members.read("parts", bundle.parts) &&
           (!bundle.parts.empty() ||
            reject(path.field("parts"), "expected at least one"));

  collectProgramNames(members.find("programs"));
  return members.areAmong({"format_version", "target", "cpu_features",
                           "code_size", "code_hash", "weights_size",
                           "weights_hash", "symbols", "values", "requirements",
                           "inputs", "outputs", "aliases", "states", "buffers",
                           "checks", "launches", "programs", "entry"}) &&
         readHead() &&
         members.readOptional("cpu_features", bundle.cpuFeatures) &&
         members.readOptional("symbols", bundle.symbols) &&
         members.readOptional("values", bundle.values) &&
         members.readOptional("requirements", bundle.requirements) &&
         members.read("inputs", bundle.inputs) &&
         members.read("outputs", bundle.outputs) &&
         members.readOptional("aliases", bundle.aliases) &&
         members.readOptional("states", bundle.states) &&
         members.read("buffers", bundle.buffers) &&
         members.readOptional("checks", bundle.checks) &&
         members.read("launches", bundle.launches) &&
         members.readOptional("programs", bundle.programs) &&
         members.readOptional("entry", bundle.entry);
}

/// Leaves `plan` in the current format.
static Error migrate(json::Value &plan, FileRecords &files) {
  json::Object *object = plan.getAsObject();
  std::optional<int64_t> version =
      object ? object->getInteger("format_version") : std::nullopt;
  if (!version || *version < 1)
    return makeError("expected an object with a positive format_version");
  if (*version > Bundle::kFormatVersion)
    return makeError("the bundle has format version {0}, newer than the {1} "
                     "that this QDQ reads; upgrade QDQ or compile it again",
                     *version, Bundle::kFormatVersion);
  return *version == 1 ? migrateFormat1(*object, files) : Error::success();
}

static Error consumePlanHash(json::Object &plan) {
  const json::Value *recorded = plan.get("plan_hash");
  if (!recorded)
    return Error::success();
  std::string hash = recorded->getAsString().value_or("").str();
  plan.erase("plan_hash");
  if (hash == getPlanHash(plan))
    return Error::success();
  return makeError("the plan is damaged or was edited: it does not match its "
                   "plan_hash");
}

Expected<Bundle> qdq::parsePlan(StringRef text, FileRecords &files) {
  Expected<std::string> decoded = decodeSource(text);
  if (!decoded)
    return decoded.takeError();
  Expected<json::Value> plan = json::parse(*decoded);
  if (!plan)
    return addContext("not valid JSON", plan.takeError());
  if (Error error = migrate(*plan, files))
    return error;
  if (Error error = consumePlanHash(*plan->getAsObject()))
    return error;

  Bundle bundle;
  Path::Root root("plan");
  if (!PlanReader().readPlan(*plan, bundle, files, root))
    return root.getError();
  bundle.addDefaultProgram();
  return bundle;
}
