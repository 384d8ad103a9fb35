//===- Quantizers.h - Builds quantize and dequantize ops ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_BUILD_QUANTIZERS_H
#define QDQ_IMPORT_BUILD_QUANTIZERS_H

#include "Import/Build/Builder.h"

namespace qdq::importer {

/// A scale and a zero point, as the dialect lays them out.
struct Quantizer {
  Term scale;
  /// May be null.
  Term zeroPoint = {};
  std::optional<int64_t> axis = {};
  std::optional<int64_t> blockSize = {};

  /// Parameters of one element each, of any rank.
  static Quantizer perTensor(Term scale, Term zeroPoint);

  /// Parameters that each have one element, or one for each index of an axis of
  /// `x`. `what` names `x` in an error.
  static Quantizer along(Term x, int64_t axis, Term scale, Term zeroPoint,
                         StringRef what);

  Term quantize(Term x, ElementType storage, bool saturate = true) const;
  Term dequantize(Term codes, ElementType real = ElementType::F32) const;
};

/// A zero point, if present, has the type of the codes.
bool expectZeroPointType(Term zeroPoint, ElementType storage);

/// DynamicQuantizeLinear's parameters, for u8.
Quantizer chooseQuantizer(Term x);

/// Reads each byte of `bytes` as several elements of `type`, low bits first,
/// which lengthens the last axis.
Term unpackLastAxis(Term bytes, ElementType type);

/// ONNX's Cast. `saturate` applies to 8-bit floats.
Term convert(Term x, ElementType target, bool saturate = true);

} // namespace qdq::importer

#endif // QDQ_IMPORT_BUILD_QUANTIZERS_H
