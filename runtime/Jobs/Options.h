//===- Options.h - The options of a compile, by name ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_JOBS_OPTIONS_H
#define QDQ_RUNTIME_JOBS_OPTIONS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <map>
#include <optional>

namespace qdq {

/// The flags of qdq-compile, as text. Only the compiler knows what most of them
/// mean, and the cache must tell them apart without loading it.
class JobOptions {
public:
  /// As `--name=value` does, or `--name` with no `value`.
  llvm::Error set(llvm::StringRef name, std::optional<llvm::StringRef> value);
  void unset(llvm::StringRef name) { values.erase(name); }

  /// The values of an option that may be repeated, or at most one of another.
  llvm::ArrayRef<std::string> getAll(llvm::StringRef name) const;
  std::optional<llvm::StringRef> getText(llvm::StringRef name) const;
  std::optional<bool> getSwitch(llvm::StringRef name) const;
  std::optional<unsigned> getCount(llvm::StringRef name) const;

  /// `name=value` for each option that the result may depend on.
  std::vector<std::string> listRelevant() const;

private:
  std::map<llvm::StringRef, std::vector<std::string>> values;
};

/// Reads `true`, `false`, `1`, `0`, `on` or `off`, in either case.
std::optional<bool> parseSwitch(llvm::StringRef text);

} // namespace qdq

#endif // QDQ_RUNTIME_JOBS_OPTIONS_H
