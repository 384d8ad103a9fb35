//===- ElementLoops.cpp - Runs a block of scalar ops over arrays ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interpreter/ElementLoops.h"

#include "Interpreter/ScalarCode.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "Support/Error.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interpreter;

bool interpreter::isSupportedType(Type type) {
  if (isa<ShapedType>(type))
    return getTensorSpec(type, Signedness::Signed).has_value();
  return qdq::getElementType(type, Signedness::Signed).has_value();
}

ElementType interpreter::getElementType(Value value) {
  return *qdq::getElementType(getElementTypeOrSelf(value), Signedness::Signed);
}

uint64_t interpreter::getScalarBits(Attribute attribute) {
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return integer.getValue().getZExtValue();
  return cast<FloatAttr>(attribute).getValue().bitcastToAPInt().getZExtValue();
}

//===----------------------------------------------------------------------===//
// Indexing maps
//===----------------------------------------------------------------------===//

/// Adds `factor * index` to `terms`: a coefficient for each loop, and last the
/// constant. Fails if `index` is not linear, or if a term overflows.
static bool addTerms(AffineExpr index, int64_t factor,
                     MutableArrayRef<int64_t> terms) {
  auto add = [](int64_t &term, int64_t value) {
    return !llvm::AddOverflow(term, value, term);
  };
  auto scaleBy = [&](AffineExpr expr) {
    auto constant = dyn_cast<AffineConstantExpr>(expr);
    return constant && !llvm::MulOverflow(factor, constant.getValue(), factor);
  };
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return add(terms[loop.getPosition()], factor);
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return scaleBy(index) && add(terms.back(), factor);
  if (index.getKind() == AffineExprKind::Add)
    return addTerms(binary.getLHS(), factor, terms) &&
           addTerms(binary.getRHS(), factor, terms);
  return index.getKind() == AffineExprKind::Mul && scaleBy(binary.getRHS()) &&
         addTerms(binary.getLHS(), factor, terms);
}

bool interpreter::isLinear(AffineMap map) {
  return llvm::all_of(map.getResults(), [&](AffineExpr index) {
    SmallVector<int64_t> terms(map.getNumDims() + 1);
    return addTerms(index, 1, terms);
  });
}

llvm::Expected<Array> interpreter::getView(const Array &array, AffineMap map,
                                           ArrayRef<int64_t> loops) {
  Array view = array.splat(loops);
  if (llvm::is_contained(loops, 0))
    return view;
  for (auto [dim, index] : llvm::enumerate(map.getResults())) {
    SmallVector<int64_t> terms(loops.size() + 1);
    addTerms(index, 1, terms);
    int64_t least = terms.back(), greatest = terms.back();
    bool overflows = false;
    for (auto [size, term] : llvm::zip(loops, terms)) {
      int64_t reach, &end = term < 0 ? least : greatest;
      overflows |= llvm::MulOverflow(size - 1, term, reach) ||
                   llvm::AddOverflow(end, reach, end);
    }
    if (overflows || least < 0 || greatest >= array.shape[dim])
      return makeError("expected indices below {0} in dimension {1}, but got "
                       "{2} to {3}",
                       array.shape[dim], dim, least, greatest);

    view.offset += terms.back() * array.strides[dim];
    for (auto [size, term, stride] : llvm::zip(loops, terms, view.strides))
      stride += size > 1 ? term * array.strides[dim] : 0;
  }
  return view;
}

//===----------------------------------------------------------------------===//
// Bodies
//===----------------------------------------------------------------------===//

