//===- Node.cpp - What an operator's function is given --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Node.h"

#include "Import/Limits.h"
#include "Import/TensorProto.h"

#include <cmath>

using onnx::AttributeProto;

namespace qdq::importer {

Node::Node(NodeContext &context, Builder &builder, CompileTimeValues &values,
           int64_t opset, const onnx::NodeProto &proto,
           SmallVector<Term> inputs)
    : builder(builder), values(values), opset(opset), context(context),
      proto(proto), inputs(std::move(inputs)), readInputs(this->inputs.size()) {
}

bool Node::isContrib() const { return proto.domain() == "com.microsoft"; }

void Node::expectAllRead() {
  // Hints about memory and outputs, and a switch for what is now always done.
  if (opset < 7)
    ignore({"consumed_inputs", "output_sequence", "broadcast"});
  llvm::StringSet<> seen;
  for (const AttributeProto &attribute : proto.attribute()) {
    StringRef name = attribute.name();
    expect(seen.insert(name).second, "attribute '{0}' is given twice", name);
    // ONNX Runtime reserves the prefix "__" for annotations.
    expect(readAttributes.contains(name) || name.starts_with("__"),
           "attribute '{0}' is not supported", name);
  }
  for (auto [index, input] : llvm::enumerate(inputs))
    expect(!input || readInputs[index], "input {0} is not supported here",
           index);
}

Term Node::importAs(StringRef name, Terms otherInputs) {
  auto own = std::exchange(inputs, SmallVector<Term>(otherInputs));
  auto ownRead = std::exchange(readInputs, llvm::SmallBitVector(inputs.size()));
  Outputs outputs = context.runOperator(name, *this);
  inputs = std::move(own);
  readInputs = std::move(ownRead);
  return outputs.empty() ? otherInputs.front() : outputs.front();
}

//===----------------------------------------------------------------------===//
// Inputs and outputs
//===----------------------------------------------------------------------===//

Term Node::operator[](size_t index) {
  if (index >= inputs.size())
    return {};
  readInputs.set(index);
  return inputs[index];
}

Terms Node::getInputs() {
  readInputs.set();
  return inputs;
}

void Node::ignoreInputs(ArrayRef<size_t> indices) {
  for (size_t index : indices)
    if (index < inputs.size())
      readInputs.set(index);
}

int64_t Node::getNumOutputs() const { return proto.output_size(); }

bool Node::hasOutput(int index) const {
  return index < proto.output_size() && !proto.output(index).empty();
}

StringRef Node::getOutputName() const {
  return hasOutput(0) ? StringRef(proto.output(0)) : "";
}

Tensor Node::getConstant(size_t index, StringRef what) {
  Term input = (*this)[index];
  if (!input || hasFailed())
    return {};
  llvm::Expected<Tensor> value = values.evaluate(input);
  if (value)
    return std::move(*value);
  expect(false, "expected {0} to be known at compile time, but {1}", what,
         toString(value.takeError()));
  return {};
}

Numbers Node::getConstantInts(size_t index, StringRef what) {
  Tensor value = getConstant(index, what);
  return llvm::map_to_vector(llvm::seq(value.getNumElements()),
                             [&](int64_t i) { return value.getInteger(i); });
}

SmallVector<double> Node::getConstantFloats(size_t index, StringRef what) {
  Tensor value = getConstant(index, what);
  return llvm::map_to_vector(llvm::seq(value.getNumElements()),
                             [&](int64_t i) { return value.getDouble(i); });
}

double Node::getConstantScalar(size_t index, StringRef what, double absent) {
  if (!(*this)[index])
    return absent;
  SmallVector<double> list = getConstantFloats(index, what);
  return expect(list.size() == 1, "expected {0} to be one number, but got {1}",
                what, list.size())
             ? list.front()
             : absent;
}

/// The elements of `list`, if constants and symbols give them all.
static std::optional<Shape> findExtents(CompileTimeValues &values, Term list) {
  if (!list)
    return Shape();
  if (std::optional<Shape> extents = values.shapes.getExtents(list))
    return extents;
  std::optional<Tensor> known = values.evaluateSizes(list);
  if (!known)
    return std::nullopt;
  auto getElement = [&](int64_t i) -> Extent {
    if (!list.isFloat())
      return known->getInteger(i);
    return int64_t(
        encodeElement(ElementType::I64, std::trunc(known->getDouble(i))));
  };
  return llvm::map_to_vector<4>(llvm::seq(known->getNumElements()), getElement);
}

Shape Node::getExtents(size_t index, StringRef what) {
  Term list = (*this)[index];
  if (std::optional<Shape> extents = findExtents(values, list))
    return *extents;
  builder.expectNumber(list.getNumElements(), ("the length of " + what).str());
  return values.data.read(values.getCurrent(list));
}

Extent Node::getExtent(size_t index, StringRef what) {
  Shape list = getExtents(index, what);
  return expect(list.size() == 1, "expected {0} to be one number, but got {1}",
                what, list.size())
             ? list.front()
             : 1;
}

Integers Node::getIntegers(size_t index, bool areSizes) {
  Term list = (*this)[index];
  if (std::optional<Shape> extents = findExtents(values, list))
    return {extents->begin(), extents->end()};
  return values.data.peek(values.getCurrent(list), areSizes);
}

std::optional<Extent> Node::tryGetExtent(size_t index) {
  Term input = (*this)[index];
  std::optional<Shape> extents =
      input ? values.shapes.getExtents(input) : std::nullopt;
  if (!extents || extents->size() != 1 || !isManageable(extents->front()))
    return std::nullopt;
  return extents->front();
}

Numbers Node::getIntsOrInput(StringRef name, size_t index) {
  return (*this)[index] ? getConstantInts(index, name) : getInts(name);
}

Shape Node::getExtentsOrInput(StringRef name, size_t index) {
  return (*this)[index] ? getExtents(index, name) : toExtents(getInts(name));
}

Integers Node::getIntegersOrInput(StringRef name, size_t index, bool areSizes) {
  if ((*this)[index])
    return getIntegers(index, areSizes);
  Shape stated = toExtents(getInts(name));
  return {stated.begin(), stated.end()};
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

static const AttributeProto *lookUp(const onnx::NodeProto &node,
                                    StringRef name) {
  for (const AttributeProto &attribute : node.attribute())
    if (attribute.name() == name)
      return &attribute;
  return nullptr;
}

bool Node::has(StringRef name) const { return lookUp(proto, name); }

const AttributeProto *Node::find(StringRef name, int type, bool isRequired) {
  readAttributes.insert(name);
  const AttributeProto *attribute = lookUp(proto, name);
  if (!attribute) {
    expect(!isRequired, "expected an attribute '{0}'", name);
    return nullptr;
  }
  return expect(attribute->type() == type,
                "expected attribute '{0}' to be of type {1}, but got {2}", name,
                AttributeProto::AttributeType_Name(type),
                AttributeProto::AttributeType_Name(attribute->type()))
             ? attribute
             : nullptr;
}

int64_t Node::getInt(StringRef name, std::optional<int64_t> absent) {
  const auto *attribute = find(name, AttributeProto::INT, !absent);
  return attribute ? attribute->i() : absent.value_or(0);
}

bool Node::getFlag(StringRef name, bool absent) {
  int64_t flag = getInt(name, absent);
  // ONNX Runtime takes a 2 as true in some operators, and as false in others.
  expect(flag == 0 || flag == 1, "expected {0} to be 0 or 1, but got {1}", name,
         flag);
  return flag != 0;
}

double Node::getFloat(StringRef name, std::optional<double> absent) {
  const auto *attribute = find(name, AttributeProto::FLOAT, !absent);
  return attribute ? attribute->f() : absent.value_or(0);
}

StringRef Node::getString(StringRef name, std::optional<StringRef> absent) {
  const auto *attribute = find(name, AttributeProto::STRING, !absent);
  return attribute ? StringRef(attribute->s()) : absent.value_or("");
}

Numbers Node::getInts(StringRef name) {
  const auto *attribute = find(name, AttributeProto::INTS, false);
  return attribute ? llvm::to_vector(attribute->ints()) : Numbers();
}

SmallVector<double> Node::getFloats(StringRef name) {
  const auto *attribute = find(name, AttributeProto::FLOATS, false);
  return attribute ? llvm::to_vector_of<double>(attribute->floats())
                   : SmallVector<double>();
}

SmallVector<StringRef> Node::getStrings(StringRef name) {
  const auto *attribute = find(name, AttributeProto::STRINGS, false);
  return attribute ? llvm::to_vector_of<StringRef>(attribute->strings())
                   : SmallVector<StringRef>();
}

Term Node::getTensor(StringRef name) {
  if (const auto *attribute = find(name, AttributeProto::TENSOR, true)) {
    llvm::Expected<Term> tensor = context.importTensor(attribute->t());
    if (tensor)
      return *tensor;
    builder.fail(addContext("attribute '" + name + "'", tensor.takeError()));
  }
  return builder.empty(ElementType::F32, {});
}

ElementType Node::getType(StringRef name, std::optional<ElementType> absent) {
  int64_t code =
      getInt(name, absent ? std::optional<int64_t>(0) : std::nullopt);
  if (code == 0 && absent)
    return *absent;
  llvm::Expected<ElementType> type = decodeElementType(code);
  if (type)
    return *type;
  builder.fail(addContext("attribute '" + name + "'", type.takeError()));
  return ElementType::F32;
}

Term Node::applyPrecision(StringRef name, Term x) {
  bool isDouble = getType(name, ElementType::F32) == ElementType::F64;
  return isDouble && x.isFloat() ? x.to(ElementType::F64) : x;
}

StringRef Node::getChoice(StringRef name, ArrayRef<StringRef> choices) {
  // Some exporters write the default as an empty string.
  StringRef choice = getString(name, "");
  if (llvm::is_contained(choices, choice))
    return choice;
  expect(choice.empty(), "expected {0} to be one of {1}, but got '{2}'", name,
         llvm::join(choices, ", "), choice);
  return choices.front();
}

bool Node::expectSizes(ArrayRef<int64_t> sizes, StringRef what, int64_t least) {
  return llvm::all_of(sizes, [&](int64_t size) {
    return expect(least <= size && size <= kMaxStatedSize,
                  "expected {0} to be from {1} to {2}, but got {3}", what,
                  least, kMaxStatedSize, size);
  });
}

bool Node::expectSizes(ArrayRef<Extent> sizes, StringRef what, int64_t least) {
  return llvm::all_of(sizes, [&](const Extent &size) {
    return size.isNumber()
               ? expectSizes(ArrayRef(size.getNumber()), what, least)
               : least < 0 ||
                     builder.expectAtMost(least, size,
                                          "expected {0} to be at least {1}",
                                          what, least);
  });
}

int64_t Node::getSize(StringRef name, std::optional<int64_t> absent) {
  int64_t size = getInt(name, absent);
  return expectSizes(ArrayRef(size), name, 1) ? size : 1;
}

Numbers Node::getSizes(StringRef name, size_t count, int64_t least) {
  Numbers sizes = getInts(name);
  if (sizes.empty() || !expectSizes(sizes, name, least) ||
      !expect(sizes.size() == count, "expected {0} values in {1}, but got {2}",
              count, name, sizes.size()))
    return Numbers(count, least);
  return sizes;
}

int64_t Node::normalizeAxis(int64_t axis, int64_t rank) {
  if (!builder.expectFit(-rank <= axis && axis < rank,
                         "axis {0} is out of range for rank {1}", axis, rank))
    return 0;
  return axis < 0 ? axis + rank : axis;
}

int64_t Node::getAxis(int64_t rank, std::optional<int64_t> absent) {
  return normalizeAxis(getInt("axis", absent), rank);
}

Axes Node::normalizeAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Axes result;
  for (int64_t given : axes) {
    int64_t axis = normalizeAxis(given, rank);
    if (hasFailed() || !expect(!llvm::is_contained(result, axis),
                               "axis {0} is given twice", axis))
      break;
    result.push_back(axis);
  }
  return result;
}

StringRef Node::noteDisagreement(size_t index) {
  return context.noteDisagreement(proto, index);
}

Outputs Node::importGraph(StringRef name, Terms arguments) {
  const auto *attribute = find(name, AttributeProto::GRAPH, true);
  if (hasFailed())
    return {};
  mlir::Location location = builder.getLoc();
  std::string place = builder.place;
  llvm::Expected<Outputs> outputs =
      context.importSubgraph(attribute->g(), arguments);
  builder.setLoc(location);
  builder.place = place;
  if (outputs)
    return std::move(*outputs);
  builder.fail(addContext(name, outputs.takeError()));
  return {};
}

} // namespace qdq::importer
