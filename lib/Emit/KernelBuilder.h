//===- KernelBuilder.h - Emits a kernel's indices, vectors and accesses ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMIT_KERNELBUILDER_H
#define QDQ_EMIT_KERNELBUILDER_H

#include "Analysis/Index.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace qdq {

/// The elements of a vector; 1 for a scalar.
int64_t getWidth(mlir::Value value);
/// A vector of `width`, or the scalar for a width of 1.
mlir::Type getVectorType(mlir::Type elementType, int64_t width);

/// A builder for the body of one kernel, which it fills front to back.
///
/// Memory is always `memref<Nxi8>`, so that 4-bit elements stay packed.
class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// `indexType` must hold every position and address in the kernel.
  KernelBuilder(mlir::Location loc, mlir::IntegerType indexType)
      : ImplicitLocOpBuilder(loc, loc.getContext()), indexType(indexType) {}
  virtual ~KernelBuilder() = default;

  IndexSpace &getSpace() { return space; }
  bool hasNarrowIndices() const { return indexType.getWidth() == 32; }

  /// The sizes that the kernel has come to take as its last arguments.
  llvm::ArrayRef<Extent> getSizes() const { return sizes; }

  /// Whether a value emitted earlier can be used at the insertion point.
  bool isInScope(mlir::Value value) const;

  //===--------------------------------------------------------------------===//
  // Indices
  //===--------------------------------------------------------------------===//

  /// A variable for an integer or an `index` that is known to be below
  /// `extent`.
  Index addVariable(mlir::Value value, const Extent &extent,
                    bool isUniform = false);
  /// The same for an index of which the code around it has proved that.
  Index assumeBelow(const Index &index, const Extent &extent);

  /// Computes `index`, as a vector if it depends on a lane.
  mlir::Value materialize(const Index &index);
  /// Computes `extent` as a value of type `index`.
  mlir::Value materializeIndex(const Extent &extent);

  /// Whether each index is in [0, its extent). Gives nothing if the lanes of a
  /// vector could disagree, and a null value if it always holds.
  std::optional<mlir::Value> isWithin(llvm::ArrayRef<Index> indices,
                                      llvm::ArrayRef<Extent> extents);
  std::optional<mlir::Value> isWithin(const Index &index,
                                      const Extent &extent) {
    return isWithin(llvm::ArrayRef(index), llvm::ArrayRef(extent));
  }

  /// `index` if it is in [0, extent). Past that it gives the last value, and
  /// before it any.
  Index clamp(const Index &index, const Extent &extent);

  /// The bitwise xor of two indices below `extent`, a power of two.
  Index exclusiveOr(const Index &lhs, const Index &rhs, int64_t extent);

  /// Emits `body` under a condition that `isWithin` gave.
  void emitIf(mlir::Value condition, llvm::function_ref<void()> body);

  using LoopBody = llvm::function_ref<llvm::SmallVector<mlir::Value>(
      const Index &iteration, mlir::ValueRange carried)>;

  /// Emits a loop that carries `initial`, and gives its last values.
  llvm::SmallVector<mlir::Value>
  emitLoop(const Extent &tripCount, mlir::ValueRange initial, LoopBody body);
  /// The same for a count that the kernel computes, and is at most `limit`.
  llvm::SmallVector<mlir::Value> emitLoop(const Index &tripCount,
                                          const Extent &limit,
                                          mlir::ValueRange initial,
                                          LoopBody body);
  /// Like `emitLoop`, but the iterations are spelled out.
  static llvm::SmallVector<mlir::Value>
  emitUnrolled(int64_t tripCount, mlir::ValueRange initial, LoopBody body);

  //===--------------------------------------------------------------------===//
  // Vectors. One of width 1 is a scalar.
  //===--------------------------------------------------------------------===//

  mlir::Value getZero(mlir::Type type);
  /// Broadcasts a scalar, and leaves a vector as it is.
  mlir::Value splat(mlir::Value value, int64_t width);
  /// Reinterprets the bits as elements of `elementType`.
  mlir::Value bitcast(mlir::Value value, mlir::Type elementType);
  mlir::Value slice(mlir::Value vector, int64_t offset, int64_t width);
  /// Joins a power of two of pieces of one type.
  mlir::Value concat(llvm::ArrayRef<mlir::Value> pieces);
  mlir::Value select(mlir::Value condition, mlir::Value lhs, mlir::Value rhs);
  /// Applies a scalar op of `arith` or `math` to scalars or vectors.
  mlir::Value apply(mlir::Operation *op, llvm::ArrayRef<mlir::Value> operands);
  /// Combines a vector's elements into one, by halves.
  mlir::Value reduceLanes(mlir::Operation *combiner, mlir::Value vector);

  //===--------------------------------------------------------------------===//
  // Memory
  //===--------------------------------------------------------------------===//

  /// Reads the elements at a row-major `position`. Gives null if the lanes lie
  /// too far apart for one access. A position outside the buffer gives
  /// arbitrary values, but reads inside it.
  mlir::Value load(mlir::Value buffer, mlir::Type elementType,
                   const Index &position);

  /// Writes `value`, lane by lane where the positions are not consecutive.
  /// Packed elements must fill whole bytes.
  void store(mlir::Value buffer, mlir::Value value, const Index &position);

protected:
  /// Gives the kernel one more integer argument, after any earlier ones.
  virtual mlir::Value addSizeArgument();
  /// A memref's size is static, so a symbolic buffer has a nominal one.
  static int64_t getNominalBytes(const Extent &bytes) {
    return bytes.isNumber() ? bytes.getNumber()
                            : std::clamp<int64_t>(bytes.getMax(), 0, INT32_MAX);
  }
  void setBytes(mlir::Value buffer, const Extent &bytes) {
    bufferBytes[buffer] = bytes;
  }
  Extent getBytes(mlir::Value buffer) const;

  /// Accesses a `vector<Nxi8>`, where N is a power of two.
  virtual mlir::Value loadBytes(mlir::Value buffer, const Index &address,
                                int64_t size);
  virtual void storeBytes(mlir::Value buffer, const Index &address,
                          mlir::Value bytes);
  /// The most that a buffer's start is known to be a multiple of.
  virtual int64_t getMaxAlignment() const { return 16; }
  /// Computes `address` as an `index`.
  mlir::Value materializeAddress(const Index &address);

private:
  mlir::Value getConstant(int64_t value);
  /// Computes `extent` once, outside of any loop or branch.
  mlir::Value materializeSize(const Extent &extent);
  mlir::Value divideBySize(mlir::Value dividend, const Extent &divisor);
  mlir::Value materialize(const Atom *atom);
  llvm::Align getAlignment(const Index &address, int64_t size) const;
  mlir::Value loadRun(mlir::Value buffer, mlir::Type elementType,
                      const Index &position, int64_t count);
  /// Narrow vectors as i32, which LLVM then leaves packed in registers.
  mlir::Value toWords(mlir::Value value);

  IndexSpace space;
  mlir::IntegerType indexType;
  std::map<Index, mlir::Value> materialized;
  std::map<std::pair<Index, Index>, Index> clamped;
  Extents sizes;
  std::map<Extent, mlir::Value, Extent::Order> sizeValues;
  llvm::DenseMap<mlir::Value, Extent> bufferBytes;
  std::map<std::pair<Index, Index>, Index> exclusiveOrs;
};

} // namespace qdq

#endif // QDQ_EMIT_KERNELBUILDER_H
