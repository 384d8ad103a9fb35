//===- OpenVino.cpp - The quantizers of OpenVINO and NNCF -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/OperatorTable.h"
#include "Import/Operators/Exporters/Levels.h"

namespace qdq::importer {

/// Cuts an input range into evenly spaced levels, and maps those to an output
/// range.
static Outputs importFakeQuantize(Node &node) {
  int64_t count = node.getInt("levels");
  if (!node.expect(count >= 2, "expected at least 2 levels, but got {0}",
                   count))
    return {};
  node.getChoice("auto_broadcast", {"numpy", "none"});
  auto reals = llvm::map_to_vector(node.getInputs().take_front(5), [](Term x) {
    return x.to(ElementType::F32);
  });
  Levels levels{0, double(count - 1)};
  Term rounded = map(ArrayRef(reals).take_front(3), [&](Terms e) {
    Term x = e[0], low = e[1], high = e[2];
    Term level =
        round((x - low) / (high - low) * levels.greatest, Rounding::HalfToEven);
    return select(x <= minimum(low, high), 0,
                  select(x > maximum(low, high), levels.greatest, level));
  });

  Term low = reals[3], scale = (reals[4] - low) / levels.greatest;
  Term zeroPoint = map(low, scale, [](Term first, Term step) {
    return select(first == 0, 0, -first / step);
  });
  // Quantizers put a level at zero, up to the rounding of the range to f32.
  double slack = levels.greatest * 0x1p-21;
  Term y = dequantizeLevels(node, rounded, levels, scale, zeroPoint, slack);
  if (!y) {
    y = dequantizeLevels(node, rounded, levels, scale,
                         node.builder.splat(ElementType::F32, {}, 0));
    y = (y ? y : rounded * scale) + low;
  }
  return y.to(node[0].getType());
}

/// Rounds `x * scale - shift` to an 8-bit float, and undoes the rest.
static Outputs importFakeConvert(Node &node) {
  ElementType storage =
      node.getChoice("destination_type", {"f8e4m3", "f8e5m2"}) == "f8e4m3"
          ? ElementType::F8E4M3FN
          : ElementType::F8E5M2;
  Term scale = node[1].to(ElementType::F32);
  Term shift = node[2] && !holdsOnly(node, node[2], 0)
                   ? node[2].to(ElementType::F32)
                   : Term();
  Term scaled = node[0].to(ElementType::F32) * scale;
  if (shift)
    scaled = scaled - shift;
  // OpenVINO rounds to f16 on the way, which can decide a near tie.
  FloatLevels half{/*mantissaBits=*/10, /*leastExponent=*/-14, kInfinity};
  Term codes = convert(
      map(scaled, [&](Term x) { return half.round(x, Rounding::HalfToEven); }),
      storage);
  Term y = shift ? (convert(codes, ElementType::F32) + shift) / scale
                 : broadcastQuantizer(codes, 1 / scale).dequantize(codes);
  return y.to(node[0].getType());
}

ArrayRef<Operator> getOpenVinoOperators() {
  static constexpr Operator operators[] = {
      {"org.openvinotoolkit.FakeQuantize", "float float float float float",
       importFakeQuantize},
      {"org.openvinotoolkit.FakeConvert", "float float float?",
       importFakeConvert},
  };
  return operators;
}

} // namespace qdq::importer
