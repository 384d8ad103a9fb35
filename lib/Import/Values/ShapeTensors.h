//===- ShapeTensors.h - Evaluates shape arithmetic over symbols -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_VALUES_SHAPETENSORS_H
#define QDQ_IMPORT_VALUES_SHAPETENSORS_H

#include "Import/Build/Builder.h"
#include "Import/Values/ShapeArithmetic.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"

namespace qdq::importer {

/// Follows the small tensors that a model computes from shapes, such as the
/// `[batch, sequence, -1, 64]` that it gives to a Reshape.
///
/// It interprets the IR that the operators built, so it needs to know none of
/// them.
class ShapeTensors {
public:
  using Element = SymbolicScalar;
  using Elements = SmallVector<Element, 1>;
  /// The size that a datum is known to be, if any.
  using DataLookup = llvm::function_ref<std::optional<Extent>(const Datum &)>;

  explicit ShapeTensors(Builder &builder) : builder(builder) {}

  /// The elements of a small tensor, of which any may be data. So the 64 of
  /// `Concat(count, 64)` is still known.
  static std::optional<Elements> trace(Term term, DataLookup lookUp);

  /// The elements of `term`, if they are whole and follow from the symbols.
  std::optional<Shape> getExtents(Term term);

  /// A term with the same elements that depends on no other tensor, where there
  /// is one. So the 64 of `Shape(x)[2]` becomes a constant, whatever the batch.
  Term simplify(Term term);

private:
  std::optional<Element> orDatum(std::optional<Element> element) const;
  void nameData(mlir::Value tensor, std::optional<Elements> &elements);
  std::optional<Elements> evaluate(mlir::Value value);
  std::optional<Elements> compute(mlir::OpResult result);
  std::optional<Elements> interpret(mlir::Operation *generic);
  std::optional<Element> computeScalar(mlir::Operation *op);
  std::optional<Element> read(mlir::Value tensor, ArrayRef<int64_t> indices);

  Builder &builder;
  /// Without one, a tensor that holds any data is not known at all.
  DataLookup lookUpData;
  ConstantExpressions constants;
  struct Known {
    std::optional<Elements> elements;
    /// They may rest on what holds only in this region.
    unsigned region = 0;
  };
  /// A scalar has one element. Those of a body hold their latest value.
  llvm::DenseMap<mlir::Value, Known> known;
  int depth = 0;
};

} // namespace qdq::importer

#endif // QDQ_IMPORT_VALUES_SHAPETENSORS_H
