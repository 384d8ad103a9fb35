//===- Verify.cpp - Holds a device to the reference -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Verify.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "QDQ/Pipelines/EntryFunction.h"

#include "mlir/Interfaces/DestinationStyleOpInterface.h"

#include <cmath>

using namespace mlir;
using namespace qdq;

//===----------------------------------------------------------------------===//
// Comparing two tensors
//===----------------------------------------------------------------------===//

namespace {
struct Tolerance {
  bool exact;
  /// The error allowed in real values, relative to their norm.
  double relative;
};
} // namespace

/// The coarsest float that the graph computes in sets the tolerance.
static double getRelativeTolerance(func::FuncOp function) {
  double relative = 1e-4;
  function.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      if (Type element = getElementTypeOrSelf(type); element.isBF16())
        relative = std::max(relative, 3e-2);
      else if (element.isF16())
        relative = std::max(relative, 4e-3);
  });
  return relative;
}

/// A code's position among the codes of its type, in order of value.
static double getOrdinal(const Tensor &codes, int64_t index) {
  double value = codes.getDouble(index);
  ElementType type = codes.getElementType();
  if (!isFloat(type) || !std::isfinite(value))
    return value;
  return std::copysign(encodeElement(type, std::abs(value)), value);
}

namespace {
struct Measurement : Comparison {
  double signal = 0, noise = 0, peak = 0;

  Measurement(const Tensor &actual, const Tensor &expected, bool inSteps);

  /// The peak bounds single errors, which a large tensor's norm would hide.
  bool isClose(double relative) const {
    return noise <= relative * relative * signal &&
           maxError <= 4 * relative * peak;
  }
  /// Ties are rare, while a wrong rounding or zero point moves most codes.
  bool isWithinOneStep() const {
    return maxError <= 1 && numDifferent <= 4 + numElements / 4;
  }
};
} // namespace

Measurement::Measurement(const Tensor &actual, const Tensor &expected,
                         bool inSteps) {
  isInSteps = inSteps;
  numElements = expected.getNumElements();
  auto get = [&](const Tensor &tensor, int64_t index) {
    return inSteps ? getOrdinal(tensor, index) : tensor.getDouble(index);
  };
  for (int64_t index = 0; index < numElements; ++index) {
    double want = get(expected, index);
    if (std::isfinite(want)) {
      signal += want * want;
      peak = std::max(peak, std::abs(want));
    }
    if (actual.getBits(index) == expected.getBits(index))
      continue;
    double got = get(actual, index);
    if (std::isnan(got) && std::isnan(want))
      continue;
    double error = std::isnan(got - want) ? INFINITY : std::abs(got - want);
    noise += error * error;
    if (numDifferent++ == 0 || error > maxError) {
      maxError = error;
      worstIndex = index;
    }
  }
  if (numDifferent == 0)
    return;
  worstActual = actual.formatElement(worstIndex);
  worstExpected = expected.formatElement(worstIndex);
  if (!inSteps && isFloat(expected.getElementType()))
    decibels = 10 * std::log10(noise == 0 ? INFINITY : signal / noise);
}

/// Compares two tensors that were computed for `value`.
static Comparison compare(Value value, const Tensor &actual,
                          const Tensor &expected, Tolerance tolerance) {
  ElementType type = expected.getElementType();
  bool isCodes = value.getDefiningOp<QuantizeOp>() ||
                 (isFloat(type) && getBitWidth(type) <= 8);
  Measurement result(actual, expected, isCodes);
  if (tolerance.exact || !(isCodes || isFloat(type)))
    result.agrees = result.numDifferent == 0;
  else
    result.agrees =
        isCodes ? result.isWithinOneStep() : result.isClose(tolerance.relative);
  return result;
}

raw_ostream &qdq::operator<<(raw_ostream &os, const Comparison &comparison) {
  if (comparison.numDifferent == 0)
    return os << "all " << comparison.numElements << " elements are identical";
  os << comparison.numDifferent << " of " << comparison.numElements
     << " elements differ, by up to "
     << llvm::format(comparison.isInSteps ? "%.0f" : "%.3g",
                     comparison.maxError);
  if (comparison.isInSteps)
    os << (comparison.maxError == 1 ? " step" : " steps");
  if (comparison.decibels)
    os << llvm::format(" (%.1f dB)", *comparison.decibels);
  return os << "; element " << comparison.worstIndex << " is "
            << comparison.worstActual << ", expected "
            << comparison.worstExpected;
}

//===----------------------------------------------------------------------===//
// Judging each layer alone
//===----------------------------------------------------------------------===//

/// Whether `value` leaves the node that computes it, and is not a constant that
/// only initializes the next.
static bool leavesItsNode(OpResult value) {
  return !isa<DequantizeOp>(value.getOwner()) &&
         llvm::any_of(value.getUses(), [&](OpOperand &use) {
           auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
           return use.getOwner()->getLoc() != value.getLoc() &&
                  !(user && user.isDpsInit(&use));
         });
}

