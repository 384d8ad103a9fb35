//===- DataSizes.h - Operands that give sizes at run time -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_VALUES_DATASIZES_H
#define QDQ_IMPORT_VALUES_DATASIZES_H

#include "Import/Values/ShapeTensors.h"

namespace qdq::importer {

/// An element of an operand such as a slice's ends. Unless it is a `size`, it
/// is `data`: an i64 tensor of rank 0.
struct Integer {
  Integer(Extent size) : size(std::move(size)) {}
  Integer(Term data) : data(data) {}

  /// Within a body, as an i64.
  Term load(Builder &builder) const;

  std::optional<Extent> size;
  Term data;
};
using Integers = SmallVector<Integer, 4>;

/// Reads the elements of small integer tensors, each once.
///
/// It follows an element through the operators that move it. So after
/// `ConstantOfShape(Concat(n, 4))` has read `n`, a `Range(0, 2 * n)` needs no
/// read of its own, and has twice the rows.
class DataSizes {
public:
  explicit DataSizes(Builder &builder) : builder(builder) {}

  /// The elements of `list`, with no new read. If they `areSizes`, one that is
  /// negative may fail the run.
  Integers peek(Term list, bool areSizes = false);
  /// The elements of `list`. A negative one that has to be read fails the run.
  Shape read(Term list);
  /// `max(number, 0)`, for an i64 tensor of one element.
  Extent readPositivePart(Term number);

  /// The elements of a list of floats that are constants.
  SmallVector<std::optional<double>> peekFloats(Term list);

private:
  using Element = SymbolicScalar;

  ShapeTensors::Elements trace(Term list);
  std::optional<Extent> findPositivePart(const Element &element) const;
  std::optional<Extent> findSize(const Element &element, Term cell);
  std::optional<Extent> findValue(const Datum &datum) const;

  /// `max(datum + offset, 0)`
  struct PositivePart {
    Extent offset, size;
  };

  Builder &builder;
  llvm::DenseMap<Datum, Extent> values;
  llvm::DenseMap<Datum, PositivePart> positiveParts;
};

/// The element at a row-major `position` of `list`, as a tensor of rank 0.
Term getCell(Term list, int64_t position);

/// The tensor of rank 0 that holds what `body` gives.
Term computeCell(Builder &builder, llvm::function_ref<Term()> body);

} // namespace qdq::importer

#endif // QDQ_IMPORT_VALUES_DATASIZES_H
