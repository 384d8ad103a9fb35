//===- Builder.h - Terms, constants and loop nests ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_BUILDER_H
#define QDQ_IMPORT_BUILD_BUILDER_H

#include "Import/Build/Symbols.h"
#include "Import/Values/AlikeValues.h"
#include "QDQ/Support/Tensor.h"
#include "Support/Error.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OwningOpRef.h"

#include <deque>
#include <limits>

namespace qdq::importer {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Builder;
using llvm::Twine;

/// A tensor or a scalar in the IR, with the signedness that MLIR's types lack.
/// An absent optional input is a null term.
class Term {
public:
  Term() = default;
  Term(Builder &builder, mlir::Value value, ElementType type)
      : builder(&builder), value(value), type(type) {}

  explicit operator bool() const { return bool(value); }

  Builder &getBuilder() const { return *builder; }
  mlir::Value getValue() const { return value; }
  ElementType getType() const { return type; }
  bool isFloat() const { return qdq::isFloat(type); }
  bool isTensor() const;

  /// A scalar's shape is empty.
  ArrayRef<Extent> getShape() const;
  int64_t getRank() const { return getShape().size(); }
  /// A negative `axis` counts from the end.
  Extent getDim(int64_t axis) const {
    return getShape()[axis < 0 ? axis + getRank() : axis];
  }
  Extent getNumElements() const { return getProduct(getShape()); }
  /// Nothing if a size is symbolic.
  std::optional<TensorSpec> getSpec() const;

  /// A scalar of this term's type. Integers saturate, so that an infinity
  /// stands for the extreme of any type.
  Term literal(double number) const;

  /// Converts between booleans, integers and floats of 16 bits or more.
  Term to(ElementType target) const;
  /// Keeps the bits, for a type of the same width.
  Term bitcast(ElementType target) const;
  /// Converts 16-bit floats to f32, and leaves other types as they are.
  Term widen() const { return to(getWideType()); }
  ElementType getWideType() const;

private:
  Builder *builder = nullptr;
  mlir::Value value;
  ElementType type = ElementType::F32;
};

using Terms = ArrayRef<Term>;

using Indices = SmallVector<mlir::AffineExpr>;

/// A tensor, with the element of it that each point of a loop nest reads.
struct NestInput {
  Term tensor;
  Indices indices;
};

/// A loop nest. Its result is indexed by the loops that are not reduced.
///
/// A matmul of [M, K] and [K, N] has the bounds {M, N, K}, reads its inputs at
/// (d0, d2) and (d2, d1), and reduces loop 2.
struct Nest {
  Shape bounds;
  SmallVector<NestInput> inputs;
  Axes reduced = {};

  Shape getResultShape() const;
  mlir::AffineMap getMap(const NestInput &access) const;
  mlir::AffineMap getResultMap(mlir::MLIRContext *context) const;
};

/// Computes a scalar from an element of each input.
using Body = llvm::function_ref<Term(Terms)>;

/// Builds IR, and keeps the first error.
///
/// A function that is given operands that do not fit records why, and returns a
/// placeholder of a plausible type. So an operator reads as its formula, and
/// returns early only where its own C++ depends on a check.
class Builder : public mlir::ImplicitLocOpBuilder {
public:
  /// Builds at the end of a function's `body`.
  Builder(mlir::Block &body, mlir::Location location, Symbols &symbols);
  Builder(const Builder &) = delete;
  Builder &operator=(const Builder &) = delete;
  ~Builder() { dropOpsApart(); }

  Symbols &symbols;
  SizeValues sizes;
  AlikeValues alike;
  /// Each size that only a run can broadcast, with those that it comes from.
  SmallVector<std::pair<Extent, Shape>, 0> broadcasts;
  /// Starts the message of a requirement, as in "node 'a' (Add)".
  std::string place;

