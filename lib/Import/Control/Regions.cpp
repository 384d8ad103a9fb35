//===- Regions.cpp - Branches and loops over terms ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Control/Regions.h"

#include "Import/Build/Movement.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace qdq::importer {

/// A shape, with nothing for each size that has no formula outside a region.
using PartialShape = SmallVector<std::optional<Extent>>;

static Type getType(Builder &builder, ElementType type,
                    const PartialShape &shape) {
  return builder.getTensorType(
      type, llvm::map_to_vector(shape, [](const std::optional<Extent> &size) {
        return size.value_or(Extent::getSymbol("any"));
      }));
}

static Value castTo(Builder &builder, Value tensor, Type type) {
  return builder.createOrFold<tensor::CastOp>(type, tensor);
}

/// A symbol for `index`, as in "step of decode".
static Extent bindSymbol(Builder &builder, Value index, const Twine &what) {
  auto node = dyn_cast<NameLoc>(builder.getLoc());
  std::string name =
      (what + " of " + (node ? node.getName().strref() : "")).str();
  return builder.sizes.bind(index, name, builder.place);
}

/// The term for `tensor`, with a symbol for each size that `shape` leaves open.
static Term measure(Builder &builder, Value tensor, ElementType type,
                    const PartialShape &shape, const Twine &what) {
  Shape whole;
  for (auto [axis, size] : llvm::enumerate(shape))
    whole.push_back(
        size ? *size
             : bindSymbol(builder, tensor::DimOp::create(builder, tensor, axis),
                          what + ":" + Twine(axis)));
  return builder.refine(builder.define(tensor, type, whole));
}

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

Side::Side(Builder &builder, function_ref<SmallVector<Term>()> body)
    : draft(builder, [&](Block &) {
        results = body();
        shapes.clear();
        for (Term result : results)
          shapes.push_back(
              llvm::map_to_vector(result.getShape(), [&](const Extent &size) {
                return builder.sizes.isLocal(size) ? std::nullopt
                                                   : std::optional(size);
              }));
      }) {}

/// One side's size will do if the other side knows it to be its own.
static PartialShape joinShapes(Symbols &symbols, const Side &one,
                               const Side &other, size_t result) {
  PartialShape shape;
  for (auto [a, b] :
       llvm::zip_equal(one.shapes[result], other.shapes[result])) {
    std::optional<Extent> &size = shape.emplace_back();
    if (a && b && other.draft.isZero(*a - *b))
      size = symbols.simplify(*a);
    else if (a && b && one.draft.isZero(*a - *b))
      size = symbols.simplify(*b);
  }
  return shape;
}

SmallVector<Term> branch(Term condition, const Side &whenTrue,
                         const Side &whenFalse) {
  Builder &builder = condition.getBuilder();
  SmallVector<PartialShape> shapes;
  SmallVector<Type> types;
  for (auto [number, result] : llvm::enumerate(whenTrue.results)) {
    shapes.push_back(joinShapes(builder.symbols, whenTrue, whenFalse, number));
    types.push_back(getType(builder, result.getType(), shapes.back()));
  }
  auto op = scf::IfOp::create(builder, types, condition.getValue(),
                              /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [region, side] :
       llvm::zip_equal(op->getRegions(), std::array{&whenTrue, &whenFalse})) {
    region.takeBody(side->draft.getRegion());
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&region.front());
    SmallVector<Value> yielded;
    for (auto [result, type] : llvm::zip_equal(side->results, types))
      yielded.push_back(castTo(builder, result.getValue(), type));
    scf::YieldOp::create(builder, yielded);
  }

  SmallVector<Term> results;
  for (auto [number, result, like, shape] :
       llvm::enumerate(op.getResults(), whenTrue.results, shapes))
    results.push_back(measure(builder, result, like.getType(), shape,
                              "result " + Twine(number)));
  return results;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

namespace {
/// Builds an `scf.for` if it has a count, and else an `scf.while`.
///
/// A carried tensor is first taken to keep its shape. Each size that the body
/// then changes becomes a symbol, and the body is built again.
class LoopBuilder {
public:
  LoopBuilder(Builder &builder, std::optional<Extent> count, Terms initial)
      : builder(builder), count(std::move(count)), initial(initial) {
    for (Term start : initial)
      shapes.emplace_back(start.getShape());
  }
  SmallVector<Term> build(LoopBody body, Term starts);

private:
  void fill(Block &block, LoopBody body);
  void compareCarried(Terms before, Terms after);
  Shape getFirstShape(Term row, const Extent &step, Terms carried);
  Value addRow(Block &block, const Row &row, const Extent &step, Terms carried);
  Operation *createWhile(SmallVector<Value> operands, Term starts,
                         Region &body);

