//===- Builder.cpp - Terms, constants and loop nests ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Builder.h"

#include "Import/Limits.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace qdq::importer {

//===----------------------------------------------------------------------===//
// Terms
//===----------------------------------------------------------------------===//

bool Term::isTensor() const { return isa<RankedTensorType>(value.getType()); }

ArrayRef<Extent> Term::getShape() const {
  return isTensor() ? builder->getShape(value) : ArrayRef<Extent>();
}

std::optional<TensorSpec> Term::getSpec() const {
  if (std::optional<Numbers> shape = toNumbers(getShape()))
    return TensorSpec{type, *shape};
  return std::nullopt;
}

Term Term::literal(double number) const {
  return builder->scalar(type, number);
}

ElementType Term::getWideType() const {
  return isFloat() && getBitWidth(type) == 16 ? ElementType::F32 : type;
}

template <typename Op>
static Term create(Term x, ElementType type) {
  return x.getBuilder().createScalarOp(Op::getOperationName(), x, type);
}

static Term isNonzero(Term x) {
  Builder &builder = x.getBuilder();
  Value value = x.getValue(), zero = x.literal(0).getValue();
  if (x.isFloat())
    return {
        builder,
        arith::CmpFOp::create(builder, arith::CmpFPredicate::UNE, value, zero),
        ElementType::Bool};
  return {builder,
          arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, value, zero),
          ElementType::Bool};
}

static Term convertScalar(Term x, ElementType target) {
  if (target == ElementType::Bool)
    return isNonzero(x);
  bool isSigned = isSignedInteger(x.getType());
  unsigned from =
      x.getType() == ElementType::Bool ? 1 : getBitWidth(x.getType());
  unsigned to = getBitWidth(target);

  if (x.isFloat() && isFloat(target)) {
    if (from == to)
      return x.widen().to(target);
    return from < to ? create<arith::ExtFOp>(x, target)
                     : create<arith::TruncFOp>(x, target);
  }
  if (x.isFloat()) {
    // What does not fit a narrow integer wraps, as it does in numpy.
    if (to < 32)
      return x.to(ElementType::I32).to(target);
    return isSignedInteger(target) ? create<arith::FPToSIOp>(x.widen(), target)
                                   : create<arith::FPToUIOp>(x.widen(), target);
  }
  if (isFloat(target))
    return isSigned ? create<arith::SIToFPOp>(x, target)
                    : create<arith::UIToFPOp>(x, target);
  if (from > to)
    return create<arith::TruncIOp>(x, target);
  return isSigned ? create<arith::ExtSIOp>(x, target)
                  : create<arith::ExtUIOp>(x, target);
}

Term Term::to(ElementType target) const {
  if (getScalarType(builder->getContext(), target) ==
      getScalarType(builder->getContext(), type))
    return {*builder, value, target};
  return map(*this, [&](Term x) { return convertScalar(x, target); });
}

Term Term::bitcast(ElementType target) const {
  return map(*this,
             [&](Term x) { return create<arith::BitcastOp>(x, target); });
}

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

void Builder::fail(llvm::Error reason) {
  std::string message = toString(std::move(reason));
  if (!firstError)
    firstError = std::move(message);
}

llvm::Error Builder::takeError() {
  if (std::optional<std::string> message = std::exchange(firstError, {}))
    return llvm::createStringError(*message);
  return llvm::Error::success();
}

std::optional<Builder::Failure> Builder::recover() {
  bool wasMisfit = std::exchange(isMisfit, false);
  if (std::optional<std::string> message = std::exchange(firstError, {}))
    return Failure{std::move(*message), wasMisfit};
  return std::nullopt;
}

void Builder::fail(Failure failure) {
  if (hasFailed())
    return;
  firstError = std::move(failure.message);
  isMisfit = failure.isMisfit;
}

bool Builder::expectSameType(Term a, Term b) {
  return expect(a.getType() == b.getType(),
                "expected operands of one element type, but got {0} and {1}",
                getName(a.getType()), getName(b.getType()));
}

