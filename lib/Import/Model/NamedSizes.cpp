//===- NamedSizes.cpp - Bounds on the sizes that nodes give ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Model/NamedSizes.h"

#include "Import/Graph.h"
#include "Import/InputShapes.h"

namespace qdq::importer {

/// "node" for the sizes "node", "node[2]" and "node'" that it reads.
static StringRef getReader(StringRef size) {
  size = size.rtrim('\'');
  return size.ends_with("]") ? size.rsplit('[').first : size;
}

NamedSizes::NamedSizes(const onnx::GraphProto &graph,
                       ArrayRef<OnnxInput> inputs, ImportOptions &options) {
  llvm::StringSet<> ofInputs, ofOthers, nodes, tensors;
  for (const OnnxInput &input : inputs)
    if (input.shape)
      for (const OnnxDimension &dimension : *input.shape)
        ofInputs.insert(dimension.symbol);
  auto isOther = [&](StringRef name) { return !ofInputs.contains(name); };
  if (llvm::none_of(options.dimensions.keys(), isOther) &&
      llvm::none_of(options.bounds.keys(), isOther))
    return;

  for (const auto *list : {&graph.value_info(), &graph.output()}) {
    for (const onnx::ValueInfoProto &value : *list) {
      SmallVector<std::string> names;
      for (const auto &dimension : value.type().tensor_type().shape().dim())
        names.push_back(dimension.dim_param());
      ofOthers.insert_range(names);
      declared[value.name()] = std::move(names);
    }
  }
  for (const onnx::NodeProto &node : graph.node()) {
    nodes.insert(getNodeName(node));
    tensors.insert_range(node.output());
  }
  auto take = [&](StringRef name, int64_t least, int64_t greatest) {
    bool isOwn =
        isOther(name) && (ofOthers.contains(name) || nodes.contains(name) ||
                          nodes.contains(getReader(name)) ||
                          tensors.contains(name.rsplit(':').first));
    if (!isOwn)
      return false;
    Bounds &own =
        bounds.try_emplace(name.str(), Bounds{least, greatest}).first->second;
    own = {std::max(own.least, least), std::min(own.greatest, greatest)};
    return true;
  };
  for (auto &entry : llvm::make_early_inc_range(options.dimensions))
    if (take(entry.first(), entry.second, entry.second))
      options.dimensions.erase(entry.first());
  for (auto &entry : llvm::make_early_inc_range(options.bounds))
    if (take(entry.first(), entry.second.first, entry.second.second))
      options.bounds.erase(entry.first());
}

void NamedSizes::apply(Builder &builder, const std::string &name,
                       const Extent &size) {
  auto found = bounds.find(name);
  if (found == bounds.end())
    return;
  auto &[least, greatest, isApplied] = found->second;
  isApplied = true;
  const char *misfit = "expected dimension '{0}' to be {1} {2}";
  if (least == greatest)
    builder.expectEqual(size, least, misfit, name, "exactly", least);
  else if (builder.expectAtMost(least, size, misfit, name, "at least", least))
    builder.expectAtMost(size, std::min(greatest, Extent::kMaxSymbol), misfit,
                         name, "at most", greatest);
}

void NamedSizes::apply(StringRef tensor, Term term) {
  if (bounds.empty())
    return;
  Builder &builder = term.getBuilder();
  ArrayRef<Extent> shape = term.getShape();
  SmallVector<std::string> names = declared.lookup(tensor);
  for (auto [axis, size] : llvm::enumerate(shape)) {
    apply(builder, nameDimension(tensor, axis), size);
    if (names.size() == shape.size())
      apply(builder, names[axis], size);
    size.forEachSymbol([&](const Extent::Factor &symbol) {
      apply(builder, symbol.name,
            Extent::getSymbol(symbol.name, symbol.min, symbol.max));
    });
  }
}

llvm::Error NamedSizes::checkAllApplied() const {
  for (const auto &[name, own] : bounds)
    if (!own.isApplied)
      return makeError("the model has no symbolic dimension '{0}'", name);
  return llvm::Error::success();
}

} // namespace qdq::importer
