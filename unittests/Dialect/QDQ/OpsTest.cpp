//===- OpsTest.cpp - The ops and their lowering, against APFloat ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Graph.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace qdq;

namespace {
constexpr ElementType kIntegerStorage[] = {
    ElementType::I2, ElementType::U2, ElementType::I4,  ElementType::U4,
    ElementType::I8, ElementType::U8, ElementType::I16, ElementType::U16};
constexpr ElementType kFloatStorage[] = {
    ElementType::F4E2M1FN, ElementType::F8E4M3FN, ElementType::F8E4M3FNUZ,
    ElementType::F8E5M2, ElementType::F8E5M2FNUZ};
constexpr ElementType kReals[] = {ElementType::F32, ElementType::F16,
                                  ElementType::BF16};

Tensor getEveryCode(ElementType type) {
  Tensor codes({type, {int64_t(1) << getBitWidth(type)}});
  for (int64_t code = 0; code < codes.getNumElements(); ++code)
    codes.setBits(code, code);
  return codes;
}

double roundTo(ElementType type, double value) {
  return decodeElement(type, encodeElement(type, value));
}

/// ONNX's QuantizeLinear from the quotient on, in plain C++ and APFloat.
double quantize(double quotient, double zeroPoint, ElementType storage,
                bool saturate) {
  if (!isFloat(storage))
    return std::isnan(quotient) ? -INFINITY
                                : std::nearbyint(quotient) + zeroPoint;
  double sum = zeroPoint == 0 ? quotient : float(quotient + zeroPoint);
  if (std::isnan(sum))
    return storage == ElementType::F4E2M1FN ? 6 : sum;
  double largest =
      APFloat::getLargest(getFloatSemantics(storage)).convertToDouble();
  return saturate ? std::clamp(sum, -largest, largest) : sum;
}

/// Every code's value, every tie between two codes, and the neighbours of both.
std::vector<double> getCriticalValues(ElementType storage) {
  Tensor codes = getEveryCode(storage);
  std::vector<double> values = {NAN, INFINITY, -INFINITY, 3e38, -3e38, 1e-45};
  for (int64_t code = 0; code < codes.getNumElements(); ++code) {
    double value = codes.getDouble(code);
    double step = value - codes.getDouble(std::max<int64_t>(code - 1, 0));
    for (float point : {value, value - step / 2, value + step / 2})
      values.insert(values.end(), {std::nextafterf(point, -INFINITY), point,
                                   std::nextafterf(point, INFINITY)});
  }
  return values;
}

struct Granularity {
  SmallVector<int64_t> shape;
  std::optional<int64_t> axis;
  std::optional<int64_t> blockSize;

  SmallVector<int64_t> getParameterShape() const {
    if (!axis)
      return {};
    if (!blockSize)
      return {shape[*axis]};
    SmallVector<int64_t> blocks = shape;
    blocks[*axis] = llvm::divideCeil(shape[*axis], *blockSize);
    return blocks;
  }
  int64_t getParameterIndex(int64_t element) const {
    if (!axis)
      return 0;
    int64_t inner = llvm::product_of(ArrayRef(shape).drop_front(*axis + 1));
    int64_t index = element / inner % shape[*axis];
    if (!blockSize)
      return index;
    int64_t outer = element / inner / shape[*axis];
    return (outer * getParameterShape()[*axis] + index / *blockSize) * inner +
           element % inner;
  }
};

class Ops : public GraphTest {
protected:
  Type getType(ElementType type) { return getScalarType(&context, type); }
  Parameters getParameters(const Tensor &scale, const Tensor &zeroPoint,
                           const Granularity &granularity) {
    return {getSignedness(zeroPoint.getElementType()), constant(scale),
            constant(zeroPoint), granularity.axis, granularity.blockSize};
  }

  void checkQuantize(const Tensor &input, const Tensor &scale,
                     const Tensor &zeroPoint, const Granularity &granularity,
                     bool saturate = true) {
    ElementType storage = zeroPoint.getElementType();
    SCOPED_TRACE(input.getSpec().str() + " by " + scale.getSpec().str() +
                 " to " + getName(storage).str());
    ElementType precision = input.getElementType() == scale.getElementType()
                                ? input.getElementType()
                                : ElementType::F32;
    Tensor expected({storage, input.getSpec().shape});
    for (int64_t index = 0; index < input.getNumElements(); ++index) {
      int64_t parameter = granularity.getParameterIndex(index);
      double quotient = roundTo(precision, input.getDouble(index) /
                                               scale.getDouble(parameter));
      expected.setDouble(index,
                         quantize(quotient, zeroPoint.getDouble(parameter),
                                  storage, saturate));
    }
    expectValue(QuantizeOp::create(
                    builder, loc, getType(storage), constant(input),
                    getParameters(scale, zeroPoint, granularity), saturate),
                expected);
  }

