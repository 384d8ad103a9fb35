//===- Tensors.cpp - Between MLIR's tensors and the runtime's -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace qdq;

/// The context keeps a dense attribute for ever and hashes all of it, so only
/// tensors the size of parameters and shapes become one.
constexpr int64_t kMaxDenseElements = 1024;

Type qdq::getScalarType(MLIRContext *context, ElementType type) {
  switch (type) {
  case ElementType::Bool:
    return IntegerType::get(context, 1);
  case ElementType::F4E2M1FN:
    return Float4E2M1FNType::get(context);
  case ElementType::F8E4M3FN:
    return Float8E4M3FNType::get(context);
  case ElementType::F8E4M3FNUZ:
    return Float8E4M3FNUZType::get(context);
  case ElementType::F8E5M2:
    return Float8E5M2Type::get(context);
  case ElementType::F8E5M2FNUZ:
    return Float8E5M2FNUZType::get(context);
  case ElementType::F8E8M0FNU:
    return Float8E8M0FNUType::get(context);
  case ElementType::F16:
    return Float16Type::get(context);
  case ElementType::BF16:
    return BFloat16Type::get(context);
  case ElementType::F32:
    return Float32Type::get(context);
  case ElementType::F64:
    return Float64Type::get(context);
  default:
    return IntegerType::get(context, getBitWidth(type));
  }
}

RankedTensorType qdq::getTensorType(MLIRContext *context,
                                    const TensorSpec &spec) {
  return RankedTensorType::get(spec.shape,
                               getScalarType(context, spec.elementType));
}

Signedness qdq::getSignedness(ElementType type) {
  return type == ElementType::Bool || isFloat(type) || isSignedInteger(type)
             ? Signedness::Signed
             : Signedness::Unsigned;
}

Signedness qdq::getSignedness(DictionaryAttr attributes) {
  auto text = attributes
                  ? attributes.getAs<StringAttr>(QDQDialect::signednessAttrName)
                  : StringAttr();
  return text && symbolizeSignedness(text.getValue()) == Signedness::Unsigned
             ? Signedness::Unsigned
             : Signedness::Signed;
}

std::optional<ElementType> qdq::getElementType(Type type,
                                               Signedness signedness) {
  if (type.isSignlessInteger(1))
    return ElementType::Bool;
  auto floatType = dyn_cast<FloatType>(type);
  if (!floatType && !type.isSignlessIntOrIndex())
    return std::nullopt;

  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  for (unsigned index = 0; index < kNumElementTypes; ++index) {
    auto candidate = ElementType(index);
    if (candidate == ElementType::Bool || isFloat(candidate) != !!floatType)
      continue;
    if (floatType
            ? &getFloatSemantics(candidate) == &floatType.getFloatSemantics()
            : getBitWidth(candidate) == width &&
                  getSignedness(candidate) == signedness)
      return candidate;
  }
  return std::nullopt;
}

std::optional<TensorSpec> qdq::getTensorSpec(Type type, Signedness signedness) {
  auto tensorType = dyn_cast<RankedTensorType>(type);
  if (!tensorType || !tensorType.hasStaticShape())
    return std::nullopt;
  std::optional<ElementType> elementType =
      getElementType(tensorType.getElementType(), signedness);
  if (!elementType)
    return std::nullopt;
  return TensorSpec{*elementType, llvm::to_vector(tensorType.getShape())};
}

static DenseElementsAttr getDenseAttr(MLIRContext *context,
                                      const Tensor &tensor) {
  RankedTensorType type = getTensorType(context, tensor.getSpec());
  std::vector<uint8_t> bytes = tensor.unpack();
  if (tensor.getElementType() == ElementType::Bool)
    return DenseElementsAttr::get(type, llvm::to_vector_of<bool>(bytes));
  return DenseElementsAttr::getFromRawBuffer(
      type, {reinterpret_cast<const char *>(bytes.data()), bytes.size()});
}

Value qdq::createConstant(OpBuilder &builder, Location loc,
                          const Tensor &tensor) {
  if (tensor.getNumElements() <= kMaxDenseElements)
    return arith::ConstantOp::create(
        builder, loc, getDenseAttr(builder.getContext(), tensor));
  ArrayRef<char> bytes(reinterpret_cast<const char *>(tensor.getBytes().data()),
                       tensor.getBytes().size());
  return createConstant(builder, loc, tensor.getSpec(),
                        HeapAsmResourceBlob::allocateAndCopyWithAlign(
                            bytes, /*align=*/alignof(uint64_t)));
}

Value qdq::createConstant(OpBuilder &builder, Location loc,
                          const TensorSpec &spec, AsmResourceBlob blob) {
  ArrayRef<uint8_t> bytes = blob.getDataAs<uint8_t>();
  assert(bytes.size() == spec.getByteSize() && "blob of the wrong length");
  if (spec.getNumElements() <= kMaxDenseElements)
    return createConstant(builder, loc, Tensor(spec, bytes.vec()));

  // Equal names are told apart by a linear search, so make them rare.
  std::string name =
      "data_" + llvm::utohexstr(uint32_t(xxh3_64bits(bytes.take_front(4096))));
  RankedTensorType type = getTensorType(builder.getContext(), spec);
  RankedTensorType storedType =
      isPacked(spec.elementType)
          ? RankedTensorType::get(bytes.size(), builder.getI8Type())
          : type;
  Value stored = arith::ConstantOp::create(
      builder, loc,
      DenseResourceElementsAttr::get(storedType, name, std::move(blob)));
  if (storedType == type)
    return stored;
  return UnpackOp::create(builder, loc, type, stored);
}
