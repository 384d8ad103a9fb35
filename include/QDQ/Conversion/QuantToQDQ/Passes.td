//===- Passes.td - Passes between the quant and qdq dialects --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_QUANTTOQDQ_PASSES_TD
#define QDQ_CONVERSION_QUANTTOQDQ_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertQuantToQDQPass : Pass<"convert-quant-to-qdq", "::mlir::ModuleOp"> {
  let summary = "Converts upstream's quant dialect to qdq";
  let description = [{
    `quant.qcast` and `quant.dcast` become `qdq.quantize` and `qdq.dequantize`
    with constant parameters. Per-tensor, per-axis and sub-channel types become
    their storage type in ops that only move them, and in those of `tosa` that
    are defined on codes. Unsigned arguments and results get `qdq.signedness`. A storage range narrower than the
    type's becomes a clamp on the codes.

    The result rounds half to even and saturates. Upstream's `--lower-quant-ops`
    truncates toward zero, so its codes may differ by one, and it does not
    saturate a type of full range.

    It is an error to have an unranked tensor, a storage or expressed type that
    `qdq` lacks, or a quantized type on any other op.
  }];
  let dependentDialects = [
    "::qdq::QDQDialect", "::mlir::linalg::LinalgDialect"
  ];
}

def ConvertQDQToQuantPass : Pass<"convert-qdq-to-quant"> {
  let summary = "Converts quantize and dequantize to upstream's quant dialect";
  let description = [{
    `qdq.quantize` becomes `quant.qcast` and `quant.scast`, and `qdq.dequantize`
    becomes `quant.scast` and `quant.dcast`. Other ops and all signatures stay.

    Lossy: `quant` leaves the rounding open. Upstream's lowering truncates, and
    its canonicalizer deletes a quantize followed by a dequantize.

    It is an error to have float storage, parameters that are not constant, a
    scale that is not a positive value of the real type, or a short last block.
  }];
  let dependentDialects = ["::mlir::quant::QuantDialect"];
}

#endif // QDQ_CONVERSION_QUANTTOQDQ_PASSES_TD
