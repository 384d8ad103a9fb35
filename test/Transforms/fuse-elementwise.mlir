// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-fuse-elementwise \
// RUN:   --qdq-explain --remarks-filter=qdq --verify-diagnostics=only-expected \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @add_with_three_different_axes(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x2x2xi8>{{.*}}%[[Q2:[^:]+]]: tensor<2x2x2xi8>
// CHECK-NOT:     qdq.
// CHECK:         %[[Y:.+]] = linalg.generic {{.+}} ins(%[[Q]], %{{.+}}, %[[Q2]],
// CHECK-NOT:     linalg.generic
// CHECK-NOT:     qdq.
// CHECK:         return %[[Y]]
func.func @add_with_three_different_axes(
    %q: tensor<2x2x2xi8>, %q2: tensor<2x2x2xi8>) -> tensor<2x2x2xi8> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x2x2xi8>, tensor<2xf32>) -> tensor<2x2x2xf32>
  %s2 = arith.constant dense<[0.1, 0.2]> : tensor<2xf32>
  %z = arith.constant dense<[5, 6]> : tensor<2xi8>
  %real2 = qdq.dequantize unsigned %q2 scale %s2 zero_point %z axis 1
      : (tensor<2x2x2xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<2x2x2xf32>
  %result = arith.addf %real, %real2 : tensor<2x2x2xf32>
  %s3 = arith.constant dense<[0.7, 0.9]> : tensor<2xf32>
  %codes = qdq.quantize signed %result scale %s3 axis 2
      : (tensor<2x2x2xf32>, tensor<2xf32>) -> tensor<2x2x2xi8>
  return %codes : tensor<2x2x2xi8>
}

// -----

// CHECK-LABEL: func @subtract_a_vector_with_its_own_axis(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<?x2x3xi8>{{.*}}%[[Q2:[^:]+]]: tensor<3xi4>
// CHECK-NOT:     qdq.
// CHECK:         %[[Y:.+]] = linalg.generic {{.+}} ins(%[[Q]], %{{.+}}, %[[Q2]],
// CHECK-NOT:     linalg.generic
// CHECK-NOT:     qdq.
// CHECK:         return %[[Y]]
func.func @subtract_a_vector_with_its_own_axis(
    %q: tensor<?x2x3xi8>, %q2: tensor<3xi4>) -> tensor<?x2x3xi8> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<?x2x3xi8>, tensor<2xf32>) -> tensor<?x2x3xf32>
  %s2 = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 0
      : (tensor<3xi4>, tensor<3xf32>) -> tensor<3xf32>
  %c0 = arith.constant 0 : index
  %size = tensor.dim %real, %c0 : tensor<?x2x3xf32>
  %empty = tensor.empty(%size) : tensor<?x2x3xf32>
  %combined = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>,
                       affine_map<(i, j, k) -> (k)>,
                       affine_map<(i, j, k) -> (i, j, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%real, %real2 : tensor<?x2x3xf32>, tensor<3xf32>) outs(%empty : tensor<?x2x3xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %value = arith.subf %u, %v : f32
    linalg.yield %value : f32
  } -> tensor<?x2x3xf32>
  %s3 = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %combined scale %s3
      : (tensor<?x2x3xf32>, tensor<f32>) -> tensor<?x2x3xi8>
  return %codes : tensor<?x2x3xi8>
}

// -----

// CHECK-LABEL: func @multiply_by_rank_0(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x3xi8>{{.*}}%[[Q2:[^:]+]]: tensor<i8>
// CHECK-NOT:     qdq.
// CHECK:         %[[Y:.+]] = linalg.generic {{.+}} ins(%[[Q]], %{{.+}}, %[[Q2]] :
// CHECK-NOT:     linalg.generic
// CHECK-NOT:     qdq.
// CHECK:         return %[[Y]]
func.func @multiply_by_rank_0(
    %q: tensor<2x3xi8>, %q2: tensor<i8>) -> tensor<2x3xi8> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<2x3xi8>, tensor<3xf32>) -> tensor<2x3xf32>
  %s2 = arith.constant dense<0.01> : tensor<f32>
  %real2 = qdq.dequantize signed %q2 scale %s2
      : (tensor<i8>, tensor<f32>) -> tensor<f32>
  %empty = tensor.empty() : tensor<2x3xf32>
  %combined = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>,
                       affine_map<(i, j) -> ()>,
                       affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%real, %real2 : tensor<2x3xf32>, tensor<f32>) outs(%empty : tensor<2x3xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %value = arith.mulf %u, %v : f32
    linalg.yield %value : f32
  } -> tensor<2x3xf32>
  %s3 = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %combined scale %s3
      : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xi8>
  return %codes : tensor<2x3xi8>
}

