//===- Verify.cpp - Holds a device to the reference -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Verify.h"

#include "Compiler/Legalize.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "Verify/Compare.h"
#include "Verify/Layers.h"
#include "Verify/Overflow.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace qdq;
using namespace qdq::verify;

namespace {
/// What the reference makes of the device's layers.
struct Judgement {
  /// One for each layer, then one for each output.
  std::vector<Comparison> comparisons;
  /// Each jump, computed from the device's layers.
  std::vector<Tensor> jumps;
  /// If layers are traced, those that are codes, dequantized.
  std::vector<Tensor> reals;
};

/// The reference's outputs where roundings near ties go up, and where they go
/// down.
using Flips = std::array<std::vector<Tensor>, 2>;

class Verifier {
public:
  Verifier(ModuleOp module, func::FuncOp function, ArrayRef<Tensor> inputs,
           DeviceRunner runOnDevice, const VerifyOptions &options)
      : module(module), function(function), inputs(inputs),
        runOnDevice(runOnDevice), options(options),
        tolerance(module, options.exact),
        graph(function, options.int8Activations) {}

  /// `original` is the module that gave `outputs`.
  FailureOr<Verification> run(ModuleOp original, ArrayRef<Tensor> outputs);

private:
  FailureOr<std::vector<Tensor>> runReference(LoadedModel &model,
                                              ArrayRef<Tensor> arguments);
  FailureOr<std::vector<Tensor>> runReference(ModuleOp copy,
                                              ArrayRef<Tensor> arguments);
  std::vector<Comparison> compareOutputs(ArrayRef<Tensor> actual,
                                         ArrayRef<Tensor> expected);
  FailureOr<Judgement> compareLayers(ArrayRef<Tensor> observed);
  FailureOr<Judgement> judgeLayers(ArrayRef<Tensor> observed);
  FailureOr<Flips> flipRoundings();
  FailureOr<bool> differOnlyByFlips(ModuleOp original, ArrayRef<Tensor> outputs,
                                    ArrayRef<Tensor> observed);
  void explainDrift(const Judgement &judgement, ArrayRef<Tensor> expected);
  LogicalResult traceLayers(const Judgement &judgement,
                            ArrayRef<Tensor> observed);

  ValueRange getOutputValues() {
    return function.front().getTerminator()->getOperands();
  }

  ModuleOp module;
  func::FuncOp function;
  ArrayRef<Tensor> inputs;
  DeviceRunner runOnDevice;
  const VerifyOptions &options;
  Tolerance tolerance;
  LayeredGraph graph;
  Signature signature;
  Verification result;
};
} // namespace

static bool agrees(const Comparison &comparison) { return comparison.agrees; }

FailureOr<std::vector<Tensor>>
Verifier::runReference(ModuleOp copy, ArrayRef<Tensor> arguments) {
  FailureOr<std::unique_ptr<LoadedModel>> model =
      loadReference(copy, options.reference);
  if (failed(model))
    return failure();
  return runReference(**model, arguments);
}

FailureOr<std::vector<Tensor>>
Verifier::runReference(LoadedModel &model, ArrayRef<Tensor> arguments) {
  llvm::Expected<std::vector<Tensor>> outputs = model.run(arguments);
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
       llvm::zip(getOutputValues(), signature.outputs, actual, expected)) {
    comparisons.push_back(compare(value, got, want, tolerance));
    comparisons.back().name = "'" + port.name + "'";
  }
  return comparisons;
}

//===----------------------------------------------------------------------===//
// Judging each layer alone
//===----------------------------------------------------------------------===//

