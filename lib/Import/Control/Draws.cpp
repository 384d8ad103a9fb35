//===- Draws.cpp - What tells random draws apart --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Control/Draws.h"

#include "Import/Graph.h"
#include "Import/OperatorTable.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace qdq::importer {

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

/// How many earlier random nodes have an output of the same name.
constexpr StringLiteral kNamesakesAttribute = "__qdq_namesakes";

static bool isRandom(const onnx::NodeProto &node) {
  return llvm::any_of(getRandomOperators(), [&](const Operator &random) {
    return node.op_type() == random.name;
  });
}

static void numberNamesakes(onnx::GraphProto &graph,
                            llvm::StringMap<int64_t> &counts) {
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_g())
        numberNamesakes(*attribute.mutable_g(), counts);
    if (node.output().empty() || !isRandom(node))
      continue;
    if (int64_t earlier = counts[node.output(0)]++) {
      onnx::AttributeProto &note = *node.add_attribute();
      note.set_name(kNamesakesAttribute.str());
      note.set_type(onnx::AttributeProto::INT);
      note.set_i(earlier);
    }
  }
}

void numberNamesakes(onnx::GraphProto &graph) {
  llvm::StringMap<int64_t> counts;
  numberNamesakes(graph, counts);
}

uint32_t getStream(Node &node) {
  // Nodes with one `seed` draw the same numbers, as they do in ONNX Runtime.
  if (node.has("seed"))
    return llvm::bit_cast<uint32_t>(float(node.getFloat("seed")));
  return llvm::xxh3_64bits(node.getOutputName()) +
         node.getInt(kNamesakesAttribute, 0);
}

//===----------------------------------------------------------------------===//
// Iterations
//===----------------------------------------------------------------------===//

// These are on the op that holds a block, and only while that is built.
constexpr StringLiteral kPeeled = "qdq.peeled", kWrittenOut = "qdq.written_out";

/// Innermost first.
static ArrayRef<int64_t> getWrittenOut(Operation *owner) {
  auto numbers = owner->getAttrOfType<DenseI64ArrayAttr>(kWrittenOut);
  return numbers ? numbers.asArrayRef() : ArrayRef<int64_t>();
}

WrittenOutIteration::WrittenOutIteration(Builder &builder, int64_t number)
    : owner(builder.getInsertionBlock()->getParentOp()),
      before(owner->getDiscardableAttr(kWrittenOut)) {
  Numbers numbers = {number};
  llvm::append_range(numbers, getWrittenOut(owner));
  owner->setDiscardableAttr(kWrittenOut, builder.getDenseI64ArrayAttr(numbers));
}

WrittenOutIteration::~WrittenOutIteration() {
  if (before)
    owner->setDiscardableAttr(kWrittenOut, before);
  else
    owner->removeDiscardableAttr(kWrittenOut);
}

void notePeeledIterations(Builder &builder, int64_t count) {
  builder.getInsertionBlock()->getParentOp()->setDiscardableAttr(
      kPeeled, builder.getI64IntegerAttr(count));
}

SmallVector<Term> getIterations(Builder &builder) {
  SmallVector<Term> iterations;
  for (Block *block = builder.getInsertionBlock();;
       block = block->getParentOp()->getBlock()) {
    Operation *owner = block->getParentOp();
    for (int64_t number : getWrittenOut(owner))
      iterations.push_back(builder.size(ElementType::I64, number));
    if (isa<func::FuncOp>(owner))
      return iterations;
    // A body has its counter as its first argument, and a branch has none.
    if (block->args_empty())
      continue;
    Term counter(builder,
                 arith::IndexCastOp::create(builder, builder.getI64Type(),
                                            block->getArgument(0)),
                 ElementType::I64);
    auto peeled = owner->getAttrOfType<IntegerAttr>(kPeeled);
    iterations.push_back(peeled ? counter + Extent(peeled.getInt()) : counter);
  }
}

} // namespace qdq::importer
