// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-strip \
// RUN:   --remarks-filter=qdq --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @folded_relu_stays_as_a_clamp(
// CHECK-DAG:     %[[LOW:.+]] = arith.constant 0.000000e+00 : f32
// CHECK-DAG:     %[[HIGH:.+]] = arith.constant 1.275000e+02 : f32
// CHECK-NOT:     qdq.
// CHECK:         arith.maximumf %{{.+}}, %[[LOW]]
// CHECK:         arith.minimumf %{{.+}}, %[[HIGH]]
// CHECK-NOT:     qdq.
// CHECK:         return
func.func @folded_relu_stays_as_a_clamp(%x: tensor<?xf32>) -> tensor<?xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize unsigned %x scale %s
      : (tensor<?xf32>, tensor<f32>) -> tensor<?xi8>
  %real = qdq.dequantize unsigned %codes scale %s
      : (tensor<?xi8>, tensor<f32>) -> tensor<?xf32>
  return %real : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @negative_scale_swaps_the_ends(
// CHECK-DAG:     %[[LOW:.+]] = arith.constant -2.000000e+00 : f32
// CHECK-DAG:     %[[HIGH:.+]] = arith.constant 5.500000e+00 : f32
// CHECK-NOT:     qdq.
// CHECK:         arith.maximumf %{{.+}}, %[[LOW]]
// CHECK:         arith.minimumf %{{.+}}, %[[HIGH]]
// CHECK-NOT:     qdq.
// CHECK:         return
func.func @negative_scale_swaps_the_ends(%x: tensor<6xf32>) -> tensor<6xf32> {
  %s = arith.constant dense<-0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i4>
  %codes = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<6xf32>, tensor<f32>, tensor<i4>) -> tensor<6xi4>
  %real = qdq.dequantize signed %codes scale %s zero_point %z
      : (tensor<6xi4>, tensor<f32>, tensor<i4>) -> tensor<6xf32>
  return %real : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @each_channel_has_its_range(
// CHECK-DAG:     dense<[-4.000000e+00, -2.000000e+00]>
// CHECK-DAG:     dense<[3.500000e+00, 1.750000e+00]>
// CHECK-NOT:     qdq.
// CHECK:         return
func.func @each_channel_has_its_range(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %codes = qdq.quantize signed %x scale %s axis 0
      : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xi4>
  %real = qdq.dequantize signed %codes scale %s axis 0
      : (tensor<2x3xi4>, tensor<2xf32>) -> tensor<2x3xf32>
  return %real : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @each_block_has_its_range(
// CHECK-NOT:     qdq.
// CHECK:         arith.divui
// CHECK:         arith.maximumf
// CHECK-NOT:     qdq.
// CHECK:         return
func.func @each_block_has_its_range(%x: tensor<7xf32>) -> tensor<7xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %codes = qdq.quantize signed %x scale %s axis 0 block_size 4
      : (tensor<7xf32>, tensor<2xf32>) -> tensor<7xi4>
  %real = qdq.dequantize signed %codes scale %s axis 0 block_size 4
      : (tensor<7xi4>, tensor<2xf32>) -> tensor<7xf32>
  return %real : tensor<7xf32>
}

// -----

// CHECK-LABEL: func @run_time_range(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<6xf32>{{.*}}%[[S:[^:]+]]: tensor<f32>{{.*}}%[[Z:[^:]+]]: tensor<i8>
// CHECK-NOT:     qdq.
// CHECK:         linalg.generic {{.+}} ins(%[[S]], %[[Z]] :
// CHECK:         linalg.generic {{.+}} ins(%[[X]]
// CHECK-NOT:     qdq.
// CHECK:         return
func.func @run_time_range(
    %x: tensor<6xf32>, %s: tensor<f32>, %z: tensor<i8>) -> tensor<6xf32> {
  %codes = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<6xf32>, tensor<f32>, tensor<i8>) -> tensor<6xi8>
  %real = qdq.dequantize signed %codes scale %s zero_point %z
      : (tensor<6xi8>, tensor<f32>, tensor<i8>) -> tensor<6xf32>
  return %real : tensor<6xf32>
}

// -----

// The two scales are 0.1 as each type has it.

// CHECK-LABEL: func @f32_in_f16_out(
// CHECK-NOT:     qdq.
// CHECK:         arith.minimumf
// CHECK:         arith.truncf %{{.+}} : f32 to f16
// CHECK-NOT:     qdq.
// CHECK:         return
func.func @f32_in_f16_out(%x: tensor<6xf32>) -> tensor<6xf16> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %codes = qdq.quantize signed %x scale %s
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  %s2 = arith.constant dense<0.1> : tensor<f16>
  %real = qdq.dequantize signed %codes scale %s2
      : (tensor<6xi8>, tensor<f16>) -> tensor<6xf16>
  return %real : tensor<6xf16>
}

// -----

// CHECK-LABEL: func @f16_in_f32_out(
// CHECK-NOT:     qdq.
// CHECK:         arith.extf %{{.+}} : f16 to f32
// CHECK:         arith.maximumf
// CHECK-NOT:     qdq.
// CHECK:         return
func.func @f16_in_f32_out(%x: tensor<6xf16>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f16>
  %codes = qdq.quantize signed %x scale %s
      : (tensor<6xf16>, tensor<f16>) -> tensor<6xi8>
  %s2 = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %codes scale %s2
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  return %real : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @f16_in_bf16_out(
// CHECK:         arith.extf %{{.+}} : f16 to f32
// CHECK:         arith.truncf %{{.+}} : f32 to bf16
// CHECK-NOT:     qdq.
// CHECK:         return
func.func @f16_in_bf16_out(%x: tensor<6xf16>) -> tensor<6xbf16> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %x scale %s
      : (tensor<6xf16>, tensor<f32>) -> tensor<6xi8>
  %real = qdq.dequantize signed %codes scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xbf16>
  return %real : tensor<6xbf16>
}

// -----

// CHECK-LABEL: func @no_saturation_means_no_clamp(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<6xf32>
// CHECK-NEXT:    return %[[X]]
func.func @no_saturation_means_no_clamp(%x: tensor<6xf32>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %x scale %s saturate false
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xf8E5M2>
  %real = qdq.dequantize signed %codes scale %s
      : (tensor<6xf8E5M2>, tensor<f32>) -> tensor<6xf32>
  return %real : tensor<6xf32>
}

// -----

// A QOperator graph moves codes between its pairs.

// CHECK-LABEL: func @codes_that_were_pooled(
// CHECK-NOT:     qdq.
// CHECK:         tensor.pad
// CHECK:         "reduction"
// CHECK:         arith.minimumf
// CHECK-NOT:     qdq.
// CHECK:         return
func.func @codes_that_were_pooled(%x: tensor<2x6xf32>) -> tensor<2x6xf32> {
  %s = arith.constant dense<-0.5> : tensor<f32>
  %codes = qdq.quantize signed %x scale %s
      : (tensor<2x6xf32>, tensor<f32>) -> tensor<2x6xi8>
  %filler = arith.constant -128 : i8
  %padded = tensor.pad %codes low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : i8
  } : tensor<2x6xi8> to tensor<2x8xi8>
  %window = tensor.empty() : tensor<3xi8>
  %init = arith.constant dense<-128> : tensor<2x6xi8>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %window : tensor<2x8xi8>, tensor<3xi8>) outs(%init : tensor<2x6xi8>) {
  ^bb0(%u: i8, %v: i8, %out: i8):
    %next = arith.maxsi %out, %u : i8
    linalg.yield %next : i8
  } -> tensor<2x6xi8>
  %real = qdq.dequantize signed %pooled scale %s
      : (tensor<2x6xi8>, tensor<f32>) -> tensor<2x6xf32>
  return %real : tensor<2x6xf32>
}

