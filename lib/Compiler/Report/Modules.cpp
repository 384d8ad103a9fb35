//===- Modules.cpp - A model's structure, from its nodes' names -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Report/Modules.h"

#include "Support/Table.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace qdq;
using namespace qdq::report;

void CostMix::add(const Report::Node &node) {
  parts[unsigned(node.arithmetic)] += node.cost;
  sum += node.cost;
}

Arithmetic CostMix::getMainArithmetic() const {
  const auto *largest =
      max_element(parts, [](const auto &lhs, const auto &rhs) {
        return std::tie(lhs.multiplyAdds, lhs.bytes) <
               std::tie(rhs.multiplyAdds, rhs.bytes);
      });
  return Arithmetic(largest - parts.begin());
}

double report::weigh(const Report::Cost &cost, const Report::Cost &total) {
  if (total.measured > 0)
    return cost.measured / total.measured;
  return (cost.multiplyAdds / std::max(total.multiplyAdds, 1.0) +
          cost.bytes / std::max(total.bytes, 1.0)) /
         2;
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

/// Whether `name` is that of an MLIR op with no other, as in `model.mlir:3:8`.
static bool isPlaceInFile(StringRef name) {
  auto [rest, column] = name.rsplit(':');
  unsigned number;
  return to_integer(column, number, 10) &&
         to_integer(rest.rsplit(':').second, number, 10);
}

/// The steps of the path to a node, each with the separator before it.
/// Exporters separate them with slashes, or else with dots.
static SmallVector<StringRef> splitPath(StringRef name) {
  constexpr size_t kMaxDepth = 16;
  if (isPlaceInFile(name))
    return {name};
  // TensorFlow Lite joins the names of the ops that it fuses.
  StringRef rest = name.split(';').first;
  char separator = rest.contains('/') ? '/' : '.';
  SmallVector<StringRef> steps;
  for (size_t end; steps.size() < kMaxDepth &&
                   (end = rest.find(separator, 1)) != StringRef::npos;) {
    steps.push_back(rest.take_front(end));
    rest = rest.drop_front(end);
  }
  if (steps.empty())
    steps.push_back(name);
  return steps;
}

/// Puts `*` for each number that stands apart, as in `layers.3` or `Conv_7`.
/// `fc1` and `fc2` are different things, and stay so.
static std::string hideNumbers(StringRef step) {
  auto isBoundary = [](char c) { return StringRef("/._").contains(c); };
  std::string pattern;
  while (!step.empty()) {
    StringRef digits = step.take_while(isDigit);
    StringRef piece = digits.empty() ? step.take_front() : digits;
    step = step.drop_front(piece.size());
    bool standsApart = (pattern.empty() || isBoundary(pattern.back())) &&
                       (step.empty() || isBoundary(step.front()));
    pattern += !digits.empty() && standsApart ? "*" : piece;
  }
  return pattern;
}

//===----------------------------------------------------------------------===//
// The tree
//===----------------------------------------------------------------------===//

namespace {
struct Member {
  const Report::Node *node;
  SmallVector<StringRef> steps;
};
} // namespace

/// Fills in `module` from `members`, whose first `depth` steps lead to it.
static void populate(Submodule &module, ArrayRef<const Member *> members,
                     size_t depth, const Report::Cost &total) {
  MapVector<std::string, SmallVector<const Member *>, StringMap<unsigned>>
      groups;
  for (const Member *member : members) {
    module.cost.add(*member->node);
    if (depth < member->steps.size()) {
      groups[hideNumbers(member->steps[depth])].push_back(member);
    } else {
      module.nodes.push_back(member->node);
      module.own.add(*member->node);
    }
  }

  for (const auto &[pattern, group] : groups) {
    auto steps = map_range(
        group, [&](const Member *member) { return member->steps[depth]; });
    Submodule child;
    child.label = all_equal(steps) ? (*steps.begin()).str() : pattern;
    child.path = module.path + child.label;
    populate(child, group, depth + 1, total);
    // A level with nothing to choose from is only one more to open.
    if (child.nodes.empty() && child.children.size() == 1) {
      child.children.front().label.insert(0, child.label);
      module.children.push_back(std::move(child.children.front()));
    } else {
      module.children.push_back(std::move(child));
    }
  }

  sortDescending(module.children, [&](const Submodule &child) {
    return weigh(child.cost.sum, total);
  });
  sortDescending(module.nodes, [&](const Report::Node *node) {
    return weigh(node->cost, total);
  });
}

Submodule report::buildModules(const Report &report) {
  std::vector<Member> members;
  for (const Report::Node &node : report.getNodes())
    if (node.cost.multiplyAdds + node.cost.bytes + node.cost.measured > 0)
      members.push_back({&node, splitPath(node.name)});
  Submodule root;
  populate(root, to_vector(make_pointer_range(std::as_const(members))), 0,
           report.getTotal());
  return root;
}

std::vector<const Submodule *> report::listModules(const Submodule &root,
                                                   const Report::Cost &total) {
  std::vector<const Submodule *> modules = {&root};
  for (size_t next = 0; next < modules.size(); ++next)
    append_range(modules, make_pointer_range(modules[next]->children));
  erase_if(modules,
           [](const Submodule *module) { return module->nodes.empty(); });
  sortDescending(modules, [&](const Submodule *module) {
    return weigh(module->own.sum, total);
  });
  return modules;
}
