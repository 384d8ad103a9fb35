//===- Table.h - Columns and numbers for people to read -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_TABLE_H
#define QDQ_SUPPORT_TABLE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/raw_ostream.h"

#include <map>
#include <string>
#include <vector>

namespace qdq {

using TableRow = std::vector<std::string>;

/// Prints rows in columns. `alignment` has `l` or `r` for each column. A row
/// may end early, and a rare long cell does not widen its column.
void printTable(llvm::ArrayRef<TableRow> rows, llvm::StringRef alignment,
                llvm::raw_ostream &os);

/// Puts the greatest keys first. Equal ones keep their order, so that a table
/// is the same on every run.
template <typename T, typename GetKey>
void sortDescending(std::vector<T> &items, GetKey getKey) {
  std::multimap<std::invoke_result_t<GetKey, T &>, T, std::greater<>> sorted;
  for (T &item : items) {
    auto key = getKey(item);
    sorted.emplace(key, std::move(item));
  }
  items.clear();
  for (auto &[key, item] : sorted)
    items.push_back(std::move(item));
}

/// As in `9999` or `12.3M`.
std::string formatCount(double count);

/// As in `12.3%`. Only nothing is `0%` and only all is `100%`.
std::string formatShare(double part, double whole);

/// As in `1 node` or `1,234 nodes`.
std::string countNouns(size_t count, llvm::StringRef noun);

/// The first name, and those after it that fit in half a line, as in
/// `conv1, relu1 and 5 more`.
std::string abridgeNames(llvm::ArrayRef<std::string> names);

} // namespace qdq

#endif // QDQ_SUPPORT_TABLE_H
