// RUN: qdq-opt %s --split-input-file --verify-diagnostics --convert-quant-to-qdq \
// RUN:   | FileCheck %s --implicit-check-not=quant.

!q = !quant.uniform<u8:f32, 0.5:200>

// CHECK-LABEL: func @per_tensor(
// CHECK-SAME:    tensor<2x3xi8> {qdq.signedness = "unsigned"}) -> (tensor<6xi8> {qdq.signedness = "unsigned"})
// CHECK:         %[[FLAT:.+]] = tensor.collapse_shape
// CHECK:         %[[S:.+]] = arith.constant dense<5.000000e-01> : tensor<f32>
// CHECK:         %[[Z:.+]] = arith.constant dense<-56> : tensor<i8>
// CHECK:         qdq.dequantize unsigned %[[FLAT]] scale %[[S]] zero_point %[[Z]] :
// CHECK:         qdq.quantize unsigned
func.func @per_tensor(%q: tensor<2x3x!q>) -> tensor<6x!q> {
  %flat = tensor.collapse_shape %q [[0, 1]] : tensor<2x3x!q> into tensor<6x!q>
  %x = quant.dcast %flat : tensor<6x!q> to tensor<6xf32>
  %r = quant.qcast %x : tensor<6xf32> to tensor<6x!q>
  return %r : tensor<6x!q>
}

// -----

!q = !quant.uniform<i8<-127:127>:f16:1, {1.0, 2.0}>

// CHECK-LABEL: func @per_axis_with_narrow_range(
// CHECK:         %[[Q:.+]] = qdq.quantize signed %arg0 scale %{{[^ ]+}} axis 1 :
// CHECK:         %[[LOW:.+]] = arith.constant -127 : i8
// CHECK:         linalg.map ins(%[[Q]]
// CHECK:           arith.maxsi %{{.+}}, %[[LOW]]
func.func @per_axis_with_narrow_range(%x: tensor<?x2xf16>) -> tensor<?x2xi8> {
  %q = quant.qcast %x : tensor<?x2xf16> to tensor<?x2x!q>
  %codes = quant.scast %q : tensor<?x2x!q> to tensor<?x2xi8>
  return %codes : tensor<?x2xi8>
}

// -----

!q = !quant.uniform<i4:f32:{0:2, 1:3}, {{1.0:-1, 2.0}, {3.0, 4.0:5}}>

// CHECK-LABEL: func @blocks_on_two_axes(
// CHECK{LITERAL}: dense<[[1.000000e+00, 2.000000e+00], [1.000000e+00, 2.000000e+00], [3.000000e+00, 4.000000e+00], [3.000000e+00, 4.000000e+00]]>
// CHECK{LITERAL}: dense<[[-1, 0], [-1, 0], [0, 5], [0, 5]]>
// CHECK:          axis 1 block_size 3
func.func @blocks_on_two_axes(%q: tensor<4x6x!q>) -> tensor<4x6xf32> {
  %x = quant.dcast %q : tensor<4x6x!q> to tensor<4x6xf32>
  return %x : tensor<4x6xf32>
}

// -----

// CHECK-LABEL: func @scalar(
// CHECK:         tensor.from_elements %arg0 : tensor<i32>
// CHECK:         qdq.dequantize signed
// CHECK:         tensor.extract
func.func @scalar(%q: !quant.uniform<i32:f32, 0.25>) -> f32 {
  %x = quant.dcast %q : !quant.uniform<i32:f32, 0.25> to f32
  return %x : f32
}

// -----

func.func @unranked(%x: tensor<*xf32>) {
  // expected-error @+1 {{expected a ranked tensor, but got 'tensor<*xf32>'}}
  %q = quant.qcast %x : tensor<*xf32> to tensor<*x!quant.uniform<i8:f32, 1.0>>
  return
}

// -----

func.func @three_bits(%x: f32) {
  // expected-error @+1 {{expected storage of 2, 4, 8, 16 or 32 bits, but got 'i3'}}
  %q = quant.qcast %x : f32 to !quant.uniform<i3:f32, 1.0>
  return
}

// -----

func.func @quantize_to_i32(%x: f32) {
  // expected-error @+1 {{but got 'tensor<i32>'}}
  %q = quant.qcast %x : f32 to !quant.uniform<i32:f32, 1.0>
  return
}

// -----

func.func @expresses_f64(%x: f64) {
  // expected-error @+1 {{expected to express f32, f16 or bf16, but got 'f64'}}
  %q = quant.qcast %x : f64 to !quant.uniform<i8:f64, 1.0>
  return
}

// -----

func.func @zero_point_outside_storage(%x: f32) {
  // expected-error @+1 {{expected a zero point that i8 can hold, but got 200}}
  %q = quant.qcast %x : f32 to !quant.uniform<i8:f32, 1.0:200>
  return
}

// -----

func.func @dynamic_block(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{expected a static, non-zero size for each dimension that has no block size}}
  %q = quant.qcast %x : tensor<?x4xf32> to tensor<?x4x!quant.uniform<i8:f32:{1:2}, {{1.0, 2.0}}>>
  return
}

// -----

!q = !quant.uniform<i8:f32, 1.0>

func.func @computes_on_quantized_type(%q: tensor<4x!q>) {
  // expected-error @+1 {{expected a quant.dcast before computing on}}
  %r = tosa.abs %q : (tensor<4x!q>) -> tensor<4x!q>
  return
}

// -----

func.func @no_parameters(%x: f32) {
  // expected-error @+1 {{expected a uniform type with integer storage}}
  %q = quant.qcast %x : f32 to !quant.any<i8:f32>
  return
}
