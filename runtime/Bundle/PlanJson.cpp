//===- PlanJson.cpp - The plan.json of a bundle ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Bundle/PlanJson.h"

#include "QDQ/Support/Host.h"
#include "Support/Error.h"
#include "Support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

#include <cmath>

using namespace qdq;
using namespace llvm;

/// In the order of `Buffer::Kind`.
static constexpr StringLiteral kKindNames[] = {"input", "output", "weight",
                                               "scratch"};

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

static bool reject(json::Path path, StringLiteral message) {
  path.report(message);
  return false;
}

/// A misspelled optional key would otherwise be read as its default.
static bool hasOnlyKeys(const json::Value &value, json::Path path,
                        ArrayRef<StringLiteral> keys) {
  const json::Object *object = value.getAsObject();
  if (!object)
    return reject(path, "expected object");
  for (const auto &[key, member] : *object)
    if (!is_contained(keys, StringRef(key)))
      return reject(path.field(key), "unknown key");
  return true;
}

static bool mapExtents(json::ObjectMapper &mapper, json::Path path,
                       StringLiteral key, std::array<uint32_t, 3> &extents) {
  std::vector<uint64_t> sizes;
  if (!mapper.map(key, sizes))
    return false;
  if (sizes.size() != extents.size() || !all_of(sizes, isUInt<32>))
    return reject(path.field(key), "expected three 32-bit sizes");
  copy(sizes, extents.begin());
  return true;
}

static bool mapOptionalUInt32(json::ObjectMapper &mapper, json::Path path,
                              StringLiteral key, uint32_t &result) {
  uint64_t wide = result;
  if (!mapper.mapOptional(key, wide))
    return false;
  result = wide;
  return isUInt<32>(wide) || reject(path.field(key), "expected a 32-bit size");
}

static bool parseScalar(const json::Value &value, ScalarArgument &scalar,
                        json::Path path) {
  if (isFloat(scalar.type)) {
    double real;
    if (!json::fromJSON(value, real, path))
      return false;
    scalar.bits = encodeElement(scalar.type, real);
    return true;
  }
  unsigned width = getBitWidth(scalar.type);
  if (!isSignedInteger(scalar.type)) {
    std::optional<uint64_t> integer = value.getAsUINT64();
    scalar.bits = integer.value_or(0);
    if (integer &&
        isUIntN(scalar.type == ElementType::Bool ? 1 : width, *integer))
      return true;
  } else if (std::optional<int64_t> integer = value.getAsInteger();
             integer && isIntN(width, *integer)) {
    scalar.bits = *integer & maskTrailingOnes<uint64_t>(width);
    return true;
  }
  return reject(path, "expected an integer that fits its type");
}

