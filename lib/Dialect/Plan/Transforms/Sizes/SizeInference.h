//===- SizeInference.h - Follows sizes through a function -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_SIZEINFERENCE_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_SIZEINFERENCE_H

#include "QDQ/Support/SizeFacts.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

namespace qdq {

/// Whether `op` is an `scf.if`, an `scf.for` or an `scf.while`.
bool isControlFlow(mlir::Operation *op);

/// What decides how often the regions of a branch or a loop run.
struct ControlSizes {
  /// A branch's condition, as 0 or 1, or the count of an `scf.for`.
  Extent decision;
  /// The name of a loop's counter.
  std::string counter = {};
  /// For each value that a loop carries, what an iteration adds to its shape.
  llvm::SmallVector<Extents> growth = {};
  /// For each result, as in `plan::getMeasures`.
  llvm::SmallVector<Extents> measures = {};
};

/// The sizes in a function of one block, in terms of its arguments' `?` and of
/// the numbers that it reads from tensors.
class SizeInference {
public:
  /// A program is a function that was a region. Its arguments' types have their
  /// sizes already, in symbols that its callers set. Any result type that has
  /// sizes too is a requirement.
  enum class Role { Entry, Program };

  /// All the functions of a plan share the `names` of their symbols.
  SizeInference(Role role, llvm::StringSet<> &names)
      : role(role), names(names) {}

  /// Emits an error if a shape has no formula, or if no sizes could work.
  mlir::LogicalResult run(mlir::func::FuncOp function);

  Extents getShape(mlir::Value tensor) const {
    return facts.simplify(findShape(tensor));
  }
  /// Gives nothing for a scalar that is not a size.
  std::optional<Extent> getSize(mlir::OpFoldResult scalar) const;
  /// Whether `op` is an assertion that the requirements have absorbed.
  bool isAbsorbed(mlir::Operation *op) const { return absorbed.contains(op); }
  /// Whether `op` is a slice or a pad whose place depends on data.
  bool isPlacedByData(mlir::Operation *op) const {
    return placedByData.contains(op);
  }
  /// The symbol that the host sets to `scalar`, if it reads that from memory.
  std::optional<Extent> getReadSymbol(mlir::Value scalar) const;
  /// The scalars that are data before `op`, and that are read for its sake.
  llvm::SmallVector<mlir::Value> getDemands(mlir::Operation *op) const {
    return demands.lookup(op);
  }
  bool isDemanded(mlir::Value scalar) const {
    return reads.contains(scalar) && !extracts.contains(scalar.getDefiningOp());
  }
  ControlSizes getControl(mlir::Operation *op) const;
  std::vector<SizeFacts::Requirement> getRequirements() const;

private:
  /// For a look into a region. What it learns holds only there.
  SizeInference(const SizeInference &outer, llvm::StringSet<> &names)
      : role(Role::Program), names(names), outer(&outer), facts(outer.facts) {}

  Extents findShape(mlir::Value tensor) const;
  std::optional<Extent> findSize(mlir::Value scalar) const;
  void addArgument(mlir::func::FuncOp function, mlir::BlockArgument argument);
  void inheritSymbols(mlir::func::FuncOp program);
  std::string claimName(mlir::Location loc, llvm::StringRef otherwise);
  void addRead(mlir::Value scalar);
  Extent demand(mlir::Operation *user, mlir::OpFoldResult scalar);
  std::optional<Extent> evaluate(mlir::Operation *op) const;
  void absorb(mlir::Operation *assertion);
  Extents getSizes(mlir::Operation *op,
                   llvm::ArrayRef<mlir::OpFoldResult> operands);
  void visitBlock(mlir::Block &block);
  void visitLoops(mlir::Operation *generic);
  Extents visitSlice(mlir::Operation *slice, mlir::Value whole);
  Extents visitPad(mlir::Operation *pad);
  Extents inferShape(mlir::OpResult result);
  void setShape(mlir::OpResult result, Extents shape);

  // In ControlSizes.cpp.
  std::optional<Extent> getTruth(mlir::Value condition, int depth = 0) const;
  bool knows(const Extent &size) const;
  Extent measure(mlir::OpResult result, unsigned axis, ControlSizes &control);
  void visitBranch(mlir::Operation *op);
  void visitLoop(mlir::Operation *op);
  void settleChoices();

  /// These give false if the condition can never hold.
  bool learnEqual(const Extent &lhs, const Extent &rhs,
                  llvm::StringRef message);
  bool learnAtMost(const Extent &lhs, const Extent &rhs,
                   llvm::StringRef message);
  void requireEqual(mlir::Operation *op, const Extent &lhs, const Extent &rhs,
                    llvm::StringRef what);
  void requireAtMost(mlir::Operation *op, const Extent &lhs, const Extent &rhs,
                     llvm::StringRef what);
  void fail(mlir::Operation *op, const llvm::Twine &message);

  /// A size that differs between the two sides of a branch. It is a symbol
  /// until the end, so that later ops may find a simpler formula for it.
  struct Choice {
    mlir::Operation *branch;
    Extent symbol, value;
  };

  Role role;
  llvm::StringSet<> &names;
  const SizeInference *outer = nullptr;
  SizeFacts facts;
  /// In order. Each may rely on the earlier ones.
  std::vector<SizeFacts::Requirement> stated;
  /// That each read is a size at all. They are kept for their messages.
  std::vector<SizeFacts::Requirement> ranges;
  llvm::DenseMap<mlir::Value, Extents> shapes;
  llvm::DenseMap<mlir::Value, Extent> sizes;
  llvm::DenseSet<mlir::Operation *> absorbed, placedByData;
  /// The scalars that the host reads, in order.
  llvm::SetVector<mlir::Value> reads;
  /// The ops whose results are read as soon as they are computed.
  llvm::SetVector<mlir::Operation *> extracts;
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value>> demands;
  llvm::DenseMap<mlir::Operation *, ControlSizes> controls;
  llvm::SmallVector<Choice, 0> choices;
  /// The symbols that branches and loops set.
  llvm::StringSet<> measured;
  bool hasFailed = false;
};

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_SIZES_SIZEINFERENCE_H
