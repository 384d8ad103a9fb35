// RUN: qdq-opt %s --split-input-file --qdq-strip=precision=f16 \
// RUN:   --remarks-filter=qdq --verify-diagnostics | FileCheck %s

// Values of up to 2^20 are stored divided by 32. The factor passes through the
// transposition, the matmul and the relu, and is undone before the tanh.

// CHECK-LABEL: func @undone_before_what_is_not_homogeneous(
// CHECK-DAG:     %[[DOWN:.+]] = arith.constant 3.125000e-02 : f32
// CHECK-DAG:     %[[UP:.+]] = arith.constant 3.200000e+01 : f32
// CHECK:         arith.mulf %{{.+}}, %[[DOWN]]
// CHECK-NEXT:    arith.truncf {{.+}} to f16
// CHECK:         ins(%{{.+}} : tensor<4x4xf16>) outs(%{{.+}} : tensor<4x4xf16>)
// CHECK:         "reduction"{{.+}} : tensor<4x4xf16>, tensor<4x4xf16>)
// CHECK-NOT:     arith.mulf %{{.+}}, %[[UP]] :
// CHECK:         arith.maximumf
// CHECK:         %[[REAL:.+]] = arith.mulf %{{.+}}, %[[UP]]
// CHECK-NEXT:    math.tanh %[[REAL]]
func.func @undone_before_what_is_not_homogeneous(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %s = arith.constant dense<32.0> : tensor<f32>
  %w = arith.constant dense<0.5> : tensor<4x4xf32>
  %zeros = arith.constant dense<0.0> : tensor<4x4xf32>
  %q = qdq.quantize signed %x scale %s : (tensor<4x4xf32>, tensor<f32>) -> tensor<4x4xi16>
  %a = qdq.dequantize signed %q scale %s : (tensor<4x4xi16>, tensor<f32>) -> tensor<4x4xf32>
  %t = linalg.transpose ins(%a : tensor<4x4xf32>) outs(%zeros : tensor<4x4xf32>)
      permutation = [1, 0]
  %b = linalg.matmul ins(%t, %w : tensor<4x4xf32>, tensor<4x4xf32>)
      outs(%zeros : tensor<4x4xf32>) -> tensor<4x4xf32>
  %c = arith.maximumf %b, %zeros : tensor<4x4xf32>
  %y = math.tanh %c : tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

// CHECK-LABEL: func @epsilon_is_scaled_with_the_squares(
// CHECK-DAG:     %[[EPSILON:.+]] = arith.constant 3.000000e+00 : f32
// CHECK:         arith.truncf {{.+}} to f16
// CHECK:         arith.addf %{{.+}}, %[[EPSILON]]
// CHECK-NOT:     arith.mulf
// CHECK:         return
func.func @epsilon_is_scaled_with_the_squares(%x: tensor<4xf32>) -> tensor<4xf32> {
  %s = arith.constant dense<32.0> : tensor<f32>
  %epsilon = arith.constant dense<3072.0> : tensor<4xf32>
  %q = qdq.quantize signed %x scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi16>
  %a = qdq.dequantize signed %q scale %s : (tensor<4xi16>, tensor<f32>) -> tensor<4xf32>
  %squares = arith.mulf %a, %a : tensor<4xf32>
  %padded = arith.addf %squares, %epsilon : tensor<4xf32>
  %norm = math.sqrt %padded : tensor<4xf32>
  %y = arith.divf %a, %norm : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @small_values_are_scaled_up(
// CHECK-DAG:     %[[UP:.+]] = arith.constant 1.07374182E+9 : f32
// CHECK:         arith.mulf %{{.+}}, %[[UP]]
// CHECK-NEXT:    arith.truncf {{.+}} to f16
func.func @small_values_are_scaled_up(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %s = arith.constant dense<1.0e-9> : tensor<f32>
  %q = qdq.quantize signed %x scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi16>
  %a = qdq.dequantize signed %q scale %s : (tensor<4xi16>, tensor<f32>) -> tensor<4xf32>
  %y = math.absf %a : tensor<4xf32>
  %z = arith.negf %a : tensor<4xf32>
  return %y, %z : tensor<4xf32>, tensor<4xf32>
}

// -----

// CHECK-LABEL: func @weights_take_the_factor_in_their_scale(
// CHECK-DAG:     %[[SCALE:.+]] = arith.constant dense<2.560000e+02> : tensor<f16>
// CHECK:         qdq.dequantize signed %{{.+}} scale %[[SCALE]] {{.+}} -> tensor<2x2xf16>
func.func @weights_take_the_factor_in_their_scale(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %s = arith.constant dense<1.0> : tensor<f32>
  %t = arith.constant dense<4096.0> : tensor<f32>
  %codes = arith.constant dense<[[1, -2], [127, 4]]> : tensor<2x2xi8>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %q = qdq.quantize signed %x scale %s : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi16>
  %a = qdq.dequantize signed %q scale %s : (tensor<2x2xi16>, tensor<f32>) -> tensor<2x2xf32>
  %w = qdq.dequantize signed %codes scale %t : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %y = linalg.matmul ins(%a, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @no_factor_suits_every_channel(
// CHECK-NOT:     f16
// CHECK:         return
func.func @no_factor_suits_every_channel(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %s = arith.constant dense<[1.0e-6, 1.0e6]> : tensor<2xf32>
  %q = qdq.quantize signed %x scale %s axis 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi16>
  // expected-remark @below {{would make the others underflow (up to 3.2768e+10)}}
  %a = qdq.dequantize signed %q scale %s axis 0 : (tensor<2xi16>, tensor<2xf32>) -> tensor<2xf32>
  %y = math.absf %a : tensor<2xf32>
  %z = arith.negf %a : tensor<2xf32>
  return %y, %z : tensor<2xf32>, tensor<2xf32>
}

// -----

// CHECK-LABEL: func @quotient_has_no_bound(
// CHECK-NOT:     f16
// CHECK:         return
func.func @quotient_has_no_bound(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %s = arith.constant dense<1.0> : tensor<f32>
  %ones = arith.constant dense<1.0> : tensor<2xf32>
  %q = qdq.quantize signed %x scale %s : (tensor<2xf32>, tensor<f32>) -> tensor<2xi16>
  %a = qdq.dequantize signed %q scale %s : (tensor<2xi16>, tensor<f32>) -> tensor<2xf32>
  // expected-remark @below {{no bound on its values is known}}
  %b = arith.divf %ones, %a : tensor<2xf32>
  %y = math.absf %b : tensor<2xf32>
  %z = arith.negf %b : tensor<2xf32>
  return %y, %z : tensor<2xf32>, tensor<2xf32>
}

// -----

// CHECK-LABEL: func @float_input_is_only_cast(
// CHECK-NOT:     arith.mulf
// CHECK:         "reduction"{{.+}} : tensor<?x2xf16>, tensor<2x2xf16>)
func.func @float_input_is_only_cast(%x: tensor<?x2xf32>, %w: tensor<2x2xf32>, %bias: tensor<?x2xf32>)
    -> tensor<?x2xf32> {
  %y = linalg.matmul ins(%x, %w : tensor<?x2xf32>, tensor<2x2xf32>)
      outs(%bias : tensor<?x2xf32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}

// -----

// CHECK-LABEL: func @positions_keep_their_digits(
// CHECK-NOT:     f16
// CHECK:         return
func.func @positions_keep_their_digits(%positions: tensor<8x1xi64>) -> tensor<8x2xf32> {
  %rates = arith.constant dense<[[1.0, 0.01]]> : tensor<1x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<8x2xf32>
  %p = arith.sitofp %positions : tensor<8x1xi64> to tensor<8x1xf32>
  %angles = linalg.matmul ins(%p, %rates : tensor<8x1xf32>, tensor<1x2xf32>)
      outs(%zeros : tensor<8x2xf32>) -> tensor<8x2xf32>
  %y = math.sin %angles : tensor<8x2xf32>
  return %y : tensor<8x2xf32>
}

// -----

// The product of five outliers lies far above the products that occur.

// CHECK-LABEL: func @peaks_of_factors_rarely_meet(
// CHECK:         arith.truncf
// CHECK-NOT:     arith.truncf
// CHECK:         return
func.func @peaks_of_factors_rarely_meet(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %s = arith.constant dense<1.0> : tensor<f32>
  %q = qdq.quantize signed %x scale %s : (tensor<2xf32>, tensor<f32>) -> tensor<2xi16>
  %a = qdq.dequantize signed %q scale %s : (tensor<2xi16>, tensor<f32>) -> tensor<2xf32>
  %b = arith.mulf %a, %a : tensor<2xf32>
  %c = arith.mulf %b, %a : tensor<2xf32>
  %d = arith.mulf %c, %a : tensor<2xf32>
  // expected-remark @below {{would make the others underflow}}
  %e = arith.mulf %d, %a : tensor<2xf32>
  %y = math.absf %e : tensor<2xf32>
  %z = arith.negf %e : tensor<2xf32>
  return %y, %z : tensor<2xf32>, tensor<2xf32>
}

// -----

// CHECK-LABEL: func @attention_takes_the_factors_in_its_scale(
// CHECK-DAG:     %[[UP:.+]] = arith.constant 3.200000e+01 : f32
// CHECK:         qdq.attention {{.+}} scale 5.120000e+02
// CHECK-SAME:      -> tensor<1x1x4x8xf16>
// CHECK:         arith.mulf %{{.+}}, %[[UP]]
func.func @attention_takes_the_factors_in_its_scale(%x: tensor<1x1x4x8xf32>)
    -> tensor<1x1x4x8xf32> {
  %s = arith.constant dense<32.0> : tensor<f32>
  %q = qdq.quantize signed %x scale %s : (tensor<1x1x4x8xf32>, tensor<f32>) -> tensor<1x1x4x8xi16>
  %a = qdq.dequantize signed %q scale %s
      : (tensor<1x1x4x8xi16>, tensor<f32>) -> tensor<1x1x4x8xf32>
  %init = tensor.empty() : tensor<1x1x4x8xf32>
  %y = qdq.attention %a, %a, %a scale 0.5 outs(%init)
      : (tensor<1x1x4x8xf32>, tensor<1x1x4x8xf32>, tensor<1x1x4x8xf32>, tensor<1x1x4x8xf32>)
      -> tensor<1x1x4x8xf32>
  return %y : tensor<1x1x4x8xf32>
}