bool Builder::require(Symbols::Relation relation, const Extent &lhs,
                      const Extent &rhs,
                      function_ref<llvm::Error()> makeReason) {
  bool holds =
      relation == Symbols::Relation::Equal ? lhs == rhs : isAtMost(lhs, rhs);
  // After an error, sizes are placeholders, from which nothing may be learned.
  if (!holds && !hasFailed())
    holds = symbols.require(relation, lhs, rhs, [&]() -> std::string {
      return llvm::formatv("{0}: {1}; it needs {2}", place,
                           toString(makeReason()),
                           symbols.describe(relation, lhs, rhs));
    });
  if (!holds)
    fail({toString(makeReason()), /*isMisfit=*/true});
  return holds;
}

int64_t Builder::expectNumber(const Extent &size, StringRef what) {
  Extent known = symbols.simplify(size);
  if (known.isNumber())
    return known.getNumber();
  expect(false, "expected {0} to be known at compile time, but it is {1}; {2}",
         what, known, adviseFixing(known));
  return 1;
}

bool Builder::expectShape(Term term, ArrayRef<Extent> shape, StringRef what) {
  return term.getShape() == shape ||
         expectEqualShapes(term.getShape(), shape,
                           "expected {0} to have shape {1}, but got {2}", what,
                           formatList(shape), formatList(term.getShape()));
}

