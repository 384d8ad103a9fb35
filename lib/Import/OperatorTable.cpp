//===- OperatorTable.cpp - The operators that can be imported -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/OperatorTable.h"

#include "Import/Control/Sequence.h"
#include "QDQ/Import/Onnx.h"

using namespace qdq;
using namespace qdq::importer;

namespace {
/// The operators of one file. Neighbours may share a title in the
/// documentation.
struct Family {
  StringRef title;
  ArrayRef<Operator> (*getOperators)();
};

struct TypeClass {
  StringRef name;
  const char *description;
  bool (*contains)(ElementType);
};

/// A word of a signature.
struct Parameter {
  explicit Parameter(StringRef word);
  void check(Node &node, size_t index) const;

  const TypeClass *types;
  int64_t rank = 0;
  bool allowsHigherRank = true;
  bool isOptional;
  bool isVariadic;
};
} // namespace

static constexpr Family families[] = {
    {"Quantization", getQuantizationOperators},
    {"Quantization", getBlockQuantizationOperators},
    {"Other exporters' quantizers", getQuarkOperators},
    {"Other exporters' quantizers", getQonnxOperators},
    {"Other exporters' quantizers", getTensorRTOperators},
    {"Other exporters' quantizers", getOpenVinoOperators},
    {"Matrix products", getContractionOperators},
    {"Matrix products", getMixtureOperators},
    {"Convolution and pooling", getWindowOperators},
    {"Convolution and pooling", getPatchOperators},
    {"Convolution and pooling", getRoiAlignOperators},
    {"Signals", getSignalOperators},
    {"Elementwise", getElementwiseOperators},
    {"Reductions", getReductionOperators},
    {"Reductions", getLossOperators},
    {"Normalizations", getNormalizationOperators},
    {"Shapes and constants", getShapeOperators},
    {"Shapes and constants", getRangeOperators},
    {"Indexing", getSlicingOperators},
    {"Indexing", getIndexingOperators},
    {"Indexing", getRearrangingOperators},
    {"Indexing", getSelectionOperators},
    {"Detection", getDetectionOperators},
    {"Resizing", getResizeOperators},
    {"Resizing", getGridSampleOperators},
    {"Attention", getStandardAttentionOperators},
    {"Attention", getGroupQueryAttentionOperators},
    {"Attention", getMultiHeadAttentionOperators},
    {"Attention", getRotaryOperators},
    {"Attention", getLinearAttentionOperators},
    {"Recurrent layers", getRecurrentOperators},
    {"Random numbers", getRandomOperators},
    {"Control flow", getBranchOperators},
    {"Control flow", getLoopOperators},
    {"Sequences and optionals", getSequenceOperators},
    {"What ONNX Runtime's optimizer saves", getFusedProductOperators},
    {"What ONNX Runtime's optimizer saves", getFusedGateOperators},
    {"What ONNX Runtime's optimizer saves", getChannelBlockOperators},
};

/// Other beginnings that operators' names have had, each with today's.
static constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> aliases[] =
    {
        {"com.vai.quantize.Vitis", "com.amd.quark.Extended"},
        {"com.vai.quantize.BFPFixNeuron",
         "com.amd.quark.BFPQuantizeDequantize"},
        {"com.vai.quantize.MXFixNeuron", "com.amd.quark.MXQuantizeDequantize"},
        {"onnx.brevitas.", "qonnx.custom_op.general."},
        {"finn.custom_op.general.", "qonnx.custom_op.general."},
        {"TRT_", "trt.TRT_"},
        {"trt.QuantizeLinear", "QuantizeLinear"},
        {"trt.DequantizeLinear", "DequantizeLinear"},
};

static constexpr llvm::StringLiteral kUnsupported =
    R"(- Strings, and the operators on text: `RegexFullMatch`, `TfIdfVectorizer` and those named `String*`
- Sequences, maps and optionals as a model's own inputs or outputs; sparse and complex tensors
- Classical machine learning: the domain `ai.onnx.ml`
- Training: the domain `ai.onnx.preview.training`, and the training modes noted above
- `Det`, `ImageDecoder`, `MaxRoiPool`, `MaxUnpool` and `ai.onnx.preview.FlexAttention`
- Other operators of `com.microsoft`, such as `BeamSearch`
)";

static bool isWideFloat(ElementType type) {
  return isFloat(type) && getBitWidth(type) >= 16;
}

static bool isWholeInteger(ElementType type) {
  return !isFloat(type) && !isPacked(type) && type != ElementType::Bool;
}

