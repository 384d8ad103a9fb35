// Large tiles, which the cost model gives only to large matmuls, on a small one.

// RUN: qdq-run %s %gpu --verify=exact
// RUN: qdq-run %s %gpu(gfx950) --verify=exact
// RUN: qdq-run %s %gpu(gfx1100) --verify=exact
// RUN: qdq-run %s %gpu(gfx1201) --verify=exact

// On gfx942, the next trip's tiles are written to LDS between the products.
// RUN: qdq-compile %s --target=gfx942 -o %t
// RUN: llvm-objdump -d %t/kernels.hsaco | FileCheck %s

// CHECK-LABEL: <matmul_0>:
// CHECK:         s_barrier
// CHECK:         v_mfma
// CHECK:         ds_write_b128
// CHECK:         v_mfma
// CHECK:         ds_write_b128
// CHECK:         v_mfma
// CHECK:         s_cbranch_scc
// CHECK-LABEL: <matmul_1>:

#lhs = affine_map<(m, n, k) -> (m, k)>
#rhs = affine_map<(m, n, k) -> (n, k)>
#out = affine_map<(m, n, k) -> (m, n)>

func.func @main(%a: tensor<70x2048xi8>, %bytes: tensor<120x2048xi8>,
                %nibbles: tensor<120x2048xi4>)
    -> (tensor<70x120xi32>, tensor<70x120xi32>) {
  %zeros = arith.constant dense<0> : tensor<70x120xi32>
  %plain = linalg.matmul indexing_maps = [#lhs, #rhs, #out]
      {plan.schedule = #plan.tiled<tile = [64, 128, 128], waves = [2, 2, 1], depth = 16>}
      ins(%a, %bytes : tensor<70x2048xi8>, tensor<120x2048xi8>)
      outs(%zeros : tensor<70x120xi32>) -> tensor<70x120xi32>
  %widened = linalg.matmul indexing_maps = [#lhs, #rhs, #out]
      {plan.schedule = #plan.tiled<tile = [64, 128, 128], waves = [2, 2, 1], depth = 32>}
      ins(%a, %nibbles : tensor<70x2048xi8>, tensor<120x2048xi4>)
      outs(%zeros : tensor<70x120xi32>) -> tensor<70x120xi32>
  return %plain, %widened : tensor<70x120xi32>, tensor<70x120xi32>
}
