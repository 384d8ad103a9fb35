//===- States.h - Pairs inputs with outputs by name -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_PIPELINES_STATES_H
#define QDQ_PIPELINES_STATES_H

#include "QDQ/Runtime/Plan.h"

namespace qdq {

/// Which of the inputs called `names` the `patterns` make states.
llvm::Expected<std::vector<bool>>
findStateInputs(llvm::ArrayRef<std::string> patterns,
                llvm::ArrayRef<llvm::StringRef> names);

/// The states that `patterns` name. Each reads `INPUT=OUTPUT`, with one `*` on
/// both sides or on neither, as docs/Tools.md describes.
llvm::Expected<std::vector<StatePair>>
pairStates(llvm::ArrayRef<std::string> patterns, llvm::ArrayRef<Port> inputs,
           llvm::ArrayRef<Port> outputs);

} // namespace qdq

#endif // QDQ_PIPELINES_STATES_H
