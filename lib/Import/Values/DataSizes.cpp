//===- DataSizes.cpp - Operands that give sizes at run time ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Values/DataSizes.h"

#include "Import/Build/Movement.h"

namespace qdq::importer {

Term Integer::load(Builder &builder) const {
  return size ? builder.size(ElementType::I64, *size) : extract(data, {});
}

Term getCell(Term list, int64_t position) {
  Term flat = reshape(list, list.getNumElements());
  return reshape(sliceAxis(flat, 0, position, 1), {});
}

Term computeCell(Builder &builder, llvm::function_ref<Term()> body) {
  return builder.generate({}, [&](Terms) { return body(); });
}

std::optional<Extent> DataSizes::findValue(const Datum &datum) const {
  auto found = values.find(datum);
  if (found == values.end() || !builder.sizes.knows(found->second))
    return std::nullopt;
  return builder.symbols.simplify(found->second);
}

std::optional<Extent>
DataSizes::findPositivePart(const Element &element) const {
  auto found = positiveParts.find(*element.datum);
  if (found == positiveParts.end() ||
      found->second.offset != element.numerator ||
      !builder.sizes.knows(found->second.size))
    return std::nullopt;
  return builder.symbols.simplify(found->second.size);
}

/// The size that `element` is, if that takes no new read. `cell` holds it.
std::optional<Extent> DataSizes::findSize(const Element &element, Term cell) {
  if (!element.datum)
    return element.toExtent();
  if (std::optional<Extent> value = findValue(*element.datum))
    return *value + element.numerator;
  std::optional<Extent> size = findPositivePart(element);
  if (size)
    assertOfEach(
        cell, [](Term number) { return number >= 0; },
        "expected a size that is not negative");
  return size;
}

ShapeTensors::Elements DataSizes::trace(Term list) {
  int64_t count =
      builder.expectNumber(list.getNumElements(), "the length of a list");
  if (builder.hasFailed())
    return {};
  std::optional<ShapeTensors::Elements> elements = ShapeTensors::trace(
      list, [&](const Datum &datum) { return findValue(datum); });
  builder.expect(elements.has_value(),
                 "expected a short list of sizes, but got {0}", count);
  return elements.value_or(ShapeTensors::Elements());
}

Integers DataSizes::peek(Term list, bool areSizes) {
  list = list.to(ElementType::I64);
  Integers integers;
  for (auto [position, element] : llvm::enumerate(trace(list))) {
    Term cell = getCell(list, position);
    std::optional<Extent> size =
        areSizes ? findSize(element, cell) : element.toExtent();
    integers.push_back(size ? Integer(builder.symbols.simplify(*size))
                            : Integer(cell));
  }
  return integers;
}

Shape DataSizes::read(Term list) {
  list = list.to(ElementType::I64);
  ShapeTensors::Elements elements = trace(list);
  Shape sizes;
  for (auto [position, element] : llvm::enumerate(elements)) {
    Term cell = getCell(list, position);
    std::optional<Extent> size = findSize(element, cell);
    if (!size) {
      size = elements.size() == 1
                 ? builder.readSize(cell)
                 : builder.readSize(cell, {}, builder.nameSize(position));
      if (!builder.hasFailed())
        values[*element.datum] = *size - element.numerator;
    }
    sizes.push_back(builder.symbols.simplify(*size));
  }
  return sizes;
}

Extent DataSizes::readPositivePart(Term number) {
  ShapeTensors::Elements elements = trace(number);
  if (builder.hasFailed())
    return 0;
  const Element &element = elements.front();
  if (!element.datum)
    return maximum(builder.symbols.simplify(*element.toExtent()), 0);
  if (std::optional<Extent> size = findPositivePart(element))
    return *size;
  Extent size = builder.readSize(maximum(number, 0));
  if (!builder.hasFailed())
    positiveParts[*element.datum] = {element.numerator, size};
  return size;
}

SmallVector<std::optional<double>> DataSizes::peekFloats(Term list) {
  return llvm::map_to_vector(
      trace(list), [](const Element &element) -> std::optional<double> {
        if (!element.constant)
          return std::nullopt;
        return llvm::cast<mlir::FloatAttr>(element.constant).getValueAsDouble();
      });
}

} // namespace qdq::importer