bool interpreter::canRunInBody(Operation *op) {
  if (!llvm::all_of(op->getOperandTypes(), isSupportedType) ||
      !llvm::all_of(op->getResultTypes(), isSupportedType))
    return false;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<IntegerAttr, FloatAttr>(constant.getValue());
  // In a body, the only tensors are the captured ones that it extracts from.
  if (isa_and_present<linalg::LinalgOp>(op->getParentOp()) &&
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
    return false;
  return isa<arith::CmpIOp, arith::CmpFOp, linalg::IndexOp, tensor::ExtractOp>(
             op) ||
         ScalarCode::hasOperation(op->getName().getStringRef());
}

/// A comparison finds the order of its operands, and looks that up in the set
/// of orders that satisfy the predicate.
static Register compare(ScalarCode &program, Operation *op,
                        ArrayRef<Register> operands) {
  uint64_t satisfied = 0;
  StringRef name = "order.float";
  if (auto floats = dyn_cast<arith::CmpFOp>(op)) {
    for (auto [order, lhs] : llvm::enumerate(std::array{0.F, 1.F, 2.F, NAN}))
      satisfied |= arith::applyCmpPredicate(floats.getPredicate(), APFloat(lhs),
                                            APFloat(1.0F))
                   << order;
  } else {
    arith::CmpIPredicate predicate = cast<arith::CmpIOp>(op).getPredicate();
    for (unsigned order : {0, 1, 2})
      satisfied |=
          arith::applyCmpPredicate(predicate, APInt(8, order), APInt(8, 1))
          << order;
    name = stringifyEnum(predicate).starts_with("s") ? "order.signed"
                                                     : "order.unsigned";
  }
  return program.apply("arith.shrui",
                       {program.constant(satisfied, ElementType::U8),
                        program.apply(name, operands, ElementType::U8)},
                       ElementType::Bool);
}

static llvm::RoundingMode getRoundingMode(arith::RoundingMode mode) {
  switch (mode) {
  case arith::RoundingMode::to_nearest_even:
    return llvm::RoundingMode::NearestTiesToEven;
  case arith::RoundingMode::to_nearest_away:
    return llvm::RoundingMode::NearestTiesToAway;
  case arith::RoundingMode::downward:
    return llvm::RoundingMode::TowardNegative;
  case arith::RoundingMode::upward:
    return llvm::RoundingMode::TowardPositive;
  case arith::RoundingMode::toward_zero:
    return llvm::RoundingMode::TowardZero;
  }
  llvm_unreachable("unknown rounding mode");
}

llvm::Error ElementLoops::run(Block &body, ValueRange results) {
  ScalarCode program(loops);
  DenseMap<Value, Register> registers;
  // Arguments are loaded on first use, so an unused one costs nothing.
  auto read = [&](Value value) {
    auto [entry, isNew] = registers.try_emplace(value);
    if (!isNew)
      return entry->second;
    auto argument = dyn_cast<BlockArgument>(value);
    return entry->second = argument
                               ? program.load(inputs[argument.getArgNumber()],
                                              getElementType(value))
                               : program.constant(captures.at(value).getFirst(),
                                                  getElementType(value));
  };
  auto translate = [&](Operation *op) {
    ElementType type = getElementType(op->getResult(0));
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      return program.constant(getScalarBits(constant.getValue()), type);
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      return program.index(index.getDim());
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return program.extract(captures.at(extract.getTensor()),
                             llvm::map_to_vector(extract.getIndices(), read),
                             type);
    SmallVector<Register> operands =
        llvm::map_to_vector(op->getOperands(), read);
    if (isa<arith::CmpIOp, arith::CmpFOp>(op))
      return compare(program, op, operands);
    if (auto truncation = dyn_cast<arith::TruncFOp>(op);
        truncation && truncation.getRoundingmode())
      return program.truncate(operands[0], type,
                              getRoundingMode(*truncation.getRoundingmode()));
    return program.apply(op->getName().getStringRef(), operands, type);
  };

  for (Operation &op : body) {
    if (op.hasTrait<OpTrait::IsTerminator>())
      break;
    Register result = translate(&op);
    registers[op.getResult(0)] = result;
  }
  // Every load comes before the first store.
  for (auto [value, output] :
       llvm::zip_equal(llvm::map_to_vector(results, read), outputs))
    program.store(value, output);
  return program.run();
}
