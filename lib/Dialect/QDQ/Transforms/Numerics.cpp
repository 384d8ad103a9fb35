//===- Numerics.cpp - Facts that rewrites must prove ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Numerics.h"

#include "Interpreter/FloatFormat.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace qdq;

/// The most conversions that a proof by enumeration may take.
constexpr int64_t kMaxEnumeration = int64_t(1) << 22;

static std::vector<double> toDoubles(const Tensor &tensor) {
  std::vector<double> values(tensor.getNumElements());
  ElementType type = tensor.getElementType();
  // Blocked scales come in millions, for which APFloat is too slow.
  std::optional<FloatFormat> format;
  if (isFloat(type) && getBitWidth(type) <= 16)
    format.emplace(getFloatSemantics(type));
  for (size_t index = 0; index < values.size(); ++index)
    values[index] = format ? format->decode(tensor.getBits(index))
                           : tensor.getDouble(index);
  return values;
}

std::optional<std::vector<double>>
qdq::getConstantValues(Value value, Signedness signedness) {
  std::optional<Tensor> tensor = tryEvaluateConstant(value, signedness);
  if (!tensor)
    return std::nullopt;
  return toDoubles(*tensor);
}

std::optional<double> qdq::getUniformNumber(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto op = dyn_cast_if_present<linalg::LinalgOp>(
        argument.getOwner()->getParentOp());
    if (op && argument.getArgNumber() < op.getNumDpsInputs())
      value = op.getDpsInputOperand(argument.getArgNumber())->get();
  }
  if (auto fill = value.getDefiningOp<linalg::FillOp>())
    value = fill.getInputs().front();

  double number = NAN;
  auto type = dyn_cast<ShapedType>(value.getType());
  if (APFloat splat(0.0); matchPattern(value, m_ConstantFloat(&splat)))
    number = splat.convertToDouble();
  else if (!type || (type.hasStaticShape() && type.getNumElements() == 1))
    if (std::optional<Tensor> tensor = tryEvaluateConstant(value))
      number = tensor->getDouble(0);
  return std::isnan(number) ? std::nullopt : std::optional(number);
}

bool qdq::isZero(Value value) {
  std::optional<Tensor> tensor = tryEvaluateConstant(value);
  return tensor && llvm::all_of(tensor->getBytes(),
                                [](uint8_t byte) { return byte == 0; });
}

bool qdq::areEqual(Value lhs, Value rhs) {
  if (lhs == rhs)
    return true;
  if (lhs.getType() != rhs.getType() || !isShallowConstant(rhs))
    return false;
  std::optional<Tensor> left = tryEvaluateConstant(lhs);
  return left && left == tryEvaluateConstant(rhs);
}

bool qdq::areEqual(const Parameters &lhs, const Parameters &rhs) {
  if (lhs.signedness != rhs.signedness || lhs.axis != rhs.axis ||
      lhs.blockSize != rhs.blockSize || !areEqual(lhs.scale, rhs.scale))
    return false;
  if (lhs.zeroPoint && rhs.zeroPoint)
    return areEqual(lhs.zeroPoint, rhs.zeroPoint);
  Value present = lhs.zeroPoint ? lhs.zeroPoint : rhs.zeroPoint;
  return !present || isZero(present);
}

static bool isUsableScale(double scale) {
  return std::isfinite(scale) && scale != 0;
}

namespace {
/// One scale and its zero point.
struct Grid {
  double scale;
  double zeroPoint;

  bool operator<(const Grid &other) const {
    return std::tie(scale, zeroPoint) < std::tie(other.scale, other.zeroPoint);
  }
  bool operator==(const Grid &other) const {
    return scale == other.scale && zeroPoint == other.zeroPoint;
  }
};
} // namespace

