//===- OnlineProducts.h - The two products of attention -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINEPRODUCTS_H
#define QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINEPRODUCTS_H

#include "Conversion/LinalgToGPU/Attention/OnlineTile.h"
#include "Conversion/LinalgToGPU/Attention/StagedTile.h"

namespace qdq {

/// Brings the queries, keys and values of a tile to its lanes, and multiplies
/// them.
class OnlineProducts {
public:
  /// Reads the queries, unless they stay in memory.
  explicit OnlineProducts(const OnlineTile &tile);

  /// Has the workgroup write the keys and values of a trip to LDS.
  void stage(const Index &firstKey);
  /// Gives keys times queries: a vector for each fragment of keys, within each
  /// fragment of rows.
  llvm::SmallVector<mlir::Value> multiplyKeys(const Index &firstKey);
  /// Adds values times weights to `state`. For each fragment of rows, `weights`
  /// has those of the lane's run of keys with the number `run`, in f32.
  void multiplyValues(int64_t run, llvm::ArrayRef<mlir::Value> weights,
                      OnlineTile::State &state);

private:
  /// Gives the unit of an operand that starts at `depth`.
  using Operand = StagedTile::Reader;

  Index getKeyOrder(const Index &row) const;
  Index locateKey(const Index &key);
  mlir::Value convert(mlir::Value floats);
  mlir::Value readQuery(const Index &row, const Index &depth);
  mlir::Value readKey(const Index &firstKey, const Index &row,
                      const Index &depth);
  mlir::Value readSlice(Operand operand, const Index &row, const Index &step);
  mlir::Value readQueries(int64_t fragment, const Index &step);
  void prepareQueries();
  void multiply(Operand first, const Index &firstRow, const Index &step,
                llvm::ArrayRef<mlir::Value> seconds,
                llvm::ArrayRef<mlir::Value *> sums);

  const OnlineTile &tile;
  GPUBuilder &builder;
  const OnlineLayout &layout;
  const MatrixUnit &unit;
  std::optional<StagedTile> queries, keys, values;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_ATTENTION_ONLINEPRODUCTS_H
