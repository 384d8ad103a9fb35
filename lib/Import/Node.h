//===- Node.h - What an operator's function is given ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_NODE_H
#define QDQ_LIB_IMPORT_NODE_H

#include "Import/Build/Builder.h"
#include "Import/Values/CompileTimeValues.h"

#include "llvm/ADT/SmallBitVector.h"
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
  virtual llvm::Expected<Outputs> importSubgraph(const onnx::GraphProto &proto,
                                                 Terms inputs) = 0;
  /// See `Node::noteDisagreement`.
  virtual StringRef noteDisagreement(const onnx::NodeProto &node,
                                     size_t index) = 0;
  /// Imports `node` as the operator `name`, which must be supported.
  virtual Outputs runOperator(StringRef name, Node &node) = 0;
};

/// A node of the graph. As with `Builder`, an accessor that finds something
/// wrong records it and returns a harmless value.
///
/// The node notes which attributes and inputs its operator reads. One that is
/// left unread is an error, since it may have been meant to change the result.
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

  /// Whether the operator is one of ONNX Runtime's, and not of ONNX's.
  bool isContrib() const;

  /// Refuses the attributes and inputs that were neither read nor ignored.
  void expectAllRead();

  /// Imports this node as if it were the standard operator `name` with other
  /// inputs, and gives the first result.
  Term importAs(StringRef name, Terms otherInputs);

  //===--------------------------------------------------------------------===//
  // Inputs and outputs
  //===--------------------------------------------------------------------===//

  /// Null if the input is absent.
  Term operator[](size_t index);
  Terms getInputs();
  /// For checking the inputs' types, which does not count as reading them.
  Terms peekInputs() const { return inputs; }
  /// Accepts inputs that do not change the result.
  void ignoreInputs(ArrayRef<size_t> indices);

  int64_t getNumOutputs() const;
  bool hasOutput(int index) const;
  /// Of the first output. Unlike the node's own name, it is unique in its
  /// graph.
  StringRef getOutputName() const;

  /// The value of an input that must be known at compile time; empty if the
  /// input is absent. `what` names it in an error.
  Tensor getConstant(size_t index, StringRef what);
  Numbers getConstantInts(size_t index, StringRef what);
  SmallVector<double> getConstantFloats(size_t index, StringRef what);
  /// As above, for an input of one element. It is `absent` if the input is.
  double getConstantScalar(size_t index, StringRef what, double absent = 0);

  /// The elements of an input, as sizes. Those that depend on data are read,
  /// and a run in which such a one is negative fails.
  Shape getExtents(size_t index, StringRef what);
  /// As above, for an input of one element.
  Extent getExtent(size_t index, StringRef what);
  /// The elements of an input, with no new read; see `DataSizes::peek`.
  Integers getIntegers(size_t index, bool areSizes = false);
  /// In a model with symbols, the value of an input that is one whole number.
  std::optional<Extent> tryGetExtent(size_t index);

  /// A list that older opsets give as the attribute `name`, and newer ones as
  /// an input.
  Numbers getIntsOrInput(StringRef name, size_t index);
  Shape getExtentsOrInput(StringRef name, size_t index);
  Integers getIntegersOrInput(StringRef name, size_t index,
                              bool areSizes = false);

  //===--------------------------------------------------------------------===//
  // Attributes
  //===--------------------------------------------------------------------===//

  bool has(StringRef name) const;

  /// An attribute with no default is required.
  int64_t getInt(StringRef name, std::optional<int64_t> absent = {});
  /// An integer that is 0 or 1.
  bool getFlag(StringRef name, bool absent = false);
  double getFloat(StringRef name, std::optional<double> absent = {});
  StringRef getString(StringRef name, std::optional<StringRef> absent = {});
  Numbers getInts(StringRef name);
  SmallVector<double> getFloats(StringRef name);
  SmallVector<StringRef> getStrings(StringRef name);
  Term getTensor(StringRef name);
  ElementType getType(StringRef name, std::optional<ElementType> absent = {});

  /// `x` in f64 if the attribute `name` asks to compute in it, and else `x`.
  /// A narrower precision needs nothing: we compute in at least f32 anyway.
  Term applyPrecision(StringRef name, Term x);

  /// A string that is one of `choices`, of which the first is the default.
  StringRef getChoice(StringRef name, ArrayRef<StringRef> choices);

  /// A positive integer that is small enough to compute with.
  int64_t getSize(StringRef name, std::optional<int64_t> absent = {});
  /// A list of `count` sizes of at least `least`, which is also their default.
  Numbers getSizes(StringRef name, size_t count, int64_t least);
  bool expectSizes(ArrayRef<int64_t> sizes, StringRef what, int64_t least);
  bool expectSizes(ArrayRef<Extent> sizes, StringRef what, int64_t least);

  /// The attribute `axis`, counted from the front of a tensor of `rank`.
  int64_t getAxis(int64_t rank, std::optional<int64_t> absent = {});
  int64_t normalizeAxis(int64_t axis, int64_t rank);
  /// Leaves out the axes that it refuses.
  Axes normalizeAxes(ArrayRef<int64_t> axes, int64_t rank);

  /// Imports the graph in an attribute, in place.
  Outputs importGraph(StringRef name, Terms arguments = {});
  /// Says that the branches give result `index` two ranks or forms, and gives
  /// its name. After the error, the graph imports the node again with the
  /// result's readers inside both branches.
  StringRef noteDisagreement(size_t index);

  /// Accepts attributes that do not change the result.
  void ignore(ArrayRef<StringRef> names) { readAttributes.insert_range(names); }

private:
  const onnx::AttributeProto *find(StringRef name, int type, bool isRequired);

  NodeContext &context;
  const onnx::NodeProto &proto;
  SmallVector<Term> inputs;
  llvm::SmallBitVector readInputs;
  llvm::StringSet<> readAttributes;
};

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_NODE_H
