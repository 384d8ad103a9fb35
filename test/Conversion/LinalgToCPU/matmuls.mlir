// REQUIRES: x86-64
// RUN: qdq-opt %s --split-input-file --qdq-to-cpu-plan=target=cpu:avx512vnni \
// RUN:   --convert-linalg-to-cpu=target=cpu:avx512vnni | FileCheck %s --check-prefixes=CHECK,VNNI
// RUN: qdq-opt %s --split-input-file --qdq-to-cpu-plan=target=cpu:avx2 \
// RUN:   --convert-linalg-to-cpu=target=cpu:avx2 | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: qdq-opt %s --split-input-file --qdq-to-cpu-plan="target=cpu:avx512vnni int8-activations" \
// RUN:   --convert-linalg-to-cpu=target=cpu:avx512vnni | FileCheck %s --check-prefix=INT8

// Every stage's output parses back.
// RUN: qdq-opt %s --split-input-file --qdq-to-cpu-plan=target=cpu:portable \
// RUN:   | qdq-opt --split-input-file --plan-to-host=target=cpu:portable \
// RUN:   | qdq-opt --split-input-file | FileCheck %s --check-prefix=LIBRARY
// LIBRARY-COUNT-3: llvm.mlir.global external constant @kernels("\7FELF

// VNNI-COUNT-24: "llvm.x86.avx512.vpdpbusd.512"
// VNNI-NOT:      vpdpbusd
// AVX2-NOT:      pmadd.ub.sw
// AVX2:          "llvm.x86.avx2.pmadd.wd"
// AVX2-NOT:      pmadd.ub.sw
// CHECK-LABEL: func @fuses_the_epilogue_into_a_register_tile(
// CHECK:         plan.launch @kernels "matmul_0"
// CHECK-NOT:     plan.launch
func.func @fuses_the_epilogue_into_a_register_tile(
    %a: tensor<96x64xi8>, %b: tensor<64x128xi8>) -> tensor<96x128xf32> {
  %zeros = arith.constant dense<0> : tensor<96x128xi32>
  %scale = arith.constant dense<0.5> : tensor<f32>
  %sums = qdq.contract unsigned %a, signed %b outs(%zeros)
      indexing_maps [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                     affine_map<(m, n, k) -> (m, n)>]
      : (tensor<96x64xi8>, tensor<64x128xi8>, tensor<96x128xi32>) -> tensor<96x128xi32>
  %y = qdq.dequantize signed %sums scale %scale
      : (tensor<96x128xi32>, tensor<f32>) -> tensor<96x128xf32>
  return %y : tensor<96x128xf32>
}

// -----

// VNNI:        "llvm.x86.avx512.permvar.sf.512"
// CHECK:       vector.fma
// CHECK-LABEL: func @unpacks_int4_in_registers(
// VNNI:          plan.weight packed {{.*}} : tensor<1x1x2x16x8xi4>
// AVX2:          plan.weight packed {{.*}} : tensor<1x1x2x8x8xi4>
// CHECK:         plan.launch
// CHECK-NOT:     plan.launch

// INT8-LABEL: func @fuses_the_epilogue_into_a_register_tile(
// INT8:         math.roundeven
// INT8:         vpdpbusd
// INT8-LABEL: func @unpacks_int4_in_registers(
func.func @unpacks_int4_in_registers(%x: tensor<1x16xf32>) -> tensor<1x2xf32> {
  %bytes = arith.constant dense<"0x0123456789ABCDEF1032547698BADCFE"> : tensor<16xi8>
  %scales = arith.constant dense<[[0.5, 0.25], [2.0, 3.0]]> : tensor<2x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2xf32>
  %codes = qdq.unpack %bytes : tensor<16xi8> -> tensor<16x2xi4>
  %w = qdq.dequantize signed %codes scale %scales axis 0 block_size 8
      : (tensor<16x2xi4>, tensor<2x2xf32>) -> tensor<16x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<1x16xf32>, tensor<16x2xf32>)
      outs(%zeros : tensor<1x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// -----

// The work items are three blocks of rows by two panels.
// VNNI-COUNT-6: vector.fma
// AVX2-COUNT-12: vector.fma
// CHECK-NOT:   vector.fma
// CHECK-LABEL: func @obeys_a_given_schedule(
// CHECK:         plan.launch @kernels "matmul_0" grid 6 block 1
func.func @obeys_a_given_schedule(%a: tensor<90x512xf32>, %b: tensor<512x64xf32>) -> tensor<90x64xf32> {
  %zeros = arith.constant dense<0.0> : tensor<90x64xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<90x512xf32>, tensor<512x64xf32>) outs(%zeros : tensor<90x64xf32>)
      attrs = {plan.schedule = #plan.blocked<tile = [3, 32], rows = 30, depth = 128>} {
  ^bb0(%x: f32, %w: f32, %sum: f32):
    %product = arith.mulf %x, %w : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<90x64xf32>
  return %y : tensor<90x64xf32>
}