  void checkDequantize(const Tensor &input, const Tensor &scale,
                       const Tensor &zeroPoint, const Granularity &granularity,
                       ElementType real) {
    SCOPED_TRACE(input.getSpec().str() + " by " + scale.getSpec().str() +
                 " to " + getName(real).str());
    Tensor expected({real, input.getSpec().shape});
    for (int64_t index = 0; index < input.getNumElements(); ++index) {
      int64_t parameter = granularity.getParameterIndex(index);
      float offset = input.getDouble(index) - zeroPoint.getDouble(parameter);
      expected.setDouble(index, offset * float(scale.getDouble(parameter)));
    }
    expectValue(
        DequantizeOp::create(builder, loc, getType(real), constant(input),
                             getParameters(scale, zeroPoint, granularity)),
        expected);
  }

  static Tensor scalar(ElementType type, double value) {
    return Tensor::fromDoubles({type, {}}, value);
  }
  Tensor randomReals(const TensorSpec &spec, double limit) {
    Tensor tensor(spec);
    for (int64_t index = 0; index < tensor.getNumElements(); ++index)
      tensor.setDouble(index, (int(random() % 2001) - 1000.5) * limit / 1000);
    return tensor;
  }

  /// Checks a contraction against the definition, one point at a time.
  void checkContract(ArrayRef<int64_t> loops, ArrayRef<const char *> indices,
                     ElementType lhsType, ElementType rhsType,
                     ElementType accumulatorType);
};
} // namespace

TEST_F(Ops, DequantizesEveryCode) {
  for (ElementType storage :
       llvm::concat<const ElementType>(kIntegerStorage, kFloatStorage)) {
    Tensor codes = getBitWidth(storage) <= 8 ? getEveryCode(storage)
                                             : randomBits({storage, {500}});
    for (ElementType real : kReals) {
      checkDequantize(codes, scalar(real, 1), scalar(storage, 0), {}, real);
      for (ElementType scale : kReals)
        checkDequantize(codes, scalar(scale, -0.3), scalar(storage, 1), {},
                        real);
    }
  }
}

TEST_F(Ops, QuantizesAroundEveryCodeAndTie) {
  for (ElementType storage :
       llvm::concat<const ElementType>(kIntegerStorage, kFloatStorage)) {
    std::vector<double> values = getCriticalValues(
        getBitWidth(storage) <= 8 ? storage : ElementType::I8);
    llvm::append_values(values, 32767.5, -32768.5, 65535.5, 2049.);
    for (ElementType real : kReals) {
      Tensor input =
          Tensor::fromDoubles({real, {int64_t(values.size())}}, values);
      checkQuantize(input, scalar(real, 1), scalar(storage, 0), {});
      checkQuantize(input, scalar(ElementType::F16, -0.3), scalar(storage, 1),
                    {});
      if (isFloat(storage) && getBitWidth(storage) == 8)
        checkQuantize(input, scalar(real, 1), scalar(storage, 0), {},
                      /*saturate=*/false);
    }
  }
}

TEST_F(Ops, ScalesByEveryPowerOfTwo) {
  Tensor scales = getEveryCode(ElementType::F8E8M0FNU);
  Granularity perAxis{{256, 2}, 0, {}};
  Tensor zeros({ElementType::F8E5M2, {256}});
  checkDequantize(randomBits({ElementType::F8E5M2, perAxis.shape}), scales,
                  zeros, perAxis, ElementType::F32);
  checkQuantize(randomBits({ElementType::F32, perAxis.shape}), scales, zeros,
                perAxis);
}

