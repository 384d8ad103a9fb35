// LLVM takes a short vector of bf16 across a branch by way of f32.

// RUN: qdq-run %s --target=cpu:portable --input=random --input=random --verify=exact
// RUN: qdq-run %s --device=cpu --input=random --input=random --verify=exact

func.func @main(%x: tensor<2x1x2xbf16>, %y: tensor<2x3x2xbf16>) -> tensor<2x4x2xbf16> {
  %doubled = arith.addf %y, %y : tensor<2x3x2xbf16>
  %joined = tensor.concat dim(1) %x, %doubled
      : (tensor<2x1x2xbf16>, tensor<2x3x2xbf16>) -> tensor<2x4x2xbf16>
  return %joined : tensor<2x4x2xbf16>
}
