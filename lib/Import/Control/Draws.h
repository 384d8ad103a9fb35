//===- Draws.h - What tells random draws apart ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_CONTROL_DRAWS_H
#define QDQ_IMPORT_CONTROL_DRAWS_H

#include "Import/Node.h"

namespace qdq::importer {

/// Two branches or bodies may name their values alike. This numbers the random
/// nodes whose outputs share a name.
void numberNamesakes(onnx::GraphProto &graph);

/// The key of a random node, which is the same however the model is imported.
uint32_t getStream(Node &node);

/// While it lives, what is built is iteration `number` of a loop that is
/// written out, and so has no counter.
class WrittenOutIteration {
public:
  WrittenOutIteration(Builder &builder, int64_t number);
  WrittenOutIteration(const WrittenOutIteration &) = delete;
  WrittenOutIteration &operator=(const WrittenOutIteration &) = delete;
  ~WrittenOutIteration();

private:
  mlir::Operation *owner;
  mlir::Attribute before;
};

/// Says that `count` iterations were written out before the loop whose body is
/// being built.
void notePeeledIterations(Builder &builder, int64_t count);

/// For each loop around the builder's position, innermost first, the number of
/// its iteration as an i64.
SmallVector<Term> getIterations(Builder &builder);

} // namespace qdq::importer

#endif // QDQ_IMPORT_CONTROL_DRAWS_H
