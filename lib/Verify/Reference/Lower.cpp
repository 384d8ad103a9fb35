//===- Lower.cpp - Takes the steps to LLVM --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verify/Reference/Steps.h"

#include "Dialect/QDQ/Transforms/RoundingModes.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "Target/Lowering/Expansions.h"
#include "Transforms/Checks/Guards.h"
#include "Verify/Reference/Lowering.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/RuntimeVerifiableOpInterface.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/Passes.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::reference;

static func::CallOp callHost(ImplicitLocOpBuilder &builder, StringRef name,
                             TypeRange results, ValueRange arguments) {
  auto module = builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  if (!module.lookupSymbol(name)) {
    OpBuilder atStart = OpBuilder::atBlockBegin(module.getBody());
    func::FuncOp::create(atStart, module.getLoc(), name,
                         builder.getFunctionType(arguments, results))
        .setPrivate();
  }
  return func::CallOp::create(builder, name, results, arguments);
}

//===----------------------------------------------------------------------===//
// Run-time checks
//===----------------------------------------------------------------------===//

static void checkDivision(Operation *op) {
  Value divisor = op->getOperand(1);
  if (!divisor.getType().isIntOrIndex())
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value zero = arith::ConstantOp::create(
      builder, builder.getZeroAttr(divisor.getType()));
  cf::AssertOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, divisor, zero),
      "integer division by zero");
  avoidDivisionTraps(op);
}

/// Whether the verifier could not see if `op` stays within its operands.
static bool hasRunTimeBounds(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return shaped ? !shaped.hasStaticShape() : type.isIndex();
  });
}

/// Asserts each op's own rules, which name a fault better than `assertBounds`.
static void insertChecks(Steps &program) {
  // These give the same errors as on the other devices.
  transforms::checkSlices(*program.functions);
  transforms::guardUndefinedOps(*program.functions);
  program.functions->walk([](Operation *op) {
    if (isIntegerDivision(op))
      return checkDivision(op);
    auto verifiable = dyn_cast<RuntimeVerifiableOpInterface>(op);
    if (!verifiable || !hasRunTimeBounds(op))
      return;
    OpBuilder builder(op);
    verifiable.generateRuntimeVerification(
        builder, op->getLoc(), [](Operation *checked, StringRef message) {
          return (checked->getName().getStringRef() + ": " + message).str();
        });
  });
}

/// Turns each assertion into a call of `kFailFunction`.
static void lowerAssertions(Steps &program) {
  program.functions->walk([&](cf::AssertOp check) {
    ImplicitLocOpBuilder builder(check.getLoc(), check);
    auto branch = scf::IfOp::create(builder, check.getArg(),
                                    /*withElseRegion=*/true);
    builder.setInsertionPointToStart(branch.elseBlock());
    Value message =
        arith::ConstantIntOp::create(builder, program.failures.size(), 64);
    callHost(builder, kFailFunction, {}, message);
    program.failures.push_back(check.getMsg().str());
    check.erase();
  });
}

//===----------------------------------------------------------------------===//
// Floats that LLVM cannot compute with
//===----------------------------------------------------------------------===//

/// LLVM has no 8- or 4-bit floats, and on some CPUs flushes bf16's subnormals.
static bool isSoftFloat(Type type) {
  return isa<FloatType>(type) &&
         (type.isBF16() || type.getIntOrFloatBitWidth() <= 8) &&
         getElementType(type, Signedness::Signed);
}

/// Takes a soft float to f32 by a table of all its codes, or bf16 by a shift.
static Value decode(ImplicitLocOpBuilder &builder, Value value) {
  Type f32 = builder.getF32Type();
  ElementType type = *getElementType(value.getType(), Signedness::Signed);
  unsigned width = getBitWidth(type);
  Value code =
      arith::BitcastOp::create(builder, builder.getIntegerType(width), value);
  // Given an extension, LLVM would narrow its users back to bf16.
  if (type == ElementType::BF16) {
    Value word = arith::ExtUIOp::create(builder, builder.getI32Type(), code);
    word = arith::ShLIOp::create(builder, word,
                                 arith::ConstantIntOp::create(builder, 16, 32));
    return arith::BitcastOp::create(builder, f32, word);
  }

  SmallVector<float, 256> reals;
  for (uint64_t code = 0; code >> width == 0; ++code)
    reals.push_back(decodeElement(type, code));
  Value table = arith::ConstantOp::create(
      builder, DenseElementsAttr::get(RankedTensorType::get(reals.size(), f32),
                                      ArrayRef(reals)));
  Value index =
      arith::IndexCastUIOp::create(builder, builder.getIndexType(), code);
  return tensor::ExtractOp::create(builder, table, index);
}

