//===- Sequence.cpp - Sequences and optionals, as tensors -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Control/Sequence.h"

#include "Import/Build/Movement.h"
#include "Import/Limits.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace qdq::importer {

using Form = Sequence::Form;

//===----------------------------------------------------------------------===//
// As a term
//===----------------------------------------------------------------------===//

/// The term is a cast of the parts, which is dead by the end of the import.
Term Sequence::toTerm() const {
  auto op = UnrealizedConversionCastOp::create(
      *builder, builder->getNoneType(),
      llvm::map_to_vector(parts, std::mem_fn(&Term::getValue)));
  op->setAttr("layout", builder->getDenseI64ArrayAttr({int64_t(form), axis}));
  return {*builder, op.getResult(0), type};
}

Sequence Sequence::get(Term term) {
  Operation *op = term.getValue().getDefiningOp();
  ArrayRef<int64_t> layout = op->getAttrOfType<DenseI64ArrayAttr>("layout");
  Builder &builder = term.getBuilder();
  Sequence sequence{&builder, Form(layout[0]), term.getType(), {}, layout[1]};
  for (Value part : op->getOperands()) {
    bool isBounds = sequence.form == Form::Ragged && !sequence.parts.empty();
    sequence.parts.push_back(builder.refine(
        {builder, part, isBounds ? ElementType::I64 : term.getType()}));
  }
  return sequence;
}

bool isSequence(Term value) {
  return !value.isTensor() && Sequence::get(value).form != Form::Absent;
}

SmallVector<Term> getParts(Terms values) {
  SmallVector<Term> parts;
  for (Term value : values) {
    if (value.isTensor())
      parts.push_back(value);
    else
      parts.append(Sequence::get(value).parts);
  }
  return parts;
}

SmallVector<Term> takeValues(Terms like, Terms &parts) {
  return llvm::map_to_vector(like, [&](Term value) {
    if (value.isTensor())
      return parts.consume_front();
    // The parts that it has may be of another region, so they get no casts.
    Operation *op = value.getBuilder().clone(*value.getValue().getDefiningOp());
    for (OpOperand &part : op->getOpOperands())
      part.set(parts.consume_front().getValue());
    return Term(value.getBuilder(), op->getResult(0), value.getType());
  });
}

bool haveSameForm(Term a, Term b) {
  if (a.isTensor() || b.isTensor())
    return a.isTensor() && b.isTensor() && a.getType() == b.getType() &&
           a.getRank() == b.getRank();
  Operation *one = a.getValue().getDefiningOp(),
            *other = b.getValue().getDefiningOp();
  return a.getType() == b.getType() && one->getAttrs() == other->getAttrs() &&
         llvm::equal(one->getOperandTypes(), other->getOperandTypes(),
                     [](Type x, Type y) {
                       return cast<ShapedType>(x).getRank() ==
                              cast<ShapedType>(y).getRank();
                     });
}

std::string describeForm(Term value) {
  if (value.isTensor())
    return llvm::formatv("a tensor of {0} and rank {1}",
                         getName(value.getType()), value.getRank());
  Sequence sequence = Sequence::get(value);
  if (sequence.form == Form::Absent)
    return "an absent value";
  return llvm::formatv("a sequence of {0} and length {1}",
                       getName(value.getType()), sequence.getLength());
}

//===----------------------------------------------------------------------===//
// Packing
//===----------------------------------------------------------------------===//

/// One for each element of a list, and one for all those of another form.
static SmallVector<Shape> getElementShapes(const Sequence &sequence) {
  if (sequence.form == Form::List)
    return llvm::map_to_vector(
        sequence.parts, [](Term part) { return Shape(part.getShape()); });
  Shape shape(sequence.parts[0].getShape().drop_front());
  if (sequence.form == Form::Ragged)
    shape.insert(shape.begin() + sequence.axis, 0);
  return {shape};
}

Packing Packing::find(ArrayRef<Sequence> sequences, bool isCarried) {
  Builder &builder = *sequences.front().builder;
  SmallVector<Shape> shapes;
  llvm::SmallSetVector<int64_t, 2> ragged;
  for (const Sequence &sequence : sequences) {
    shapes.append(getElementShapes(sequence));
    if (sequence.form == Form::Ragged)
      ragged.insert(sequence.axis);
  }
  if (!builder.expectFit(!shapes.empty(), "the sequence is empty"))
    return {};
  for (const Shape &shape : shapes) {
    if (!builder.expect(shape.size() == shapes[0].size(),
                        "expected a sequence's elements to have one rank here, "
                        "but got {0} and {1}",
                        shapes[0].size(), shape.size()))
      return {};
    for (auto [axis, size] : llvm::enumerate(shape))
      if (size != shapes[0][axis] || !builder.sizes.knows(size) ||
          (isCarried && builder.sizes.isLocal(size)))
        ragged.insert(axis);
  }
  if (!builder.expect(ragged.size() <= 1,
                      "expected a sequence's elements to differ along one axis "
                      "at most here, but they may along {0}",
                      formatList(ragged.getArrayRef())))
    return {};
  Packing packing{shapes[0], std::nullopt};
  for (int64_t axis : ragged) {
    packing.raggedAxis = axis;
    packing.shape[axis] = 0;
  }
  return packing;
}

