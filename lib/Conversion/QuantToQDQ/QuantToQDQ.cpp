//===- QuantToQDQ.cpp - Converts the quant dialect to qdq -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Conversion/QuantToQDQ/QuantToQDQ.h"

#include "QDQ/Dialect/QDQ/Numerics.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/Verifier.h"

namespace qdq {
#define GEN_PASS_DEF_CONVERTQUANTTOQDQPASS
#include "QDQ/Conversion/QuantToQDQ/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using quant::QuantizedType;

static QuantizedType getQuantizedElement(Type type) {
  return dyn_cast<QuantizedType>(getElementTypeOrSelf(type));
}

static Signedness getSignedness(QuantizedType type) {
  return type.isSigned() ? Signedness::Signed : Signedness::Unsigned;
}

static Type getSignlessStorage(QuantizedType type) {
  return IntegerType::get(type.getContext(),
                          type.getStorageTypeIntegralWidth());
}

namespace {
/// The parameters that a quantized type carries.
struct ParameterTable {
  SmallVector<int64_t> shape;
  SmallVector<double> scales;
  SmallVector<double> zeroPoints;
  std::optional<int64_t> axis = {};
  std::optional<int64_t> blockSize = {};
};
} // namespace

/// A sub-channel type may have blocks along every dimension, and qdq along one.
/// The longest blocks stay, and the parameters are repeated along the rest.
static FailureOr<ParameterTable>
readBlocks(Operation *op, quant::UniformQuantizedSubChannelType type,
           ArrayRef<int64_t> dataShape) {
  // A dimension that the type does not list is a single block.
  SmallVector<int64_t> blockSizes(dataShape);
  for (auto [dim, size] : type.getBlockSizeInfo())
    blockSizes[dim] = size;
  if (llvm::any_of(blockSizes, [](int64_t size) { return size <= 0; }))
    return op->emitOpError(
               "expected a static, non-zero size for each dimension "
               "that has no block size, but got ")
           << RankedTensorType::get(dataShape, type);

  ParameterTable table;
  table.axis = llvm::max_element(blockSizes) - blockSizes.begin();
  table.blockSize = std::exchange(blockSizes[*table.axis], 1);
  ArrayRef<int64_t> counts = type.getScales().getType().getShape();
  table.shape = computeElementwiseMul(counts, blockSizes);

  auto scales = type.getScales().getValues<APFloat>();
  auto zeroPoints = type.getZeroPoints().getValues<APInt>();
  SmallVector<int64_t> strides = computeStrides(table.shape);
  SmallVector<int64_t> blockStrides = computeStrides(counts);
  for (int64_t element : llvm::seq(computeProduct(table.shape))) {
    int64_t block = 0;
    for (size_t dim = 0; dim < counts.size(); ++dim)
      block += element / strides[dim] % table.shape[dim] / blockSizes[dim] *
               blockStrides[dim];
    table.scales.push_back(scales[block].convertToDouble());
    // Upstream's parser leaves stray bits above a narrow zero point.
    APInt bits(type.getStorageTypeIntegralWidth(),
               zeroPoints[block].getZExtValue(),
               /*isSigned=*/false, /*implicitTrunc=*/true);
    table.zeroPoints.push_back(bits.roundToDouble(type.isSigned()));
  }
  return table;
}

static FailureOr<ParameterTable>
readParameters(Operation *op, QuantizedType type, ArrayRef<int64_t> dataShape) {
  if (auto uniform = dyn_cast<quant::UniformQuantizedType>(type))
    return ParameterTable{
        {}, {uniform.getScale()}, {double(uniform.getZeroPoint())}};
  if (auto perAxis = dyn_cast<quant::UniformQuantizedPerAxisType>(type))
    return ParameterTable{{int64_t(perAxis.getScales().size())},
                          llvm::to_vector(perAxis.getScales()),
                          llvm::to_vector_of<double>(perAxis.getZeroPoints()),
                          perAxis.getQuantizedDimension()};
  return readBlocks(op, cast<quant::UniformQuantizedSubChannelType>(type),
                    dataShape);
}

static FailureOr<Parameters> createParameters(OpBuilder &builder, Operation *op,
                                              QuantizedType type,
                                              ArrayRef<int64_t> dataShape) {
  Signedness signedness = getSignedness(type);
  Type storageType = getSignlessStorage(type);
  std::optional<ElementType> storage = getElementType(storageType, signedness);
  if (!storage || storage == ElementType::Bool)
    return op->emitOpError(
               "expected storage of 2, 4, 8, 16 or 32 bits, but got ")
           << storageType;
  if (!isa<Float32Type, Float16Type, BFloat16Type>(type.getExpressedType()))
    return op->emitOpError("expected to express f32, f16 or bf16, but got ")
           << type.getExpressedType();
  FailureOr<ParameterTable> table = readParameters(op, type, dataShape);
  if (failed(table))
    return failure();
  Interval codes = getCodeRange(storageType, signedness);
  for (double zeroPoint : table->zeroPoints)
    if (zeroPoint < codes.low || zeroPoint > codes.high)
      return op->emitOpError("expected a zero point that ")
             << getName(*storage) << " can hold, but got "
             << int64_t(zeroPoint);

  auto create = [&](ElementType element, ArrayRef<double> values) {
    return createConstant(builder, op->getLoc(),
                          Tensor::fromDoubles({element, table->shape}, values));
  };
  Value scale = create(*getElementType(type.getExpressedType(), signedness),
                       table->scales);
  Value zeroPoint;
  if (llvm::any_of(table->zeroPoints, [](double value) { return value != 0; }))
    zeroPoint = create(*storage, table->zeroPoints);
  return Parameters{signedness, scale, zeroPoint, table->axis,
                    table->blockSize};
}

static Value clampToStorageRange(OpBuilder &builder, Location loc, Value codes,
                                 QuantizedType type) {
  if (!type.hasStorageTypeBounds())
    return codes;
  auto storage = cast<IntegerType>(getSignlessStorage(type));
  auto createLimit = [&](int64_t limit) -> Value {
    return arith::ConstantIntOp::create(
        builder, loc, storage,
        APInt(storage.getWidth(), limit, type.isSigned()));
  };
  Value low = createLimit(type.getStorageTypeMin());
  Value high = createLimit(type.getStorageTypeMax());
  Value empty = tensor::EmptyOp::create(
      builder, loc, tensor::getMixedSizes(builder, loc, codes), storage);
  auto clamp = [&](OpBuilder &inner, Location, ValueRange elements) {
    Value code = elements[0];
    if (type.isSigned())
      code = arith::MinSIOp::create(
          inner, loc, arith::MaxSIOp::create(inner, loc, code, low), high);
    else
      code = arith::MinUIOp::create(
          inner, loc, arith::MaxUIOp::create(inner, loc, code, low), high);
    linalg::YieldOp::create(inner, loc, code);
  };
  return linalg::MapOp::create(builder, loc, codes, empty, clamp)->getResult(0);
}

/// Converts a cast to or from `type`, once all values have their storage type.
static LogicalResult convertCast(Operation *op, QuantizedType type) {
  IRRewriter rewriter(op);
  Location loc = op->getLoc();
  Value value = op->getOperand(0);
  if (isa<quant::StorageCastOp>(op)) {
    rewriter.replaceOp(op, value);
    return success();
  }
  if (isa<UnrankedTensorType>(value.getType()))
    return op->emitOpError("expected a ranked tensor, but got ")
           << value.getType();

  bool isScalar = !isa<TensorType>(value.getType());
  if (isScalar)
    value = tensor::FromElementsOp::create(
        rewriter, loc, RankedTensorType::get({}, value.getType()), value);
  FailureOr<Parameters> parameters = createParameters(
      rewriter, op, type, cast<ShapedType>(value.getType()).getShape());
  if (failed(parameters))
    return failure();
  bool isQuantize = isa<quant::QuantizeCastOp>(op);
  if (isQuantize)
    value = QuantizeOp::create(rewriter, loc, getSignlessStorage(type), value,
                               *parameters);
  else
    value = DequantizeOp::create(rewriter, loc, type.getExpressedType(), value,
                                 *parameters);
  // The op's own rules say which uses of 32- and 64-bit storage it lacks.
  if (failed(verify(value.getDefiningOp())))
    return failure();
  if (isQuantize)
    value = clampToStorageRange(rewriter, loc, value, type);
  if (isScalar)
    value = tensor::ExtractOp::create(rewriter, loc, value, ValueRange());
  rewriter.replaceOp(op, value);
  return success();
}

static void recordSignedness(func::FuncOp function) {
  auto isUnsigned = [](Type type) {
    QuantizedType element = getQuantizedElement(type);
    return element && !element.isSigned();
  };
  auto attribute = StringAttr::get(function.getContext(),
                                   stringifyEnum(Signedness::Unsigned));
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    if (isUnsigned(type))
      function.setArgAttr(index, QDQDialect::signednessAttrName, attribute);
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    if (isUnsigned(type))
      function.setResultAttr(index, QDQDialect::signednessAttrName, attribute);
}

static bool isConvertible(QuantizedType type) {
  return isa<quant::UniformQuantizedType, quant::UniformQuantizedPerAxisType,
             quant::UniformQuantizedSubChannelType>(type) &&
         type.getStorageType().isInteger();
}

/// Whether `op` means the same on the codes of `type`. The body of a linalg op
/// is asked on its own.
static bool takesCodes(Operation *op, QuantizedType type) {
  StringRef dialect = op->getName().getDialectNamespace();
  if (dialect != "tosa")
    return isa<arith::SelectOp>(op) ||
           llvm::is_contained(
               {"cf", "func", "linalg", "ml_program", "quant", "scf", "tensor"},
               dialect);
  StringRef name = op->getName().stripDialect();
  if (llvm::is_contained({"concat", "cond_if", "const", "gather", "identity",
                          "pad", "rescale", "reshape", "reverse", "scatter",
                          "select", "slice", "tile", "transpose", "while_loop",
                          "yield"},
                         name))
    return true;
  // These read their integers as signed, and are told any zero point.
  return type.isSigned() &&
         llvm::is_contained({"argmax", "avg_pool2d", "clamp", "conv2d",
                             "conv3d", "depthwise_conv2d", "matmul",
                             "max_pool2d", "table", "transpose_conv2d"},
                            name);
}

/// Checks that `op` means the same on codes, and gives its quantized type.
static FailureOr<QuantizedType> findQuantizedType(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  QuantizedType found;
  for (Type type : types) {
    QuantizedType element = getQuantizedElement(type);
    if (!element)
      continue;
    if (!isConvertible(element))
      return op->emitOpError("expected a uniform type with integer storage, "
                             "but got ")
             << element;
    if (!takesCodes(op, element))
      return op->emitOpError("expected a quant.dcast before computing on ")
             << element;
    found = element;
  }
  return found;
}

static LogicalResult convertAll(Operation *root) {
  SmallVector<std::pair<Operation *, QuantizedType>> casts;
  WalkResult scan = root->walk([&](Operation *op) -> WalkResult {
    FailureOr<QuantizedType> type = findQuantizedType(op);
    if (succeeded(type) &&
        isa_and_present<quant::QuantDialect>(op->getDialect()))
      casts.emplace_back(op, *type);
    return LogicalResult(type);
  });
  if (scan.wasInterrupted())
    return failure();

  root->walk(recordSignedness);
  AttrTypeReplacer replacer;
  replacer.addReplacement([](QuantizedType type) -> Type {
    return isConvertible(type) ? getSignlessStorage(type) : type;
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  for (auto [op, type] : casts)
    if (failed(convertCast(op, type)))
      return failure();
  return success();
}

/// Whether `op` shares a quantized type with a function or a global.
static bool sharesQuantizedType(Operation *op) {
  auto isQuantized = [](TypeRange types) {
    return llvm::any_of(types, getQuantizedElement);
  };
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    return isQuantized(function.getArgumentTypes()) ||
           isQuantized(function.getResultTypes());
  return isa<SymbolUserOpInterface>(op) &&
         (isQuantized(op->getOperandTypes()) ||
          isQuantized(op->getResultTypes()));
}

LogicalResult qdq::convertQuantCasts(Operation *root) {
  if (!root->getContext()->getLoadedDialect<quant::QuantDialect>())
    return success();
  bool hasCasts = false;
  Operation *sharer = nullptr;
  root->walk([&](Operation *op) {
    hasCasts |= isa_and_present<quant::QuantDialect>(op->getDialect());
    if (sharesQuantizedType(op))
      sharer = op;
  });
  if (!hasCasts)
    return success();
  if (sharer && !isa<ModuleOp>(root))
    return sharer->emitOpError("has a quantized type, which a pass on one "
                               "function cannot change; run "
                               "--convert-quant-to-qdq on the module first");
  return convertAll(root);
}

namespace {
struct ConvertQuantToQDQ final
    : qdq::impl::ConvertQuantToQDQPassBase<ConvertQuantToQDQ> {
  void runOnOperation() override {
    if (failed(convertAll(getOperation())))
      signalPassFailure();
  }
};
} // namespace