/// `observed` is what the device gave for `LayeredGraph::observeLayers`.
FailureOr<Judgement> Verifier::compareLayers(ArrayRef<Tensor> observed) {
  ArrayRef<Tensor> deviceLayers = observed.drop_front(function.getNumResults());
  std::vector<Tensor> arguments = inputs;
  llvm::append_range(arguments, deviceLayers);
  FailureOr<std::vector<Tensor>> isolated =
      runReference(*graph.isolateLayers(deviceLayers), arguments);
  if (failed(isolated))
    return failure();

  Judgement judgement;
  ArrayRef<Tensor> rest =
      ArrayRef(*isolated).drop_front(function.getNumResults());
  for (size_t count = graph.getJumps().size(); count > 0; --count)
    judgement.jumps.push_back(rest.consume_front());
  for (auto [layer, got] : llvm::zip_equal(graph.getLayers(), deviceLayers)) {
    const Tensor &want = rest.consume_front();
    Comparison comparison;
    if (layer.value.getDefiningOp<QuantizeOp>()) {
      Reals reals{rest.consume_front(), rest.consume_front(),
                  rest.consume_front()};
      comparison = compareCodes(got, want, reals, tolerance);
      if (options.tracesLayers)
        judgement.reals.push_back(reals.actual);
    } else if (isChosenZeroPoint(layer.value)) {
      comparison =
          compareZeroPoints(got, want, rest.consume_front(), tolerance);
    } else {
      comparison = compare(layer.value, got, want, tolerance);
    }
    comparison.name = layer.name;
    judgement.comparisons.push_back(std::move(comparison));
  }
  llvm::append_range(judgement.comparisons,
                     compareOutputs(observed, *isolated));
  return judgement;
}

/// As `compareLayers`, but a product that may quantize its activations, and is
/// wrong in float, is tried with each size of block. The nearest try counts.
FailureOr<Judgement> Verifier::judgeLayers(ArrayRef<Tensor> observed) {
  FailureOr<Judgement> best = compareLayers(observed);
  if (failed(best) || tolerance.exact)
    return best;
  while (true) {
    bool isTrying = false;
    for (auto [layer, comparison] :
         llvm::zip(graph.getLayers(), best->comparisons)) {
      if (comparison.agrees)
        continue;
      // This layer is wrong for good, so those after it do not matter.
      if (!layer.product || layer.product->blockSizes.empty())
        break;
      layer.blockSize = layer.product->blockSizes.pop_back_val();
      isTrying = true;
    }
    if (!isTrying)
      return best;

    FailureOr<Judgement> next = compareLayers(observed);
    if (failed(next))
      return failure();
    for (auto [kept, tried] :
         llvm::zip_equal(best->comparisons, next->comparisons))
      if (!kept.agrees && (tried.agrees || tried.maxError < kept.maxError))
        kept = std::move(tried);
  }
}

LogicalResult Verifier::traceLayers(const Judgement &judgement,
                                    ArrayRef<Tensor> observed) {
  FailureOr<std::vector<Tensor>> expected =
      runReference(*graph.observeReals(), inputs);
  if (failed(expected))
    return failure();
  size_t numOutputs = function.getNumResults();
  ArrayRef<Tensor> reals = judgement.reals;
  std::vector<Comparison> accumulated;
  for (auto [layer, got, want] :
       llvm::zip_equal(graph.getLayers(), observed.drop_front(numOutputs),
                       ArrayRef(*expected).drop_front(numOutputs))) {
    auto quantize = layer.value.getDefiningOp<QuantizeOp>();
    accumulated.push_back(quantize
                              ? compare(quantize.getInput(),
                                        reals.consume_front(), want, tolerance)
                              : compare(layer.value, got, want, tolerance));
    accumulated.back().name = layer.name;
  }
  llvm::append_range(accumulated, compareOutputs(observed, *expected));
  for (auto [alone, sum] : llvm::zip_equal(judgement.comparisons, accumulated))
    result.layers.push_back({alone, std::move(sum)});
  return success();
}

//===----------------------------------------------------------------------===//
// Roundings that go the other way
//===----------------------------------------------------------------------===//

/// Runs the reference twice, with the deciders' elements moved up and then
/// down, by about a quarter of the tolerance.
FailureOr<Flips> Verifier::flipRoundings() {
  OwningOpRef<ModuleOp> copy = graph.shiftDeciders();
  FailureOr<std::unique_ptr<LoadedModel>> shifted =
      loadReference(*copy, options.reference);
  if (failed(shifted))
    return failure();
  Flips runs;
  for (auto [direction, outputs] : llvm::zip_equal(std::array{1, -1}, runs)) {
    // Unequal shifts also flip a comparison of two nearly equal elements.
    std::mt19937 random;
    std::uniform_real_distribution<double> amount(tolerance.relative / 8,
                                                  tolerance.relative / 4);
    std::vector<Tensor> arguments = inputs;
    Tensor &shifts = arguments.emplace_back(
        TensorSpec{ElementType::F64, {LayeredGraph::kNumShifts}});
    for (double &shift : shifts.getMutableValues<double>())
      shift = direction * amount(random);
    FailureOr<std::vector<Tensor>> results = runReference(**shifted, arguments);
    if (failed(results))
      return failure();
    outputs = std::move(*results);
  }
  return runs;
}

