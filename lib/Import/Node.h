//===- Node.h - What an operator's function is given ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_NODE_H
#define QDQ_LIB_IMPORT_NODE_H

#include "Import/Build/Builder.h"
#include "Import/CompileTimeValues.h"

#include "llvm/ADT/StringSet.h"

namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
class TensorProto;
} // namespace onnx

namespace qdq::importer {

class Node;

/// An operator's results. It may give more than the node has, and after an
/// error it gives none.
struct Outputs : SmallVector<Term> {
  using SmallVector::SmallVector;
  Outputs(Term only) : SmallVector({only}) {}
};

/// What a node needs from the graph that it is in.
class NodeContext {
public:
  virtual ~NodeContext() = default;

  virtual llvm::Expected<Term> importTensor(const onnx::TensorProto &proto) = 0;
  /// Imports a graph that may use the names of this one.
  virtual llvm::Expected<Outputs>
  importSubgraph(const onnx::GraphProto &proto) = 0;
  /// Imports `node` as the operator `name`, which must be supported.
  virtual Outputs runOperator(StringRef name, Node &node) = 0;
};

/// A node of the graph. As with `Builder`, an accessor that finds something
/// wrong records it and returns a harmless value.
class Node {
public:
  Node(NodeContext &context, Builder &builder, CompileTimeValues &values,
       int64_t opset, const onnx::NodeProto &proto, SmallVector<Term> inputs);

  Builder &builder;
  CompileTimeValues &values;
  /// The version of ONNX's own operator set that gives the node its meaning.
  int64_t opset;

  template <typename... Ts>
  bool expect(bool condition, const char *format, Ts &&...arguments) {
    return builder.expect(condition, format, std::forward<Ts>(arguments)...);
  }
  bool hasFailed() const { return builder.hasFailed(); }

  /// Imports this node as if it were the standard operator `name` with other
  /// inputs, and gives the first result.
  Term importAs(StringRef name, Terms otherInputs);

  //===--------------------------------------------------------------------===//
  // Inputs and outputs
  //===--------------------------------------------------------------------===//

  /// Null if the input is absent.
  Term operator[](size_t index) const {
    return index < inputs.size() ? inputs[index] : Term();
  }
  Terms getInputs() const { return inputs; }
  int64_t getNumOutputs() const;
  bool hasOutput(int index) const;

  /// The value of an input that must be known at compile time; empty if the
  /// input is absent. `what` names it in an error.
  Tensor getConstant(size_t index, StringRef what);
  Shape getConstantInts(size_t index, StringRef what);
  SmallVector<double> getConstantFloats(size_t index, StringRef what);
  /// As above, for an input of one element. It is `absent` if the input is.
  double getConstantScalar(size_t index, StringRef what, double absent = 0);

  /// Refuses indices outside `[-size, size)`, where they can be seen now.
  void expectIndicesWithin(Term indices, int64_t size);

  /// A list that older opsets give as the attribute `name`, and newer ones as
  /// an input.
  Shape getIntsOrInput(StringRef name, size_t index);

  //===--------------------------------------------------------------------===//
  // Attributes
  //===--------------------------------------------------------------------===//

  bool has(StringRef name) const;

  /// An attribute with no default is required.
  int64_t getInt(StringRef name, std::optional<int64_t> absent = {});
  bool getFlag(StringRef name, bool absent = false);
  double getFloat(StringRef name, std::optional<double> absent = {});
  StringRef getString(StringRef name, std::optional<StringRef> absent = {});
  Shape getInts(StringRef name);
  SmallVector<double> getFloats(StringRef name);
  SmallVector<StringRef> getStrings(StringRef name);
  Term getTensor(StringRef name);
  ElementType getType(StringRef name, std::optional<ElementType> absent = {});

  /// A string that is one of `choices`, of which the first is the default.
  StringRef getChoice(StringRef name, ArrayRef<StringRef> choices);

  /// A positive integer that is small enough to compute with.
  int64_t getSize(StringRef name, std::optional<int64_t> absent = {});
  /// A list of `count` sizes of at least `least`, which is also their default.
  Shape getSizes(StringRef name, size_t count, int64_t least);
  bool expectSizes(ArrayRef<int64_t> sizes, StringRef what, int64_t least);

  /// The attribute `axis`, counted from the front of a tensor of `rank`.
  int64_t getAxis(int64_t rank, std::optional<int64_t> absent = {});
  int64_t normalizeAxis(int64_t axis, int64_t rank);
  /// Leaves out the axes that it refuses.
  Axes normalizeAxes(ArrayRef<int64_t> axes, int64_t rank);

  /// Imports the graph in an attribute, in place.
  Outputs importGraph(StringRef name);

  /// Accepts attributes that do not change the result.
  void ignore(ArrayRef<StringRef> names) { consulted.insert_range(names); }

  /// Refuses an attribute that nothing asked about, since it may have a meaning
  /// that we have not given it.
  void expectAllAttributesConsulted();

private:
  const onnx::AttributeProto *find(StringRef name, int type, bool isRequired);

  NodeContext &context;
  const onnx::NodeProto &proto;
  SmallVector<Term> inputs;
  llvm::StringSet<> consulted;
};

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_NODE_H