/// Converts between any two float types with one rounding.
static Value convertFloat(ImplicitLocOpBuilder &builder, Value value, Type to) {
  if (isSoftFloat(value.getType()))
    value = decode(builder, value);
  unsigned width = to.getIntOrFloatBitWidth();
  if (!isSoftFloat(to)) {
    if (value.getType() == to)
      return value;
    if (value.getType().getIntOrFloatBitWidth() < width)
      return arith::ExtFOp::create(builder, to, value);
    return arith::TruncFOp::create(builder, to, value);
  }

  Value type = arith::ConstantIntOp::create(
      builder, unsigned(*getElementType(to, Signedness::Signed)), 64);
  Value real = convertFloat(builder, value, builder.getF64Type());
  Value bits =
      callHost(builder, kEncodeFunction, builder.getI64Type(), {type, real})
          .getResult(0);
  Value code =
      arith::TruncIOp::create(builder, builder.getIntegerType(width), bits);
  return arith::BitcastOp::create(builder, to, code);
}

/// Makes `op` compute in f32 where it has a soft float.
static void emulateSoftFloats(Operation *op) {
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
          op->getDialect()) ||
      isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op) ||
      (llvm::none_of(op->getOperandTypes(), isSoftFloat) &&
       llvm::none_of(op->getResultTypes(), isSoftFloat)))
    return;

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    Value result = op->getResult(0);
    result.replaceAllUsesWith(
        convertFloat(builder, op->getOperand(0), result.getType()));
    op->erase();
    return;
  }

  Operation *wide = op->clone();
  for (OpOperand &operand : wide->getOpOperands())
    if (isSoftFloat(operand.get().getType()))
      operand.set(decode(builder, operand.get()));
  builder.insert(wide);
  for (auto [result, wideResult] :
       llvm::zip_equal(op->getResults(), wide->getResults())) {
    Value replacement = wideResult;
    if (isSoftFloat(result.getType())) {
      wideResult.setType(builder.getF32Type());
      replacement = convertFloat(builder, wideResult, result.getType());
    }
    result.replaceAllUsesWith(replacement);
  }
  op->erase();
}

