//===- RandomValues.h - Random tensors and quantization parameters --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_UNITTESTS_TRANSFORMS_RANDOMVALUES_H
#define QDQ_UNITTESTS_TRANSFORMS_RANDOMVALUES_H

#include "RandomGraph.h"

#include "QDQ/Dialect/QDQ/Numerics.h"
#include "QDQ/Dialect/QDQ/Scalars.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>
#include <random>

namespace qdq::testing {

using namespace transforms;

using Shape = llvm::SmallVector<int64_t>;

/// A float tensor of a graph.
struct Node {
  mlir::Value value;
  /// Its sizes, even where its type has a `?`.
  Shape shape;
  /// Roughly how large its elements are, so that a grid can be made to fit.
  double magnitude;

  mlir::Type getType() const { return mlir::getElementTypeOrSelf(value); }
  Node with(mlir::Value other) const { return {other, shape, magnitude}; }
};

/// The arguments, constants, quantizes and dequantizes of a random graph.
class RandomValues {
public:
  RandomValues(mlir::MLIRContext &context, uint64_t seed, RandomGraph &graph)
      : builder(mlir::UnknownLoc::get(&context), &context), graph(graph),
        random(seed) {
    graph.module = mlir::ModuleOp::create(builder.getLoc());
    builder.setInsertionPointToEnd(graph.module->getBody());
    function = mlir::func::FuncOp::create(builder, "main",
                                          builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(function.addEntryBlock());
  }

protected:
  int64_t below(int64_t count) { return random() % count; }
  int64_t between(int64_t low, int64_t high) {
    return low + below(high - low + 1);
  }
  bool oneIn(int64_t count) { return below(count) == 0; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  Tensor makeTensor(const TensorSpec &spec, llvm::function_ref<double()> draw) {
    Tensor tensor(spec);
    for (int64_t index : llvm::seq(spec.getNumElements()))
      tensor.setDouble(index, draw());
    return tensor;
  }

  /// `tensor` as a constant or as an argument, perhaps of unknown length.
  mlir::Value materialize(Tensor tensor, bool atRunTime,
                          bool isDynamic = false) {
    if (!atRunTime)
      return createConstant(builder, builder.getLoc(), tensor);
    Shape shape(tensor.getShape());
    if (isDynamic && !shape.empty())
      shape[0] = mlir::ShapedType::kDynamic;
    unsigned index = function.getNumArguments();
    (void)function.insertArgument(
        index,
        getTensorType(builder.getContext(), tensor.getSpec()).clone(shape),
        getAttributes(getSignedness(tensor.getElementType())),
        builder.getLoc());
    graph.inputs.push_back(std::move(tensor));
    return function.getArgument(index);
  }

  mlir::Value createFloat(mlir::Type type, double value) {
    return mlir::arith::ConstantOp::create(builder,
                                           builder.getFloatAttr(type, value));
  }

  /// A positive value among those of `x`, often one that lies on its grid.
  double pickValue(const Node &x) {
    double fraction = between(1, 8) / 4.0;
    return fraction * (oneIn(2) ? x.magnitude : roundToPower(x.magnitude));
  }

  Node makeInput(bool mayBeDynamic) {
    Shape shape(oneIn(20) ? 0 : between(1, 4));
    for (int64_t &size : shape)
      size = between(1, shape.size() > 2 ? 4 : 8);
    bool isDynamic = oneIn(4) && mayBeDynamic;
    mlir::Type type = pickRealType();
    if (oneIn(2))
      return dequantizeNew(shape, type, pickStorage(), true, isDynamic);
    // Sixteenths are ties on many grids.
    auto draw = [&] {
      return oneIn(100) ? pick<double>({INFINITY, -INFINITY, 1e30, -0.0})
                        : between(-128, 128) / 16.0;
    };
    Node x{materialize(makeTensor({getElement(type), shape}, draw), true,
                       isDynamic),
           shape, 8};
    return oneIn(4) ? x : roundToGrid(x);
  }

  Node makeDequantized(const Shape &shape, mlir::Type type) {
    ElementType storage = oneIn(8) ? ElementType::I32 : pickStorage();
    return dequantizeNew(shape, type, storage, /*atRunTime=*/oneIn(2));
  }

  /// Like `makeDequantized`, but more often with the grids of real weights.
  Node makeWeights(const Shape &shape, mlir::Type type) {
    llvm::SaveAndRestore usual(isWeights, !oneIn(4));
    return dequantizeNew(shape, type, pickStorage(), /*atRunTime=*/oneIn(2));
  }

  Node roundToGrid(const Node &x) {
    Grid grid = pickGrid(x.shape, x.getType(), pickStorage(), x.magnitude);
    mlir::Value codes = quantize(x, grid);
    mlir::Type type = oneIn(10) ? pickRealType() : x.getType();
    return note(
        x.with(DequantizeOp::create(builder, type, codes, grid.parameters)));
  }

  Node castReals(const Node &x) {
    return note(x.with(castFloats(builder, x.value, pickRealType())));
  }

  Node note(Node x) {
    if (x.value.getDefiningOp())
      graph.reals.push_back(x.value);
    return x;
  }

  void addResult(mlir::Value value, Signedness sign = Signedness::Signed) {
    results.push_back(value);
    resultAttributes.push_back(getAttributes(sign));
  }

  void addQuantizedResult(const Node &x) {
    Grid grid = pickGrid(x.shape, x.getType(), pickStorage(), x.magnitude);
    addResult(quantize(x, grid), grid.parameters.signedness);
  }

  void finish() {
    mlir::func::ReturnOp::create(builder, results);
    function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                             mlir::ValueRange(results)));
    function.setAllResultAttrs(resultAttributes);
  }

