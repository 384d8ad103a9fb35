//===- Isolation.h - Keeps HIP's LLVM apart from ours ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_HIP_ISOLATION_H
#define QDQ_RUNTIME_DEVICES_HIP_ISOLATION_H

#include <string>

namespace qdq::hip {

/// Like `dlopen`, but the library and those that it links do not bind to an
/// LLVM that the process exports, as any that links libMLIR does.
///
/// HIP's compiler library, comgr, has an LLVM of its own. The dynamic linker
/// takes each symbol from the first library that has it, so comgr would run on
/// a mixture of two versions.
void *openIsolated(const std::string &path);

} // namespace qdq::hip

#endif // QDQ_RUNTIME_DEVICES_HIP_ISOLATION_H