TEST_F(Ops, FindsParametersAtEveryGranularity) {
  const Granularity granularities[] = {
      {{}, {}, {}},       {{0, 3}, {}, {}}, {{3, 3, 3}, 0, {}},
      {{3, 3, 3}, 1, {}}, {{3, 0}, 1, {}},  {{2, 8}, 1, 4},
      {{2, 7, 3}, 1, 3},  {{7, 3}, 0, 7},   {{5}, 0, INT64_MAX},
      {{3, 5}, 1, 1},     {{0, 5}, 0, 2},   {{0, 5}, 1, 2},
      {{37, 41}, 0, 16}};
  for (const Granularity &granularity : granularities) {
    for (ElementType storage : {ElementType::U4, ElementType::I8}) {
      SmallVector<int64_t> shape = granularity.getParameterShape();
      Tensor scale = randomReals({ElementType::F32, shape}, 2);
      Tensor zeroPoint = randomBits({storage, shape});
      checkQuantize(randomReals({ElementType::F32, granularity.shape}, 9),
                    scale, zeroPoint, granularity);
      checkDequantize(randomBits({storage, granularity.shape}), scale,
                      zeroPoint, granularity, ElementType::F32);
    }
  }
}

TEST_F(Ops, TruncatesToNarrowFloatsAsAPFloatDoes) {
  SmallVector<ElementType> types = llvm::to_vector(kFloatStorage);
  types.push_back(ElementType::F8E8M0FNU);
  for (ElementType narrow : types) {
    std::vector<double> values = getCriticalValues(narrow);
    llvm::erase_if(values, [&](double value) {
      return narrow == ElementType::F8E8M0FNU
                 ? !(value >= 0x1p-127)
                 : narrow == ElementType::F4E2M1FN && std::isnan(value);
    });
    // An f64 just past a tie would be rounded to the tie on its way through
    // f32.
    for (double value : std::vector(values))
      values.push_back(std::nextafter(value, INFINITY));
    for (ElementType wide : {ElementType::F64, ElementType::F32}) {
      SCOPED_TRACE((getName(wide) + " to " + getName(narrow)).str());
      Tensor input =
          Tensor::fromDoubles({wide, {int64_t(values.size())}}, values);
      Tensor expected({narrow, input.getSpec().shape});
      for (int64_t index = 0; index < input.getNumElements(); ++index)
        expected.setDouble(index, input.getDouble(index));
      Value empty = tensor::EmptyOp::create(builder, loc, input.getShape(),
                                            getType(narrow));
      AffineMap map = builder.getDimIdentityMap();
      auto truncation = linalg::GenericOp::create(
          builder, loc, empty.getType(), constant(input), empty,
          ArrayRef{map, map}, utils::IteratorType::parallel,
          [&](OpBuilder &inner, Location, ValueRange elements) {
            Value code = arith::TruncFOp::create(inner, loc, getType(narrow),
                                                 elements[0]);
            linalg::YieldOp::create(inner, loc, code);
          });
      expectValue(truncation.getResult(0), expected);
    }
  }
}

TEST_F(Ops, PacksAndUnpacksAnyShape) {
  const SmallVector<int64_t> shapes[] = {{}, {0, 3}, {1}, {7}, {3, 5}, {2, 4}};
  for (ElementType type :
       {ElementType::U2, ElementType::I4, ElementType::F4E2M1FN}) {
    for (const SmallVector<int64_t> &shape : shapes) {
      Tensor elements = randomBits({type, shape});
      Tensor bytes({ElementType::U8, {int64_t(elements.getBytes().size())}},
                   elements.getBytes().vec());
      expectValue(PackOp::create(builder, loc, constant(elements)), bytes);
      expectValue(UnpackOp::create(builder, loc,
                                   getTensorType(&context, elements.getSpec()),
                                   constant(bytes)),
                  elements);
    }
  }
}

TEST_F(Ops, ChoosesParametersThatIncludeZero) {
  auto check = [&](ArrayRef<double> values, ElementType storage, float scale,
                   double zeroPoint) {
    Tensor input = Tensor::fromDoubles(
        {ElementType::F32, {int64_t(values.size())}}, values);
    auto choose = [&] {
      return ChooseParametersOp::create(builder, loc, getType(storage),
                                        constant(input),
                                        getSignedness(storage));
    };
    expectValue(choose().getScale(), scalar(ElementType::F32, scale));
    expectValue(choose().getZeroPoint(), scalar(storage, zeroPoint));
  };
  check({0, 2, -3, NAN, 1}, ElementType::U8, 5.F / 255, 153);
  check({-1, -4}, ElementType::U8, 4.F / 255, 255);
  check({1, 4}, ElementType::U8, 4.F / 255, 0);
  check({-5, 10}, ElementType::I4, 1, -3);
  check({0, 0}, ElementType::U8, 1, 0);
  check({}, ElementType::U8, 1, 0);
}