/// The results of layers: the quantized activations, since observing those
/// leaves the kernels as they are, or if there are none, those of the nodes.
static SmallVector<Value> findLayers(func::FuncOp function) {
  ConstantExpressions constants;
  SmallVector<Value> quantized, all;
  for (Operation &op : function.getOps()) {
    for (OpResult value : op.getResults()) {
      if (op.getNumOperands() == 0 || !isa<RankedTensorType>(value.getType()) ||
          !getTensorSpec(value.getType(), Signedness::Signed) ||
          constants.contains(value))
        continue;
      if (isa<QuantizeOp>(op))
        quantized.push_back(value);
      else if (leavesItsNode(value))
        all.push_back(value);
    }
  }
  return quantized.empty() ? all : quantized;
}

/// Names a quantize together with the nodes that lead up to it.
static std::string describeLayer(Value value) {
  constexpr size_t kMaxNodes = 4;
  SetVector<Location> nodes;
  nodes.insert(value.getLoc());
  Operation *op = value.getDefiningOp();
  if (isa<QuantizeOp>(op) && isa<NameLoc>(value.getLoc()))
    while (op->getNumOperands() != 0 && nodes.size() < kMaxNodes &&
           (op = op->getOperand(0).getDefiningOp()) &&
           !isa<QuantizeOp, DequantizeOp>(op))
      nodes.insert(op->getLoc());
  return describeLocation(
      FusedLoc::get(value.getContext(), llvm::to_vector(llvm::reverse(nodes))));
}

static DictionaryAttr getPortAttributes(Value layer) {
  Builder builder(layer.getContext());
  auto quantize = layer.getDefiningOp<QuantizeOp>();
  if (!quantize)
    return builder.getDictionaryAttr({});
  return builder.getDictionaryAttr(builder.getNamedAttr(
      QDQDialect::signednessAttrName,
      builder.getStringAttr(stringifySignedness(quantize.getSignedness()))));
}

static void addResult(func::FuncOp function, Value value) {
  cast<func::ReturnOp>(function.front().getTerminator())
      .getOperandsMutable()
      .append(value);
  (void)function.insertResult(function.getNumResults(), value.getType(),
                              getPortAttributes(value));
}

/// A copy of `module` that also returns each layer.
static OwningOpRef<ModuleOp> observeLayers(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  func::FuncOp function = *getEntryFunction(*copy);
  for (Value layer : findLayers(function))
    addResult(function, layer);
  return copy;
}

/// A copy of `module` that takes each layer as a further argument, and uses
/// that instead of its own. It also returns its own, followed for a quantized
/// layer by the real values of the argument and of its own.
static OwningOpRef<ModuleOp> isolateLayers(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  func::FuncOp function = *getEntryFunction(*copy);
  for (Value layer : findLayers(function)) {
    (void)function.insertArgument(function.getNumArguments(), layer.getType(),
                                  getPortAttributes(layer), layer.getLoc());
    Value given = function.getArguments().back();
    layer.replaceAllUsesWith(given);
    addResult(function, layer);
    auto quantize = layer.getDefiningOp<QuantizeOp>();
    if (!quantize)
      continue;
    OpBuilder builder(quantize->getNextNode());
    for (Value codes : {given, layer})
      addResult(function, DequantizeOp::create(builder, layer.getLoc(),
                                               builder.getF32Type(), codes,
                                               quantize.getParameters()));
  }
  return copy;
}

namespace {
class Verifier {
public:
  Verifier(ModuleOp module, func::FuncOp function, const VerifyOptions &options)
      : module(module), function(function), options(options),
        tolerance{options.exact, getRelativeTolerance(function)} {}

  FailureOr<Verification> run(ArrayRef<Tensor> inputs, ArrayRef<Tensor> outputs,
                              DeviceRunner runOnDevice);

private:
  FailureOr<std::vector<Tensor>> runReference(ModuleOp graph,
                                              ArrayRef<Tensor> inputs);
  std::vector<Comparison> compareOutputs(ArrayRef<Tensor> actual,
                                         ArrayRef<Tensor> expected);
  FailureOr<std::vector<Comparison>> compareLayers(ArrayRef<Tensor> inputs,
                                                   ArrayRef<Tensor> observed);

  ModuleOp module;
  func::FuncOp function;
  const VerifyOptions &options;
  Tolerance tolerance;
  Signature signature;
};
} // namespace

static bool agrees(const Comparison &comparison) { return comparison.agrees; }