static constexpr TypeClass typeClasses[] = {
    {"any", "elements of any type", [](ElementType) { return true; }},
    // Only these two take what is no tensor.
    {"value", "anything", [](ElementType) { return true; }},
    {"sequence", "anything", [](ElementType) { return true; }},
    {"bool", "booleans",
     [](ElementType type) { return type == ElementType::Bool; }},
    {"byte", "8-bit integers",
     [](ElementType type) {
       return type == ElementType::I8 || type == ElementType::U8;
     }},
    {"int", "integers of 8 bits or more", isWholeInteger},
    {"float", "floats of 16 bits or more", isWideFloat},
    {"number", "integers of 8 bits or more, or floats of 16 bits or more",
     [](ElementType type) {
       return isWholeInteger(type) || isWideFloat(type);
     }},
    {"ordered", "numbers or booleans",
     [](ElementType type) {
       return isWideFloat(type) || (!isFloat(type) && !isPacked(type));
     }},
    {"code", "integers of up to 16 bits, i32, or 8- or 4-bit floats",
     [](ElementType type) {
       if (type == ElementType::Bool || type == ElementType::F8E8M0FNU)
         return false;
       return type == ElementType::I32 ||
              getBitWidth(type) <= (isFloat(type) ? 8u : 16u);
     }},
    {"scale", "f32, f16, bf16 or f8E8M0FNU",
     [](ElementType type) {
       return type == ElementType::F8E8M0FNU ||
              (isWideFloat(type) && type != ElementType::F64);
     }},
};

Parameter::Parameter(StringRef word)
    : isOptional(word.consume_back("?")), isVariadic(word.consume_back("*")) {
  auto [name, ranks] = word.split('[');
  types = llvm::find_if(typeClasses, [name = name](const TypeClass &types) {
    return types.name == name;
  });
  assert(types != std::end(typeClasses) && "unknown type class");
  if (!ranks.consumeInteger(10, rank))
    allowsHigherRank = ranks.starts_with("+");
}

void Parameter::check(Node &node, size_t index) const {
  Terms inputs = node.peekInputs();
  Term input = index < inputs.size() ? inputs[index] : Term();
  if (!input) {
    node.expect(isOptional, "expected an input {0}, but it is absent", index);
    return;
  }
  if (types->name == "sequence")
    node.expect(isSequence(input), "expected input {0} to be a sequence",
                index);
  else if (types->name != "value")
    node.expect(input.isTensor(), "expected input {0} to be a tensor", index);
  node.expect(types->contains(input.getType()),
              "expected input {0} to hold {1}, but got {2}", index,
              types->description, getName(input.getType()));
  node.builder.expectFit(
      allowsHigherRank ? input.getRank() >= rank : input.getRank() == rank,
      "expected input {0} to have rank {1}{2}, but got {3}", index, rank,
      allowsHigherRank ? " or more" : "", input.getRank());
}

Outputs Operator::run(Node &node) const {
  size_t index = 0, count = node.peekInputs().size();
  SmallVector<StringRef> words;
  llvm::SplitString(signature, words);
  for (StringRef word : words) {
    Parameter parameter(word);
    do
      parameter.check(node, index++);
    while (parameter.isVariadic && index < count);
  }
  for (; index < count; ++index)
    node.expect(!node.peekInputs()[index], "input {0} is not supported", index);
  return node.hasFailed() ? Outputs() : function(node);
}

const Operator *importer::findOperator(StringRef name) {
  static const llvm::StringMap<const Operator *> byName = [] {
    llvm::StringMap<const Operator *> result;
    for (const Family &family : families)
      for (const Operator &row : family.getOperators())
        result[row.name] = &row;
    return result;
  }();
  for (auto [old, current] : aliases)
    if (name.consume_front(old))
      return byName.lookup((current + name).str());
  return byName.lookup(name);
}

void qdq::printSupportedOnnxOperators(llvm::raw_ostream &os) {
  os << "# Supported ONNX operators\n\n"
        "This page is the output of `qdq-translate --list-onnx-ops`. "
        "[Importing.md](Importing.md)\nsays what holds for all operators.\n";
  for (ArrayRef<Family> rest = families; !rest.empty();) {
    StringRef title = rest.front().title;
    SmallVector<StringRef> plain;
    std::map<StringRef, StringRef> noted;
    while (!rest.empty() && rest.front().title == title) {
      for (const Operator &row : rest.consume_front().getOperators()) {
        if (*row.note)
          noted[row.name] = row.note;
        else
          plain.push_back(row.name);
      }
    }
    llvm::sort(plain);
    os << "\n## " << title << "\n\n";
    if (!plain.empty())
      os << "- `" << llvm::join(plain, "`, `") << "`\n";
    for (auto [name, note] : noted)
      os << "- `" << name << "`: " << note << "\n";
  }
  os << "\n## Not supported\n\n" << kUnsupported;
}
