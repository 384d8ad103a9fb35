//===- Symbols.h - A model's symbolic dimensions --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_SYMBOLS_H
#define QDQ_IMPORT_BUILD_SYMBOLS_H

#include "Import/Build/Sizes.h"
#include "QDQ/Support/SizeFacts.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringSet.h"

namespace qdq::importer {

/// Starts the name that a survey gives a size from data. An input's dimension
/// of such a name broadcasts as that size did.
constexpr llvm::StringLiteral kFromData = "from data: ";

/// The symbolic dimensions of the inputs, and what the nodes require of them.
///
/// A late node may show that an early size is a number, whose type should have
/// been static. So this outlives an import, and the next one starts from all
/// that it has learned.
class Symbols {
public:
  /// The first dimension that has a symbol's name, or the node that reads the
  /// symbol from a tensor.
  struct Origin {
    unsigned argument;
    int64_t axis;
    std::string input;
    /// Whether the size comes from a node that is not imported. Nobody chose
    /// its name, so it may well be a 1 that is meant to stretch.
    bool isForeign = false;
    std::optional<std::string> reader = std::nullopt;
  };

  enum class Relation { Equal, AtMost };
  struct Requirement {
    Relation relation;
    Extent lhs, rhs;
    /// Names the node.
    std::string message;
  };

  Extent declare(StringRef name, Origin origin);
  /// `name`, changed if need be so that only `reader` has it, in every import.
  std::string nameRead(std::string name, StringRef reader) const;
  bool empty() const { return origins.empty(); }
  const Origin &getOrigin(StringRef name) const { return origins.at(name); }
  bool dependsOnData(const Extent &size) const;

  Extent simplify(const Extent &size) const {
    return size.isNumber() ? size : facts.simplify(size);
  }
  /// Changes whenever something is learned.
  unsigned getVersion() const { return facts.getVersion(); }

  /// Gives false, and learns nothing, if the relation can never hold.
  bool require(Relation relation, const Extent &lhs, const Extent &rhs,
               llvm::function_ref<std::string()> getMessage);
  /// Of the innermost region. Each may rely on those before it.
  ArrayRef<Requirement> getRequirements() const { return requirements; }

  /// Ends an import. With what was known, it may have done without a read that
  /// an earlier one made. Forgets all about those, and gives whether there was
  /// anything.
  bool forgetVanishedReads();

  /// What a branch or a loop's body requires holds only there, since a run may
  /// never reach it. Leaving forgets it, and gives all that was known inside.
  void enterRegion();
  SizeFacts leaveRegion();
  /// A number for the innermost region, which no other ever has.
  unsigned getRegion() const { return region; }
  bool isInRegion(unsigned number) const;

  /// As in "batch = n, where batch is axis 0 of input 'x' and n is ...".
  std::string describe(Relation relation, const Extent &lhs,
                       const Extent &rhs) const;
  /// Equal for sizes that differ only in what was known of their symbols.
  std::string getKey(const Extent &size) const;

private:
  SizeFacts facts;
  llvm::StringMap<Origin> origins;
  /// The inputs' symbols, and then the reads of this import.
  std::vector<std::string> declared;
  std::vector<Requirement> requirements;
  /// The keys of `rhs - lhs`, so that many layers share one requirement.
  llvm::StringSet<> equalities, inequalities;

  /// The members of the same names, as they were outside a region.
  struct Outside {
    SizeFacts facts;
    std::vector<Requirement> requirements;
    llvm::StringSet<> equalities, inequalities;
    unsigned region;
  };
  std::vector<Outside> outside;
  unsigned region = 0, numRegions = 0;
};

/// As in "fix it with --dim=height=N --dim=width=N".
std::string adviseFixing(ArrayRef<Extent> sizes);

/// Computes sizes from the function's arguments, each once. They go at the top
/// of the function, where every op and every body can use them; or else right
/// after the last of the reads that they depend on.
class SizeValues {
public:
  SizeValues(Symbols &symbols, mlir::Block &body, mlir::MLIRContext *context);

  /// A new symbol for the element of a `tensor<i64>`, which has been built.
  Extent read(mlir::Value tensor, StringRef wanted, StringRef reader);
  /// Whether all the reads that `size` depends on have been made.
  bool knows(const Extent &size) const;

  /// A new symbol for `index`, which has been built.
  Extent bind(mlir::Value index, StringRef wanted, StringRef owner);

  /// An attribute for a number.
  mlir::OpFoldResult getIndex(const Extent &size);
  /// The size as an i64.
  mlir::Value getInteger(const Extent &size);
  /// The size that `getInteger` gave `value` for, if it did.
  std::optional<Extent> lookUp(mlir::Value value) const;

  /// Starts the empty `block` of a branch or a loop.
  void enter(mlir::Block &block);
  /// Whether `size` has a symbol that the innermost block sets.
  bool isLocal(const Extent &size) const;
  /// Ends the innermost block, or the function. Asserts its requirements,
  /// before any op that relies on them.
  void finish();

  /// Of all reads so far, also in blocks that have ended. None is given again,
  /// since tables remember a read by its symbol.
  llvm::StringSet<> namesOfReads;

private:
  std::string chooseName(StringRef wanted, StringRef owner) const;
  Extent addSymbol(StringRef name, mlir::Value index, StringRef owner);
  /// Inserts where all the symbols of `sizes` are known, from now on. Gives
  /// false for a read that only an earlier import made. It goes no further up
  /// than the marker `first`.
  bool moveTo(ArrayRef<Extent> sizes, size_t first = 0);
  mlir::Value build(const Extent &size);
  mlir::Value build(const Extent::Factor &factor);

  Symbols &symbols;
  mlir::Block &body;
  /// Until `finish`, these mark the end of the sizes at the top, and of those
  /// after each read.
  SmallVector<mlir::Operation *> markers;
  /// The first marker of the function, and of each block that is being built.
  SmallVector<size_t> blockStarts = {0};
  llvm::StringMap<size_t> markerOfRead;
  mlir::ImplicitLocOpBuilder builder;
  llvm::StringMap<mlir::Value> dims, indices, integers;
  llvm::DenseMap<mlir::Value, Extent> extents;
};

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_SYMBOLS_H
