//===- SizeSyntax.cpp - Parses and prints symbolic sizes ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/IR/SizeSyntax.h"

using namespace mlir;
using namespace qdq;

static ParseResult parseSymbol(AsmParser &parser, StringRef name,
                               Extent &symbol) {
  int64_t min = 0, max = Extent::kMaxSymbol;
  SMLoc loc = parser.getCurrentLocation();
  if (succeeded(parser.parseOptionalLSquare()) &&
      (parser.parseInteger(min) || parser.parseComma() ||
       parser.parseInteger(max) || parser.parseRSquare()))
    return failure();
  if (min < 0 || min > max || max > Extent::kMaxSymbol)
    return parser.emitError(loc, "expected bounds in order from 0 to ")
           << Extent::kMaxSymbol << ", but got " << min << " and " << max;
  symbol = Extent::getSymbol(name, min, max);
  return success();
}

static ParseResult parseFactor(AsmParser &parser, Extent &factor) {
  int64_t number;
  if (OptionalParseResult result = parser.parseOptionalInteger(number);
      result.has_value()) {
    factor = number;
    return *result;
  }
  std::string name;
  if (parser.parseKeywordOrString(&name))
    return failure();
  if (!llvm::is_contained({"floordiv", "min", "max"}, name) ||
      failed(parser.parseOptionalLParen()))
    return parseSymbol(parser, name, factor);

  Extent lhs, rhs;
  if (plan::parseExtent(parser, lhs) || parser.parseComma() ||
      plan::parseExtent(parser, rhs))
    return failure();
  factor = name == "floordiv" ? lhs / rhs
           : name == "min"    ? minimum(lhs, rhs)
                              : maximum(lhs, rhs);
  return parser.parseRParen();
}

ParseResult plan::parseExtent(AsmParser &parser, Extent &extent) {
  extent = 0;
  for (int64_t sign = 1; sign != 0;) {
    Extent product = sign;
    do {
      Extent factor;
      if (parseFactor(parser, factor))
        return failure();
      product *= factor;
    } while (succeeded(parser.parseOptionalStar()));
    extent += product;
    sign = succeeded(parser.parseOptionalPlus())    ? 1
           : succeeded(parser.parseOptionalMinus()) ? -1
                                                    : 0;
  }
  return success();
}

void plan::printExtent(AsmPrinter &printer, const Extent &extent) {
  extent.print(printer.getStream(), [&](const Extent::Factor &symbol) {
    printer.printKeywordOrString(symbol.name);
    if (symbol.min != 0 || symbol.max != Extent::kMaxSymbol)
      printer << "[" << symbol.min << ", " << symbol.max << "]";
  });
}

ParseResult plan::parseSize(OpAsmParser &parser, Attribute &size) {
  Extent extent;
  if (parseExtent(parser, extent))
    return failure();
  size = getSizeAttr(parser.getContext(), extent);
  return success();
}

void plan::printSize(OpAsmPrinter &printer, Operation *, Attribute size) {
  printExtent(printer, getExtent(size));
}
