//===- Format1.cpp - Opens bundles in format 1 ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Bundle/Format1.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

using namespace qdq;
using namespace llvm;

/// Format 1 is format 2 with one implied program, which runs the launches in
/// order. Its tensors, buffers and launches are spelled the same, and without
/// the new lists there is no symbol or check for them to refer to.
Error qdq::migrateFormat1(json::Object &plan, FileRecords &files) {
  static constexpr StringLiteral kKeys[] = {
      "format_version", "target",    "cpu_features", "checksum",
      "code_size",      "code_hash", "weights_size", "weights_hash",
      "inputs",         "outputs",   "buffers",      "launches"};
  for (const auto &[key, member] : plan)
    if (!is_contained(kKeys, StringRef(key)))
      return makeError("unknown key at plan.{0}, in format version 1",
                       StringRef(key));
  files.format1Checksum = plan.getString("checksum").value_or("").str();
  plan.erase("checksum");
  plan["format_version"] = 2;
  return Error::success();
}

// The checksum is over this exact text, so these must never change.

static void printMembers(json::OStream &json, const Port &port) {
  json.attribute("name", port.name);
  json.attribute("type", getName(port.spec.elementType));
  json.attribute("shape", json::Array(port.spec.shape));
}

static void printMembers(json::OStream &json, const BufferRange &buffer) {
  json.attribute("kind", kBufferKindNames[unsigned(buffer.kind)]);
  if (buffer.isPort())
    json.attribute("index", buffer.index);
  json.attribute("offset", buffer.offset.getFixed());
  json.attribute("size", buffer.size.getFixed());
}

static void printMembers(json::OStream &json, const Launch &launch) {
  json.attribute("kernel", launch.kernel);
  json.attributeArray("grid", [&] {
    for (Amount count : launch.grid)
      json.value(count.getFixed());
  });
  json.attribute("block", json::Array(launch.block));
  json.attribute("lds_bytes", launch.ldsBytes.getFixed());
  // A CPU's kernels took only buffers, so any other argument spoils the sum.
  json.attributeArray("arguments", [&] {
    for (const Argument &argument : launch.arguments)
      json.object([&] {
        if (const auto *buffer = std::get_if<BufferArgument>(&argument))
          json.attribute("buffer", buffer->index);
      });
  });
  if (int64_t count = launch.usefulMultiplyAdds.getFixed())
    json.attribute("useful_multiply_adds", count);
}

std::string qdq::getFormat1Checksum(const Bundle &bundle) {
  std::string text;
  raw_string_ostream os(text);
  json::OStream json(os);
  auto printList = [&](StringRef key, const auto &items) {
    json.attributeArray(key, [&] {
      for (const auto &item : items)
        json.object([&] { printMembers(json, item); });
    });
  };
  json.object([&] {
    printList("inputs", bundle.inputs);
    printList("outputs", bundle.outputs);
    printList("buffers", bundle.buffers);
    printList("launches", bundle.launches);
  });
  return utohexstr(xxh3_64bits(text) ^ xxh3_64bits(bundle.code.getBytes()),
                   /*LowerCase=*/true);
}
