//===- Programs.cpp - Branches and loops of a plan ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Plan/Programs.h"

#include "Dialect/Plan/IR/ProgramSupport.h"
#include "Dialect/Plan/IR/SizeSyntax.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::plan;

#include "QDQ/Dialect/Plan/ProgramInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "QDQ/Dialect/Plan/ProgramOps.cpp.inc"

void plan::addProgramOps(Dialect &dialect) {
  RegisteredOperationName::insert<IfOp>(dialect);
  RegisteredOperationName::insert<LoopOp>(dialect);
  RegisteredOperationName::insert<ArenaOp>(dialect);
}

Extents plan::getMeasures(Value tensor) {
  auto call = tensor.getDefiningOp<ProgramCall>();
  if (!call || !call.getMeasuresAttr())
    return {};
  return llvm::map_to_vector<4>(
      cast<ArrayAttr>(
          call.getMeasuresAttr()[cast<OpResult>(tensor).getResultNumber()]),
      [](Attribute size) { return getExtent(size); });
}

Extent plan::getCarriedSymbol(const Extent &symbol) {
  return Extent::getSymbol(symbol.getSoleFactor()->name + " so far");
}

bool plan::setsSymbols(Operation *op) {
  auto call = dyn_cast<ProgramCall>(op);
  return call ? bool(call.getMeasuresAttr()) : isa<ReadOp>(op);
}

static bool isSymbol(const Extent &size) {
  const Extent::Factor *factor = size.getSoleFactor();
  return factor && factor->kind == Extent::Factor::Kind::Symbol;
}

static LogicalResult verifyMeasures(ProgramCall op) {
  auto isMeasure = [](Attribute size) {
    return isSize(size) && (getExtent(size) == 0 || isSymbol(getExtent(size)));
  };
  auto fits = [&](Attribute entry, Type type) {
    auto list = dyn_cast<ArrayAttr>(entry);
    return list && llvm::all_of(list, isMeasure) &&
           (list.empty() || list.size() == getExtents(type).size());
  };
  if (ArrayAttr measures = op.getMeasuresAttr();
      measures && !llvm::all_of_zip(measures, op->getResultTypes(), fits))
    return op->emitOpError("expected measures to have a list for each result, "
                           "with a symbol or 0 for each dimension, but got ")
           << measures;
  return success();
}

/// Whether the types may name the same memory, once their sizes are known.
static bool areAlike(TypeRange lhs, TypeRange rhs) {
  return llvm::all_of_zip(lhs, rhs, [](Type one, Type other) {
    return hasExtents(one) && hasExtents(other) &&
           getElementTypeOrSelf(one) == getElementTypeOrSelf(other) &&
           getExtents(one).size() == getExtents(other).size();
  });
}

static LogicalResult verifyDestinations(ProgramCall op, TypeRange types) {
  if (!types.empty() && types != op->getResultTypes())
    return op->emitOpError(
               "expected destinations of the results' types, but got ")
           << types;
  return verifyMeasures(op);
}

static LogicalResult verifyCallee(ProgramCall op, FlatSymbolRefAttr name,
                                  SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(op, name);
  if (!callee || !callee.isPrivate() || !callee.getBody().hasOneBlock())
    return op->emitOpError("expected ")
           << name << " to be a private function of one block";
  if (!areAlike(op.getInputs().getTypes(), callee.getArgumentTypes()) ||
      !areAlike(op->getResultTypes(), callee.getResultTypes()))
    return op->emitOpError("expected ")
           << name << " to take its inputs and give its results, but got "
           << callee.getFunctionType();
  return success();
}

LogicalResult IfOp::verify() {
  return verifyDestinations(*this, getDestinations().getTypes());
}

LogicalResult IfOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return success(succeeded(verifyCallee(*this, getWhenTrueAttr(), symbols)) &&
                 succeeded(verifyCallee(*this, getWhenFalseAttr(), symbols)));
}

LogicalResult LoopOp::verify() {
  Extent counter = getCounter();
  if (!isSymbol(counter) || counter.getMin() != 0)
    return emitOpError("expected the counter to be a symbol from 0, but got ")
           << counter.str();
  if (!areAlike(getInputs().take_front(getNumResults()).getTypes(),
                getResultTypes()))
    return emitOpError("expected an input like each result, but got ")
           << getInputs().getTypes();
  Type flag = RankedTensorType::get({}, IntegerType::get(getContext(), 64));
  if (!getCount() &&
      (getResults().empty() || getResults().back().getType() != flag))
    return emitOpError("expected a count, or a last result of ") << flag;
  return verifyDestinations(*this, getDestinations().getTypes());
}

LogicalResult LoopOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyCallee(*this, getBodyAttr(), symbols);
}
