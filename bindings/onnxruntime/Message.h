//===- Message.h - Writes a message in protobuf's format ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_MESSAGE_H
#define QDQ_BINDINGS_ONNXRUNTIME_MESSAGE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/LEB128.h"

#include <string>

namespace qdq::provider {

/// The provider runs in processes that have a protobuf and ONNX's messages of
/// their own, with which a second copy can clash. It only ever writes them, and
/// that takes three of the format's encodings.
class Message {
public:
  Message &addInteger(unsigned field, int64_t value) {
    writeTag(field, Varint);
    writeVarint(value);
    return *this;
  }

  Message &addFloat(unsigned field, float value) {
    writeTag(field, Fixed32);
    llvm::raw_string_ostream os(bytes);
    llvm::support::endian::write(os, value, llvm::endianness::little);
    return *this;
  }

  Message &add(unsigned field, llvm::StringRef value) {
    writeTag(field, Delimited);
    writeVarint(value.size());
    bytes += value;
    return *this;
  }
  Message &add(unsigned field, const Message &value) {
    return add(field, value.bytes);
  }

  const std::string &getBytes() const { return bytes; }

private:
  enum Encoding { Varint = 0, Delimited = 2, Fixed32 = 5 };

  void writeTag(unsigned field, Encoding encoding) {
    writeVarint(field << 3 | encoding);
  }
  void writeVarint(uint64_t value) {
    llvm::raw_string_ostream os(bytes);
    llvm::encodeULEB128(value, os);
  }

  std::string bytes;
};

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_MESSAGE_H
