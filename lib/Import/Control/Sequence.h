//===- Sequence.h - Sequences and optionals, as tensors -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_CONTROL_SEQUENCE_H
#define QDQ_IMPORT_CONTROL_SEQUENCE_H

#include "Import/Build/Builder.h"

namespace qdq::importer {

/// An ONNX sequence, or an optional that holds nothing. An optional that holds
/// something is just that thing.
///
/// No op takes a sequence. It is a few tensors, in one of these forms.
struct Sequence {
  enum class Form {
    Absent,
    /// The parts are the elements.
    List,
    /// One part, whose first axis counts elements of one shape.
    Stacked,
    /// The elements differ along `axis`. They are joined along it in the first
    /// part, which has that axis first. The second has their bounds: elements
    /// of 2 and 3 rows give [0, 2, 5].
    Ragged,
  };

  Builder *builder;
  Form form;
  ElementType type;
  SmallVector<Term> parts = {};
  int64_t axis = 0;

  /// A node gives and takes a sequence as a term that is no tensor.
  static Sequence get(Term term);
  Term toTerm() const;

  Extent getLength() const;
  // A position here is in range, and not negative.
  Term getElement(const Extent &position) const;
  /// Drops `count` elements from `position` on, and puts `element` there unless
  /// it is null.
  Sequence splice(const Extent &position, int64_t count, Term element) const;
  /// All the elements, along a new first axis.
  Term stack() const;
  Term concatenate(int64_t along) const;
};

/// A form whose length may be symbolic.
struct Packing {
  /// That of an element, at any size along `raggedAxis`.
  Shape shape;
  std::optional<int64_t> raggedAxis;

  /// The simplest that holds the elements of all `sequences`, of which one must
  /// have some. In a loop, a size that each iteration sets anew is ragged.
  static Packing find(ArrayRef<Sequence> sequences, bool isCarried = false);
  Sequence pack(const Sequence &sequence) const;
};

bool isSequence(Term value);
/// The tensors that `values` consist of, each a tensor or a sequence.
SmallVector<Term> getParts(Terms values);
/// Values of the forms of `like`, from the front of `parts`.
SmallVector<Term> takeValues(Terms like, Terms &parts);
/// Whether the two differ at most in their sizes and contents.
bool haveSameForm(Term a, Term b);
/// As in "a tensor of f32 and rank 2".
std::string describeForm(Term value);

} // namespace qdq::importer

#endif // QDQ_IMPORT_CONTROL_SEQUENCE_H