FailureOr<std::vector<Tensor>> Verifier::runReference(ModuleOp graph,
                                                      ArrayRef<Tensor> inputs) {
  FailureOr<std::unique_ptr<LoadedModel>> model =
      loadReference(graph, options.reference);
  if (failed(model))
    return failure();
  llvm::Expected<std::vector<Tensor>> outputs = (*model)->run(inputs);
  if (!outputs)
    return emitError(UnknownLoc::get(module.getContext()), "the reference: ")
           << toString(outputs.takeError());
  return std::move(*outputs);
}

/// Both lists start with the model's outputs.
std::vector<Comparison> Verifier::compareOutputs(ArrayRef<Tensor> actual,
                                                 ArrayRef<Tensor> expected) {
  std::vector<Comparison> comparisons;
  for (auto [value, port, got, want] :
       llvm::zip(function.front().getTerminator()->getOperands(),
                 signature.outputs, actual, expected)) {
    comparisons.push_back(compare(value, got, want, tolerance));
    comparisons.back().name = "'" + port.name + "'";
  }
  return comparisons;
}

/// Judges each layer, then what computes the outputs from the last of them.
FailureOr<std::vector<Comparison>>
Verifier::compareLayers(ArrayRef<Tensor> inputs, ArrayRef<Tensor> observed) {
  ArrayRef<Tensor> deviceLayers = observed.drop_front(function.getNumResults());
  std::vector<Tensor> arguments = inputs;
  llvm::append_range(arguments, deviceLayers);
  FailureOr<std::vector<Tensor>> isolated =
      runReference(*isolateLayers(module), arguments);
  if (failed(isolated))
    return failure();

  std::vector<Comparison> comparisons;
  ArrayRef<Tensor> rest =
      ArrayRef(*isolated).drop_front(function.getNumResults());
  for (auto [layer, got] :
       llvm::zip_equal(findLayers(function), deviceLayers)) {
    Comparison comparison =
        compare(layer, got, rest.consume_front(), tolerance);
    comparison.name = describeLayer(layer);
    if (layer.getDefiningOp<QuantizeOp>()) {
      Measurement reals(rest[0], rest[1], /*inSteps=*/false);
      rest = rest.drop_front(2);
      comparison.decibels = reals.decibels;
      // Steps may be finer than the float that they quantize.
      bool isFinerThanReals = std::ldexp(4 * tolerance.relative,
                                         getBitWidth(got.getElementType())) > 1;
      if (!tolerance.exact && isFinerThanReals)
        comparison.agrees |= reals.isClose(tolerance.relative);
    }
    comparisons.push_back(std::move(comparison));
  }
  llvm::append_range(comparisons, compareOutputs(observed, *isolated));
  return comparisons;
}

FailureOr<Verification> Verifier::run(ArrayRef<Tensor> inputs,
                                      ArrayRef<Tensor> outputs,
                                      DeviceRunner runOnDevice) {
  FailureOr<std::vector<Tensor>> expected = runReference(module, inputs);
  if (failed(expected))
    return failure();
  signature = *getSignature(function);
  if (outputs.size() != signature.outputs.size())
    return emitError(function.getLoc(), "expected ")
           << signature.outputs.size() << " outputs to verify, but got "
           << outputs.size();
  for (auto [port, output] : llvm::zip_equal(signature.outputs, outputs))
    if (output.getSpec() != port.spec)
      return emitError(function.getLoc(), "expected output '")
             << port.name << "' to be " << port.spec.str() << ", but got "
             << output.getSpec().str();

  Verification result;
  result.outputs = compareOutputs(outputs, *expected);
  result.passed = llvm::all_of(result.outputs, agrees);
  if (result.passed)
    return result;

  FailureOr<std::vector<Tensor>> observed = runOnDevice(*observeLayers(module));
  if (failed(observed))
    return failure();
  FailureOr<std::vector<Comparison>> layers = compareLayers(inputs, *observed);
  if (failed(layers))
    return failure();
  if (auto layer = llvm::find_if_not(*layers, agrees); layer != layers->end()) {
    result.layer = *layer;
    return result;
  }

  // The layers excuse the outputs only if observing them changed nothing.
  auto drifting = llvm::find_if(
      *layers, [](const Comparison &layer) { return layer.numDifferent != 0; });
  result.passed = drifting != layers->end() &&
                  llvm::all_of(compareOutputs(outputs, *observed), agrees);
  if (result.passed)
    result.layer = *drifting;
  return result;
}

FailureOr<Verification> qdq::verifyOutputs(ModuleOp module,
                                           ArrayRef<Tensor> inputs,
                                           ArrayRef<Tensor> outputs,
                                           DeviceRunner runOnDevice,
                                           const VerifyOptions &options) {
  FailureOr<func::FuncOp> function = getEntryFunction(module);
  if (failed(function))
    return failure();
  return Verifier(module, *function, options).run(inputs, outputs, runOnDevice);
}