/// Whether the layers, which are right in `observed`, vouch for `outputs` too.
///
/// Returning a layer can change the kernels around it, and so the order of a
/// sum, its last bit, and the way that a later quantize rounds. The two runs
/// may differ by what such flips can do. More than that is a fault that only
/// the fused kernels have.
FailureOr<bool> Verifier::differOnlyByFlips(ModuleOp original,
                                            ArrayRef<Tensor> outputs,
                                            ArrayRef<Tensor> observed) {
  // Different sets of flips move an output by somewhat different distances.
  constexpr double kMargin = 2;
  std::vector<Comparison> comparisons = compareOutputs(outputs, observed);
  if (llvm::all_of(comparisons, agrees))
    return true;
  if (tolerance.exact || graph.getDeciders().empty())
    return false;

  FailureOr<Flips> flips = flipRoundings();
  if (failed(flips))
    return failure();
  for (auto [value, comparison, first, second, up, down] :
       llvm::zip(getOutputValues(), comparisons, outputs, observed, (*flips)[0],
                 (*flips)[1])) {
    // Where flips change a size, the elements have nothing to be held to.
    if (comparison.agrees || up.getShape() != down.getShape() ||
        (comparison.differsInShape && first.getShape() == up.getShape()))
      continue;
    double reach = getDistance(value, up, down);
    if (!std::isfinite(reach) ||
        getDistance(value, first, second) > kMargin * reach)
      return false;
  }

  // The bundle of a slightly different model could be that near, too.
  FailureOr<std::vector<Tensor>> again = runOnDevice(original);
  if (failed(again))
    return failure();
  if (!llvm::all_of(compareOutputs(outputs, *again), agrees)) {
    result.notes.emplace_back("the model, compiled anew, does not give these "
                              "outputs");
    return false;
  }
  result.notes.emplace_back(
      "returning the layers changes which values near a tie round the other "
      "way; the device's two runs differ by no more than such roundings move "
      "the reference");
  return true;
}

/// Says why the outputs differ, given that every layer is right. `expected` is
/// what the reference gave for `LayeredGraph::observeJumps`.
void Verifier::explainDrift(const Judgement &judgement,
                            ArrayRef<Tensor> expected) {
  auto lossy = llvm::make_filter_range(
      graph.getLayers(), [](const Layer &layer) { return layer.blockSize; });
  if (!lossy.empty()) {
    result.notes.push_back(llvm::formatv(
        "the device quantizes the activations of {0} of the matmuls to int8, "
        "as it was allowed to, and each is right for those; the first is {1}, "
        "in blocks of {2}",
        llvm::range_size(lossy),
        describeLocation(lossy.begin()->value.getLoc()),
        *lossy.begin()->blockSize));
    return;
  }

  auto drifting =
      llvm::find_if(judgement.comparisons, [](const Comparison &layer) {
        return layer.numDifferent != 0;
      });
  if (drifting != judgement.comparisons.end())
    result.layer = *drifting;

  // The first flip may be in a layer that is exact when judged alone: the last
  // bit of a dynamic scale can move a code.
  for (auto [jump, got, want] :
       llvm::zip_equal(graph.getJumps(), judgement.jumps,
                       expected.drop_front(function.getNumResults()))) {
    Comparison flips = compare(jump, got, want, tolerance);
    if (!isa<QuantizeOp, ChooseParametersOp>(jump.getDefiningOp())) {
      if (flips.agrees)
        continue;
      result.notes.push_back(
          describeLocation(jump.getLoc()) +
          " rounds or compares a value that lies at the boundary, and goes the "
          "other way on the device; either way is right");
      return;
    }
    if (flips.numDifferent == 0)
      continue;
    for (auto [layer, alone] :
         llvm::zip(graph.getLayers(), judgement.comparisons)) {
      if (layer.value != jump)
        continue;
      flips.name = layer.name;
      result.layer = alone.numDifferent == flips.numDifferent ? alone : flips;
    }
    result.notes.push_back(llvm::formatv(
        "{0} of {1} values in {2} {3} near a tie, and rounded the other way on "
        "the device; either way is right",
        flips.numDifferent, flips.numElements, flips.name,
        flips.numDifferent == 1 ? "lies" : "lie"));
    return;
  }
}

