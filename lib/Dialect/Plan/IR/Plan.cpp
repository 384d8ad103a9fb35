//===- Plan.cpp - Kernels, buffers and launches ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Plan/Plan.h"

#include "Dialect/Plan/IR/ProgramSupport.h"
#include "Dialect/Plan/IR/SizeSyntax.h"
#include "QDQ/Dialect/Plan/Target.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::plan;

static ParseResult parseExtents(AsmParser &parser, Extents &extents) {
  return parser.parseCommaSeparatedList(
      [&] { return parseExtent(parser, extents.emplace_back()); });
}

static void printExtents(AsmPrinter &printer, ArrayRef<Extent> extents) {
  llvm::interleaveComma(extents, printer, [&](const Extent &extent) {
    printExtent(printer, extent);
  });
}

namespace {
/// Each shape is printed once, at the top.
struct ShapeAliases final : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<ShapeAttr>(attribute))
      return AliasResult::NoAlias;
    os << "shape";
    return AliasResult::FinalAlias;
  }
};
} // namespace

#include "QDQ/Dialect/Plan/PlanDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "QDQ/Dialect/Plan/PlanAttributes.cpp.inc"

#define GET_OP_CLASSES
#include "QDQ/Dialect/Plan/PlanOps.cpp.inc"

void PlanDialect::initialize() {
  addInterfaces<ShapeAliases>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "QDQ/Dialect/Plan/PlanAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "QDQ/Dialect/Plan/PlanOps.cpp.inc"
      >();
  addProgramOps(*this);
}

LogicalResult PlanDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  auto expect = [&](bool holds, StringRef what) -> LogicalResult {
    if (holds)
      return success();
    return op->emitOpError("expected '")
           << name << "' to be " << what << ", but got " << value;
  };
  if (name == kScheduleAttrName)
    return expect(&value.getDialect() == this, "a schedule");
  if (name == kTargetAttrName)
    return expect(isa<StringAttr>(value), "a string");
  if (name == kStoredAttrName || name == kSharedAttrName ||
      name == kQuantizesLhsAttrName)
    return expect(isa<UnitAttr>(value), "without a value");
  return op->emitOpError("expected an attribute of the plan dialect, but got '")
         << name << "'";
}

bool qdq::plan::isStored(Operation *op) {
  return op && (isa<MaterializeOp>(op) || op->hasAttr(kStoredAttrName));
}

int64_t qdq::plan::getStorageBits(Type type) {
  type = getElementTypeOrSelf(type);
  if (type.isIndex())
    return 64;
  return type.isInteger(1) ? 8 : type.getIntOrFloatBitWidth();
}

Extent qdq::plan::getStorageBytes(Type type) {
  return divideCeil(getProduct(getExtents(type)) * getStorageBits(type), 8);
}

//===----------------------------------------------------------------------===//
// Schedules
//===----------------------------------------------------------------------===//

using EmitError = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyPowerOfTwo(EmitError emitError, StringRef name,
                                      int64_t value, int64_t limit) {
  if (value > 0 && value <= limit && llvm::isPowerOf2_64(value))
    return success();
  return emitError() << "expected " << name << " to be a power of two up to "
                     << limit << ", but got " << value;
}

LogicalResult PointwiseAttr::verify(EmitError emitError, int64_t width,
                                    int64_t threads, int64_t repeats,
                                    int64_t stride) {
  if (failed(verifyPowerOfTwo(emitError, "width", width, 64)))
    return failure();
  if (repeats < 1 || repeats > 1024)
    return emitError() << "expected 1 to 1024 repeats, but got " << repeats;
  if (stride < 0 || stride > INT32_MAX || stride % width != 0)
    return emitError() << "expected a stride that is a multiple of the width "
                       << width << ", but got " << stride;
  return verifyPowerOfTwo(emitError, "threads", threads, 1024);
}