  LocBuilder builder;
  /// The greatest relative rounding error, and the greatest least normal
  /// number, of the real types so far.
  double roundoff = 0x1p-24, leastNormal = 0x1p-126;

private:
  struct Grid {
    ElementType storage;
    Parameters parameters;
    Shape shape;
    double magnitude;
  };

  static double roundToPower(double value) {
    return std::exp2(std::round(std::log2(value)));
  }

  static ElementType getElement(mlir::Type type) {
    return *getElementType(type, Signedness::Signed);
  }

  mlir::DictionaryAttr getAttributes(Signedness sign) {
    return builder.getDictionaryAttr(
        builder.getNamedAttr(QDQDialect::signednessAttrName,
                             builder.getStringAttr(stringifySignedness(sign))));
  }

  mlir::Type pickRealType() {
    if (!oneIn(3))
      return builder.getF32Type();
    bool isHalf = oneIn(2);
    roundoff = std::max(roundoff, isHalf ? 0x1p-11 : 0x1p-8);
    leastNormal = isHalf ? 0x1p-14 : leastNormal;
    return isHalf ? builder.getF16Type() : builder.getBF16Type();
  }

  ElementType pickStorage() {
    using T = ElementType;
    if (last && last->storage != T::I32 && oneIn(2))
      return last->storage;
    return pick({T::I2, T::U2, T::I4, T::U4, T::I8, T::I8, T::I8, T::U8, T::U8,
                 T::U8, T::I16, T::U16, T::F4E2M1FN, T::F8E4M3FN, T::F8E4M3FNUZ,
                 T::F8E5M2, T::F8E5M2FNUZ});
  }

  Interval getRange(ElementType storage) {
    return getCodeRange(getScalarType(builder.getContext(), storage),
                        getSignedness(storage));
  }

  Tensor makeCodes(const TensorSpec &spec) {
    Interval range = getRange(spec.elementType);
    return makeTensor(spec, [&] {
      if (oneIn(8))
        return pick({range.low, range.high});
      return range.low + (range.high - range.low) * below(4096) / 4096;
    });
  }

  Tensor makeScales(const Shape &shape, mlir::Type realType, double typical) {
    using T = ElementType;
    T type = oneIn(5) ? pick({T::F32, T::F16, T::BF16, T::F8E8M0FNU})
                      : getElement(realType);
    bool isPower = oneIn(2) || type == T::F8E8M0FNU, isUniform = oneIn(8);
    int negatives = type == T::F8E8M0FNU ? 0 : pick({0, 0, 0, 0, 0, 1, 2});
    if (oneIn(25))
      typical = pick({1e-42, 1e-30, 1e-20, 1e20, 1e30, 1e36});
    return makeTensor({type, shape}, [&] {
      double scale = typical * (isUniform ? 1 : between(50, 200) / 100.0);
      scale = isPower ? roundToPower(scale) : scale;
      return below(2) < negatives ? -scale : scale;
    });
  }

  /// A grid for values of about `magnitude`, or often the last one again.
  Grid pickGrid(const Shape &shape, mlir::Type realType, ElementType storage,
                double magnitude) {
    if (last && last->storage == storage && !oneIn(3) &&
        (last->parameters.isPerTensor() || last->shape == shape))
      return *last;

    Parameters parameters{getSignedness(storage), {}};
    Shape sizes;
    if (!shape.empty() && oneIn(2)) {
      int64_t axis = isWeights ? 0 : below(shape.size());
      parameters.axis = axis;
      sizes = {shape[axis]};
      if (!isWeights && oneIn(3)) {
        parameters.blockSize = between(1, shape[axis] + 1);
        sizes = shape;
        sizes[axis] = llvm::divideCeil(shape[axis], *parameters.blockSize);
      }
    }
    Tensor scales =
        makeScales(sizes, realType, magnitude / getRange(storage).high);
    // The rewrites take a scale that they cannot see to be an ordinary number.
    bool isOrdinary =
        llvm::all_of(llvm::seq(scales.getNumElements()), [&](int64_t index) {
          return std::abs(std::log2(std::abs(scales.getDouble(index)))) < 30;
        });
    parameters.scale = materialize(scales, oneIn(6) && isOrdinary);
    if (storage != ElementType::I32 && oneIn(isFloat(storage) ? 6 : 2)) {
      Tensor zeroPoints =
          oneIn(5) ? Tensor({storage, sizes}) : makeCodes({storage, sizes});
      parameters.zeroPoint = materialize(zeroPoints, oneIn(6));
    }
    return *(last = Grid{storage, parameters, shape, magnitude});
  }

  mlir::Value quantize(const Node &x, const Grid &grid) {
    bool isFloat8 = isFloat(grid.storage) && getBitWidth(grid.storage) == 8;
    return QuantizeOp::create(
        builder, getScalarType(builder.getContext(), grid.storage), x.value,
        grid.parameters, /*saturate=*/!isFloat8 || !oneIn(6));
  }

  Node dequantizeNew(const Shape &shape, mlir::Type type, ElementType storage,
                     bool atRunTime, bool isDynamic = false) {
    Grid grid = pickGrid(shape, type, storage, between(1, 16));
    mlir::Value codes =
        materialize(makeCodes({storage, shape}), atRunTime, isDynamic);
    return note({DequantizeOp::create(builder, type, codes, grid.parameters),
                 shape, grid.magnitude});
  }

  RandomGraph &graph;
  std::mt19937_64 random;
  mlir::func::FuncOp function;
  llvm::SmallVector<mlir::Value> results;
  llvm::SmallVector<mlir::DictionaryAttr> resultAttributes;
  std::optional<Grid> last;
  bool isWeights = false;
};

} // namespace qdq::testing

#endif // QDQ_UNITTESTS_TRANSFORMS_RANDOMVALUES_H
