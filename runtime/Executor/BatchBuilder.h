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
  /// The loop's counter that is all that has changed since, if any.
  std::optional<unsigned> findAdvancedCounter(const ValueTable &values) const;
  /// As `updateSizes`, but works out only the arguments that follow `counter`.
  /// A small recurrent layer would else spend most of its time here.
  llvm::Error advance(unsigned counter, ValueTable &values,
                      AddressSpace &space);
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

  /// What a step of a loop changes.
  struct Moves {
    unsigned counter;
    /// Whether these are all: no grid, table or copy follows the counter.
    bool areAll = true;
    std::vector<std::pair<uint64_t *, AmountArgument>> scalars = {};
    struct Buffer {
      unsigned index;
      Pointer *pointer;
      uint64_t *extent;
    };
    std::vector<Buffer> buffers = {};
  };

  Moves findMoves(unsigned counter, ValueTable &values);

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
  /// Valid for as long as `pointers` is.
  std::optional<Moves> moves;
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