LogicalResult RowsAttr::verify(EmitError emitError, int64_t width,
                               int64_t threads, int64_t rows, int64_t repeats) {
  if (failed(verifyPowerOfTwo(emitError, "width", width, 64)) ||
      failed(verifyPowerOfTwo(emitError, "repeats", repeats, 32)) ||
      failed(verifyPowerOfTwo(emitError, "threads", threads, 1024)))
    return failure();
  return verifyPowerOfTwo(emitError, "rows", rows, 1024 / threads);
}

static LogicalResult verifyTile(EmitError emitError, ArrayRef<int64_t> tile,
                                ArrayRef<int64_t> waves) {
  if (tile.size() != 3 || waves.size() != 3)
    return emitError() << "expected 3 tile sizes and 3 wave counts, but got "
                       << tile.size() << " and " << waves.size();
  for (auto [size, count] : llvm::zip_equal(tile, waves)) {
    if (failed(verifyPowerOfTwo(emitError, "a wave count", count, 16)))
      return failure();
    if (size <= 0 || size > 4096 || size % count != 0)
      return emitError() << "expected a tile size up to 4096 that " << count
                         << " waves can share, but got " << size;
  }
  return success();
}

LogicalResult TiledAttr::verify(EmitError emitError, ArrayRef<int64_t> tile,
                                ArrayRef<int64_t> waves, int64_t depth,
                                bool given) {
  if (failed(verifyTile(emitError, tile, waves)))
    return failure();
  return verifyPowerOfTwo(emitError, "depth", depth, 64);
}

LogicalResult StreamedAttr::verify(EmitError emitError, ArrayRef<int64_t> tile,
                                   ArrayRef<int64_t> waves, int64_t depth,
                                   bool dots) {
  if (tile.size() != 3 || waves.size() != 2)
    return emitError() << "expected 3 tile sizes and 2 wave counts, but got "
                       << tile.size() << " and " << waves.size();
  for (int64_t size : tile)
    if (failed(verifyPowerOfTwo(emitError, "a tile size", size, 8192)))
      return failure();
  for (int64_t count : waves)
    if (failed(verifyPowerOfTwo(emitError, "a wave count", count, 16)))
      return failure();
  return verifyPowerOfTwo(emitError, "depth", depth, 64);
}

LogicalResult ChainedAttr::verify(EmitError emitError, int64_t rows,
                                  int64_t threads, int64_t columns) {
  if (failed(verifyPowerOfTwo(emitError, "threads", threads, 1024)) ||
      (columns &&
       failed(verifyPowerOfTwo(emitError, "columns", columns, 4096))))
    return failure();
  return verifyPowerOfTwo(emitError, "rows", rows, threads);
}

LogicalResult OnlineAttr::verify(EmitError emitError, ArrayRef<int64_t> tile,
                                 ArrayRef<int64_t> waves, Extent splits) {
  if (failed(verifyTile(emitError, tile, waves)))
    return failure();
  if (splits.getMin() < 1 || splits.getMax() > 4096)
    return emitError() << "expected 1 to 4096 splits, but got " << splits.str();
  return success();
}

LogicalResult VariantsAttr::verify(EmitError emitError, Extent size,
                                   ArrayRef<int64_t> limits,
                                   ArrayRef<Attribute> schedules) {
  if (size.isNumber())
    return emitError() << "expected a symbolic size, but got " << size.str();
  if (schedules.size() != limits.size() + 1)
    return emitError() << "expected " << limits.size() + 1
                       << " schedules, but got " << schedules.size();
  int64_t previous = 0;
  for (int64_t limit : limits)
    if (limit <= std::exchange(previous, limit) || limit > INT32_MAX)
      return emitError() << "expected limits that rise from 1 to " << INT32_MAX
                         << ", but got " << limits;
  for (Attribute schedule : schedules)
    if (!isa<PointwiseAttr, RowsAttr, TiledAttr, StreamedAttr, ChainedAttr,
             OnlineAttr>(schedule))
      return emitError() << "expected a schedule for a GPU, but got "
                         << schedule;
  return success();
}

LogicalResult VectorizedAttr::verify(EmitError emitError, int64_t width) {
  return verifyPowerOfTwo(emitError, "width", width, 64);
}

