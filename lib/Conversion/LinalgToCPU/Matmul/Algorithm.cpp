//===- Algorithm.cpp - Exact ways to multiply integers --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Matmul/Algorithm.h"

#include "Analysis/OpSemantics.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace qdq;

/// In the order of the enumerators.
constexpr StringLiteral kNames[] = {"direct", "overlaid", "crossed", "winograd",
                                    "chained"};

StringAttr qdq::getName(Algorithm algorithm, MLIRContext *context) {
  if (algorithm == Algorithm::Direct)
    return nullptr;
  return StringAttr::get(context, kNames[llvm::to_underlying(algorithm)]);
}

FailureOr<Algorithm> qdq::getAlgorithm(Operation *op,
                                       plan::BlockedAttr schedule) {
  StringAttr name = schedule.getAlgorithm();
  if (!name)
    return Algorithm::Direct;
  const StringLiteral *found = llvm::find(kNames, name.getValue());
  if (found == std::end(kNames))
    return op->emitOpError("expected one of the algorithms ")
           << llvm::join(ArrayRef(kNames), ", ") << ", but got " << name;
  return Algorithm(found - kNames);
}

int64_t qdq::getMaxDepth(Algorithm algorithm) {
  // An overlaid sum is known modulo 2^24, and Winograd's modulo 2^26.
  constexpr int64_t kMaxOverlaid = (1 << 23) - 1, kMaxWinograd = (1 << 25) - 1;
  constexpr int64_t kMaxByte = 128;
  switch (algorithm) {
  case Algorithm::Overlaid:
    return kMaxOverlaid / (kMaxByte * kMaxByte);
  case Algorithm::Crossed:
    return kMaxOverlaid / (kMaxByte * (kMaxByte - 1));
  case Algorithm::Winograd:
    return kMaxWinograd / (kMaxByte * kMaxByte) /
           (SlidingWindow::kTaps * SlidingWindow::kTaps);
  default:
    return INT64_MAX;
  }
}

/// The reshape that made the rows and the K of `operand`, if there is one.
static tensor::CollapseShapeOp findCollapse(Value operand) {
  IndexSpace space;
  auto isCollapse = [](Value value) {
    return bool(value.getDefiningOp<tensor::CollapseShapeOp>());
  };
  return findOrigin(operand, space.addVariables(getShape(operand)), isCollapse)
      .tensor.getDefiningOp<tensor::CollapseShapeOp>();
}

std::optional<SlidingWindow> SlidingWindow::match(const Matmul &matmul) {
  // The reshape only suggests the sizes.
  tensor::CollapseShapeOp collapse = findCollapse(matmul.lhs.value);
  Extents shape = collapse ? getShape(collapse.getSrc()) : Extents();
  if (shape.size() < 5 || !shape.back().isNumber())
    return std::nullopt;
  ArrayRef<Extent> inner = ArrayRef(shape).take_back(5);
  SlidingWindow window{getProduct(ArrayRef(shape).drop_back(5)) / matmul.batch,
                       inner[0], inner[1], inner[4].getNumber()};
  if (window.images * window.height * window.width != matmul.m ||
      matmul.k != kTaps * kTaps * window.channels || window.channels % 2 != 0)
    return std::nullopt;

  // A step within the window must be the same as a step of the window.
  IndexSpace space;
  Extents rows = {window.images, window.height, window.width},
          steps = {kTaps, kTaps, window.channels};
  Indices row = space.addVariables(rows), step = space.addVariables(steps);
  Origin origin = findOrigin(matmul.lhs.value,
                             {space.addVariable(matmul.batch),
                              linearize(row, rows), linearize(step, steps)},
                             [&](Value value) {
                               Operation *op = value.getDefiningOp();
                               return op && plan::isStored(op);
                             });
  for (auto [pixel, tap] : llvm::zip(llvm::drop_begin(row), step))
    for (const Index &index : origin.at)
      if (pixel.isConstant() ||
          index != index.substitute(getVariable(tap), 0)
                       .substitute(getVariable(pixel), pixel + tap))
        return std::nullopt;
  return window;
}
