// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-fuse-contractions \
// RUN:   --qdq-explain --remarks-filter=qdq --verify-diagnostics=only-expected \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @signed_by_signed(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x5xi8>{{.*}}%[[Q2:[^:]+]]: tensor<5x3xi8>
// CHECK:         dense<1.250000e-01>
// CHECK:         qdq.contract signed %[[Q]] zero_point %{{.+}}, signed %[[Q2]] zero_point
func.func @signed_by_signed(
    %q: tensor<2x5xi8>, %q2: tensor<5x3xi8>) -> tensor<2x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<-3> : tensor<i8>
  %real = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<2x5xi8>, tensor<f32>, tensor<i8>) -> tensor<2x5xf32>
  %s2 = arith.constant dense<0.25> : tensor<f32>
  %z2 = arith.constant dense<7> : tensor<i8>
  %real2 = qdq.dequantize signed %q2 scale %s2 zero_point %z2
      : (tensor<5x3xi8>, tensor<f32>, tensor<i8>) -> tensor<5x3xf32>
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  // expected-remark @below {{i8 x i8 -> i32}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x5xf32>, tensor<5x3xf32>)
      outs(%init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %product : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @signed_by_unsigned(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x5xi8>{{.*}}%[[Q2:[^:]+]]: tensor<5x3xi8>
// CHECK:         dense<1.250000e-01>
// CHECK:         qdq.contract signed %[[Q]] zero_point %{{.+}}, unsigned %[[Q2]] zero_point
func.func @signed_by_unsigned(
    %q: tensor<2x5xi8>, %q2: tensor<5x3xi8>) -> tensor<2x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<-3> : tensor<i8>
  %real = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<2x5xi8>, tensor<f32>, tensor<i8>) -> tensor<2x5xf32>
  %s2 = arith.constant dense<0.25> : tensor<f32>
  %z2 = arith.constant dense<7> : tensor<i8>
  %real2 = qdq.dequantize unsigned %q2 scale %s2 zero_point %z2
      : (tensor<5x3xi8>, tensor<f32>, tensor<i8>) -> tensor<5x3xf32>
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  // expected-remark @below {{i8 x u8 -> i32}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x5xf32>, tensor<5x3xf32>)
      outs(%init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %product : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @unsigned_by_signed(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x5xi8>{{.*}}%[[Q2:[^:]+]]: tensor<5x3xi8>
// CHECK:         dense<1.250000e-01>
// CHECK:         qdq.contract unsigned %[[Q]] zero_point %{{.+}}, signed %[[Q2]] zero_point
func.func @unsigned_by_signed(
    %q: tensor<2x5xi8>, %q2: tensor<5x3xi8>) -> tensor<2x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<200> : tensor<i8>
  %real = qdq.dequantize unsigned %q scale %s zero_point %z
      : (tensor<2x5xi8>, tensor<f32>, tensor<i8>) -> tensor<2x5xf32>
  %s2 = arith.constant dense<0.25> : tensor<f32>
  %z2 = arith.constant dense<7> : tensor<i8>
  %real2 = qdq.dequantize signed %q2 scale %s2 zero_point %z2
      : (tensor<5x3xi8>, tensor<f32>, tensor<i8>) -> tensor<5x3xf32>
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  // expected-remark @below {{u8 x i8 -> i32}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x5xf32>, tensor<5x3xf32>)
      outs(%init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %product : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @unsigned_by_unsigned(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x5xi8>{{.*}}%[[Q2:[^:]+]]: tensor<5x3xi8>
// CHECK:         dense<1.250000e-01>
// CHECK:         qdq.contract unsigned %[[Q]] zero_point %{{.+}}, unsigned %[[Q2]] zero_point
func.func @unsigned_by_unsigned(
    %q: tensor<2x5xi8>, %q2: tensor<5x3xi8>) -> tensor<2x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<200> : tensor<i8>
  %real = qdq.dequantize unsigned %q scale %s zero_point %z
      : (tensor<2x5xi8>, tensor<f32>, tensor<i8>) -> tensor<2x5xf32>
  %s2 = arith.constant dense<0.25> : tensor<f32>
  %z2 = arith.constant dense<7> : tensor<i8>
  %real2 = qdq.dequantize unsigned %q2 scale %s2 zero_point %z2
      : (tensor<5x3xi8>, tensor<f32>, tensor<i8>) -> tensor<5x3xf32>
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  // expected-remark @below {{u8 x u8 -> i32}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x5xf32>, tensor<5x3xf32>)
      outs(%init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %product : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @per_column_parameters(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<3x3xi8>{{.*}}%[[Q2:[^:]+]]: tensor<3x3xi4>
// CHECK:         dense<[2.500000e-01, 1.250000e-01, 1.000000e+00]>
// CHECK:         qdq.contract signed %[[Q]], signed %[[Q2]] zero_point %{{.+}} map
func.func @per_column_parameters(
    %q: tensor<3x3xi8>, %q2: tensor<3x3xi4>) -> tensor<3x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<3x3xi8>, tensor<f32>) -> tensor<3x3xf32>
  %s2 = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %z = arith.constant dense<[1, 2, 3]> : tensor<3xi4>
  %real2 = qdq.dequantize signed %q2 scale %s2 zero_point %z axis 1
      : (tensor<3x3xi4>, tensor<3xf32>, tensor<3xi4>) -> tensor<3x3xf32>
  %init = arith.constant dense<0.0> : tensor<3x3xf32>
  %product = linalg.matmul ins(%real, %real2 : tensor<3x3xf32>, tensor<3x3xf32>)
      outs(%init : tensor<3x3xf32>) -> tensor<3x3xf32>
  return %product : tensor<3x3xf32>
}

// -----

// Their product would be as large as the result.

// CHECK-LABEL: func @per_row_and_per_column_scales(
// CHECK:         qdq.contract
// CHECK:         ins({{.+}} : tensor<2x3xf32>, tensor<2xf32>, tensor<3xf32>)
func.func @per_row_and_per_column_scales(
    %q: tensor<2x2xi8>, %q2: tensor<2x3xi8>) -> tensor<2x3xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %z = arith.constant dense<[1, 2]> : tensor<2xi8>
  %real = qdq.dequantize signed %q scale %s zero_point %z axis 0
      : (tensor<2x2xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<2x2xf32>
  %s2 = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 1
      : (tensor<2x3xi8>, tensor<3xf32>) -> tensor<2x3xf32>
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  %product = linalg.matmul ins(%real, %real2 : tensor<2x2xf32>, tensor<2x3xf32>)
      outs(%init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %product : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @run_time_parameters(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<?x4xi8>{{.*}}%[[S:[^:]+]]: tensor<f32>{{.*}}%[[Z:[^:]+]]: tensor<i8>
// CHECK:         qdq.contract signed %[[Q]] zero_point %[[Z]],
// CHECK:         linalg.generic {{.+}} ins(%[[S]], %{{.+}} : tensor<f32>, tensor<3xf32>)
func.func @run_time_parameters(
    %q: tensor<?x4xi8>, %s: tensor<f32>, %z: tensor<i8>, %q2: tensor<4x3xi8>)
    -> tensor<?x3xf32> {
  %real = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<?x4xi8>, tensor<f32>, tensor<i8>) -> tensor<?x4xf32>
  %s2 = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 1
      : (tensor<4x3xi8>, tensor<3xf32>) -> tensor<4x3xf32>
  %start = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %size = tensor.dim %real, %c0 : tensor<?x4xf32>
  %empty = tensor.empty(%size) : tensor<?x3xf32>
  %init = linalg.fill ins(%start : f32) outs(%empty : tensor<?x3xf32>)
      -> tensor<?x3xf32>
  %product = linalg.matmul ins(%real, %real2 : tensor<?x4xf32>, tensor<4x3xf32>)
      outs(%init : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %product : tensor<?x3xf32>
}

// -----

// CHECK-LABEL: func @transposed_weights(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x3xi8>{{.*}}%[[Q2:[^:]+]]: tensor<3x3xi8>
// CHECK:         %[[W:.+]] = linalg.generic {{.+}} ins(%[[Q2]] :
// CHECK:         qdq.contract signed %[[Q]], signed %[[W]]
func.func @transposed_weights(
    %q: tensor<2x3xi8>, %q2: tensor<3x3xi8>) -> tensor<2x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x3xi8>, tensor<f32>) -> tensor<2x3xf32>
  %s2 = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 0
      : (tensor<3x3xi8>, tensor<3xf32>) -> tensor<3x3xf32>
  %empty = tensor.empty() : tensor<3x3xf32>
  %transposed = linalg.transpose ins(%real2 : tensor<3x3xf32>)
      outs(%empty : tensor<3x3xf32>) permutation = [1, 0]
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  %product = linalg.matmul ins(%real, %transposed : tensor<2x3xf32>, tensor<3x3xf32>)
      outs(%init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %product : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @weights_concatenated_from_different_scales(
// CHECK:         dense<[2.500000e-01, 2.500000e-01, 2.000000e+00]>
// CHECK:         qdq.contract
func.func @weights_concatenated_from_different_scales(
    %q: tensor<2x3xi8>, %q2: tensor<3x2xi8>, %q3: tensor<3x1xi8>)
    -> tensor<2x3xf32> {
  %s = arith.constant dense<1.0> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x3xi8>, tensor<f32>) -> tensor<2x3xf32>
  %s2 = arith.constant dense<0.25> : tensor<f32>
  %real2 = qdq.dequantize signed %q2 scale %s2
      : (tensor<3x2xi8>, tensor<f32>) -> tensor<3x2xf32>
  %s3 = arith.constant dense<2.0> : tensor<f32>
  %real3 = qdq.dequantize signed %q3 scale %s3
      : (tensor<3x1xi8>, tensor<f32>) -> tensor<3x1xf32>
  %joined = tensor.concat dim(1) %real2, %real3
      : (tensor<3x2xf32>, tensor<3x1xf32>) -> tensor<3x3xf32>
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  %product = linalg.matmul ins(%real, %joined : tensor<2x3xf32>, tensor<3x3xf32>)
      outs(%init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %product : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @one_block_along_the_sum(
// CHECK:         qdq.contract
func.func @one_block_along_the_sum(
    %q: tensor<2x3xi8>, %q2: tensor<3x2xi4>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x3xi8>, tensor<f32>) -> tensor<2x3xf32>
  %s2 = arith.constant dense<[[0.5, 0.25]]> : tensor<1x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 0 block_size 32
      : (tensor<3x2xi4>, tensor<1x2xf32>) -> tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  %product = linalg.matmul ins(%real, %real2 : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @blocks_across_the_sum(
// CHECK:         dense<[5.000000e-01, 5.000000e-01, 2.500000e-01]>
// CHECK:         qdq.contract
func.func @blocks_across_the_sum(
    %q: tensor<2x1xi8>, %q2: tensor<1x3xi4>) -> tensor<2x3xf32> {
  %s = arith.constant dense<1.0> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x1xi8>, tensor<f32>) -> tensor<2x1xf32>
  %s2 = arith.constant dense<[[0.5, 0.25]]> : tensor<1x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 1 block_size 2
      : (tensor<1x3xi4>, tensor<1x2xf32>) -> tensor<1x3xf32>
  %init = arith.constant dense<0.0> : tensor<2x3xf32>
  %product = linalg.matmul ins(%real, %real2 : tensor<2x1xf32>, tensor<1x3xf32>)
      outs(%init : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %product : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @relu_on_an_operand(
// CHECK:         arith.maxsi
// CHECK:         qdq.contract
func.func @relu_on_an_operand(
    %q: tensor<2x3xi8>, %q2: tensor<3x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<5> : tensor<i8>
  %real = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<2x3xi8>, tensor<f32>, tensor<i8>) -> tensor<2x3xf32>
  %bound = arith.constant dense<0.0> : tensor<2x3xf32>
  %result = arith.maximumf %real, %bound : tensor<2x3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<3x2xi8>, tensor<f32>) -> tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  %product = linalg.matmul ins(%result, %real2 : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @operands_cast_to_f16(
// CHECK:         qdq.contract
// CHECK:         arith.truncf
func.func @operands_cast_to_f16(
    %q: tensor<2x3xi8>, %q2: tensor<3x2xi8>) -> tensor<2x2xf16> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x3xi8>, tensor<f32>) -> tensor<2x3xf32>
  %cast = arith.truncf %real : tensor<2x3xf32> to tensor<2x3xf16>
  %s2 = arith.constant dense<0.5> : tensor<f16>
  %real2 = qdq.dequantize signed %q2 scale %s2
      : (tensor<3x2xi8>, tensor<f16>) -> tensor<3x2xf16>
  %init = arith.constant dense<0.0> : tensor<2x2xf16>
  %product = linalg.matmul ins(%cast, %real2 : tensor<2x3xf16>, tensor<3x2xf16>)
      outs(%init : tensor<2x2xf16>) -> tensor<2x2xf16>
  return %product : tensor<2x2xf16>
}

// -----

// CHECK-LABEL: func @operand_with_other_uses(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x3xi8>
// CHECK:         %[[REAL:.+]] = qdq.dequantize signed %[[Q]]
// CHECK:         qdq.contract signed %[[Q]],
// CHECK:         return %{{.+}}, %[[REAL]]
func.func @operand_with_other_uses(
    %q: tensor<2x3xi8>, %q2: tensor<3x2xi8>)
    -> (tensor<2x2xf32>, tensor<2x3xf32>) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x3xi8>, tensor<f32>) -> tensor<2x3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<3x2xi8>, tensor<f32>) -> tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  %product = linalg.matmul ins(%real, %real2 : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product, %real : tensor<2x2xf32>, tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @fp8(
// CHECK:         qdq.contract
func.func @fp8(
    %q: tensor<2x3xf8E4M3FN>, %q2: tensor<3x2xf8E4M3FNUZ>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x3xf8E4M3FN>, tensor<f32>) -> tensor<2x3xf32>
  %s2 = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 1
      : (tensor<3x2xf8E4M3FNUZ>, tensor<2xf32>) -> tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{f8E4M3FN x f8E4M3FNUZ -> f32}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// 65,535 * 128 * 256 is just below 2^31.

// CHECK-LABEL: func @longest_sum_that_fits_i32(
// CHECK:         qdq.contract
func.func @longest_sum_that_fits_i32(
    %q: tensor<1x256xi16>, %q2: tensor<256x1xi8>) -> tensor<1x1xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize unsigned %q scale %s
      : (tensor<1x256xi16>, tensor<f32>) -> tensor<1x256xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<256x1xi8>, tensor<f32>) -> tensor<256x1xf32>
  %init = arith.constant dense<0.0> : tensor<1x1xf32>
  // expected-remark @below {{u16 x i8 -> i32}}
  %product = linalg.matmul ins(%real, %real2 : tensor<1x256xf32>, tensor<256x1xf32>)
      outs(%init : tensor<1x1xf32>) -> tensor<1x1xf32>
  return %product : tensor<1x1xf32>
}

// -----

// CHECK-LABEL: func @sum_that_needs_i64(
// CHECK:         qdq.contract
func.func @sum_that_needs_i64(
    %q: tensor<1x257xi16>, %q2: tensor<257x1xi8>) -> tensor<1x1xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize unsigned %q scale %s
      : (tensor<1x257xi16>, tensor<f32>) -> tensor<1x257xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<257x1xi8>, tensor<f32>) -> tensor<257x1xf32>
  %init = arith.constant dense<0.0> : tensor<1x1xf32>
  // expected-remark @below {{u16 x i8 -> i64}}
  %product = linalg.matmul ins(%real, %real2 : tensor<1x257xf32>, tensor<257x1xf32>)
      outs(%init : tensor<1x1xf32>) -> tensor<1x1xf32>
  return %product : tensor<1x1xf32>
}

// -----

// CHECK-LABEL: func @zero_point_that_needs_i64(
// CHECK:         qdq.contract
func.func @zero_point_that_needs_i64(
    %q: tensor<1x256xi16>, %q2: tensor<256x1xi8>) -> tensor<1x1xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize unsigned %q scale %s
      : (tensor<1x256xi16>, tensor<f32>) -> tensor<1x256xf32>
  %z = arith.constant dense<1> : tensor<i8>
  %real2 = qdq.dequantize signed %q2 scale %s zero_point %z
      : (tensor<256x1xi8>, tensor<f32>, tensor<i8>) -> tensor<256x1xf32>
  %init = arith.constant dense<0.0> : tensor<1x1xf32>
  // expected-remark @below {{u16 x i8 -> i64}}
  %product = linalg.matmul ins(%real, %real2 : tensor<1x256xf32>, tensor<256x1xf32>)
      outs(%init : tensor<1x1xf32>) -> tensor<1x1xf32>
  return %product : tensor<1x1xf32>
}

// -----

// CHECK-LABEL: func @sum_of_unknown_length(
// CHECK:         qdq.contract
func.func @sum_of_unknown_length(
    %q: tensor<2x?xi8>, %q2: tensor<?x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x?xi8>, tensor<f32>) -> tensor<2x?xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<?x2xi8>, tensor<f32>) -> tensor<?x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{i8 x i8 -> i64}}
  %product = linalg.matmul ins(%real, %real2 : tensor<2x?xf32>, tensor<?x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @depthwise_with_per_channel_input(
// CHECK:         dense<[1.000000e+00, 7.500000e-01]>
// CHECK:         qdq.contract signed %{{.+}} zero_point %{{.+}} map
func.func @depthwise_with_per_channel_input(
    %q: tensor<2x4xi8>, %q2: tensor<2x3xi8>) -> tensor<2x4xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %z = arith.constant dense<[3, -7]> : tensor<2xi8>
  %real = qdq.dequantize signed %q scale %s zero_point %z axis 0
      : (tensor<2x4xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<2x4xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %real low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x4xf32> to tensor<2x6xf32>
  %s2 = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s2 axis 0
      : (tensor<2x3xi8>, tensor<2xf32>) -> tensor<2x3xf32>
  %init = arith.constant dense<0.0> : tensor<2x4xf32>
  %conv = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (c, k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %real2 : tensor<2x6xf32>, tensor<2x3xf32>) outs(%init : tensor<2x4xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %term = arith.mulf %u, %v : f32
    %next = arith.addf %out, %term : f32
    linalg.yield %next : f32
  } -> tensor<2x4xf32>
  return %conv : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: func @average_pooling(
// CHECK-NOT:     qdq.dequantize
// CHECK:         arith.subi
// CHECK:         arith.addi
// CHECK:         arith.sitofp
func.func @average_pooling(%q: tensor<2x6xi8>) -> tensor<2x6xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %z = arith.constant dense<[3, 4]> : tensor<2xi8>
  %real = qdq.dequantize unsigned %q scale %s zero_point %z axis 0
      : (tensor<2x6xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<2x6xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %real low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x6xf32> to tensor<2x8xf32>
  %window = tensor.empty() : tensor<3xf32>
  %init = arith.constant dense<0.0> : tensor<2x6xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %window : tensor<2x8xf32>, tensor<3xf32>) outs(%init : tensor<2x6xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.addf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x6xf32>
  return %pooled : tensor<2x6xf32>
}

// -----

// CHECK-LABEL: func @sum_of_float_codes(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x6xf8E4M3FN>
// CHECK-NOT:     qdq.dequantize
// CHECK:         linalg.generic {{.+}} ins(%[[Q]] :
// CHECK:         arith.addf
func.func @sum_of_float_codes(%q: tensor<2x6xf8E4M3FN>) -> tensor<2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x6xf8E4M3FN>, tensor<f32>) -> tensor<2x6xf32>
  %init = arith.constant dense<0.0> : tensor<2xf32>
  %reduced = linalg.reduce { arith.addf } ins(%real : tensor<2x6xf32>)
      outs(%init : tensor<2xf32>) dimensions = [1]
  return %reduced : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @epilogue_continues_before_a_collapse(
// CHECK:         qdq.contract
// CHECK:         math.absf
// CHECK:         tensor.collapse_shape
func.func @epilogue_continues_before_a_collapse(
    %q: tensor<2x3xi8>, %q2: tensor<3x2xi8>) -> tensor<4xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x3xi8>, tensor<f32>) -> tensor<2x3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<3x2xi8>, tensor<f32>) -> tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  %product = linalg.matmul ins(%real, %real2 : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %collapsed = tensor.collapse_shape %product [[0, 1]]
      : tensor<2x2xf32> into tensor<4xf32>
  %result = math.absf %collapsed : tensor<4xf32>
  return %result : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @collapse_with_another_use(
// CHECK:         qdq.contract
// CHECK:         tensor.collapse_shape
// CHECK:         math.absf
func.func @collapse_with_another_use(
    %q: tensor<2x3xi8>, %q2: tensor<3x2xi8>) -> (tensor<4xf32>, tensor<4xf32>) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x3xi8>, tensor<f32>) -> tensor<2x3xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<3x2xi8>, tensor<f32>) -> tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  %product = linalg.matmul ins(%real, %real2 : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %collapsed = tensor.collapse_shape %product [[0, 1]]
      : tensor<2x2xf32> into tensor<4xf32>
  %result = math.absf %collapsed : tensor<4xf32>
  return %result, %collapsed : tensor<4xf32>, tensor<4xf32>
}

// -----

// CHECK-LABEL: func @collapse_after_a_float_contraction(
// CHECK:         tensor.collapse_shape
// CHECK:         math.absf
func.func @collapse_after_a_float_contraction(
    %x: tensor<2x3xf32>, %q: tensor<3x2xi8>) -> tensor<4xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<3x2xi8>, tensor<f32>) -> tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  %product = linalg.matmul ins(%x, %real : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %collapsed = tensor.collapse_shape %product [[0, 1]]
      : tensor<2x2xf32> into tensor<4xf32>
  %result = math.absf %collapsed : tensor<4xf32>
  return %result : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @epilogue_continues_before_an_expansion(
// CHECK:         arith.addi
// CHECK:         math.absf
// CHECK:         tensor.expand_shape
func.func @epilogue_continues_before_an_expansion(%q: tensor<2x6xi8>)
    -> tensor<2x1xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x6xi8>, tensor<f32>) -> tensor<2x6xf32>
  %init = arith.constant dense<0.0> : tensor<2xf32>
  %sums = linalg.reduce { arith.addf } ins(%real : tensor<2x6xf32>)
      outs(%init : tensor<2xf32>) dimensions = [1]
  %expanded = tensor.expand_shape %sums [[0, 1]] output_shape [2, 1]
      : tensor<2xf32> into tensor<2x1xf32>
  %result = math.absf %expanded : tensor<2x1xf32>
  return %result : tensor<2x1xf32>
}

// -----

// CHECK-LABEL: func @expansion_where_two_epilogues_meet(
// CHECK:         tensor.expand_shape
// CHECK:         arith.subf
// CHECK-NOT:     tensor.expand_shape
func.func @expansion_where_two_epilogues_meet(
    %q: tensor<4x6xi8>, %q2: tensor<2x2x6xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<4x6xi8>, tensor<f32>) -> tensor<4x6xf32>
  %real2 = qdq.dequantize signed %q2 scale %s
      : (tensor<2x2x6xi8>, tensor<f32>) -> tensor<2x2x6xf32>
  %init = arith.constant dense<0.0> : tensor<4xf32>
  %init2 = arith.constant dense<0.0> : tensor<2x2xf32>
  %sums = linalg.reduce { arith.addf } ins(%real : tensor<4x6xf32>)
      outs(%init : tensor<4xf32>) dimensions = [1]
  %sums2 = linalg.reduce { arith.addf } ins(%real2 : tensor<2x2x6xf32>)
      outs(%init2 : tensor<2x2xf32>) dimensions = [2]
  %expanded = tensor.expand_shape %sums [[0, 1]] output_shape [2, 2]
      : tensor<4xf32> into tensor<2x2xf32>
  %result = arith.subf %expanded, %sums2 : tensor<2x2xf32>
  return %result : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @constant_times_an_operand(
// CHECK:         dense<-7.500000e-01>
// CHECK:         qdq.contract
func.func @constant_times_an_operand(
    %q: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<-3.0> : tensor<2x2xf32>
  %scaled = arith.mulf %c, %real : tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{i8 x i8 -> i32}}
  %product = linalg.matmul ins(%scaled, %real : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @operand_divided_by_a_constant(
// CHECK:         dense<3.125000e-02>
// CHECK:         qdq.contract
func.func @operand_divided_by_a_constant(
    %q: tensor<2x2xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<8.0> : tensor<2x2xf32>
  %scaled = arith.divf %real, %c : tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{i8 x i8 -> i32}}
  %product = linalg.matmul ins(%scaled, %real : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @multiple_that_is_padded_with_zero(
// CHECK:         dense<7.500000e-01>
// CHECK:         qdq.contract
func.func @multiple_that_is_padded_with_zero(
    %q: tensor<2x2xi8>) -> tensor<3x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<3.0> : tensor<2x2xf32>
  %scaled = arith.mulf %real, %c : tensor<2x2xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %scaled low[1, 0] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x2xf32> to tensor<3x2xf32>
  %init = arith.constant dense<0.0> : tensor<3x2xf32>
  // expected-remark @below {{i8 x i8 -> i32}}
  %product = linalg.matmul ins(%padded, %real : tensor<3x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %product : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: func @equal_multiples_that_are_concatenated(
// CHECK:         dense<7.500000e-01>
// CHECK:         qdq.contract
func.func @equal_multiples_that_are_concatenated(
    %q: tensor<2x2xi8>) -> tensor<4x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<3.0> : tensor<2x2xf32>
  %scaled = arith.mulf %real, %c : tensor<2x2xf32>
  %both = tensor.concat dim(0) %scaled, %scaled
      : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<4x2xf32>
  %init = arith.constant dense<0.0> : tensor<4x2xf32>
  // expected-remark @below {{i8 x i8 -> i32}}
  %product = linalg.matmul ins(%both, %real : tensor<4x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<4x2xf32>) -> tensor<4x2xf32>
  return %product : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: func @multiple_with_a_run_time_scale(
// CHECK:         %[[THREE:.+]] = arith.constant 3.0{{.*}} : f32
// CHECK:         qdq.contract
// CHECK:         arith.mulf %{{.+}}, %[[THREE]]
func.func @multiple_with_a_run_time_scale(
    %q: tensor<2x2xi8>, %s: tensor<f32>) -> tensor<2x2xf32> {
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %c = arith.constant dense<3.0> : tensor<2x2xf32>
  %scaled = arith.mulf %real, %c : tensor<2x2xf32>
  %init = arith.constant dense<0.0> : tensor<2x2xf32>
  // expected-remark @below {{i8 x i8 -> i32}}
  %product = linalg.matmul ins(%scaled, %real : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}