  Builder &builder;
  std::optional<Extent> count;
  Terms initial;
  /// Of what is carried, and then of the stacked rows.
  SmallVector<PartialShape> shapes;
  SmallVector<ElementType> rowTypes;
  bool hasNewSymbols = false;
};
} // namespace

void LoopBuilder::compareCarried(Terms before, Terms after) {
  for (auto [number, start, old, next] :
       llvm::enumerate(initial, before, after)) {
    if (!builder.expect(
            old.getType() == next.getType() && old.getRank() == next.getRank(),
            "expected each iteration to keep the type and the rank of what it "
            "carries, but {0} of shape {1} becomes {2} of shape {3}",
            getName(old.getType()), formatList(old.getShape()),
            getName(next.getType()), formatList(next.getShape())))
      return;
    for (auto [size, first, was, is] :
         llvm::zip_equal(shapes[number], start.getShape(), old.getShape(),
                         next.getShape())) {
      // The first iteration has stretched a 1, which no later one does.
      if (!size && first == 1 && was != 1)
        builder.expect(builder.sizes.isLocal(was),
                       "expected no carried size of 1 to be broadcast");
      if (size && was != is) {
        size.reset();
        hasNewSymbols = true;
      }
    }
  }
}

/// The shape that `row` has in the first iteration, and so must have in all.
Shape LoopBuilder::getFirstShape(Term row, const Extent &step, Terms carried) {
  llvm::StringMap<Extent> firsts;
  auto add = [&](const Extent &size, const Extent &first) {
    if (const Extent::Factor *symbol = size.getSoleFactor();
        symbol && builder.sizes.isLocal(size))
      firsts.try_emplace(symbol->name, first);
  };
  add(step, 0);
  for (auto [now, start] : llvm::zip_equal(carried, initial))
    for (auto [size, first] : llvm::zip_equal(now.getShape(), start.getShape()))
      add(size, first);
  return llvm::map_to_vector<4>(row.getShape(), [&](const Extent &size) {
    Extent first = size.substitute([&](const Extent::Factor &symbol) {
      return firsts.contains(symbol.name)
                 ? firsts.at(symbol.name)
                 : Extent::getSymbol(symbol.name, symbol.min, symbol.max);
    });
    builder.expect(!builder.sizes.isLocal(first),
                   "expected the shape of a scan output to be known before the "
                   "loop, but got {0}",
                   formatList(row.getShape()));
    return first;
  });
}

/// Carries one more tensor. With a count it has room for all the rows, and else
/// it grows by each.
Value LoopBuilder::addRow(Block &block, const Row &row, const Extent &step,
                          Terms carried) {
  Shape shape = getFirstShape(row.tensor, step, carried);
  builder.expectShape(row.tensor, shape, "each iteration's scan output");
  shape.insert(shape.begin(), 1);
  Term piece = reshape(row.tensor, shape);
  PartialShape &whole = shapes.emplace_back(shape.begin(), shape.end());
  whole.front() = count;
  rowTypes.push_back(piece.getType());
  Type type = getType(builder, piece.getType(), whole);
  Value rows = block.addArgument(type, builder.getLoc());
  if (builder.hasFailed() || (count && piece.getNumElements() == 0))
    return rows;
  if (!count)
    return tensor::ConcatOp::create(builder, type, /*dim=*/0,
                                    ValueRange{rows, piece.getValue()});
  Shape offsets(shape.size(), 0);
  offsets.front() = row.isReversed ? *count - 1 - step : step;
  return tensor::InsertSliceOp::create(
      builder, piece.getValue(), rows, builder.getIndices(offsets),
      builder.getIndices(shape), builder.getIndices(Shape(shape.size(), 1)));
}