/// The elements of constant parameters.
static std::optional<std::vector<Grid>> getGrids(const Parameters &parameters) {
  std::optional<std::vector<double>> scales =
      getConstantValues(parameters.scale);
  if (!scales)
    return std::nullopt;
  std::optional<std::vector<double>> zeroPoints =
      parameters.zeroPoint
          ? getConstantValues(parameters.zeroPoint, parameters.signedness)
          : std::vector<double>(scales->size());
  if (!zeroPoints)
    return std::nullopt;
  std::vector<Grid> grids;
  for (auto [scale, zeroPoint] : llvm::zip_equal(*scales, *zeroPoints))
    grids.push_back({scale, zeroPoint});
  return grids;
}

std::optional<std::vector<Interval>>
qdq::getRealRanges(QuantizationOpInterface op) {
  Parameters parameters = op.getParameters();
  std::optional<std::vector<Grid>> grids = getGrids(parameters);
  if (!grids)
    return std::nullopt;
  Interval codes = getCodeRange(op.getStorageType(), parameters.signedness);
  std::vector<Interval> ranges;
  for (auto [scale, zeroPoint] : *grids) {
    double low = (codes.low - zeroPoint) * scale;
    double high = (codes.high - zeroPoint) * scale;
    ranges.push_back({std::min(low, high), std::max(low, high)});
  }
  return ranges;
}

//===----------------------------------------------------------------------===//
// Proofs
//===----------------------------------------------------------------------===//

namespace {
/// Tries conversions out on the interpreter, so that a proof rests on the very
/// arithmetic that is compiled. A tensor has a row for each grid.
class Experiment {
public:
  Experiment(QuantizationOpInterface op, ArrayRef<Grid> grids)
      : builder(op->getContext()), op(op), parameters(op.getParameters()),
        rows(grids.size()) {
    builder.setInsertionPointToStart(&block);
    parameters.axis = 0;
    parameters.blockSize = std::nullopt;
    parameters.scale =
        createConstant(getElementTypeOrSelf(parameters.scale), {rows},
                       llvm::map_to_vector(grids, std::mem_fn(&Grid::scale)));
    parameters.zeroPoint = createConstant(
        op.getStorageType(), {rows},
        llvm::map_to_vector(grids, std::mem_fn(&Grid::zeroPoint)));
  }

  /// A tensor with `row` in every row.
  Value repeat(Type type, ArrayRef<double> row) {
    Value one = createConstant(type, {1, int64_t(row.size())}, row);
    return tensor::ConcatOp::create(builder, op.getLoc(), /*dim=*/0,
                                    SmallVector<Value>(rows, one));
  }
  Value quantize(Value reals, bool saturate) {
    return QuantizeOp::create(builder, op.getLoc(), op.getStorageType(), reals,
                              parameters, saturate);
  }
  Value dequantize(Value codes) {
    return DequantizeOp::create(builder, op.getLoc(), op.getRealType(), codes,
                                parameters);
  }

  /// Whether the two have the same bits, but for those of a NaN.
  static bool agree(Value lhs, Value rhs) {
    Tensor left = *tryEvaluateConstant(lhs), right = *tryEvaluateConstant(rhs);
    return left == right ||
           llvm::equal(
               toDoubles(left), toDoubles(right), [](double a, double b) {
                 return std::isnan(a)
                            ? std::isnan(b)
                            : a == b && std::signbit(a) == std::signbit(b);
               });
  }

private:
  Value createConstant(Type type, ArrayRef<int64_t> shape,
                       ArrayRef<double> values) {
    TensorSpec spec{*getElementType(type, parameters.signedness),
                    llvm::to_vector(shape)};
    return qdq::createConstant(builder, op.getLoc(),
                               Tensor::fromDoubles(spec, values));
  }

  Block block;
  OpBuilder builder;
  QuantizationOpInterface op;
  Parameters parameters;
  int64_t rows;
};
} // namespace

/// Gives the distinct grids of `op`, if they are constant and map codes to
/// distinct finite reals.
static Proof getDistinctGrids(QuantizationOpInterface op,
                              std::vector<Grid> &grids) {
  std::optional<std::vector<Grid>> all = getGrids(op.getParameters());
  if (!all)
    return {"the scale or the zero point is known only at run time"};
  for (const Grid &grid : *all)
    if (!isUsableScale(grid.scale) || !std::isfinite(grid.zeroPoint))
      return {"a scale is zero, or a parameter is not finite"};
  grids = std::move(*all);
  llvm::sort(grids);
  grids.erase(llvm::unique(grids), grids.end());
  return {};
}

