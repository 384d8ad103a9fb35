//===- CacheFormat.h - How a cache stores keys or values ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_OPERATORS_ATTENTION_CACHEFORMAT_H
#define QDQ_IMPORT_OPERATORS_ATTENTION_CACHEFORMAT_H

#include "Import/Node.h"

namespace qdq::importer {

/// One of GroupQueryAttention's caches. It holds the real numbers, or their
/// quotients by a scale as i8, as fp8, or as 4-bit integers. Those are stored
/// plus 8, in pairs, with the first in the low half of a byte.
class CacheFormat {
public:
  /// `prefix` starts the names of the node's attribute and input for this
  /// cache. `past` and `scale` may be null.
  CacheFormat(Node &node, StringRef prefix, Term fresh, Term past, Term scale);

  Term encode(Term real) const;
  Term decode(Term stored) const;

private:
  ElementType realType, codeType;
  /// Broadcasts to the cache. Null if that is not quantized.
  Term scale;
};

} // namespace qdq::importer

#endif // QDQ_IMPORT_OPERATORS_ATTENTION_CACHEFORMAT_H
