//===- Compiled.h - A bundle, and what the compiler said ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_JOBS_COMPILED_H
#define QDQ_RUNTIME_JOBS_COMPILED_H

#include "QDQ/Runtime/Bundle.h"

#include <map>

namespace qdq {

/// A diagnostic, with no tie to MLIR.
struct Message {
  enum class Severity { Error, Warning, Note };

  Severity severity;
  std::string text;
  /// As in `model.mlir:3:8`, or empty.
  std::string position = {};
};

/// The texts of the `messages` of one `severity`, each with its position before
/// it and its notes on the lines after it.
std::vector<std::string> describe(llvm::ArrayRef<Message> messages,
                                  Message::Severity severity);

struct Compiled {
  Bundle bundle;
  std::vector<Message> messages;
  /// By format.
  std::map<std::string, std::string> reports;
  bool isFromCache = false;
};

/// A `Compiled` as one run of bytes. The weights come first, so that they are
/// as well aligned as the whole is.
class Packed {
public:
  /// The bundle must be valid.
  explicit Packed(const Compiled &compiled);

  /// The bytes, in order. The weights are not copied.
  std::array<llvm::StringRef, 2> getPieces() const;
  uint64_t size() const { return weights.size() + rest.size(); }

private:
  Blob weights;
  std::string rest;
};

/// Checks every byte for damage. The result shares those of `packed`.
llvm::Expected<Compiled> unpack(const Blob &packed);

} // namespace qdq

#endif // QDQ_RUNTIME_JOBS_COMPILED_H