/// Retypes bf16 as i16, once ops only move it. Even to select between two bf16
/// values, LLVM goes through f32, and back by a function that the host's
/// libraries may lack.
static void retypeBF16(ModuleOp module) {
  Type i16 = IntegerType::get(module.getContext(), 16);
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](BFloat16Type) { return i16; });
  replacer.addReplacement([&](TypedAttr attr) -> std::optional<Attribute> {
    if (!getElementTypeOrSelf(attr.getType()).isBF16())
      return std::nullopt;
    if (auto real = dyn_cast<FloatAttr>(attr))
      return IntegerAttr::get(i16, real.getValue().bitcastToAPInt());
    if (auto dense = dyn_cast<DenseElementsAttr>(attr))
      return dense.bitcast(i16);
    return std::nullopt;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

//===----------------------------------------------------------------------===//
// Loops and the rest
//===----------------------------------------------------------------------===//

/// Calls libm for the functions that LLVM lacks or would only approximate.
static LogicalResult lowerToLibm(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  target
      .addIllegalOp<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp,
                    math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp>();
  return applyPartialConversion(module, target, std::move(patterns));
}

/// Moves the loop along the result's rows inside the reduction loops, if it
/// walks every operand in memory order. Each element is still summed in the
/// same order, but LLVM can now vectorize across elements.
static void sinkRowLoop(linalg::GenericOp op) {
  if (op.getNumReductionLoops() == 0 || op.getNumDpsInits() != 1)
    return;
  AffineMap resultMap = op.getIndexingMapsArray().back();
  if (resultMap.getNumResults() == 0 || !resultMap.isProjectedPermutation())
    return;
  unsigned loop = resultMap.getDimPosition(resultMap.getNumResults() - 1);
  for (AffineMap map : op.getIndexingMapsArray())
    if (map.getNumResults() != 0 &&
        map.dropResult(map.getNumResults() - 1).isFunctionOfDim(loop))
      return;

  auto order = llvm::to_vector(llvm::seq(op.getNumLoops()));
  std::rotate(order.begin() + loop, order.begin() + loop + 1, order.end());
  IRRewriter rewriter(op);
  (void)linalg::interchangeGenericOp(rewriter, op, order);
}

/// Bufferization drops the contents of an init that the body does not read,
/// even if the loops write only a part of it, such as its diagonal, or never
/// run.
static void copyPartlyWrittenInits(linalg::GenericOp op) {
  OpBuilder builder(op);
  for (OpOperand &init : op.getDpsInitsMutable())
    if (auto type = dyn_cast<RankedTensorType>(init.get().getType());
        type && !op.payloadUsesValueFromOperand(&init) &&
        !op.getMatchingIndexingMap(&init).isPermutation())
      init.set(bufferization::AllocTensorOp::create(builder, op.getLoc(), type,
                                                    ValueRange(), init.get()));
}

/// Bufferization would cast a view with gaps to a row-major result, if a `?`
/// hides that its strides are others.
static void copyDynamicResults(func::ReturnOp op) {
  OpBuilder builder(op);
  for (OpOperand &result : op->getOpOperands())
    if (auto type = dyn_cast<RankedTensorType>(result.get().getType());
        type && !type.hasStaticShape())
      result.set(bufferization::AllocTensorOp::create(
          builder, op.getLoc(), type, ValueRange(), result.get()));
}

static LogicalResult bufferize(ModuleOp module) {
  module.walk(copyPartlyWrittenInits);
  module.walk(copyDynamicResults);
  bufferization::OneShotBufferizePassOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.functionBoundaryTypeConversion =
      bufferization::LayoutMapOption::IdentityLayoutMap;
  options.allowReturnAllocsFromLoops = true;
  options.bufferAlignment = 0;
  PassManager passes(module.getContext());
  // Padding or joining an empty tensor can give an empty view at the very end
  // of a buffer, which is harmless but which the verifier rejects.
  passes.enableVerifier(false);
  passes.addPass(bufferization::createOneShotBufferizePass(options));
  if (failed(passes.run(module)))
    return failure();

  // A strided memref.copy would need MLIR's runner library.
  module.walk([](memref::CopyOp copy) {
    OpBuilder builder(copy);
    linalg::CopyOp::create(builder, copy.getLoc(), copy.getSource(),
                           copy.getTarget());
    copy.erase();
  });
  return success();
}

static LogicalResult lowerToCheckedLoops(Steps &program) {
  ModuleOp module = *program.functions;
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(createLowerAffinePass());
  if (failed(passes.run(module)))
    return failure();
  assertBounds(module);
  lowerAssertions(program);
  return success();
}

static LogicalResult lowerLoopsToLLVM(ModuleOp module) {
  ConvertMathToFuncsOptions powers;
  powers.minWidthOfFPowIExponent = 1;
  FinalizeMemRefToLLVMConversionPassOptions memory;
  memory.useGenericFunctions = true;

  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createConvertMathToFuncs(powers));
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertIndexToLLVMPass());
  passes.addPass(createUBToLLVMConversionPass());
  passes.addPass(createFinalizeMemRefToLLVMConversionPass(memory));
  passes.addPass(createConvertFuncToLLVMPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
  return passes.run(module);
}

LogicalResult qdq::reference::lowerToLLVM(Steps &program) {
  ModuleOp module = *program.functions;
  module.getContext()
      ->loadDialect<bufferization::BufferizationDialect, cf::ControlFlowDialect,
                    linalg::LinalgDialect, scf::SCFDialect,
                    tensor::TensorDialect>();
  auto runPass = [&](std::unique_ptr<Pass> pass) {
    PassManager passes(module.getContext());
    passes.addPass(std::move(pass));
    return passes.run(module);
  };
  if (failed(decompose(module)) ||
      failed(runPass(createLinalgGeneralizeNamedOpsPass())))
    return failure();
  widenAccumulators(module);
  if (failed(runPass(createConvertElementwiseToLinalgPass())))
    return failure();

  module.walk(sinkRowLoop);
  RewritePatternSet expansions(module.getContext());
  populateClampPatterns(expansions);
  populateClassTestPatterns(expansions);
  populateExpandRoundingModePatterns(expansions);
  walkAndApplyPatterns(module, std::move(expansions));
  insertChecks(program);
  module.walk(emulateSoftFloats);
  retypeBF16(module);
  return success(succeeded(lowerToLibm(module)) &&
                 succeeded(bufferize(module)) &&
                 succeeded(lowerToCheckedLoops(program)) &&
                 succeeded(lowerLoopsToLLVM(module)));
}