// -----

// CHECK-LABEL: func @unit_dimension_that_is_the_axis(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x3xi8>{{.*}}%[[Q2:[^:]+]]: tensor<1x3xi8>
// CHECK-NOT:     qdq.
// CHECK:         %[[Y:.+]] = linalg.generic {{.+}} ins(%[[Q]], %[[Q2]],
// CHECK-NOT:     linalg.generic
// CHECK-NOT:     qdq.
// CHECK:         return %[[Y]]
func.func @unit_dimension_that_is_the_axis(
    %q: tensor<2x3xi8>, %s2: tensor<1xf32>, %q2: tensor<1x3xi8>)
    -> tensor<2x3xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x3xi8>, tensor<f32>) -> tensor<2x3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 0
      : (tensor<1x3xi8>, tensor<1xf32>) -> tensor<1x3xf32>
  %empty = tensor.empty() : tensor<2x3xf32>
  %combined = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>,
                       affine_map<(i, j) -> (0, j)>,
                       affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%real, %real2 : tensor<2x3xf32>, tensor<1x3xf32>) outs(%empty : tensor<2x3xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %value = arith.addf %u, %v : f32
    linalg.yield %value : f32
  } -> tensor<2x3xf32>
  %codes = qdq.quantize signed %combined scale %s
      : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xi8>
  return %codes : tensor<2x3xi8>
}

// -----

// CHECK-LABEL: func @value_used_twice_within_the_group(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<6xi8>
// CHECK-NOT:     qdq.
// CHECK:         %[[Y:.+]] = linalg.generic {{.+}} ins(%[[Q]] :
// CHECK-NOT:     linalg.generic
// CHECK-NOT:     qdq.
// CHECK:         return %[[Y]]
func.func @value_used_twice_within_the_group(%q: tensor<6xi8>) -> tensor<6xi8> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  %size = math.absf %real : tensor<6xf32>
  %root = math.sqrt %size : tensor<6xf32>
  %result = arith.mulf %size, %root : tensor<6xf32>
  %s2 = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %result scale %s2
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  return %codes : tensor<6xi8>
}

// -----

// CHECK-LABEL: func @requantize(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<6xi8>
// CHECK-NOT:     qdq.
// CHECK:         %[[Y:.+]] = linalg.generic {{.+}} ins(%[[Q]] :
// CHECK-NOT:     linalg.generic
// CHECK-NOT:     qdq.
// CHECK:         return %[[Y]]
func.func @requantize(%q: tensor<6xi8>) -> tensor<6xf8E4M3FN> {
  %s = arith.constant dense<0.1> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  %s2 = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %real scale %s2
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xf8E4M3FN>
  return %codes : tensor<6xf8E4M3FN>
}

// -----

// CHECK-LABEL: func @dequantize_with_another_use(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<6xi8>
// CHECK:         qdq.dequantize
// CHECK:         linalg.generic {{.+}} ins(%[[Q]] :
// CHECK-NOT:     qdq.quantize
func.func @dequantize_with_another_use(
    %q: tensor<6xi8>) -> (tensor<6xi8>, tensor<6xf32>) {
  %s = arith.constant dense<0.1> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  %result = math.absf %real : tensor<6xf32>
  %s2 = arith.constant dense<0.5> : tensor<f32>
  %codes = qdq.quantize signed %result scale %s2
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  return %codes, %real : tensor<6xi8>, tensor<6xf32>
}

// -----

// CHECK-LABEL: func @float_operand(
// CHECK:         qdq.dequantize
// CHECK:         qdq.quantize
func.func @float_operand(%q: tensor<6xi8>, %x: tensor<6xf32>) -> tensor<6xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  %result = arith.addf %real, %x : tensor<6xf32>
  // expected-remark @below {{computes in float}}
  %codes = qdq.quantize signed %result scale %s
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  return %codes : tensor<6xi8>
}

// -----

// CHECK-LABEL: func @float_result_with_another_use(
// CHECK:         qdq.dequantize
// CHECK:         qdq.quantize
func.func @float_result_with_another_use(
    %q: tensor<6xi8>) -> (tensor<6xi8>, tensor<6xf32>) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  %result = math.absf %real : tensor<6xf32>
  %codes = qdq.quantize signed %result scale %s
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  return %codes, %result : tensor<6xi8>, tensor<6xf32>
}