  /// Records an error unless `condition` holds, and returns `condition`.
  template <typename... Ts>
  bool expect(bool condition, const char *format, Ts &&...arguments) {
    if (!condition)
      fail(makeError(format, std::forward<Ts>(arguments)...));
    return condition;
  }

  /// As `expect`, for a rank or a shape. A branch that has such an error is
  /// meant for other sizes, and fails only a run that takes it.
  template <typename... Ts>
  bool expectFit(bool condition, const char *format, Ts &&...arguments) {
    isMisfit |= !condition && !hasFailed();
    return expect(condition, format, std::forward<Ts>(arguments)...);
  }

  /// As `expectFit`, for a relation of sizes. Where the symbols' values decide,
  /// it is checked at run time, and taken to hold from here on.
  template <typename... Ts>
  bool expectEqual(const Extent &lhs, const Extent &rhs, const char *format,
                   Ts &&...arguments) {
    return require(Symbols::Relation::Equal, lhs, rhs,
                   [&] { return makeError(format, arguments...); });
  }
  template <typename... Ts>
  bool expectAtMost(const Extent &lhs, const Extent &rhs, const char *format,
                    Ts &&...arguments) {
    return require(Symbols::Relation::AtMost, lhs, rhs,
                   [&] { return makeError(format, arguments...); });
  }
  template <typename... Ts>
  bool expectEqualShapes(ArrayRef<Extent> lhs, ArrayRef<Extent> rhs,
                         const char *format, Ts &&...arguments) {
    return expectFit(lhs.size() == rhs.size(), format, arguments...) &&
           llvm::all_of_zip(lhs, rhs, [&](const Extent &a, const Extent &b) {
             return expectEqual(a, b, format, arguments...);
           });
  }
  /// `size`, which may not be symbolic. `what` names it in an error, after
  /// which this gives 1.
  int64_t expectNumber(const Extent &size, StringRef what);
  bool expectSameType(Term a, Term b);
  bool expectShape(Term term, ArrayRef<Extent> shape, StringRef what);
  /// Checks that a tensor of this type is within the limits.
  bool expectValid(ElementType type, ArrayRef<Extent> shape);

  void fail(llvm::Error reason);
  bool hasFailed() const { return firstError.has_value(); }
  llvm::Error takeError();

  struct Failure {
    std::string message;
    bool isMisfit;
  };
  /// Forgets the error, if there is one, so as to try another way.
  std::optional<Failure> recover();
  void fail(Failure failure);

  /// Builds the block of a branch or a loop, in a new op that is in no block.
  /// Also gives all that is known of the sizes in there. `fill` runs again if
  /// it learns something, as the import of a function does.
  std::pair<mlir::Operation *, SizeFacts>
  buildApart(llvm::function_ref<void(mlir::Block &)> fill);
  /// Destroys those ops. They wait for the end of the import, since tables have
  /// their values as keys.
  void dropOpsApart();

  Term scalar(ElementType type, double number);
  /// A size, as a scalar.
  Term size(ElementType type, const Extent &size);
  /// The size that an integer tensor of one element holds, for which a run must
  /// wait. A run fails if it is negative or more than `most`. Tensors that are
  /// computed alike share one symbol and one wait.
  Extent readSize(Term count, std::optional<Extent> most = {}) {
    return readSize(count, most, getNodeName());
  }
  /// As above, for a node that reads several. Errors show the symbol's `name`.
  Extent readSize(Term count, std::optional<Extent> most, const Twine &name);
  /// As in "node[2]", for the size of an axis or an element of a list.
  std::string nameSize(int64_t position) {
    return (getNodeName() + "[" + Twine(position) + "]").str();
  }
  Term constant(const Tensor &tensor);
  /// An i64 vector, or with `shape`, any i64 tensor.
  Term integers(ArrayRef<int64_t> values,
                std::optional<Numbers> shape = std::nullopt);
  /// A tensor of integers that holds `values`.
  Term extents(ElementType type, ArrayRef<Extent> values,
               ArrayRef<int64_t> shape);
  /// A tensor whose elements all equal `number`.
  Term splat(ElementType type, ArrayRef<Extent> shape, double number);
  /// A tensor whose elements are not defined; also the usual placeholder.
  Term empty(ElementType type, ArrayRef<Extent> shape);
  Term fill(ArrayRef<Extent> shape, Term element);

