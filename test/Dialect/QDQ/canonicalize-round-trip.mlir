// RUN: qdq-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @cancels(
// CHECK-SAME:    %[[Q:[^:]+]]:
// CHECK-NEXT:    return %[[Q]]
func.func @cancels(%q: tensor<?xi8>) -> tensor<?xi8> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i8>
  %x = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<?xi8>, tensor<f32>, tensor<i8>) -> tensor<?xf32>
  %r = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<?xf32>, tensor<f32>, tensor<i8>) -> tensor<?xi8>
  return %r : tensor<?xi8>
}

// CHECK-LABEL: func @cancels_negative_scale(
// CHECK-SAME:    %[[Q:[^:]+]]:
// CHECK-NEXT:    return %[[Q]]
func.func @cancels_negative_scale(%q: tensor<4xi16>) -> tensor<4xi16> {
  %s = arith.constant dense<-0.1> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i16>
  %x = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<4xi16>, tensor<f32>, tensor<i16>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<4xf32>, tensor<f32>, tensor<i16>) -> tensor<4xi16>
  return %r : tensor<4xi16>
}

// CHECK-LABEL: func @cancels_blocks(
// CHECK-SAME:    %[[Q:[^:]+]]:
// CHECK-NEXT:    return %[[Q]]
func.func @cancels_blocks(%q: tensor<4xi4>) -> tensor<4xi4> {
  %s = arith.constant dense<[0.5, 3.0]> : tensor<2xbf16>
  %z = arith.constant dense<[1, -2]> : tensor<2xi4>
  %x = qdq.dequantize signed %q scale %s zero_point %z axis 0 block_size 3
      : (tensor<4xi4>, tensor<2xbf16>, tensor<2xi4>) -> tensor<4xbf16>
  %r = qdq.quantize signed %x scale %s zero_point %z axis 0 block_size 3
      : (tensor<4xbf16>, tensor<2xbf16>, tensor<2xi4>) -> tensor<4xi4>
  return %r : tensor<4xi4>
}

