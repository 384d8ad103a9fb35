//===- QDQDialect.cpp - The qdq dialect -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Attention.h"
#include "QDQ/Dialect/QDQ/DestinationOps.h"
#include "QDQ/Dialect/QDQ/Sizes.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace qdq;

#include "QDQ/Dialect/QDQ/QDQDialect.cpp.inc"
#include "QDQ/Dialect/QDQ/QDQEnums.cpp.inc"
#include "QDQ/Dialect/QDQ/QDQInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "QDQ/Dialect/QDQ/QDQOps.cpp.inc"

/// Rises whenever an op's encoding or meaning changes.
constexpr uint64_t kBytecodeVersion = 1;

namespace {
struct VersionedBytecode final : BytecodeDialectInterface {
  explicit VersionedBytecode(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kBytecodeVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version > kBytecodeVersion) {
      reader.emitError("expected version ")
          << kBytecodeVersion << " or older of the qdq dialect, but got "
          << version;
      return nullptr;
    }
    return std::make_unique<DialectVersion>();
  }
};

struct AlwaysInline final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool,
                       IRMapping &) const override {
    return true;
  }
};
} // namespace

void QDQDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "QDQ/Dialect/QDQ/QDQOps.cpp.inc"
      >();
  addOperations<AttentionOp, YieldOp>();
  addOperations<
#define GET_OP_LIST
#include "QDQ/Dialect/QDQ/DestinationOps.cpp.inc"
      >();
  addInterfaces<AlwaysInline, VersionedBytecode>();
}

Operation *QDQDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                           Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

static LogicalResult verifyPortAttribute(Operation *op,
                                         NamedAttribute attribute) {
  auto text = dyn_cast<StringAttr>(attribute.getValue());
  if (attribute.getName() == QDQDialect::nameAttrName) {
    if (text)
      return success();
    return op->emitOpError("expected qdq.name to be a string, but got ")
           << attribute.getValue();
  }
  if (attribute.getName() == QDQDialect::signednessAttrName) {
    if (text && symbolizeSignedness(text.getValue()))
      return success();
    return op->emitOpError("expected qdq.signedness to be \"signed\" or "
                           "\"unsigned\", but got ")
           << attribute.getValue();
  }
  return op->emitOpError("expected qdq.name or qdq.signedness, but got ")
         << attribute.getName().getValue();
}

static LogicalResult verifyDims(Operation *op, unsigned argument,
                                Attribute value) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  auto type =
      function
          ? dyn_cast<RankedTensorType>(function.getArgumentTypes()[argument])
          : nullptr;
  auto names = dyn_cast<ArrayAttr>(value);
  if (type && names && int64_t(names.size()) == type.getRank() &&
      llvm::all_of(names, llvm::IsaPred<StringAttr>))
    return success();
  return op->emitOpError("expected qdq.dims to have a string for each "
                         "dimension of argument ")
         << argument << ", but got " << value;
}

LogicalResult QDQDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                   unsigned argument,
                                                   NamedAttribute attribute) {
  if (attribute.getName() == kDimsAttrName)
    return verifyDims(op, argument, attribute.getValue());
  return verifyPortAttribute(op, attribute);
}

LogicalResult
QDQDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                        NamedAttribute attribute) {
  return verifyPortAttribute(op, attribute);
}