LogicalResult BlockedAttr::verify(EmitError emitError, ArrayRef<int64_t> tile,
                                  int64_t rows, int64_t depth, StringAttr) {
  if (tile.size() != 2)
    return emitError() << "expected 2 tile sizes, but got " << tile.size();
  if (tile[0] < 1 || tile[0] > 32 || tile[1] < 1 || tile[1] > 256)
    return emitError() << "expected a tile of up to 32 by 256, but got "
                       << tile[0] << " by " << tile[1];
  if (rows < tile[0] || depth < 0)
    return emitError() << "expected at least a tile of rows and no negative "
                       << "depth, but got " << rows << " and " << depth;
  return success();
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

void KernelOp::build(OpBuilder &builder, OperationState &state, StringRef name,
                     FunctionType type) {
  buildWithEntryBlock(builder, state, name, type, /*attrs=*/{},
                      type.getInputs());
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &result) {
  auto buildType = [](Builder &builder, ArrayRef<Type> inputs,
                      ArrayRef<Type> results,
                      function_interface_impl::VariadicFlag, std::string &) {
    return builder.getFunctionType(inputs, results);
  };
  return function_interface_impl::parseFunctionOp(
      parser, result, /*allowVariadic=*/false,
      getFunctionTypeAttrName(result.name), buildType,
      getArgAttrsAttrName(result.name), getResAttrsAttrName(result.name));
}

void KernelOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(
      printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
      getArgAttrsAttrName(), getResAttrsAttrName());
}

Value KernelOp::getRoot() {
  if (ScatterOp scatter = getScatter())
    return scatter.getRows();
  return cast<ReturnOp>(front().getTerminator()).getValue();
}

ScatterOp KernelOp::getScatter() {
  return front().getTerminator()->getOperand(0).getDefiningOp<ScatterOp>();
}

PartialsOp KernelOp::getPartials() {
  Value partials = cast<ReturnOp>(front().getTerminator()).getPartials();
  return partials ? partials.getDefiningOp<PartialsOp>() : nullptr;
}

LogicalResult KernelOp::verifyRegions() {
  auto terminator = dyn_cast<ReturnOp>(front().getTerminator());
  if (!terminator)
    return emitOpError("expected the body to end in plan.return");
  if (TypeRange(getResultTypes()) != terminator->getOperandTypes())
    return emitOpError("expected the result types ")
           << terminator->getOperandTypes() << ", but got " << getResultTypes();
  if (terminator.getPartials() && !getPartials())
    return emitOpError("expected the second result to be a plan.partials");
  if (getScatter() && getPartials())
    return emitOpError("expected a scatter or partials, but got both");
  for (Operation &op : front())
    if (isa<ReadOp, ReuseOp>(op))
      return op.emitOpError("cannot be part of a kernel");
  for (auto scatter : getOps<ScatterOp>())
    if (!llvm::is_contained(terminator.getUpdates(), scatter.getResult()) &&
        (scatter != getScatter() || !scatter->hasOneUse()))
      return scatter.emitOpError("expected to be only the kernel's result");
  for (Value update : terminator.getUpdates())
    if (!update.getDefiningOp<ScatterOp>())
      return emitOpError("expected each update to be a plan.scatter");
  for (Value flag : terminator.getFlags())
    if (!flag.getDefiningOp<FlagOp>())
      return emitOpError("expected each flag to be a plan.flag");
  return success();
}

LogicalResult PartialsOp::verify() {
  if (getType().getDimSize(1) != int64_t(getReductions().size()))
    return emitOpError("expected a column for each of ")
           << getReductions().size() << " reductions, but got " << getType();
  return success();
}

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError("expected ") << getKernelAttr() << " to be a kernel";
  auto type =
      FunctionType::get(getContext(), getInputs().getTypes(), getResultTypes());
  if (type != kernel.getFunctionType())
    return emitOpError("expected the kernel's type ")
           << kernel.getFunctionType() << ", but got " << type;
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!symbols.lookupNearestSymbolFrom(*this, getContainerAttr()))
    return emitOpError("expected ") << getContainerAttr() << " to be defined";
  return success();
}