// CHECK-LABEL: func @cancels_absent_and_zero(
// CHECK-SAME:    %[[Q:[^:]+]]:
// CHECK-NEXT:    return %[[Q]]
func.func @cancels_absent_and_zero(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %w = arith.constant dense<0> : tensor<i8>
  %x = qdq.dequantize signed %q scale %s
      : (tensor<4xi8>, tensor<f32>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s zero_point %w
      : (tensor<4xf32>, tensor<f32>, tensor<i8>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @cancels_fp8(
// CHECK-SAME:    %[[Q:[^:]+]]:
// CHECK-NEXT:    return %[[Q]]
func.func @cancels_fp8(%q: tensor<4xf8E4M3FN>) -> tensor<4xf8E4M3FN> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %x = qdq.dequantize signed %q scale %s
      : (tensor<4xf8E4M3FN>, tensor<f32>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xf8E4M3FN>
  return %r : tensor<4xf8E4M3FN>
}

// No error bound covers i8 through bf16, but trying every code does.
// CHECK-LABEL: func @cancels_exact_products(
// CHECK-SAME:    %[[Q:[^:]+]]:
// CHECK-NEXT:    return %[[Q]]
func.func @cancels_exact_products(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<0.25> : tensor<bf16>
  %x = qdq.dequantize signed %q scale %s
      : (tensor<4xi8>, tensor<bf16>) -> tensor<4xbf16>
  %r = qdq.quantize signed %x scale %s
      : (tensor<4xbf16>, tensor<bf16>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @cancels_infinity_without_saturation(
// CHECK-SAME:    %[[Q:[^:]+]]:
// CHECK-NEXT:    return %[[Q]]
func.func @cancels_infinity_without_saturation(%q: tensor<4xf8E5M2>) -> tensor<4xf8E5M2> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %x = qdq.dequantize signed %q scale %s
      : (tensor<4xf8E5M2>, tensor<f32>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s saturate false
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xf8E5M2>
  return %r : tensor<4xf8E5M2>
}

// CHECK-LABEL: func @keeps_saturated_infinity(
// CHECK:         qdq.quantize
func.func @keeps_saturated_infinity(%q: tensor<4xf8E5M2>) -> tensor<4xf8E5M2> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %x = qdq.dequantize signed %q scale %s
      : (tensor<4xf8E5M2>, tensor<f32>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xf8E5M2>
  return %r : tensor<4xf8E5M2>
}

// 2049 is not an f16.
// CHECK-LABEL: func @keeps_i16_through_f16(
// CHECK:         qdq.quantize
func.func @keeps_i16_through_f16(%q: tensor<4xi16>) -> tensor<4xi16> {
  %s = arith.constant dense<1.0> : tensor<f16>
  %x = qdq.dequantize signed %q scale %s
      : (tensor<4xi16>, tensor<f16>) -> tensor<4xf16>
  %r = qdq.quantize signed %x scale %s
      : (tensor<4xf16>, tensor<f16>) -> tensor<4xi16>
  return %r : tensor<4xi16>
}

// CHECK-LABEL: func @keeps_u8_through_bf16(
// CHECK:         qdq.quantize
func.func @keeps_u8_through_bf16(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<0.7> : tensor<bf16>
  %x = qdq.dequantize unsigned %q scale %s
      : (tensor<4xi8>, tensor<bf16>) -> tensor<4xbf16>
  %r = qdq.quantize unsigned %x scale %s
      : (tensor<4xbf16>, tensor<bf16>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @keeps_overflow(
// CHECK:         qdq.quantize
func.func @keeps_overflow(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<1000.0> : tensor<f16>
  %z = arith.constant dense<3> : tensor<i8>
  %x = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<4xi8>, tensor<f16>, tensor<i8>) -> tensor<4xf16>
  %r = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<4xf16>, tensor<f16>, tensor<i8>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @keeps_underflow(
// CHECK:         qdq.quantize
func.func @keeps_underflow(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<1.0e-9> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i8>
  %x = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<4xi8>, tensor<f32>, tensor<i8>) -> tensor<4xf16>
  %r = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<4xf16>, tensor<f32>, tensor<i8>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @keeps_zero_scale(
// CHECK:         qdq.quantize
func.func @keeps_zero_scale(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<[1.0, 1.0, 0.0, 1.0]> : tensor<4xf32>
  %x = qdq.dequantize signed %q scale %s axis 0
      : (tensor<4xi8>, tensor<4xf32>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s axis 0
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @keeps_run_time_scale(
// CHECK:         qdq.quantize
func.func @keeps_run_time_scale(%q: tensor<4xi8>, %s: tensor<f32>) -> tensor<4xi8> {
  %z = arith.constant dense<3> : tensor<i8>
  %x = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<4xi8>, tensor<f32>, tensor<i8>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<4xf32>, tensor<f32>, tensor<i8>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @keeps_other_scale(
// CHECK:         qdq.quantize
func.func @keeps_other_scale(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %t = arith.constant dense<0.2> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i8>
  %x = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<4xi8>, tensor<f32>, tensor<i8>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %t zero_point %z
      : (tensor<4xf32>, tensor<f32>, tensor<i8>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @keeps_other_zero_point(
// CHECK:         qdq.quantize
func.func @keeps_other_zero_point(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i8>
  %w = arith.constant dense<4> : tensor<i8>
  %x = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<4xi8>, tensor<f32>, tensor<i8>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s zero_point %w
      : (tensor<4xf32>, tensor<f32>, tensor<i8>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @keeps_other_signedness(
// CHECK:         qdq.quantize
func.func @keeps_other_signedness(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i8>
  %x = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<4xi8>, tensor<f32>, tensor<i8>) -> tensor<4xf32>
  %r = qdq.quantize unsigned %x scale %s zero_point %z
      : (tensor<4xf32>, tensor<f32>, tensor<i8>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// CHECK-LABEL: func @keeps_other_storage(
// CHECK:         qdq.quantize
func.func @keeps_other_storage(%q: tensor<4xi8>) -> tensor<4xi4> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %x = qdq.dequantize signed %q scale %s
      : (tensor<4xi8>, tensor<f32>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xi4>
  return %r : tensor<4xi4>
}

// CHECK-LABEL: func @keeps_other_axis(
// CHECK:         qdq.quantize
func.func @keeps_other_axis(%q: tensor<2x2xi8>) -> tensor<2x2xi8> {
  %s = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %x = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x2xi8>, tensor<2xf32>) -> tensor<2x2xf32>
  %r = qdq.quantize signed %x scale %s axis 1
      : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xi8>
  return %r : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_other_block_size(
// CHECK:         qdq.quantize
func.func @keeps_other_block_size(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %x = qdq.dequantize signed %q scale %s axis 0 block_size 2
      : (tensor<4xi8>, tensor<2xf32>) -> tensor<4xf32>
  %r = qdq.quantize signed %x scale %s axis 0 block_size 3
      : (tensor<4xf32>, tensor<2xf32>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// A saturating quantize yields no infinity, so the second pair adds nothing.
// CHECK-LABEL: func @collapses_repeated_pair(
// CHECK:         %[[Q:.+]] = qdq.quantize
// CHECK-NEXT:    %[[Y:.+]] = qdq.dequantize signed %[[Q]]
// CHECK-NEXT:    return %[[Y]]
func.func @collapses_repeated_pair(%x: tensor<4xf32>) -> tensor<4xf32> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %0 = qdq.quantize signed %x scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xf8E5M2>
  %1 = qdq.dequantize signed %0 scale %s : (tensor<4xf8E5M2>, tensor<f32>) -> tensor<4xf32>
  %2 = qdq.quantize signed %1 scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xf8E5M2>
  %3 = qdq.dequantize signed %2 scale %s : (tensor<4xf8E5M2>, tensor<f32>) -> tensor<4xf32>
  return %3 : tensor<4xf32>
}

// Each of these scales would pass, but 65 of them are too many to try.

// CHECK-LABEL: func @too_many_scales_to_try(
// CHECK:         qdq.quantize
func.func @too_many_scales_to_try(%q: tensor<65xi16>) -> tensor<65xi16> {
  %empty = tensor.empty() : tensor<65xf32>
  %s = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%empty : tensor<65xf32>) {
  ^bb0(%unused: f32):
    %least = arith.constant 4096 : i32
    %index = linalg.index 0 : index
    %step = arith.index_cast %index : index to i32
    %bits = arith.addi %least, %step : i32
    %subnormal = arith.bitcast %bits : i32 to f32
    linalg.yield %subnormal : f32
  } -> tensor<65xf32>
  %x = qdq.dequantize signed %q scale %s axis 0 : (tensor<65xi16>, tensor<65xf32>) -> tensor<65xf32>
  %y = qdq.quantize signed %x scale %s axis 0 : (tensor<65xf32>, tensor<65xf32>) -> tensor<65xi16>
  return %y : tensor<65xi16>
}
