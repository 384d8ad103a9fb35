//===- BatchBuilder.h - Turns steps into a device's commands --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_EXECUTOR_BATCHBUILDER_H
#define QDQ_RUNTIME_EXECUTOR_BATCHBUILDER_H

#include "runtime/Executor/AddressSpace.h"

namespace qdq::runtime {

/// Keeps the batch of some consecutive launch and copy steps up to date.
///
/// Most runs repeat the last one's sizes, and many its addresses. So sizes are
/// worked out and checked only when a symbol has changed, and addresses are
/// filled in only when memory has moved.
class BatchBuilder {
public:
  BatchBuilder(const Model &model, llvm::ArrayRef<Program::Step> steps);
  BatchBuilder(const BatchBuilder &) = delete;

  /// Also makes room in the scratch arena.
  llvm::Error updateSizes(ValueTable &values, AddressSpace &space);
  llvm::Error updateAddresses(const AddressSpace &space);
  /// Call this last, before each submission. `run` numbers the runs.
  llvm::Error updateTables(Stream &stream, uint64_t run);

  const Batch &getBatch() const { return batch; }
  uint64_t getBytesCopied() const { return bytesCopied; }

private:
  /// A word of a command that holds the address of a range.
  struct Pointer {
    uint64_t *word;
    Range range;
  };

  llvm::Error sizeLaunch(KernelCall &call, ValueTable &values,
                         AddressSpace &space);
  llvm::Error sizeArguments(KernelCall &call, ValueTable &values,
                            AddressSpace &space);
  llvm::Expected<Range> addTable(const TableArgument &table,
                                 ValueTable &values);
  llvm::Error sizeCopy(CopyStep step, CopyCall &call, AddressSpace &space);

  llvm::ArrayRef<Program::Step> steps;
  /// One for each step. The batch leaves out those with nothing to do.
  std::vector<Command> commands;
  std::vector<Pointer> pointers;
  /// The tables as the sizes now have them, and as the stream last saw them, in
  /// the run `tablesRun`. The latter have room for those of all the steps.
  std::vector<uint8_t> nextTables, tables;
  std::optional<uint64_t> tablesRun;
  Storage tablesMemory;
  Batch batch;
  uint64_t bytesCopied = 0;
  /// Of the value table and the address space, as the batch reflects them.
  std::optional<uint64_t> sizesVersion, addressesVersion;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_EXECUTOR_BATCHBUILDER_H
