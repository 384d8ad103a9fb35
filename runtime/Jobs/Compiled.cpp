//===- Compiled.cpp - A bundle, and what the compiler said ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Jobs/Compiled.h"

#include "Support/Error.h"
#include "runtime/Bundle/PlanJson.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;
using namespace qdq;

std::vector<std::string> qdq::describe(ArrayRef<Message> messages,
                                       Message::Severity severity) {
  std::vector<std::string> texts;
  bool isWanted = false;
  for (const Message &message : messages) {
    bool isNote = message.severity == Message::Severity::Note;
    if (!isNote)
      isWanted = message.severity == severity;
    if (!isWanted)
      continue;
    std::string &text = isNote ? texts.back() += '\n' : texts.emplace_back();
    if (!message.position.empty())
      text += message.position + ": ";
    text += (isNote ? "note: " : "") + message.text;
  }
  return texts;
}

namespace {
/// Ends the packed bytes. Before it are the weights, whose hash is in the plan,
/// and then the body: the plan, the code, the messages and the reports.
struct Trailer {
  support::ulittle64_t bodySize, bodyHash, magic;
};
} // namespace

/// "QDQpack1", as bytes.
static constexpr uint64_t kMagic = 0x316b636170514451;

Packed::Packed(const Compiled &compiled) : weights(compiled.bundle.weights) {
  raw_string_ostream os(rest);
  auto write = [&](StringRef text) {
    encodeULEB128(text.size(), os);
    os << text;
  };
  std::string plan;
  raw_string_ostream planStream(plan);
  printPlan(compiled.bundle, planStream);
  write(plan);
  write(toStringRef(compiled.bundle.code.getBytes()));
  encodeULEB128(compiled.messages.size(), os);
  for (const Message &message : compiled.messages) {
    encodeULEB128(unsigned(message.severity), os);
    write(message.text);
    write(message.position);
  }
  encodeULEB128(compiled.reports.size(), os);
  for (const auto &[format, text] : compiled.reports) {
    write(format);
    write(text);
  }

  Trailer trailer;
  trailer.bodySize = rest.size();
  trailer.bodyHash = xxh3_64bits(rest);
  trailer.magic = kMagic;
  os.write(reinterpret_cast<const char *>(&trailer), sizeof(trailer));
}

std::array<StringRef, 2> Packed::getPieces() const {
  return {toStringRef(weights.getBytes()), rest};
}

/// Fills in the messages and the reports, and finds the other two.
static Error readBody(StringRef body, StringRef &plan, StringRef &code,
                      Compiled &compiled) {
  DataExtractor data(body, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  DataExtractor::Cursor cursor(0);
  auto read = [&] { return data.getBytes(cursor, data.getULEB128(cursor)); };
  plan = read();
  code = read();
  for (uint64_t left = data.getULEB128(cursor); left > 0 && cursor; --left)
    compiled.messages.push_back({Message::Severity(data.getULEB128(cursor)),
                                 read().str(), read().str()});
  for (uint64_t left = data.getULEB128(cursor); left > 0 && cursor; --left) {
    std::string format = read().str();
    compiled.reports[format] = read();
  }
  return cursor.takeError();
}

Expected<Compiled> qdq::unpack(const Blob &packed) {
  StringRef bytes = toStringRef(packed.getBytes());
  StringRef end = bytes.take_back(sizeof(Trailer));
  const auto *trailer = reinterpret_cast<const Trailer *>(end.data());
  if (end.size() < sizeof(Trailer) || trailer->magic != kMagic)
    return makeError("expected a packed bundle, whole and of this version");
  bytes = bytes.drop_back(end.size());
  StringRef body = bytes.take_back(trailer->bodySize);
  if (body.size() != trailer->bodySize ||
      xxh3_64bits(body) != trailer->bodyHash)
    return makeError("the packed bundle is damaged");

  Compiled compiled;
  StringRef plan, code;
  FileRecords files;
  if (Error error = readBody(body, plan, code, compiled))
    return error;
  Bundle &bundle = compiled.bundle;
  if (Error error = parsePlan(plan, files).moveInto(bundle))
    return error;
  // A copy, since ELF must be aligned.
  bundle.code = std::vector<uint8_t>(code.bytes_begin(), code.bytes_end());
  bundle.weights = packed.slice(0, bytes.size() - body.size());
  if (files.weights.hash != getHash(bundle.weights))
    return makeError("the packed bundle's weights are damaged");
  if (Error error = bundle.verify())
    return error;
  return compiled;
}