Sequence Packing::pack(const Sequence &sequence) const {
  Builder &builder = *sequence.builder;
  if (builder.hasFailed() ||
      sequence.form == (raggedAxis ? Form::Ragged : Form::Stacked))
    return sequence;
  if (!raggedAxis) {
    Shape none = shape;
    none.insert(none.begin(), 0);
    return {&builder,
            Form::Stacked,
            sequence.type,
            {sequence.parts.empty() ? builder.empty(sequence.type, none)
                                    : sequence.stack()}};
  }

  Term rows, bounds;
  if (sequence.form == Form::Stacked) {
    rows = moveAxis(sequence.parts[0], *raggedAxis + 1, 1);
    Extent length = rows.getDim(0), each = rows.getDim(1);
    bounds = builder.generate({Shape{length + 1}},
                              [&](Terms) { return builder.index(0) * each; });
    rows = reshapeAxes(rows, 0, 2, length * each);
  } else {
    SmallVector<Term> pieces;
    Shape ends = {0};
    for (Term element : sequence.parts) {
      pieces.push_back(moveAxis(element, *raggedAxis, 0));
      ends.push_back(ends.back() + element.getDim(*raggedAxis));
    }
    bounds = builder.extents(ElementType::I64, ends, ends.size());
    rows = pieces.empty()
               ? moveAxis(builder.empty(sequence.type, shape), *raggedAxis, 0)
               : concat(pieces, 0);
  }
  return {&builder, Form::Ragged, sequence.type, {rows, bounds}, *raggedAxis};
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

Extent Sequence::getLength() const {
  if (form == Form::List)
    return parts.size();
  return form == Form::Stacked ? parts[0].getDim(0) : parts[1].getDim(0) - 1;
}

/// The row of a ragged sequence at which the element at `position` starts.
static Extent findStart(const Sequence &ragged, const Extent &position) {
  if (position == 0)
    return 0;
  if (position == ragged.getLength())
    return ragged.parts[0].getDim(0);
  return ragged.builder->readSize(sliceAxis(ragged.parts[1], 0, position, 1),
                                  ragged.parts[0].getDim(0));
}

Term Sequence::getElement(const Extent &position) const {
  if (form == Form::Stacked)
    return reshapeAxes(sliceAxis(parts[0], 0, position, 1), 0, 1, {});
  if (form == Form::Ragged) {
    Extent start = findStart(*this, position);
    Extent end = findStart(*this, position + 1);
    return moveAxis(sliceAxis(parts[0], 0, start, end - start), 0, axis);
  }
  if (position.isNumber())
    return parts[position.getNumber()];
  Sequence packed = Packing::find(*this).pack(*this);
  return builder->hasFailed() ? builder->empty(type, {})
                              : packed.getElement(position);
}

static Term dropRows(Term x, const Extent &count) {
  return sliceAxis(x, 0, count, x.getDim(0) - count);
}

Sequence Sequence::splice(const Extent &position, int64_t count,
                          Term element) const {
  Extent length = getLength();
  Sequence added{builder, Form::List, type};
  if (position.isNumber() && length.isNumber() &&
      (form == Form::List || length.getNumber() <= kMaxUnrolled)) {
    for (int64_t old : llvm::seq(length.getNumber() + 1)) {
      int64_t offset = old - position.getNumber();
      if (offset == 0 && element)
        added.parts.push_back(element);
      if (old < length.getNumber() && (offset < 0 || offset >= count))
        added.parts.push_back(getElement(old));
    }
    return added;
  }

  if (element)
    added.parts.push_back(element);
  Packing packing = Packing::find({*this, added});
  Sequence old = packing.pack(*this);
  added = packing.pack(added);
  if (builder->hasFailed())
    return *this;
  Extent start = position, end = position + count;
  Sequence result = old;
  if (packing.raggedAxis) {
    start = findStart(old, position);
    end = count == 0 ? start : findStart(old, position + count);
    Extent stop = start + added.parts[0].getDim(0);
    result.parts[1] =
        concat({sliceAxis(old.parts[1], 0, 0, position + 1),
                dropRows(added.parts[1], 1) + start,
                dropRows(old.parts[1], position + count + 1) + (stop - end)},
               0);
  }
  result.parts[0] = concat({sliceAxis(old.parts[0], 0, 0, start),
                            added.parts[0], dropRows(old.parts[0], end)},
                           0);
  return result;
}

Term Sequence::stack() const {
  if (form == Form::Stacked)
    return parts[0];
  if (form == Form::List)
    return concat(
        llvm::map_to_vector(
            parts, [](Term part) { return reshapeAxes(part, 0, 0, {1}); }),
        0);
  Extent length = getLength(), each = parts[0].getDim(0) / length;
  Term bounds = parts[1];
  Term areEven = builder->generate(
      {Shape(bounds.getShape()), {{bounds, builder->loops(1)}}},
      [&](Terms e) { return e[0] == builder->index(0) * each; });
  assertOfEach(
      areEven, [](Term isEven) { return isEven; },
      "the elements of a sequence differ in shape");
  Term rows = sliceAxis(parts[0], 0, 0, length * each);
  return moveAxis(reshapeAxes(rows, 0, 1, {length, each}), 1, axis + 1);
}

Term Sequence::concatenate(int64_t along) const {
  if (form == Form::List)
    return concat(parts, along);
  if (form == Form::Ragged && along == axis)
    return moveAxis(parts[0], 0, axis);
  Term all = moveAxis(stack(), 0, along);
  return reshapeAxes(all, along, 2, all.getDim(along) * all.getDim(along + 1));
}

} // namespace qdq::importer