// llvm::json finds these by argument-dependent lookup.
namespace qdq {

static bool fromJSON(const json::Value &value, ElementType &type,
                     json::Path path) {
  std::optional<ElementType> parsed =
      parseElementType(value.getAsString().value_or(""));
  type = parsed.value_or(type);
  return parsed || reject(path, "expected an element type such as i8 or f32");
}

static bool fromJSON(const json::Value &value, Buffer::Kind &kind,
                     json::Path path) {
  const auto *name = find(kKindNames, value.getAsString().value_or(""));
  if (name == std::end(kKindNames))
    return reject(path, "expected input, output, weight or scratch");
  kind = Buffer::Kind(name - kKindNames);
  return true;
}

static bool fromJSON(const json::Value &value, Port &port, json::Path path) {
  json::ObjectMapper mapper(value, path);
  std::vector<int64_t> shape;
  bool parsed = hasOnlyKeys(value, path, {"name", "type", "shape"}) &&
                mapper.map("name", port.name) &&
                mapper.map("type", port.spec.elementType) &&
                mapper.map("shape", shape);
  port.spec.shape.assign(shape.begin(), shape.end());
  return parsed;
}

static bool fromJSON(const json::Value &value, Buffer &buffer,
                     json::Path path) {
  json::ObjectMapper mapper(value, path);
  return hasOnlyKeys(value, path, {"kind", "index", "offset", "size"}) &&
         mapper.map("kind", buffer.kind) &&
         mapOptionalUInt32(mapper, path, "index", buffer.index) &&
         mapper.mapOptional("offset", buffer.offset) &&
         mapper.map("size", buffer.size);
}

static bool fromJSON(const json::Value &value, Argument &argument,
                     json::Path path) {
  json::ObjectMapper mapper(value, path);
  if (!mapper)
    return false;
  const json::Object &object = *value.getAsObject();
  if (object.get("buffer"))
    return hasOnlyKeys(value, path, {"buffer"}) &&
           mapOptionalUInt32(mapper, path, "buffer",
                             argument.emplace<BufferArgument>().index);

  auto &scalar = argument.emplace<ScalarArgument>();
  if (!mapper.map("type", scalar.type))
    return false;
  if (const json::Value *number = object.get("value"))
    return hasOnlyKeys(value, path, {"type", "value"}) &&
           parseScalar(*number, scalar, path.field("value"));
  if (!object.get("bits"))
    return reject(path.field("value"), "missing value");
  return hasOnlyKeys(value, path, {"type", "bits"}) &&
         mapper.map("bits", scalar.bits) &&
         (isUIntN(getBitWidth(scalar.type), scalar.bits) ||
          reject(path.field("bits"), "expected bits that fit the type"));
}

static bool fromJSON(const json::Value &value, Launch &launch,
                     json::Path path) {
  json::ObjectMapper mapper(value, path);
  return hasOnlyKeys(value, path,
                     {"kernel", "grid", "block", "lds_bytes", "arguments",
                      "useful_multiply_adds"}) &&
         mapper.map("kernel", launch.kernel) &&
         mapExtents(mapper, path, "grid", launch.grid) &&
         mapExtents(mapper, path, "block", launch.block) &&
         mapOptionalUInt32(mapper, path, "lds_bytes", launch.ldsBytes) &&
         mapper.map("arguments", launch.arguments) &&
         mapper.mapOptional("useful_multiply_adds", launch.usefulMultiplyAdds);
}

} // namespace qdq

static Error checkVersion(const json::Value &plan) {
  const json::Object *object = plan.getAsObject();
  std::optional<int64_t> version =
      object ? object->getInteger("format_version") : std::nullopt;
  if (!version || *version < 1)
    return makeError("expected an object with a positive format_version");
  if (*version > Bundle::kFormatVersion)
    return makeError("the bundle has format version {0}, newer than the {1} "
                     "that this QDQ reads; upgrade QDQ or compile it again",
                     *version, Bundle::kFormatVersion);
  return Error::success();
}

