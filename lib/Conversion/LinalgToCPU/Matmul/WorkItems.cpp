//===- WorkItems.cpp - The rows and columns of a work item ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Matmul/Product.h"
#include "Emit/RhsBatch.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;

double Product::estimateCycles() const {
  // Two vectors a cycle, once each weight is loaded.
  return double(matmul.batch.estimate()) *
         (double(matmul.m.estimate()) / 2 + 1) * double(matmul.n.estimate()) *
         double(matmul.k.estimate()) / double(blocking.lanes * group);
}

TilePlace Product::locateItem(ArrayRef<Index> at, const Extent &perItem,
                              const Extent &rows) {
  TilePlace place{at[0], at[1] * perItem, at[2]};
  place.rhsBatch = readRhsBatch(builder, evaluator, matmul, place.batch);
  if (rows.isNumber() && isAtMost(rows, perItem)) {
    place.itemRows = rows;
    return place;
  }
  // The last block of a fixed size moves back to overlap the one before, unless
  // it is patches, whose short last block costs no code.
  if (rows.isNumber() && blocking.algorithm != Algorithm::Winograd) {
    place.firstRow = builder.clamp(place.firstRow, rows - perItem + 1);
    place.itemRows = perItem;
    return place;
  }
  Value first = builder.materialize(place.firstRow);
  place.firstRow = builder.addVariable(first, rows);
  Value rest = builder.materialize(rows - place.firstRow);
  place.itemRows = builder.addVariable(
      arith::MinUIOp::create(builder, rest, builder.materialize(perItem)),
      blocking.rows + 1);
  return place;
}

Value Product::hasNewRows(const TilePlace &place, Value isFirstItem) {
  Value isFirstPanel = *builder.isWithin(place.panel, 1);
  if (!isFirstPanel)
    return nullptr;
  return arith::OrIOp::create(builder, isFirstPanel, isFirstItem);
}

void Product::storeResults(ArrayRef<Index> first, const Extent &count,
                           int64_t maxWidth,
                           function_ref<Value(const Index &)> read) {
  // What is left of a symbolic size is known to hold whole vectors only if
  // their width divides the panel's.
  int64_t widest = count.isNumber() ? maxWidth : blocking.lanes;
  builder.forEachVector(count, widest, [&](const Index &start, int64_t width) {
    Index columns = start + builder.getLane(width);
    evaluator.bindElement(matmul.getResult(), read(columns));
    Indices at = builder.getGroup().mapMatmulToRoot(
        {first[0], first[1], first[2] + columns});
    builder.storeResult(builder.evaluateRoot(at), at);
  });
}

void Product::forEachRow(
    const TilePlace &place,
    function_ref<void(const Index &, const Index &)> body) {
  builder.forEach(place.itemRows, blocking.rows, [&](const Index &own) {
    body(own, builder.assumeBelow(place.firstRow + own, matmul.m));
  });
}

void Product::withColumns(
    const Index &panel,
    function_ref<void(const Index &, const Extent &)> body) {
  int64_t columns = blocking.getColumns();
  Extent whole = matmul.n / columns;
  if (matmul.n % columns == 0 || whole == 0)
    return body(panel * columns, whole == 0 ? matmul.n : columns);
  builder.emitIf(*builder.isWithin(panel, whole), [&] {
    body(builder.addVariable(builder.materialize(panel), whole) * columns,
         columns);
  });
  builder.emitIf(*builder.isWithin(panel - whole, 1),
                 [&] { body(whole * columns, matmul.n % columns); });
}
