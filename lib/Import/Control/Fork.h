//===- Fork.h - An If that takes in the nodes after it --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_CONTROL_FORK_H
#define QDQ_IMPORT_CONTROL_FORK_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/ADT/StringRef.h"

#include <vector>

namespace onnx {
class NodeProto;
} // namespace onnx

namespace qdq::importer {

using NodeList = llvm::ArrayRef<const onnx::NodeProto *>;

/// A tensor has one rank, but the branches of an If may give two. So the nodes
/// that read such a result follow it into both branches, until all that comes
/// out agrees:
///
///   Flatten(If(c, Squeeze(x), x)) -> If(c, Flatten(Squeeze(x)), Flatten(x))
class Fork {
public:
  /// `later` are the nodes after `branch`, in order, and `kept` the names that
  /// are needed after those.
  Fork(const onnx::NodeProto &branch, NodeList later,
       llvm::ArrayRef<llvm::StringRef> kept)
      : branch(branch), later(later), kept(kept) {}

  /// Takes in the readers of the `disputed` results. Gives the other nodes that
  /// they need, which must now come first; or nothing if a result is kept.
  std::optional<std::vector<const onnx::NodeProto *>>
  grow(llvm::ArrayRef<llvm::StringRef> disputed);

  const onnx::NodeProto &getBranch() const { return branch; }
  std::vector<const onnx::NodeProto *> getFollowers() const;
  /// What the If and its followers define, and something else needs.
  const llvm::SmallVector<llvm::StringRef> &getResults() const {
    return results;
  }
  /// The nodes that are left for afterwards.
  std::vector<const onnx::NodeProto *> getRest() const;
  /// All that is kept, or that a follower or one of the rest reads.
  llvm::SmallVector<llvm::StringRef> getUses() const;

private:
  void findResults();

  const onnx::NodeProto &branch;
  std::vector<const onnx::NodeProto *> later;
  llvm::ArrayRef<llvm::StringRef> kept;
  llvm::SmallPtrSet<const onnx::NodeProto *, 8> followers;
  llvm::SmallVector<llvm::StringRef> results;
  bool hasGrown = false;
};

} // namespace qdq::importer

#endif // QDQ_IMPORT_CONTROL_FORK_H