/// `indices` are those of lhs, rhs, the accumulator and the two zero points,
/// which may be null, over the loops a, b, c and d.
void Ops::checkContract(ArrayRef<int64_t> loops, ArrayRef<const char *> indices,
                        ElementType lhsType, ElementType rhsType,
                        ElementType accumulatorType) {
  ElementType types[] = {lhsType, rhsType, accumulatorType, lhsType, rhsType};
  SmallVector<int64_t> last =
      llvm::map_to_vector(loops, [](int64_t size) { return size - 1; });
  AffineMap maps[5];
  Tensor tensors[5];
  Value operands[5];
  for (auto [index, type, map, tensor, operand] :
       llvm::zip_equal(indices, types, maps, tensors, operands)) {
    if (!index)
      continue;
    std::string text =
        "affine_map<(a, b, c, d) -> (" + std::string(index) + ")>";
    map = cast<AffineMapAttr>(parseAttribute(text, &context)).getValue();
    TensorSpec spec{type,
                    llvm::map_to_vector(map.compose(last),
                                        [](int64_t end) { return end + 1; })};
    tensor = isFloat(type) ? randomReals(spec, 4) : randomBits(spec);
    operand = constant(tensor);
  }

  Tensor expected = tensors[2];
  for (int64_t step = 0; step < llvm::product_of(loops); ++step) {
    SmallVector<int64_t> point = delinearize(step, computeStrides(loops));
    auto locate = [&](int operand) {
      return linearize(maps[operand].compose(point),
                       computeStrides(tensors[operand].getShape()));
    };
    auto read = [&](int operand) {
      return maps[operand] ? tensors[operand].getDouble(locate(operand)) : 0;
    };
    double product = (read(0) - read(3)) * (read(1) - read(4));
    int64_t at = locate(2);
    if (isFloat(accumulatorType))
      expected.setDouble(at, expected.getDouble(at) + product);
    else
      expected.setBits(at, expected.getBits(at) + int64_t(product));
  }
  expectValue(ContractOp::create(builder, loc,
                                 Factor{getSignedness(lhsType), operands[0],
                                        maps[0], operands[3], maps[3]},
                                 Factor{getSignedness(rhsType), operands[1],
                                        maps[1], operands[4], maps[4]},
                                 operands[2], maps[2]),
              expected);
}

TEST_F(Ops, ContractsWithAnyZeroPoints) {
  using E = ElementType;
  const char *none = nullptr;
  for (E lhs : {E::I8, E::U8})
    for (E rhs : {E::I4, E::U8})
      for (const char *lhsZeroPoint : {none, "", "b", "c, a"})
        for (const char *rhsZeroPoint : {none, "", "c", "b"})
          checkContract(
              {2, 3, 4, 5},
              {"a, b, d", "d, c", "a, b, c", lhsZeroPoint, rhsZeroPoint}, lhs,
              rhs, E::I32);
  // A strided and dilated convolution, with the image on either side.
  checkContract({3, 4, 2, 3}, {"c, b * 2 + d * 3", "a, c, d", "b, a", "", "a"},
                E::U8, E::I8, E::I32);
  checkContract({3, 4, 2, 3}, {"a, c, d", "c, b + d + 1", "a, b", "a", ""},
                E::I16, E::U16, E::I64);
  // A loop that one side lacks, no reduction, and an empty one.
  checkContract({2, 3, 4, 5}, {"a, c", "b, c, d", "a, b", "", ""}, E::U2, E::I2,
                E::I32);
  checkContract({2, 3, 1, 2}, {"a, c", "b, d", "a, b, c, d", "", "b"}, E::U8,
                E::I8, E::I32);
  checkContract({2, 3, 0, 2}, {"a, c, d", "b, c, d", "a, b", "", ""}, E::U8,
                E::I8, E::I32);
  checkContract({2, 3, 4, 2}, {"a, c, d", "b, c, d", "a, b", none, none},
                E::F8E4M3FN, E::F4E2M1FN, E::F32);
}
