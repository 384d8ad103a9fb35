//===- PageChart.h - The page's section on --verify -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_REPORT_PAGECHART_H
#define QDQ_COMPILER_REPORT_PAGECHART_H

#include "QDQ/Pipelines/Comparison.h"

#include "llvm/Support/JSON.h"

namespace qdq::report {

/// The data of `verification` in Page.html: the verdict, a chart of the error
/// along the layers, and a table of them.
llvm::json::Object chartVerification(const Verification &verification);

} // namespace qdq::report

#endif // QDQ_COMPILER_REPORT_PAGECHART_H
