//===- Rows.h - The rows of a profile's table -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_PROFILE_ROWS_H
#define QDQ_RUNTIME_PROFILE_ROWS_H

#include "Support/Table.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace qdq::runtime {

/// The launches of one kernel. A network's equal layers share their kernels, so
/// a deep one needs no more rows than a shallow one.
template <typename Launch>
struct ProfileRow {
  llvm::SmallVector<const Launch *> launches;
  double cost = 0;

  /// Names each launch's costliest node before any of the others.
  std::string describeNodes() const {
    llvm::SetVector<llvm::StringRef> names;
    for (const Launch *launch : launches)
      names.insert_range(llvm::ArrayRef(launch->nodes).take_front());
    for (const Launch *launch : launches)
      names.insert_range(launch->nodes);
    return abridgeNames(std::vector<std::string>(names.begin(), names.end()));
  }
};

/// A row for each kernel, the costliest first.
template <typename Launch, typename GetCost>
std::vector<ProfileRow<Launch>> sortIntoRows(llvm::ArrayRef<Launch> launches,
                                             GetCost getCost) {
  llvm::MapVector<llvm::StringRef, ProfileRow<Launch>> byKernel;
  for (const Launch &launch : launches) {
    ProfileRow<Launch> &row = byKernel[launch.kernel];
    row.launches.push_back(&launch);
    row.cost += getCost(launch);
  }
  std::vector<ProfileRow<Launch>> rows;
  llvm::append_range(rows, llvm::make_second_range(byKernel));
  sortDescending(rows, [](const auto &row) { return row.cost; });
  return rows;
}

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_PROFILE_ROWS_H
