//===- OtherControlFlow.cpp - Leaves three ops of scf ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Legalize/Steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace qdq;

/// switch (x) { case 2: a; default: b } -> if (x == 2) a else b
static void lower(scf::IndexSwitchOp op) {
  IRRewriter rewriter(op);
  Location loc = op.getLoc();
  Region *otherwise = &op.getDefaultRegion();
  Region rest;
  for (unsigned number : llvm::reverse(llvm::seq(op.getNumCases()))) {
    Block *block = rewriter.createBlock(&rest, rest.begin());
    Value isCase = arith::CmpIOp::create(
        rewriter, loc, arith::CmpIPredicate::eq, op.getArg(),
        arith::ConstantIndexOp::create(rewriter, loc, op.getCases()[number]));
    auto branch = scf::IfOp::create(rewriter, loc, op.getResultTypes(), isCase,
                                    /*addThenBlock=*/false,
                                    /*addElseBlock=*/false);
    scf::YieldOp::create(rewriter, loc, branch.getResults());
    branch.getThenRegion().takeBody(op.getCaseRegions()[number]);
    branch.getElseRegion().takeBody(*otherwise);
    block->moveBefore(otherwise, otherwise->end());
  }
  Operation *yield = otherwise->front().getTerminator();
  rewriter.inlineBlockBefore(&otherwise->front(), op);
  rewriter.replaceOp(op, yield->getOperands());
  yield->erase();
}

static void lower(scf::ExecuteRegionOp op) {
  if (!op.getRegion().hasOneBlock())
    return;
  IRRewriter rewriter(op);
  Operation *yield = op.getRegion().front().getTerminator();
  rewriter.inlineBlockBefore(yield->getBlock(), op);
  rewriter.replaceOp(op, yield->getOperands());
  yield->erase();
}

/// Iterations that may run in any order run one after another.
static void lower(scf::ForallOp op) {
  if (!llvm::all_of(op.getTerminator().getYieldingOps(),
                    llvm::IsaPred<tensor::ParallelInsertSliceOp>))
    return;
  IRRewriter rewriter(op);
  auto buildBody = [&](OpBuilder &builder, Location, ValueRange indices,
                       ValueRange carried) {
    IRMapping mapping;
    mapping.map(op.getInductionVars(), indices);
    mapping.map(op.getRegionOutArgs(), carried);
    for (Operation &inner : op.getBody()->without_terminator())
      builder.clone(inner, mapping);
    for (auto insert : op.getTerminator()
                           .getRegion()
                           .getOps<tensor::ParallelInsertSliceOp>()) {
      auto lookUp = [&](ValueRange values) {
        return llvm::map_to_vector(values, [&](Value value) {
          return mapping.lookupOrDefault(value);
        });
      };
      Value updated = tensor::InsertSliceOp::create(
          builder, insert.getLoc(), insert.getDestType(),
          mapping.lookupOrDefault(insert.getSource()),
          mapping.lookup(insert.getDest()), lookUp(insert.getOffsets()),
          lookUp(insert.getSizes()), lookUp(insert.getStrides()),
          insert.getStaticOffsets(), insert.getStaticSizes(),
          insert.getStaticStrides());
      mapping.map(insert.getDest(), updated);
    }
    return llvm::map_to_vector(op.getRegionOutArgs(), [&](Value shared) {
      return mapping.lookup(shared);
    });
  };
  SmallVector<Value> lower = op.getLowerBound(rewriter),
                     upper = op.getUpperBound(rewriter),
                     steps = op.getStep(rewriter);
  rewriter.replaceOp(op, scf::buildLoopNest(rewriter, op.getLoc(), lower, upper,
                                            steps, op.getOutputs(), buildBody)
                             .results);
}

void transforms::lowerOtherControlFlow(ModuleOp module) {
  module.walk([](Operation *op) {
    if (auto choice = dyn_cast<scf::IndexSwitchOp>(op))
      lower(choice);
    else if (auto region = dyn_cast<scf::ExecuteRegionOp>(op))
      lower(region);
    else if (auto loops = dyn_cast<scf::ForallOp>(op))
      lower(loops);
  });
}
