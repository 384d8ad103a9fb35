//===- Fork.cpp - An If that takes in the nodes after it ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Control/Fork.h"

#include "Import/Graph.h"

#include "llvm/ADT/StringSet.h"

using namespace llvm;
using onnx::NodeProto;

namespace qdq::importer {

static bool readsAny(const NodeProto &node, const StringSet<> &names) {
  SmallVector<StringRef> uses;
  collectUses(node, uses);
  return any_of(uses, [&](StringRef name) {
    return !name.empty() && names.contains(name);
  });
}

std::optional<std::vector<const NodeProto *>>
Fork::grow(ArrayRef<StringRef> disputed) {
  StringSet<> unsettled(from_range, disputed);
  if (any_of(kept, [&](StringRef name) { return unsettled.contains(name); }))
    return std::nullopt;

  StringSet<> downstream(from_range, branch.output());
  SmallPtrSet<const NodeProto *, 16> dependents;
  for (const NodeProto *node : later) {
    if (!readsAny(*node, downstream))
      continue;
    dependents.insert(node);
    downstream.insert_range(node->output());
    // Shapes of two lengths would have a size that only the run knows.
    if (node->op_type() == "Shape" && readsAny(*node, unsettled))
      unsettled.insert_range(node->output());
  }

  StringSet<> needed;
  SmallPtrSet<const NodeProto *, 16> moved;
  size_t numFollowers = followers.size();
  for (const NodeProto *node : reverse(later)) {
    if (!readsAny(*node, unsettled) &&
        none_of(node->output(), [&](const std::string &name) {
          return !name.empty() && needed.contains(name);
        }))
      continue;
    if (dependents.contains(node))
      followers.insert(node);
    else
      moved.insert(node);
    SmallVector<StringRef> uses;
    collectUses(*node, uses);
    needed.insert_range(uses);
  }
  // The first time, it may be enough to leave out what nothing reads.
  if (followers.size() == numFollowers && std::exchange(hasGrown, true))
    return std::nullopt;

  auto isMoved = [&](const NodeProto *node) { return moved.contains(node); };
  std::vector<const NodeProto *> before;
  copy_if(later, std::back_inserter(before), isMoved);
  erase_if(later, isMoved);
  findResults();
  return before;
}

void Fork::findResults() {
  SmallVector<StringRef> uses(kept);
  for (const NodeProto *node : getRest())
    collectUses(*node, uses);
  StringSet<> needed(from_range, uses);
  std::vector<const NodeProto *> inside = getFollowers();
  inside.push_back(&branch);
  results.clear();
  for (const NodeProto *node : inside)
    for (const std::string &name : node->output())
      if (!name.empty() && needed.contains(name))
        results.push_back(name);
}

std::vector<const NodeProto *> Fork::getFollowers() const {
  std::vector<const NodeProto *> nodes;
  copy_if(later, std::back_inserter(nodes),
          [&](const NodeProto *node) { return followers.contains(node); });
  return nodes;
}

std::vector<const NodeProto *> Fork::getRest() const {
  std::vector<const NodeProto *> nodes = later;
  erase_if(nodes,
           [&](const NodeProto *node) { return followers.contains(node); });
  return nodes;
}

SmallVector<StringRef> Fork::getUses() const {
  SmallVector<StringRef> uses(kept);
  for (const NodeProto *node : later)
    collectUses(*node, uses);
  return uses;
}

} // namespace qdq::importer