/// Whether an error bound proves quantize(dequantize(q)) = q for all `codes`.
///
/// While nothing overflows or is subnormal, the product and the quotient each
/// have a relative error of at most 2^-precision. In f16, a code 256 from the
/// zero point thus moves by about 2 * 256 / 2^11 = 1/4 at most, and rounds
/// back.
static bool isWithinErrorBound(const Grid &grid, Interval codes,
                               const llvm::fltSemantics &real) {
  double offset =
      std::max(codes.high - grid.zeroPoint, grid.zeroPoint - codes.low);
  double scale = std::fabs(grid.scale);
  return offset <= std::ldexp(1, APFloat::semanticsPrecision(real) - 3) &&
         scale >= std::ldexp(1, APFloat::semanticsMinExponent(real)) &&
         scale * offset <= std::ldexp(1, APFloat::semanticsMaxExponent(real));
}

/// The values of the codes that the input of `op` can hold.
static std::vector<double> getPossibleCodes(DequantizeOp op) {
  auto producer = op.getInput().getDefiningOp<QuantizeOp>();
  bool isSaturated = producer && producer.getSaturate();
  ElementType type = *getElementType(op.getStorageType(), op.getSignedness());
  std::vector<double> codes;
  for (uint64_t bits = 0; bits >> getBitWidth(type) == 0; ++bits)
    if (double code = decodeElement(type, bits);
        !isSaturated || !std::isinf(code))
      codes.push_back(code);
  return codes;
}

Proof qdq::proveRoundTrip(DequantizeOp op, bool saturate) {
  Type storageType = op.getStorageType();
  if (storageType.isInteger(32))
    return {"nothing quantizes to i32"};
  std::vector<Grid> grids;
  if (Proof proof = getDistinctGrids(op, grids); !proof)
    return proof;

  if (storageType.isInteger()) {
    Interval range = getCodeRange(storageType, op.getSignedness());
    const llvm::fltSemantics &real = op.getRealType().getFloatSemantics();
    llvm::erase_if(grids, [&](const Grid &grid) {
      return isWithinErrorBound(grid, range, real);
    });
  }
  if (grids.empty())
    return {};
  if (int64_t(grids.size()) << storageType.getIntOrFloatBitWidth() >
      kMaxEnumeration)
    return {"there are too many scales to try every code with each"};

  Experiment experiment(op, grids);
  Value codes = experiment.repeat(storageType, getPossibleCodes(op));
  if (!Experiment::agree(
          codes, experiment.quantize(experiment.dequantize(codes),
                                     saturate || !storageType.isFloat(8))))
    return {"some code does not survive a round trip through the real type"};
  return {};
}

Proof qdq::proveSameCode(QuantizeOp op, double first, double second) {
  std::vector<Grid> grids;
  if (Proof proof = getDistinctGrids(op, grids); !proof)
    return proof;
  if (grids.empty())
    return {};
  Experiment experiment(op, grids);
  auto quantize = [&](double real) {
    return experiment.quantize(experiment.repeat(op.getRealType(), real),
                               op.getSaturate());
  };
  if (!Experiment::agree(quantize(first), quantize(second)))
    return {"the quantize tells the two values apart"};
  return {};
}

Proof qdq::proveSaturation(QuantizeOp op, Side side, double bound) {
  // Quantize is monotonic, so it is constant between values that share a code.
  bool isBelow = side == Side::Below;
  if (Proof proof = proveSameCode(op, bound, isBelow ? -INFINITY : INFINITY);
      !proof)
    return proof;
  // Without saturation, fp8 overflows to NaN at both ends. A lower bound of
  // +1e6 then has the code of -inf, though the values between them do not.
  if (!op.getSaturate() && isBelow != (bound < 0))
    return {"the bound overflows at the other end of the range"};
  return {};
}
