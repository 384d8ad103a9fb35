//===- Symbols.cpp - A model's symbolic dimensions ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Symbols.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace qdq::importer {

Extent Symbols::declare(StringRef name, Origin origin) {
  bool isRead = origin.reader.has_value();
  origins.try_emplace(name, std::move(origin));
  declared.push_back(name.str());
  return isRead ? facts.addLateSymbol(name) : facts.getSymbol(name);
}

std::string Symbols::nameRead(std::string name, StringRef reader) const {
  while (origins.contains(name) && origins.at(name).reader != reader)
    name += '\'';
  return name;
}

std::string Symbols::getKey(const Extent &size) const {
  // Names will not do: an exporter may call a dimension "past + sequence".
  std::string key;
  llvm::raw_string_ostream os(key);
  size.print(os, [&](const Extent::Factor &symbol) {
    const Origin &origin = getOrigin(symbol.name);
    if (origin.reader)
      os << symbol.name.size() << '"' << symbol.name;
    else
      os << origin.argument << ':' << origin.axis;
  });
  return key;
}

bool Symbols::require(Relation relation, const Extent &givenLhs,
                      const Extent &givenRhs,
                      function_ref<std::string()> getMessage) {
  Extent lhs = simplify(givenLhs), rhs = simplify(givenRhs);
  bool isEquality = relation == Relation::Equal;
  if (isAtMost(lhs, rhs) && (!isEquality || isAtMost(rhs, lhs)))
    return true;
  if (!isManageable(lhs) || !isManageable(rhs) || isLess(rhs, lhs))
    return false;
  std::string key = getKey(rhs - lhs);
  if (equalities.contains(key) || (!isEquality && inequalities.contains(key)))
    return true;

  SizeFacts learned = facts;
  if (!(isEquality ? learned.requireEqual(lhs, rhs, "")
                   : learned.requireAtMost(lhs, rhs, "")))
    return false;
  facts = std::move(learned);
  (isEquality ? equalities : inequalities).insert(key);
  if (isEquality)
    equalities.insert(getKey(lhs - rhs));
  requirements.push_back({relation, lhs, rhs, getMessage()});
  return true;
}

void Symbols::enterRegion() {
  outside.push_back({facts, std::exchange(requirements, {}), equalities,
                     inequalities, std::exchange(region, ++numRegions)});
}

SizeFacts Symbols::leaveRegion() {
  Outside last = std::move(outside.back());
  outside.pop_back();
  requirements = std::move(last.requirements);
  equalities = std::move(last.equalities);
  inequalities = std::move(last.inequalities);
  region = last.region;
  return std::exchange(facts, std::move(last.facts));
}

bool Symbols::isInRegion(unsigned number) const {
  return number == region || llvm::any_of(outside, [&](const Outside &around) {
           return around.region == number;
         });
}

static SetVector<StringRef> getNames(ArrayRef<Extent> sizes) {
  SetVector<StringRef> names;
  for (const Extent &size : sizes)
    size.forEachSymbol(
        [&](const Extent::Factor &symbol) { names.insert(symbol.name); });
  return names;
}

bool Symbols::dependsOnData(const Extent &size) const {
  return llvm::any_of(getNames(size), [&](StringRef name) {
    return getOrigin(name).reader || name.starts_with(kFromData);
  });
}

bool Symbols::forgetVanishedReads() {
  std::vector<std::string> names = declared;
  llvm::erase_if(declared, [&](StringRef name) {
    return getOrigin(name).reader.has_value();
  });
  llvm::StringSet<> present(llvm::from_range, names);
  auto isValid = [&](const Requirement &requirement) {
    return llvm::all_of(getNames({requirement.lhs, requirement.rhs}),
                        [&](StringRef name) { return present.contains(name); });
  };
  if (llvm::all_of(requirements, isValid))
    return false;

  facts = {};
  equalities.clear();
  inequalities.clear();
  for (StringRef name : names)
    if (getOrigin(name).reader)
      facts.addLateSymbol(name);
    else
      facts.getSymbol(name);
  for (const Requirement &old : std::exchange(requirements, {}))
    if (isValid(old))
      require(old.relation, old.lhs, old.rhs, [&] { return old.message; });
  return true;
}

