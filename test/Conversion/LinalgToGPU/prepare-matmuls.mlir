// DEFINE: %{prepare} = qdq-opt %s --linalg-generalize-named-ops --plan-form-matmuls
// RUN: %{prepare} --plan-prepare-gpu-matmuls=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,MFMA
// RUN: %{prepare} --plan-prepare-gpu-matmuls=chip=gfx1100 | FileCheck %s --check-prefixes=CHECK,WMMA

// CHECK-LABEL: func @rebiases_for_a_signed_unit(
// MFMA:          arith.xori
// WMMA-NOT:      arith.xori
// CHECK:         plan.schedule = #plan.tiled
// MFMA-COUNT-2:    arith.extsi
// WMMA-COUNT-2:    arith.extui
func.func @rebiases_for_a_signed_unit(%a: tensor<32x64xi8>, %b: tensor<64x32xi8>)
    -> tensor<32x32xi32> {
  %zeros = arith.constant dense<0> : tensor<32x32xi32>
  %0 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %b : tensor<32x64xi8>, tensor<64x32xi8>)
      outs(%zeros : tensor<32x32xi32>) -> tensor<32x32xi32>
  return %0 : tensor<32x32xi32>
}

// CHECK-LABEL: func @splits_16_bits_into_bytes(
// CHECK-COUNT-2: ins({{.+}} : tensor<1x32x64xi8>, tensor<1x32x64xi8>) {{.+}} #plan.tiled
// CHECK:         arith.shli
func.func @splits_16_bits_into_bytes(%a: tensor<32x64xi16>, %b: tensor<64x32xi8>)
    -> tensor<32x32xi32> {
  %zeros = arith.constant dense<0> : tensor<32x32xi32>
  %0 = linalg.matmul ins(%a, %b : tensor<32x64xi16>, tensor<64x32xi8>)
      outs(%zeros : tensor<32x32xi32>) -> tensor<32x32xi32>
  return %0 : tensor<32x32xi32>
}

// CHECK-LABEL: func @packs_weights(
// CHECK:         plan.weight packed
// CHECK:         plan.schedule = #plan.tiled
func.func @packs_weights(%a: tensor<32x2xi8>) -> tensor<32x2xi32> {
  %b = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %zeros = arith.constant dense<0> : tensor<32x2xi32>
  %0 = linalg.matmul ins(%a, %b : tensor<32x2xi8>, tensor<2x2xi8>)
      outs(%zeros : tensor<32x2xi32>) -> tensor<32x2xi32>
  return %0 : tensor<32x2xi32>
}

// 32 tiles could not fill the chip, so the parts of K become a batch.
// CHECK-LABEL: func @splits_k(
// CHECK:         outs({{.+}} : tensor<{{[0-9]+}}x16x512xf32>) {{.+}} #plan.tiled
// CHECK:         "reduction"]} ins({{.+}} : tensor<1x{{[0-9]+}}x16x512xf32>)
func.func @splits_k(%a: tensor<16x32768xf16>, %b: tensor<32768x512xf16>) -> tensor<16x512xf32> {
  %zeros = arith.constant dense<0.0> : tensor<16x512xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<16x32768xf16>, tensor<32768x512xf16>)
      outs(%zeros : tensor<16x512xf32>) -> tensor<16x512xf32>
  return %0 : tensor<16x512xf32>
}

// CHECK-LABEL: func @leaves_f64_as_a_reduction(
// CHECK-NOT:     plan.schedule
func.func @leaves_f64_as_a_reduction(%a: tensor<32x32xf64>) -> tensor<32x32xf64> {
  %zeros = arith.constant dense<0.0> : tensor<32x32xf64>
  %0 = linalg.matmul ins(%a, %a : tensor<32x32xf64>, tensor<32x32xf64>)
      outs(%zeros : tensor<32x32xf64>) -> tensor<32x32xf64>
  return %0 : tensor<32x32xf64>
}