Expected<Bundle> qdq::parsePlan(StringRef text, FileRecords &files) {
  Expected<std::string> decoded = decodeSource(text);
  if (!decoded)
    return decoded.takeError();
  Expected<json::Value> plan = json::parse(*decoded);
  if (!plan)
    return addContext("not valid JSON", plan.takeError());
  if (Error error = checkVersion(*plan))
    return error;

  Bundle bundle;
  json::Path::Root root("plan");
  json::ObjectMapper mapper(*plan, root);
  if (hasOnlyKeys(*plan, root,
                  {"format_version", "target", "cpu_features", "checksum",
                   "code_size", "code_hash", "weights_size", "weights_hash",
                   "inputs", "outputs", "buffers", "launches"}) &&
      mapper.map("target", bundle.target) &&
      mapper.mapOptional("cpu_features", bundle.cpuFeatures) &&
      mapper.mapOptional("checksum", files.checksum) &&
      mapper.map("code_size", files.code.size) &&
      mapper.map("code_hash", files.code.hash) &&
      mapper.map("weights_size", files.weights.size) &&
      mapper.map("weights_hash", files.weights.hash) &&
      mapper.map("inputs", bundle.inputs) &&
      mapper.map("outputs", bundle.outputs) &&
      mapper.map("buffers", bundle.buffers) &&
      mapper.map("launches", bundle.launches))
    return bundle;
  return root.getError();
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static void printMembers(json::OStream &json, const Port &port) {
  json.attribute("name", toUTF8(port.name));
  json.attribute("type", getName(port.spec.elementType));
  json.attribute("shape", json::Array(port.spec.shape));
}

static void printMembers(json::OStream &json, const Buffer &buffer) {
  json.attribute("kind", kKindNames[unsigned(buffer.kind)]);
  if (buffer.kind == Buffer::Kind::Input || buffer.kind == Buffer::Kind::Output)
    json.attribute("index", buffer.index);
  json.attribute("offset", buffer.offset);
  json.attribute("size", buffer.size);
}

static void printMembers(json::OStream &json, const Argument &argument) {
  if (const auto *buffer = std::get_if<BufferArgument>(&argument))
    return json.attribute("buffer", buffer->index);
  auto [type, bits] = std::get<ScalarArgument>(argument);
  bits &= maskTrailingOnes<uint64_t>(getBitWidth(type));
  json.attribute("type", getName(type));
  if (isSignedInteger(type))
    return json.attribute("value", SignExtend64(bits, getBitWidth(type)));
  if (!isFloat(type))
    return json.attribute("value", bits);
  // JSON has no infinity or NaN, and its readers lose the sign of a zero.
  double value = decodeElement(type, bits);
  if (std::isnormal(value))
    return json.attribute("value", value);
  json.attribute("bits", bits);
}

static void printMembers(json::OStream &json, const Launch &launch) {
  json.attribute("kernel", toUTF8(launch.kernel));
  json.attribute("grid", json::Array(launch.grid));
  json.attribute("block", json::Array(launch.block));
  json.attribute("lds_bytes", launch.ldsBytes);
  json.attributeArray("arguments", [&] {
    for (const Argument &argument : launch.arguments)
      json.object([&] { printMembers(json, argument); });
  });
  if (launch.usefulMultiplyAdds != 0)
    json.attribute("useful_multiply_adds", launch.usefulMultiplyAdds);
}

/// Gives each item one line, which suits both reading and diffs.
template <typename T>
static void printList(json::OStream &json, StringRef key,
                      const std::vector<T> &items) {
  json.attributeArray(key, [&] {
    for (const T &item : items)
      json.rawValue([&](raw_ostream &os) {
        json::OStream line(os);
        line.object([&] { printMembers(line, item); });
      });
  });
}

static void printLists(json::OStream &json, const Bundle &bundle) {
  printList(json, "inputs", bundle.inputs);
  printList(json, "outputs", bundle.outputs);
  printList(json, "buffers", bundle.buffers);
  printList(json, "launches", bundle.launches);
}

std::string qdq::getHash(const Blob &file) {
  return utohexstr(xxh3_64bits(file.getBytes()), /*LowerCase=*/true,
                   /*Width=*/16);
}

std::string qdq::getChecksum(const Bundle &bundle) {
  std::string text;
  raw_string_ostream os(text);
  json::OStream json(os);
  json.object([&] { printLists(json, bundle); });
  return utohexstr(xxh3_64bits(text) ^ xxh3_64bits(bundle.code.getBytes()),
                   /*LowerCase=*/true);
}

void qdq::printPlan(const Bundle &bundle, raw_ostream &os) {
  json::OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("format_version", Bundle::kFormatVersion);
    json.attribute("target", toUTF8(bundle.target));
    if (isCpuTarget(bundle.target)) {
      json.attribute("cpu_features", json::Array(bundle.cpuFeatures));
      json.attribute("checksum", getChecksum(bundle));
    }
    json.attribute("code_size", bundle.code.size());
    json.attribute("code_hash", getHash(bundle.code));
    json.attribute("weights_size", bundle.weights.size());
    json.attribute("weights_hash", getHash(bundle.weights));
    printLists(json, bundle);
  });
  os << '\n';
}