void LoopBuilder::fill(Block &block, LoopBody body) {
  Location location = builder.getLoc();
  std::string place = builder.place;
  shapes.truncate(initial.size());
  rowTypes.clear();
  Value counter = block.addArgument(builder.getIndexType(), location);
  Extent step = bindSymbol(builder, counter, "step");
  SmallVector<Term> carried;
  for (auto [number, start, shape] : llvm::enumerate(initial, shapes)) {
    Value argument =
        block.addArgument(getType(builder, start.getType(), shape), location);
    carried.push_back(measure(builder, argument, start.getType(), shape,
                              "value " + Twine(number)));
  }

  Iteration next = body(step, carried);
  builder.setLoc(location);
  builder.place = place;
  if (!builder.hasFailed())
    compareCarried(carried, next.carried);
  if (builder.hasFailed() || hasNewSymbols)
    return;
  SmallVector<Value> yielded;
  if (!count)
    yielded.push_back(arith::AddIOp::create(
        builder, counter, arith::ConstantIndexOp::create(builder, 1)));
  for (auto [tensor, argument] :
       llvm::zip_equal(next.carried, block.getArguments().drop_front()))
    yielded.push_back(castTo(builder, tensor.getValue(), argument.getType()));
  for (const Row &row : next.rows)
    yielded.push_back(addRow(block, row, step, carried));
  if (!count)
    yielded.push_back(next.goesOn.getValue());
  scf::YieldOp::create(builder, yielded);
}

/// It carries its counter first and its condition last, which is the normal
/// form.
Operation *LoopBuilder::createWhile(SmallVector<Value> operands, Term starts,
                                    Region &body) {
  operands.insert(operands.begin(), arith::ConstantIndexOp::create(builder, 0));
  operands.push_back(starts.getValue());
  auto op = scf::WhileOp::create(
      builder, body.getArgumentTypes(), operands,
      [](OpBuilder &inside, Location location, ValueRange carried) {
        scf::ConditionOp::create(inside, location, carried.back(),
                                 carried.drop_back());
      },
      nullptr);
  op.getAfter().takeBody(body);
  return op;
}

SmallVector<Term> LoopBuilder::build(LoopBody body, Term starts) {
  std::optional<Draft> draft;
  do {
    builder.recover();
    draft.emplace(builder, [&](Block &block) {
      hasNewSymbols = false;
      fill(block, body);
    });
  } while (hasNewSymbols);
  if (builder.hasFailed())
    return {};

  SmallVector<Term> firsts(initial);
  for (auto [type, shape] :
       llvm::zip_equal(rowTypes, llvm::drop_begin(shapes, initial.size())))
    firsts.push_back(builder.empty(
        type, llvm::map_to_vector(shape, [&](std::optional<Extent> size) {
          return builder.symbols.simplify(size.value_or(0));
        })));
  if (builder.hasFailed())
    return {};
  Region &region = draft->getRegion();
  SmallVector<Value> operands;
  for (auto [first, argument] :
       llvm::zip_equal(firsts, region.getArguments().drop_front()))
    operands.push_back(castTo(builder, first.getValue(), argument.getType()));

  Operation *op;
  if (count) {
    auto getIndex = [&](const Extent &size) {
      return getValueOrCreateConstantIndexOp(builder, builder.getLoc(),
                                             builder.sizes.getIndex(size));
    };
    Value zero = getIndex(0), end = getIndex(*count), one = getIndex(1);
    op = scf::ForOp::create(builder, zero, end, one, operands);
    op->getRegion(0).takeBody(region);
  } else {
    op = createWhile(operands, starts, region);
  }

  SmallVector<Term> results;
  for (auto [number, result, first, shape] : llvm::enumerate(
           op->getResults().take_back(firsts.size()), firsts, shapes)) {
    if (number > initial.size())
      shape.front() = results.back().getDim(0);
    results.push_back(measure(builder, result, first.getType(), shape,
                              "result " + Twine(number)));
  }
  return results;
}

SmallVector<Term> repeatFor(Builder &builder, const Extent &count,
                            Terms initial, LoopBody body) {
  if (builder.hasFailed())
    return {};
  return LoopBuilder(builder, count, initial).build(body, /*starts=*/{});
}

SmallVector<Term> repeatWhile(Term starts, Terms initial, LoopBody body) {
  Builder &builder = starts.getBuilder();
  if (builder.hasFailed())
    return {};
  return LoopBuilder(builder, std::nullopt, initial).build(body, starts);
}

} // namespace qdq::importer