  /// The term for a new tensor. Its type has `?` where `shape` is symbolic, so
  /// every such tensor must pass through here.
  Term define(mlir::Value tensor, ElementType type, ArrayRef<Extent> shape);
  /// `tensor`, with a type that states each size which is now a number.
  Term refine(Term tensor);
  /// With all that has been learned so far. It stays valid.
  ArrayRef<Extent> getShape(mlir::Value tensor);
  mlir::RankedTensorType getTensorType(ElementType type,
                                       ArrayRef<Extent> shape);
  SmallVector<mlir::OpFoldResult> getIndices(ArrayRef<Extent> extents);

  /// Creates a scalar op. Taking its name spares a template instance per op.
  Term createScalarOp(StringRef opName, Terms operands, ElementType type);

  /// `count` loops from `first` on, as indices: `loops(2, 1)` is (d1, d2).
  Indices loops(int64_t count, int64_t first = 0);
  /// Within a body, the position of a loop, as an i64.
  Term index(int64_t loop);
  SmallVector<Term> indices(int64_t count, int64_t first = 0);

  /// A tensor with `body`'s value at each point of a nest with no reduction.
  Term generate(const Nest &nest, Body body);

  /// Runs `body` over `nest`. It takes the inputs' elements and then the
  /// accumulators, which start at the scalars `initial`, and gives the next
  /// accumulators.
  SmallVector<Term>
  accumulate(const Nest &nest, Terms initial,
             llvm::function_ref<SmallVector<Term>(Terms)> body);

private:
  StringRef getNodeName();
  bool require(Symbols::Relation relation, const Extent &lhs, const Extent &rhs,
               llvm::function_ref<llvm::Error()> makeReason);

  struct KnownShape {
    ArrayRef<Extent> given, simplest = {};
    /// The region and the version of the symbols that `simplest` is for.
    std::optional<std::pair<unsigned, unsigned>> state = {};
  };
  std::deque<Shape> shapeStorage;
  llvm::DenseMap<mlir::Type, ArrayRef<Extent>> staticShapes;
  llvm::DenseMap<mlir::Value, KnownShape> symbolicShapes;
  llvm::DenseMap<mlir::Value, Extent> readSizes;
  std::optional<std::string> firstError;
  /// It outlasts `takeError`, since a graph's error becomes its node's.
  bool isMisfit = false;
  std::vector<mlir::OwningOpRef<mlir::Operation *>> opsApart;
};

/// Applies `body` to the elements of tensors that broadcast to one shape.
/// Scalars are passed through, and if all are scalars, so is the result.
Term map(Terms operands, Body body);
Term map(Term x, llvm::function_ref<Term(Term)> body);
Term map(Term x, Term y, llvm::function_ref<Term(Term, Term)> body);

Term reshape(Term x, ArrayRef<Extent> shape);

/// Makes the run fail, at its next wait or at its end, unless `holds` is true
/// of each element.
void assertOfEach(Term tensor, llvm::function_ref<Term(Term)> holds,
                  StringRef message);

/// The shape that `a` and `b` broadcast to. Of the inputs' sizes, only one that
/// is known to be 1 stretches: `[batch]` and `[n]` require the two to be equal.
/// Where data decides either size, whichever turns out to be 1 stretches.
Shape broadcastShapes(Builder &builder, ArrayRef<Extent> a, ArrayRef<Extent> b);

/// Reads `x` as if broadcast to `shape`, which the leading loops run over. The
/// last `numOwnAxes` axes of `x` are left for the caller to index.
NestInput broadcastAccess(Term x, ArrayRef<Extent> shape,
                          int64_t numOwnAxes = 0);

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_BUILDER_H
