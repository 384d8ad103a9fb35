// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-fuse-contractions \
// RUN:   --qdq-explain --remarks-filter=qdq --verify-diagnostics=only-expected \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @float_activations(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @float_activations(
    %x: tensor<2x3xf32>, %q: tensor<3x2xi4>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<3x2xi4>, tensor<f32>) -> tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{left operand: it is not quantized}}
  %product = linalg.matmul ins(%x, %real : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @scale_along_the_sum(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @scale_along_the_sum(
    %q: tensor<2x2xi8>, %q2: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %s2 = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 0
      : (tensor<2x2xi8>, tensor<2xf32>) -> tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{right operand: its scale varies along dimension 0, which is summed over}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @scale_along_the_sum_after_a_reshape(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @scale_along_the_sum_after_a_reshape(
    %q: tensor<2x4xi8>, %q2: tensor<2x6xi8>) -> tensor<2x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x4xi8>, tensor<f32>) -> tensor<2x4xf32>
  %s2 = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 0
      : (tensor<2x6xi8>, tensor<2xf32>) -> tensor<2x6xf32>
  %collapsed = tensor.collapse_shape %real2 [[0, 1]]
      : tensor<2x6xf32> into tensor<12xf32>
  %expanded = tensor.expand_shape %collapsed [[0, 1]] output_shape [4, 3]
      : tensor<12xf32> into tensor<4x3xf32>
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  // expected-remark @below {{varies along dimension 0}}
  %product = linalg.matmul ins(%real, %expanded : tensor<2x4xf32>, tensor<4x3xf32>)
      outs(%init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %product : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @blocks_along_the_sum(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @blocks_along_the_sum(
    %q: tensor<2x4xi8>, %q2: tensor<4x2xi4>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x4xi8>, tensor<f32>) -> tensor<2x4xf32>
  %s2 = arith.constant dense<[[0.5, 0.25], [2.0, 4.0]]> : tensor<2x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 0 block_size 2
      : (tensor<4x2xi4>, tensor<2x2xf32>) -> tensor<4x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{varies along dimension 0}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x4xf32>, tensor<4x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @scale_along_a_window(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @scale_along_a_window(
    %q: tensor<4xi8>, %q2: tensor<3xi8>) -> tensor<2xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<4xi8>, tensor<4xf32>) -> tensor<4xf32>
  %s2 = arith.constant dense<0.5> : tensor<f32>
  %real2 = qdq.dequantize signed %q2 scale %s2
      : (tensor<3xi8>, tensor<f32>) -> tensor<3xf32>
  %init = arith.constant dense<0.0> : tensor<2xf32>
  // expected-remark @below {{left operand: its scale varies along dimension 0}}
  %conv = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i + k)>,
                       affine_map<(i, k) -> (k)>,
                       affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%real, %real2 : tensor<4xf32>, tensor<3xf32>) outs(%init : tensor<2xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %term = arith.mulf %u, %v : f32
    %next = arith.addf %out, %term : f32
    linalg.yield %next : f32
  } -> tensor<2xf32>
  return %conv : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @window_that_runs_backward(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @window_that_runs_backward(
    %q: tensor<4xi8>, %q2: tensor<3xi8>) -> tensor<2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<4xi8>, tensor<f32>) -> tensor<4xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<3xi8>, tensor<f32>) -> tensor<3xf32>
  %init = arith.constant dense<0.0> : tensor<2xf32>
  // expected-remark @below {{not read through a plain window}}
  %conv = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i - k + 2)>,
                       affine_map<(i, k) -> (k)>,
                       affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%real, %real2 : tensor<4xf32>, tensor<3xf32>) outs(%init : tensor<2xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %term = arith.mulf %u, %v : f32
    %next = arith.addf %out, %term : f32
    linalg.yield %next : f32
  } -> tensor<2xf32>
  return %conv : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @loop_sized_by_a_third_operand(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @loop_sized_by_a_third_operand(
    %q: tensor<4xi8>, %q2: tensor<4xi8>) -> tensor<2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<4xi8>, tensor<f32>) -> tensor<4xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<4xi8>, tensor<f32>) -> tensor<4xf32>
  %window = tensor.empty() : tensor<3xf32>
  %init = arith.constant dense<0.0> : tensor<2xf32>
  // expected-remark @below {{a third operand gives a loop its size}}
  %conv = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i + k)>,
                       affine_map<(i, k) -> (i + k)>,
                       affine_map<(i, k) -> (k)>,
                       affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%real, %real2, %window : tensor<4xf32>, tensor<4xf32>, tensor<3xf32>) outs(%init : tensor<2xf32>) {
  ^bb0(%u: f32, %v: f32, %w: f32, %out: f32):
    %term = arith.mulf %u, %v : f32
    %next = arith.addf %out, %term : f32
    linalg.yield %next : f32
  } -> tensor<2xf32>
  return %conv : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @padding_between_codes(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @padding_between_codes(
    %q: tensor<2x2xi8>, %q2: tensor<3x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %filler = arith.constant 0.3 : f32
  %padded = tensor.pad %real low[0, 1] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x2xf32> to tensor<2x3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<3x2xi8>, tensor<f32>) -> tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{no code stands for 0.3}}
  %product = linalg.matmul ins(%padded, %real2 : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @codes_of_32_bits(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @codes_of_32_bits(
    %q: tensor<2x2xi32>, %q2: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi32>, tensor<f32>) -> tensor<2x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{32-bit codes}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @integer_by_float_codes(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @integer_by_float_codes(
    %q: tensor<2x2xi8>, %q2: tensor<2x2xf8E4M3FN>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<2x2xf8E4M3FN>, tensor<f32>) -> tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{integer codes by float codes}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @float_codes_with_a_zero_point(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @float_codes_with_a_zero_point(
    %q: tensor<2x2xf8E4M3FN>, %q2: tensor<2x2xf8E4M3FN>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<1.0> : tensor<f8E4M3FN>
  %real = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<2x2xf8E4M3FN>, tensor<f32>, tensor<f8E4M3FN>) -> tensor<2x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<2x2xf8E4M3FN>, tensor<f32>) -> tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{float codes have a zero point}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @sum_that_may_overflow_i64(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @sum_that_may_overflow_i64(
    %q: tensor<2x?xi16>, %q2: tensor<?x2xi16>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x?xi16>, tensor<f32>) -> tensor<2x?xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<?x2xi16>, tensor<f32>) -> tensor<?x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{could overflow 64 bits}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x?xf32>, tensor<?x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @scales_whose_product_underflows(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @scales_whose_product_underflows(
    %q: tensor<2x2xi8>, %q2: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<1.0e-20> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{outside f32's normal range}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @scales_whose_product_overflows(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @scales_whose_product_overflows(
    %q: tensor<2x2xi8>, %q2: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<1.0e+20> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{outside f32's normal range}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @infinite_scale(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @infinite_scale(
    %q: tensor<2x2xi8>, %q2: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0x7F800000> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %s2 = arith.constant dense<0.5> : tensor<f32>
  %real2 = qdq.dequantize signed %q2 scale %s2
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{a scale is not finite}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @sum_in_f64(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.mulf
func.func @sum_in_f64(%q: tensor<2x2xi8>, %q2: tensor<2x2xi8>) -> tensor<2x2xf64> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %cast = arith.extf %real : tensor<2x2xf32> to tensor<2x2xf64>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %cast2 = arith.extf %real2 : tensor<2x2xf32> to tensor<2x2xf64>
  %init = arith.constant dense<0.0> : tensor<2x2xf64>
  // expected-remark @below {{wider than f32}}
  %product = linalg.matmul ins(%cast, %cast2 : tensor<2x2xf64>, tensor<2x2xf64>)
      outs(%init : tensor<2x2xf64>) -> tensor<2x2xf64>
  return %product : tensor<2x2xf64>
}

// -----

// CHECK-LABEL: func @sum_along_the_axis(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         linalg.generic {{.+}} ins(%[[REAL]]
func.func @sum_along_the_axis(%q: tensor<2x3xi8>) -> tensor<2xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  // expected-remark @below {{varies along dimension 1}}
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<2x3xi8>, tensor<3xf32>) -> tensor<2x3xf32>
  %init = arith.constant dense<0.0> : tensor<2xf32>
  %reduced = linalg.reduce { arith.addf } ins(%real : tensor<2x3xf32>)
      outs(%init : tensor<2xf32>) dimensions = [1]
  return %reduced : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @mean_of_a_norm(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         linalg.generic {{.+}} ins(%[[REAL]]
func.func @mean_of_a_norm(%q: tensor<2x6xi8>) -> tensor<2x6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{part of a softmax or a norm}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x6xi8>, tensor<f32>) -> tensor<2x6xf32>
  %init = arith.constant dense<0.0> : tensor<2xf32>
  %reduced = linalg.reduce { arith.addf } ins(%real : tensor<2x6xf32>)
      outs(%init : tensor<2xf32>) dimensions = [1]
  %empty = tensor.empty() : tensor<2x6xf32>
  %copies = linalg.broadcast ins(%reduced : tensor<2xf32>)
      outs(%empty : tensor<2x6xf32>) dimensions = [1]
  %result = arith.subf %real, %copies : tensor<2x6xf32>
  return %result : tensor<2x6xf32>
}

// -----

// CHECK-LABEL: func @blocks_of_an_unknown_size_across_the_sum(
// CHECK-NOT:     arith.addi
func.func @blocks_of_an_unknown_size_across_the_sum(
    %q: tensor<?x1xi8>, %s: tensor<?x1xf32>, %init: tensor<?xf32>) -> tensor<?xf32> {
  // expected-remark @below {{the size of dimension 0, which is not known}}
  %real = qdq.dequantize signed %q scale %s axis 0 block_size 4
      : (tensor<?x1xi8>, tensor<?x1xf32>) -> tensor<?x1xf32>
  %sums = linalg.reduce { arith.addf } ins(%real : tensor<?x1xf32>)
      outs(%init : tensor<?xf32>) dimensions = [1]
  return %sums : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @term_that_is_not_an_element(
// CHECK-NOT:     arith.addi
func.func @term_that_is_not_an_element(%q: tensor<4xi8>, %s: tensor<f32>)
    -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  // expected-remark @below {{computes in float}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<4xi8>, tensor<f32>) -> tensor<4xf32>
  %norm = linalg.reduce ins(%real : tensor<4xf32>) outs(%zero : tensor<f32>)
      dimensions = [0] (%x: f32, %sum: f32) {
    %magnitude = math.absf %x : f32
    %next = arith.addf %sum, %magnitude : f32
    linalg.yield %next : f32
  }
  return %norm : tensor<f32>
}

// -----

// CHECK-LABEL: func @multiplier_that_varies(
// CHECK-NOT:     qdq.contract
// CHECK:         return
func.func @multiplier_that_varies(
    %q: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %scaled = arith.mulf %real, %c : tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{left operand: it is not quantized}}
  %product = linalg.matmul ins(%scaled, %real : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @constant_divided_by_an_operand(
// CHECK-NOT:     qdq.contract
// CHECK:         return
func.func @constant_divided_by_an_operand(
    %q: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<3.0> : tensor<2x2xf32>
  %scaled = arith.divf %c, %real : tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{left operand: it is not quantized}}
  %product = linalg.matmul ins(%scaled, %real : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @division_by_zero(
// CHECK-NOT:     qdq.contract
// CHECK:         return
func.func @division_by_zero(
    %q: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<0.0> : tensor<2x2xf32>
  %scaled = arith.divf %real, %c : tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{multiplying a scale by inf leaves f32's normal range}}
  %product = linalg.matmul ins(%scaled, %real : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @multiple_of_a_scale_that_underflows(
// CHECK-NOT:     qdq.contract
// CHECK:         return
func.func @multiple_of_a_scale_that_underflows(
    %q: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<1.0e-10> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<1.0e-30> : tensor<2x2xf32>
  %scaled = arith.mulf %real, %c : tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{multiplying a scale by 1e-30 leaves f32's normal range}}
  %product = linalg.matmul ins(%scaled, %real : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @multiple_that_is_padded_with_one(
// CHECK-NOT:     qdq.contract
// CHECK:         return
func.func @multiple_that_is_padded_with_one(
    %q: tensor<2x2xi8>) -> tensor<3x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<3.0> : tensor<2x2xf32>
  %scaled = arith.mulf %real, %c : tensor<2x2xf32>
  %filler = arith.constant 1.0 : f32
  %padded = tensor.pad %scaled low[1, 0] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x2xf32> to tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<3x2xf32>
  // expected-remark @below {{multiplied by a constant before a max, a min or a padding}}
  %product = linalg.matmul ins(%padded, %real : tensor<3x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %product : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: func @relu_of_a_multiple(
// CHECK-NOT:     qdq.contract
// CHECK:         return
func.func @relu_of_a_multiple(
    %q: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<-3.0> : tensor<2x2xf32>
  %scaled = arith.mulf %real, %c : tensor<2x2xf32>
  %zero = arith.constant dense<0.0> : tensor<2x2xf32>
  %relu = arith.maximumf %scaled, %zero : tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{multiplied by a constant before a max, a min or a padding}}
  %product = linalg.matmul ins(%relu, %real : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @unequal_multiples_that_are_concatenated(
// CHECK-NOT:     qdq.contract
// CHECK:         return
func.func @unequal_multiples_that_are_concatenated(
    %q: tensor<2x2xi8>) -> tensor<4x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<3.0> : tensor<2x2xf32>
  %scaled = arith.mulf %real, %c : tensor<2x2xf32>
  %both = tensor.concat dim(0) %scaled, %real
      : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<4x2xf32>
  %init = arith.constant dense<0.0> : tensor<4x2xf32>
  // expected-remark @below {{the inputs are multiplied by different constants}}
  %product = linalg.matmul ins(%both, %real : tensor<4x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<4x2xf32>) -> tensor<4x2xf32>
  return %product : tensor<4x2xf32>
}