std::string Symbols::describe(Relation relation, const Extent &lhs,
                              const Extent &rhs) const {
  SmallVector<std::string> places;
  for (StringRef name : getNames({lhs, rhs})) {
    // A size from data has the name of its node.
    if (const Origin &origin = getOrigin(name); !origin.reader)
      places.push_back(llvm::formatv("'{0}' is axis {1} of input '{2}'", name,
                                     origin.axis, origin.input));
  }
  // 0 <= height - 3 reads better as 3 <= height.
  Extent shift = lhs.isNumber()   ? rhs.getOffset()
                 : rhs.isNumber() ? lhs.getOffset()
                                  : 0;
  return llvm::formatv("{0} {1} {2}{3}{4}", lhs - shift,
                       relation == Relation::Equal ? "=" : "<=", rhs - shift,
                       places.empty() ? "" : ", where ",
                       llvm::join(places, " and "));
}

std::string adviseFixing(ArrayRef<Extent> sizes) {
  return "fix it with --dim=" + llvm::join(getNames(sizes), "=N --dim=") + "=N";
}

//===----------------------------------------------------------------------===//
// Sizes in the IR
//===----------------------------------------------------------------------===//

SizeValues::SizeValues(Symbols &symbols, Block &body, MLIRContext *context)
    : symbols(symbols), body(body), builder(ImplicitLocOpBuilder::atBlockBegin(
                                        UnknownLoc::get(context), &body)) {
  markers.push_back(arith::ConstantIndexOp::create(builder, 0));
  builder.setInsertionPoint(markers.front());
}

std::string SizeValues::chooseName(StringRef wanted, StringRef owner) const {
  std::string name = symbols.nameRead(wanted.str(), owner);
  // Nodes may share a name.
  while (markerOfRead.contains(name) || namesOfReads.contains(name))
    name = symbols.nameRead(name + '\'', owner);
  return name;
}

Extent SizeValues::addSymbol(StringRef name, Value index, StringRef owner) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(markers.back()->getBlock());
  dims[name] = index;
  markerOfRead[name] = markers.size();
  markers.push_back(arith::ConstantIndexOp::create(builder, 0));
  return symbols.declare(name, {0, 0, "", /*isForeign=*/false, owner.str()});
}

Extent SizeValues::read(Value tensor, StringRef wanted, StringRef reader) {
  std::string name = chooseName(wanted, reader);
  namesOfReads.insert(name);
  auto named = NameLoc::get(builder.getStringAttr(name));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(markers.back()->getBlock());
  Value element =
      tensor::ExtractOp::create(builder, named, tensor, ValueRange());
  Value isSize = arith::CmpIOp::create(
      builder, arith::CmpIPredicate::ule, element,
      arith::ConstantIntOp::create(builder, Extent::kMaxSymbol, 64));
  cf::AssertOp::create(builder, isSize,
                       llvm::formatv("{0}: expected a size from 0 to {1}",
                                     reader, Extent::kMaxSymbol)
                           .str());
  return addSymbol(
      name,
      arith::IndexCastOp::create(builder, builder.getIndexType(), element),
      reader);
}

Extent SizeValues::bind(Value index, StringRef wanted, StringRef owner) {
  return addSymbol(chooseName(wanted, owner), index, owner);
}

bool SizeValues::knows(const Extent &size) const {
  return llvm::all_of(getNames(size), [&](StringRef name) {
    return !symbols.getOrigin(name).reader || markerOfRead.contains(name);
  });
}

bool SizeValues::moveTo(ArrayRef<Extent> sizes, size_t first) {
  if (!llvm::all_of(sizes, [&](const Extent &size) { return knows(size); }))
    return false;
  size_t last = first;
  for (StringRef name : getNames(sizes))
    last = std::max(last, markerOfRead.lookup(name));
  builder.setInsertionPoint(markers[last]);
  return true;
}