// -----

// CHECK-LABEL: func @codes_pooled_with_another_signedness(
// CHECK:         qdq.dequantize
func.func @codes_pooled_with_another_signedness(
    %x: tensor<2x6xf32>) -> tensor<2x4xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %x scale %s
      : (tensor<2x6xf32>, tensor<f32>) -> tensor<2x6xi8>
  %window = tensor.empty() : tensor<3xi8>
  %init = arith.constant dense<0> : tensor<2x4xi8>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%codes, %window : tensor<2x6xi8>, tensor<3xi8>) outs(%init : tensor<2x4xi8>) {
  ^bb0(%u: i8, %v: i8, %out: i8):
    %next = arith.maxui %out, %u : i8
    linalg.yield %next : i8
  } -> tensor<2x4xi8>
  // expected-remark @below {{compared with another signedness}}
  %real = qdq.dequantize signed %pooled scale %s
      : (tensor<2x4xi8>, tensor<f32>) -> tensor<2x4xf32>
  return %real : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: func @codes_moved_under_varying_parameters(
// CHECK:         qdq.dequantize
func.func @codes_moved_under_varying_parameters(
    %x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %codes = qdq.quantize signed %x scale %s axis 0
      : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xi8>
  %empty = tensor.empty() : tensor<2x2xi8>
  %transposed = linalg.transpose ins(%codes : tensor<2x2xi8>)
      outs(%empty : tensor<2x2xi8>) permutation = [1, 0]
  // expected-remark @below {{the codes have moved}}
  %real = qdq.dequantize signed %transposed scale %s axis 0
      : (tensor<2x2xi8>, tensor<2xf32>) -> tensor<2x2xf32>
  return %real : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @different_scales_are_no_pair(
// CHECK:         qdq.dequantize
func.func @different_scales_are_no_pair(%x: tensor<6xf32>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %x scale %s
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  %s2 = arith.constant dense<0.25> : tensor<f32>
  // expected-remark @below {{other parameters}}
  %real = qdq.dequantize signed %codes scale %s2
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  return %real : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @different_zero_points_are_no_pair(
// CHECK:         qdq.dequantize
func.func @different_zero_points_are_no_pair(%x: tensor<6xf32>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %x scale %s
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  %z = arith.constant dense<1> : tensor<i8>
  // expected-remark @below {{other parameters}}
  %real = qdq.dequantize signed %codes scale %s zero_point %z
      : (tensor<6xi8>, tensor<f32>, tensor<i8>) -> tensor<6xf32>
  return %real : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @quantized_input_stays(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<6xi8>
// CHECK:         qdq.dequantize signed %[[Q]]
func.func @quantized_input_stays(%q: tensor<6xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{do not come from a quantize}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  return %real : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @quantized_output_stays(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<6xf32>
// CHECK:         %[[CODES:.+]] = qdq.quantize signed %[[X]]
// CHECK-NOT:     qdq.dequantize
// CHECK:         return %[[CODES]]
func.func @quantized_output_stays(
    %x: tensor<6xf32>) -> (tensor<6xi8>, tensor<6xf32>) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %x scale %s
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  %real = qdq.dequantize signed %codes scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  return %codes, %real : tensor<6xi8>, tensor<6xf32>
}

// -----

// CHECK-LABEL: func @weights_stay(
// CHECK:         qdq.dequantize
func.func @weights_stay() -> tensor<2xf32> {
  %w = arith.constant dense<[0.3, 1.1]> : tensor<2xf32>
  %s = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %w scale %s
      : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  %real = qdq.dequantize signed %codes scale %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  return %real : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @scale_that_is_cast_at_run_time(
// CHECK-NOT:     qdq.
func.func @scale_that_is_cast_at_run_time(%x: tensor<4xf32>, %half: tensor<f16>)
    -> tensor<4xf16> {
  %s = arith.extf %half : tensor<f16> to tensor<f32>
  %q = qdq.quantize signed %x scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  %y = qdq.dequantize signed %q scale %half
      : (tensor<4xi8>, tensor<f16>) -> tensor<4xf16>
  return %y : tensor<4xf16>
}

// -----

// CHECK-LABEL: func @unrelated_scales_of_two_types(
// CHECK:         qdq.dequantize
func.func @unrelated_scales_of_two_types(
    %x: tensor<4xf32>, %s: tensor<f32>, %half: tensor<f16>) -> tensor<4xf16> {
  %q = qdq.quantize signed %x scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  // expected-remark @below {{the quantize has other parameters}}
  %y = qdq.dequantize signed %q scale %half
      : (tensor<4xi8>, tensor<f16>) -> tensor<4xf16>
  return %y : tensor<4xf16>
}

// -----

// CHECK-LABEL: func @codes_pooled_under_a_scale_of_unknown_sign(
// CHECK:         qdq.dequantize
func.func @codes_pooled_under_a_scale_of_unknown_sign(
    %x: tensor<4xf32>, %s: tensor<f32>) -> tensor<f32> {
  %lowest = arith.constant dense<-128> : tensor<i8>
  %q = qdq.quantize signed %x scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  %greatest = linalg.reduce { arith.maxsi } ins(%q : tensor<4xi8>)
      outs(%lowest : tensor<i8>) dimensions = [0]
  // expected-remark @below {{the scale's sign is not known}}
  %y = qdq.dequantize signed %greatest scale %s : (tensor<i8>, tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}

// -----

// CHECK-LABEL: func @codes_joined_with_an_input(
// CHECK:         qdq.dequantize
func.func @codes_joined_with_an_input(
    %x: tensor<4xf32>, %given: tensor<2xi8>, %s: tensor<f32>) -> tensor<6xf32> {
  %q = qdq.quantize signed %x scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  %joined = tensor.concat dim(0) %q, %given : (tensor<4xi8>, tensor<2xi8>) -> tensor<6xi8>
  // expected-remark @below {{the codes do not come from a quantize}}
  %y = qdq.dequantize signed %joined scale %s : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  return %y : tensor<6xf32>
}