//===----------------------------------------------------------------------===//
// The verdict
//===----------------------------------------------------------------------===//

FailureOr<Verification> Verifier::run(ModuleOp original,
                                      ArrayRef<Tensor> outputs) {
  FailureOr<std::vector<Tensor>> expected =
      runReference(*graph.observeJumps(), inputs);
  if (failed(expected))
    return failure();
  // A size that data decides may differ, like any result of a rounding.
  signature = *getSignature(function, /*mayBeDynamic=*/true);
  if (outputs.size() != signature.outputs.size())
    return emitError(function.getLoc(), "expected ")
           << signature.outputs.size() << " outputs to verify, but got "
           << outputs.size();
  for (auto [port, output] : llvm::zip_equal(signature.outputs, outputs))
    if (output.getElementType() != port.spec.elementType ||
        !port.acceptsShape(output.getShape()))
      return emitError(function.getLoc(), "expected output '")
             << port.name << "' to be " << port.describeType() << ", but got "
             << output.getSpec().str();

  result.outputs = compareOutputs(outputs, *expected);
  result.passed = llvm::all_of(result.outputs, agrees);
  if (result.passed && !options.tracesLayers)
    return result;

  FailureOr<std::vector<Tensor>> observed = runOnDevice(*graph.observeLayers());
  if (failed(observed))
    return failure();
  FailureOr<Judgement> judgement = judgeLayers(*observed);
  if (failed(judgement) ||
      (options.tracesLayers && failed(traceLayers(*judgement, *observed))))
    return failure();
  if (result.passed)
    return result;
  if (auto wrong = llvm::find_if_not(judgement->comparisons, agrees);
      wrong != judgement->comparisons.end()) {
    result.layer = *wrong;
    return result;
  }

  FailureOr<bool> isVouchedFor =
      differOnlyByFlips(original, outputs, *observed);
  if (failed(isVouchedFor))
    return failure();
  result.passed = *isVouchedFor;
  if (result.passed)
    explainDrift(*judgement, *expected);
  return result;
}

static bool isFinite(const Tensor &tensor) {
  return !isFloat(tensor.getElementType()) ||
         llvm::all_of(llvm::seq(tensor.getNumElements()), [&](int64_t index) {
           return std::isfinite(tensor.getDouble(index));
         });
}

FailureOr<Verification> qdq::verifyOutputs(ModuleOp module,
                                           ArrayRef<Tensor> inputs,
                                           ArrayRef<Tensor> outputs,
                                           DeviceRunner runOnDevice,
                                           const VerifyOptions &options) {
  // Layers are found in the entry function alone.
  OwningOpRef<ModuleOp> inlined = module.clone();
  if (failed(legalize(*inlined)))
    return failure();
  if (failed(getEntryFunction(*inlined)))
    return failure();
  auto verifyWith = [&](ModuleOp graph) {
    return Verifier(graph, *getEntryFunction(graph), inputs, runOnDevice,
                    options)
        .run(module, outputs);
  };

  FailureOr<OwningOpRef<ModuleOp>> widened = widenAsCompiled(*inlined);
  if (failed(widened))
    return failure();
  FailureOr<std::string> overflow = std::string();
  if (*widened || !llvm::all_of(outputs, isFinite))
    overflow = findOverflow(*inlined, inputs, options.reference);
  if (failed(overflow))
    return failure();

  FailureOr<Verification> result = Verification();
  bool skipsWritten = *widened && !overflow->empty();
  if (!skipsWritten)
    result = verifyWith(*inlined);
  if (succeeded(result) && *widened && (skipsWritten || !result->passed)) {
    result = verifyWith(**widened);
    if (succeeded(result))
      result->notes.insert(result->notes.begin(),
                           "the device computes in f32 the values that f16 may "
                           "not hold, and so does the reference here");
  }
  if (succeeded(result) && !overflow->empty())
    result->notes.insert(result->notes.begin(), *overflow);
  return result;
}