Value SizeValues::build(const Extent::Factor &factor) {
  using Kind = Extent::Factor::Kind;
  if (factor.kind == Kind::Symbol) {
    const Symbols::Origin &origin = symbols.getOrigin(factor.name);
    Value &cached = dims[factor.name];
    if (cached)
      return cached;
    OpBuilder::InsertionGuard guard(builder);
    moveTo({});
    return cached = builder.createOrFold<tensor::DimOp>(
               body.getArgument(origin.argument), origin.axis);
  }
  Value lhs = build(factor.lhs);
  if (factor.kind == Kind::Quotient) {
    Value divisor = build(maximum(factor.rhs, 1));
    // Only the innermost block may know that the divisor is positive, and this
    // may be computed outside it.
    if (blockStarts.size() > 1 && !factor.rhs.isNumber())
      divisor = builder.createOrFold<arith::MaxSIOp>(divisor, build(Extent(1)));
    return builder.createOrFold<arith::FloorDivSIOp>(lhs, divisor);
  }
  Value rhs = build(factor.rhs);
  return factor.kind == Kind::Minimum
             ? builder.createOrFold<arith::MinSIOp>(lhs, rhs)
             : builder.createOrFold<arith::MaxSIOp>(lhs, rhs);
}

Value SizeValues::build(const Extent &size) {
  Value &cached = indices[symbols.getKey(size)];
  if (cached)
    return cached;
  OpBuilder::InsertionGuard guard(builder);
  moveTo(size);
  if (size.isNumber())
    return cached = arith::ConstantIndexOp::create(builder, size.getNumber());

  Value sum = build(size.getOffset());
  for (const Extent::Term &term : size.getTerms()) {
    Value product = build(term.coefficient);
    for (const Extent::FactorRef &factor : term.factors)
      product = builder.createOrFold<arith::MulIOp>(build(*factor), product);
    sum = builder.createOrFold<arith::AddIOp>(product, sum);
  }
  return cached = sum;
}

OpFoldResult SizeValues::getIndex(const Extent &size) {
  if (size.isNumber())
    return builder.getIndexAttr(size.getNumber());
  return build(size);
}

Value SizeValues::getInteger(const Extent &size) {
  Value &cached = integers[symbols.getKey(size)];
  if (!cached) {
    moveTo(size);
    cached =
        arith::IndexCastOp::create(builder, builder.getI64Type(), build(size));
    extents[cached] = size;
  }
  return cached;
}

std::optional<Extent> SizeValues::lookUp(Value value) const {
  if (!extents.contains(value))
    return std::nullopt;
  return symbols.simplify(extents.at(value));
}

void SizeValues::enter(Block &block) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(&block);
  blockStarts.push_back(markers.size());
  markers.push_back(arith::ConstantIndexOp::create(builder, 0));
}

bool SizeValues::isLocal(const Extent &size) const {
  return llvm::any_of(getNames(size), [&](StringRef name) {
    return markerOfRead.lookup(name) > blockStarts.back();
  });
}

template <typename T, typename Predicate>
static void eraseIf(llvm::StringMap<T> &map, Predicate isErased) {
  for (auto &entry : llvm::make_early_inc_range(map))
    if (isErased(entry.second))
      map.erase(entry.first());
}

void SizeValues::finish() {
  size_t first = blockStarts.back();
  DenseSet<std::tuple<int, Value, Value>> asserted;
  for (const Symbols::Requirement &requirement : symbols.getRequirements()) {
    auto test = requirement.relation == Symbols::Relation::Equal
                    ? arith::CmpIPredicate::eq
                    : arith::CmpIPredicate::sle;

    if (!moveTo({requirement.lhs, requirement.rhs}, first))
      continue;
    Value lhs = build(requirement.lhs), rhs = build(requirement.rhs);
    // An argument's type may say it already.
    Value holds = builder.createOrFold<arith::CmpIOp>(test, lhs, rhs);
    if (!matchPattern(holds, m_One()) &&
        asserted.insert({int(test), lhs, rhs}).second)
      cf::AssertOp::create(builder, holds, requirement.message);
  }

  blockStarts.pop_back();
  Block *block = markers[first]->getBlock();
  for (auto *cache : {&dims, &indices, &integers})
    eraseIf(*cache,
            [&](Value value) { return value.getParentBlock() == block; });
  eraseIf(markerOfRead, [&](size_t marker) { return marker >= first; });
  builder.setInsertionPoint(markers.front());
  while (markers.size() > first)
    markers.pop_back_val()->erase();
}

} // namespace qdq::importer