// -----

// CHECK-LABEL: func @blocked_operand(
// CHECK:         qdq.dequantize
// CHECK:         qdq.quantize
func.func @blocked_operand(%q: tensor<6xi8>) -> tensor<6xi8> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 0 block_size 3
      : (tensor<6xi8>, tensor<2xf32>) -> tensor<6xf32>
  %s2 = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{the dequantize before it are blocked}}
  %codes = qdq.quantize signed %real scale %s2
      : (tensor<6xf32>, tensor<f32>) -> tensor<6xi8>
  return %codes : tensor<6xi8>
}

// -----

// CHECK-LABEL: func @blocked_result(
// CHECK:         qdq.dequantize
// CHECK:         qdq.quantize
func.func @blocked_result(%q: tensor<6xi8>) -> tensor<6xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  %s2 = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  // expected-remark @below {{its parameters are blocked}}
  %codes = qdq.quantize signed %real scale %s2 axis 0 block_size 3
      : (tensor<6xf32>, tensor<2xf32>) -> tensor<6xi8>
  return %codes : tensor<6xi8>
}

// -----

// CHECK-LABEL: func @weights_only(
// CHECK:         qdq.dequantize
// CHECK:         qdq.quantize
func.func @weights_only() -> tensor<2x2xi8> {
  %w = arith.constant dense<[[1, -2], [3, 4]]> : tensor<2x2xi8>
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %w scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %result = math.absf %real : tensor<2x2xf32>
  // expected-remark @below {{at compile time}}
  %codes = qdq.quantize signed %result scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %codes : tensor<2x2xi8>
}

// -----

// CHECK-LABEL: func @bias_becomes_a_constant(
// CHECK:         dense<[1.500000e+00, -4.000000e+00]>
// CHECK-NOT:     qdq.
func.func @bias_becomes_a_constant() -> tensor<2xf32> {
  %b = arith.constant dense<[3, -8]> : tensor<2xi32>
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %b scale %s
      : (tensor<2xi32>, tensor<f32>) -> tensor<2xf32>
  return %real : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @broadcast_gain_becomes_a_constant(
// CHECK:         dense<[1.500000e+00, -4.000000e+00]>
// CHECK-NOT:     qdq.
func.func @broadcast_gain_becomes_a_constant(
    %x: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %gain = arith.constant dense<[3, -8]> : tensor<2xi8>
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %gain scale %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %empty = tensor.empty() : tensor<4x2xf32>
  %combined = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>,
                       affine_map<(i, j) -> (j)>,
                       affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %real : tensor<4x2xf32>, tensor<2xf32>) outs(%empty : tensor<4x2xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %value = arith.mulf %u, %v : f32
    linalg.yield %value : f32
  } -> tensor<4x2xf32>
  return %combined : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: func @vector_that_is_read_once_stays_narrow(
// CHECK:         qdq.dequantize
func.func @vector_that_is_read_once_stays_narrow(
    %x: tensor<2xf32>) -> tensor<2xf32> {
  %w = arith.constant dense<[3, -8]> : tensor<2xi4>
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{the weights stay quantized}}
  %real = qdq.dequantize signed %w scale %s
      : (tensor<2xi4>, tensor<f32>) -> tensor<2xf32>
  %result = arith.mulf %x, %real : tensor<2xf32>
  return %result : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @matrix_stays_narrow(
// CHECK:         qdq.dequantize
func.func @matrix_stays_narrow(%x: tensor<4x2x2xf32>) -> tensor<4x2x2xf32> {
  %w = arith.constant dense<[[1, -2], [3, 4]]> : tensor<2x2xi8>
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %w scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %empty = tensor.empty() : tensor<4x2x2xf32>
  %combined = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>,
                       affine_map<(i, j, k) -> (j, k)>,
                       affine_map<(i, j, k) -> (i, j, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %real : tensor<4x2x2xf32>, tensor<2x2xf32>) outs(%empty : tensor<4x2x2xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %value = arith.mulf %u, %v : f32
    linalg.yield %value : f32
  } -> tensor<4x2x2xf32>
  return %combined : tensor<4x2x2xf32>
}

// -----

// CHECK-LABEL: func @bias_given_at_run_time(
// CHECK:         qdq.dequantize
func.func @bias_given_at_run_time(%q: tensor<2xi32>) -> tensor<2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{the graph's output is a float}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2xi32>, tensor<f32>) -> tensor<2xf32>
  return %real : tensor<2xf32>
}