bool Builder::expectValid(ElementType type, ArrayRef<Extent> shape) {
  // The limits apply to the smallest tensor that is not empty.
  TensorSpec least{type};
  for (const Extent &size : shape) {
    if (size.isNumber()) {
      least.shape.push_back(size.getNumber());
      continue;
    }
    if (!isManageable(size))
      return expect(false, "a size is too intricate to stay symbolic; {0}",
                    adviseFixing(size));
    if (!expectAtMost(0, size, "expected no negative dimension, but got {0}",
                      size))
      return false;
    Extent smallest =
        size.substitute([](const Extent::Factor &symbol) -> Extent {
          return std::max<int64_t>(symbol.min, 1);
        });
    least.shape.push_back(std::max<int64_t>(smallest.getNumber(), 1));
  }
  if (llvm::Error error = least.verify()) {
    fail(std::move(error));
    return false;
  }
  return true;
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

Builder::Builder(Block &body, Location location, Symbols &symbols)
    : ImplicitLocOpBuilder(atBlockEnd(location, &body)), symbols(symbols),
      sizes(symbols, body, context) {}

Term Builder::define(Value tensor, ElementType type, ArrayRef<Extent> shape) {
  if (!cast<ShapedType>(tensor.getType()).hasStaticShape())
    symbolicShapes.try_emplace(tensor,
                               KnownShape{shapeStorage.emplace_back(shape)});
  return {*this, tensor, type};
}

ArrayRef<Extent> Builder::getShape(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  if (type.hasStaticShape()) {
    auto [entry, isNew] = staticShapes.try_emplace(type);
    if (isNew)
      entry->second = shapeStorage.emplace_back(toExtents(type.getShape()));
    return entry->second;
  }
  KnownShape &known = symbolicShapes.at(tensor);
  std::pair state(symbols.getRegion(), symbols.getVersion());
  if (std::exchange(known.state, state) != state) {
    Shape &simpler = shapeStorage.emplace_back();
    for (const Extent &size : known.given)
      simpler.push_back(symbols.simplify(size));
    known.simplest = simpler;
  }
  return known.simplest;
}

Term Builder::refine(Term tensor) {
  RankedTensorType type = getTensorType(tensor.getType(), tensor.getShape());
  if (!tensor.isTensor() || type == tensor.getValue().getType())
    return tensor;
  return define(tensor::CastOp::create(*this, type, tensor.getValue()),
                tensor.getType(), tensor.getShape());
}

void Builder::dropOpsApart() {
  for (OwningOpRef<Operation *> &op : opsApart)
    op.get()->dropAllReferences();
  opsApart.clear();
}

std::pair<Operation *, SizeFacts>
Builder::buildApart(function_ref<void(Block &)> fill) {
  Location location = getLoc();
  std::string owner = place;
  llvm::StringSet<> namesOutside = sizes.namesOfReads;
  symbols.enterRegion();
  for (int attempt = 1;; ++attempt) {
    // It is in place while it is filled, where its ops can be verified.
    auto holder = scf::ExecuteRegionOp::create(*this, TypeRange());
    unsigned version = symbols.getVersion();
    {
      InsertionGuard guard(*this);
      Block *block = createBlock(&holder.getRegion());
      sizes.enter(*block);
      fill(*block);
      sizes.finish();
    }
    holder->remove();
    opsApart.emplace_back(holder);
    setLoc(location);
    place = owner;
    if (symbols.getVersion() == version || attempt == kMaxAttempts)
      return {holder, symbols.leaveRegion()};
    // What was learned of this attempt's reads is for the next one's.
    sizes.namesOfReads = namesOutside;
    recover();
  }
}

RankedTensorType Builder::getTensorType(ElementType type,
                                        ArrayRef<Extent> shape) {
  auto stated = llvm::map_to_vector(shape, [](const Extent &size) {
    return size.isNumber() ? size.getNumber() : ShapedType::kDynamic;
  });
  return RankedTensorType::get(stated, getScalarType(context, type));
}

SmallVector<OpFoldResult> Builder::getIndices(ArrayRef<Extent> extents) {
  return llvm::map_to_vector(
      extents, [&](const Extent &size) { return sizes.getIndex(size); });
}

//===----------------------------------------------------------------------===//
// Constants and single ops
//===----------------------------------------------------------------------===//

static TypedAttr getNumberAttr(MLIRContext *context, ElementType type,
                               double number) {
  Type scalar = getScalarType(context, type);
  if (type == ElementType::Bool)
    number = number > 0;
  APInt bits(scalar.getIntOrFloatBitWidth(), encodeElement(type, number),
             /*isSigned=*/false, /*implicitTrunc=*/true);
  if (isFloat(type))
    return FloatAttr::get(scalar, APFloat(getFloatSemantics(type), bits));
  return IntegerAttr::get(scalar, bits);
}

Term Builder::scalar(ElementType type, double number) {
  TypedAttr attr = getNumberAttr(context, type, number);
  return {*this, arith::ConstantOp::create(*this, attr), type};
}

Term Builder::size(ElementType type, const Extent &size) {
  if (size.isNumber())
    return scalar(type, size.getNumber());
  return Term(*this, sizes.getInteger(size), ElementType::I64).to(type);
}

StringRef Builder::getNodeName() {
  auto node = getLoc()->findInstanceOf<NameLoc>();
  return node ? node.getName().getValue() : "size";
}

Extent Builder::readSize(Term count, std::optional<Extent> most,
                         const Twine &name) {
  Term cell = reshape(count, {}).to(ElementType::I64);
  if (hasFailed())
    return 1;
  Extent size;
  if (std::optional<Tensor> known = tryEvaluateConstant(cell.getValue())) {
    size = known->getInteger(0);
    if (!expect(isAtMost(0, size) && isAtMost(size, Extent::kMaxSymbol),
                "expected a size from 0 to {0}, but got {1}",
                Extent::kMaxSymbol, size))
      return 1;
  } else {
    auto [read, isNew] =
        readSizes.try_emplace(alike.getLeader(cell.getValue()));
    if (isNew || !sizes.knows(read->second))
      read->second = sizes.read(cell.getValue(), name.str(), place);
    size = symbols.simplify(read->second);
    // The next import will have forgotten why.
    if (!expect(sizes.knows(size), "a size follows from one that is not read"))
      return 1;
  }
  if (most)
    expectAtMost(size, *most, "expected a size of at most {0}", *most);
  return symbols.simplify(size);
}

Term Builder::constant(const Tensor &tensor) {
  return {*this, createConstant(*this, getLoc(), tensor),
          tensor.getElementType()};
}

Term Builder::integers(ArrayRef<int64_t> values, std::optional<Numbers> shape) {
  Tensor tensor(
      {ElementType::I64, shape.value_or(Numbers{int64_t(values.size())})});
  llvm::copy(values, tensor.getMutableValues<int64_t>().begin());
  return constant(tensor);
}

Term Builder::extents(ElementType type, ArrayRef<Extent> values,
                      ArrayRef<int64_t> shape) {
  if (std::optional<Numbers> numbers = toNumbers(values))
    return integers(*numbers, Numbers(shape)).to(type);
  auto elements =
      llvm::map_to_vector(values, [&](const Extent &value) -> Value {
        if (!value.isNumber())
          return size(type, value).getValue();
        return arith::ConstantIntOp::create(*this, value.getNumber(),
                                            getBitWidth(type));
      });
  return {*this,
          tensor::FromElementsOp::create(
              *this, getTensorType(type, toExtents(shape)), elements),
          type};
}

Term Builder::splat(ElementType type, ArrayRef<Extent> shape, double number) {
  if (!expectValid(type, shape))
    return empty(type, shape);
  if (!toNumbers(shape))
    return fill(shape, scalar(type, number));
  auto attr =
      DenseElementsAttr::get(getTensorType(type, shape),
                             Attribute(getNumberAttr(context, type, number)));
  return {*this, arith::ConstantOp::create(*this, attr), type};
}

Term Builder::empty(ElementType type, ArrayRef<Extent> shape) {
  Shape valid(shape);
  if (!expectValid(type, shape))
    valid.assign(shape.size(), 1);
  return define(tensor::EmptyOp::create(*this, getIndices(valid),
                                        getScalarType(context, type)),
                type, valid);
}

Term Builder::fill(ArrayRef<Extent> shape, Term element) {
  Term result = empty(element.getType(), shape);
  if (result.getNumElements() == 0)
    return result;
  auto op =
      linalg::FillOp::create(*this, element.getValue(), result.getValue());
  return define(op.getResult(0), element.getType(), result.getShape());
}

Term Builder::createScalarOp(StringRef opName, Terms operands,
                             ElementType type) {
  OperationState state(getLoc(), opName);
  for (Term operand : operands)
    state.addOperands(operand.getValue());
  state.addTypes(getScalarType(context, type));
  return {*this, create(state)->getResult(0), type};
}

//===----------------------------------------------------------------------===//
// Loop nests
//===----------------------------------------------------------------------===//

static Axes getParallelLoops(const Nest &nest) {
  Axes loops = getAxisRange(0, nest.bounds.size());
  llvm::erase_if(loops, [&](int64_t loop) {
    return llvm::is_contained(nest.reduced, loop);
  });
  return loops;
}

Shape Nest::getResultShape() const {
  return llvm::map_to_vector<4>(getParallelLoops(*this),
                                [&](int64_t loop) { return bounds[loop]; });
}

AffineMap Nest::getMap(const NestInput &access) const {
  return AffineMap::get(bounds.size(), 0, access.indices,
                        access.tensor.getBuilder().getContext());
}

AffineMap Nest::getResultMap(MLIRContext *context) const {
  return AffineMap::getMultiDimIdentityMap(bounds.size(), context)
      .dropResults(reduced);
}

Indices Builder::loops(int64_t count, int64_t first) {
  return llvm::map_to_vector(getAxisRange(first, first + count),
                             [&](int64_t i) { return getAffineDimExpr(i); });
}

Term Builder::index(int64_t loop) {
  Value position = linalg::IndexOp::create(*this, loop);
  return {*this, arith::IndexCastOp::create(*this, getI64Type(), position),
          ElementType::I64};
}

SmallVector<Term> Builder::indices(int64_t count, int64_t first) {
  return llvm::map_to_vector(getAxisRange(first, first + count),
                             [&](int64_t loop) { return index(loop); });
}

/// linalg infers a loop's size from an operand that is indexed by that loop
/// alone. Pooling reads `x[2 * i + k]`, where nothing gives the size of `k`, so
/// this makes an unused operand that is indexed by such loops.
static std::optional<NestInput> getWindowOperand(Builder &builder,
                                                 const Nest &nest) {
  Indices indices;
  Shape shape;
  for (int64_t loop : nest.reduced) {
    AffineExpr index = builder.getAffineDimExpr(loop);
    if (llvm::none_of(nest.inputs, [&](const NestInput &input) {
          return llvm::is_contained(input.indices, index);
        })) {
      indices.push_back(index);
      shape.push_back(nest.bounds[loop]);
    }
  }
  if (indices.empty())
    return std::nullopt;
  return NestInput{builder.empty(ElementType::F32, shape), indices};
}

/// Makes the `linalg.generic` for `nest`, with accumulators if `initial` is not
/// empty. The body is built first, since it decides the types of the results.
static SmallVector<Term>
createGeneric(Builder &builder, const Nest &nest, Terms initial,
              function_ref<SmallVector<Term>(Terms)> body) {
  Region region;
  Block &block = region.emplaceBlock();
  auto addArgument = [&](Term like) -> Term {
    Type type = getScalarType(builder.getContext(), like.getType());
    return {builder, block.addArgument(type, builder.getLoc()), like.getType()};
  };
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  auto addInput = [&](const NestInput &input) {
    inputs.push_back(input.tensor.getValue());
    maps.push_back(nest.getMap(input));
    return addArgument(input.tensor);
  };

  SmallVector<Term> arguments = llvm::map_to_vector(nest.inputs, addInput);
  if (std::optional<NestInput> window = getWindowOperand(builder, nest))
    addInput(*window);
  llvm::append_range(arguments, llvm::map_to_vector(initial, addArgument));

  SmallVector<Term> yielded;
  {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&block);
    yielded = body(arguments);
    linalg::YieldOp::create(
        builder, llvm::map_to_vector(yielded, std::mem_fn(&Term::getValue)));
  }

  Shape shape = nest.getResultShape();
  SmallVector<Term> results;
  for (Term start : initial)
    results.push_back(builder.fill(shape, start));
  if (initial.empty())
    results.push_back(builder.empty(addArgument(yielded[0]).getType(), shape));
  if (llvm::is_contained(nest.bounds, 0))
    return results;
  Extent numPoints = multiplySizes(nest.bounds);
  for (auto read : block.getOps<tensor::ExtractOp>())
    for (const Extent &size : builder.getShape(read.getTensor()))
      if (!isAtMost(1, size) && !isMultipleOf(numPoints, size))
        builder.expectAtMost(minimum(numPoints, 1), size,
                             "cannot take elements from an empty tensor");

  auto outputs = llvm::map_to_vector(results, std::mem_fn(&Term::getValue));
  maps.append(outputs.size(), nest.getResultMap(builder.getContext()));
  SmallVector<utils::IteratorType> iterators(nest.bounds.size(),
                                             utils::IteratorType::parallel);
  for (int64_t loop : nest.reduced)
    iterators[loop] = utils::IteratorType::reduction;
  auto op = linalg::GenericOp::create(builder, ValueRange(outputs).getTypes(),
                                      inputs, outputs, maps, iterators);
  op.getRegion().takeBody(region);
  for (auto [result, value] : llvm::zip_equal(results, op.getResults()))
    result = builder.define(value, result.getType(), result.getShape());
  return results;
}

Term Builder::generate(const Nest &nest, Body body) {
  return createGeneric(*this, nest, {}, [&](Terms elements) {
    return SmallVector<Term>{body(elements)};
  })[0];
}

SmallVector<Term>
Builder::accumulate(const Nest &nest, Terms initial,
                    function_ref<SmallVector<Term>(Terms)> body) {
  return createGeneric(*this, nest, initial, body);
}

void assertOfEach(Term tensor, function_ref<Term(Term)> holds,
                  StringRef message) {
  Builder &builder = tensor.getBuilder();
  SmallVector<utils::IteratorType> iterators(tensor.getRank(),
                                             utils::IteratorType::parallel);
  linalg::GenericOp::create(
      builder, TypeRange(), tensor.getValue(), ValueRange(),
      builder.getMultiDimIdentityMap(tensor.getRank()), iterators,
      [&](OpBuilder &, Location, ValueRange element) {
        Term condition = holds({builder, element[0], tensor.getType()});
        cf::AssertOp::create(builder, condition.getValue(), message);
        linalg::YieldOp::create(builder);
      });
}

} // namespace qdq::importer
