// gfx11 has no matrix instruction for f32, but three in bf16 give its products with bytes.

// RUN: qdq-run %s %gpu(gfx1100) --verify --report | FileCheck %s --implicit-check-not="off the matrix unit"
// RUN: qdq-run %s %gpu(gfx1100) --input=inf --input=-3 | FileCheck %s --check-prefix=INF
// RUN: qdq-run %s %gpu(gfx1100) --input=nan --input=0 | FileCheck %s --check-prefix=NAN
// RUN: qdq-run %s %gpu(gfx1100) --input=1.00001 --input=1 | FileCheck %s --check-prefix=DIGITS

// CHECK: the outputs agree with the reference
// INF{LITERAL}: = [[-inf, -inf,
// NAN: = {{..-?}}nan,
// DIGITS{LITERAL}: = [[32.0003

func.func @main(%x: tensor<19x32xf32>, %q: tensor<32x21xi8>) -> (tensor<19x21xf32>, tensor<32x32xf32>) {
  %zeros = arith.constant dense<0.0> : tensor<19x21xf32>
  %y = linalg.matmul ins(%x, %q : tensor<19x32xf32>, tensor<32x21xi8>)
      outs(%zeros : tensor<19x21xf32>) -> tensor<19x21xf32>
  // Unsigned, on the left, and of an odd depth.
  %part = tensor.extract_slice %q[0, 0] [32, 19] [1, 1] : tensor<32x21xi8> to tensor<32x19xi8>
  %more = arith.constant dense<0.0> : tensor<32x32xf32>
  %z = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%part, %x : tensor<32x19xi8>, tensor<19x32xf32>)
      outs(%more : tensor<32x32xf32>) -> tensor<32x32xf32>
  return %y, %z : tensor<19x21xf32>, tensor<32x32xf32>
}
