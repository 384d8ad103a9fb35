// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-propagate \
// RUN:   --qdq-explain --remarks-filter=qdq --verify-diagnostics=only-expected \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @slice_takes_its_scales(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<4x3xi8>
// CHECK:         dense<[2.500000e-01, 4.000000e+00]>
// CHECK:         %[[MOVED:.+]] = tensor.extract_slice %[[Q]]
// CHECK:         qdq.dequantize signed %[[MOVED]] scale %{{[^ ]+}} axis 0 :
func.func @slice_takes_its_scales(%q: tensor<4x3xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<4x3xi8>, tensor<4xf32>) -> tensor<4x3xf32>
  %slice = tensor.extract_slice %real[1, 0] [2, 2] [2, 1]
      : tensor<4x3xf32> to tensor<2x2xf32>
  return %slice : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @slice_drops_the_axis(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<4x3xi8>
// CHECK:         dense<2.000000e+00>
// CHECK:         %[[MOVED:.+]] = tensor.extract_slice %[[Q]]
// CHECK:         qdq.dequantize signed %[[MOVED]] scale %{{[^ ]+}} :
func.func @slice_drops_the_axis(%q: tensor<4x3xi8>) -> tensor<3xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<4x3xi8>, tensor<4xf32>) -> tensor<4x3xf32>
  %slice = tensor.extract_slice %real[2, 0] [1, 3] [1, 1]
      : tensor<4x3xf32> to tensor<3xf32>
  return %slice : tensor<3xf32>
}

// -----

// CHECK-LABEL: func @split_keeps_aligned_blocks_and_cuts_others(
// CHECK:         block_size 4 : (tensor<7xi4>, tensor<2xf32>)
// CHECK:         block_size 2 : (tensor<6xi4>, tensor<3xf32>)
func.func @split_keeps_aligned_blocks_and_cuts_others(
    %q: tensor<16xi4>) -> (tensor<7xf32>, tensor<6xf32>) {
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  %real = qdq.dequantize signed %q scale %s axis 0 block_size 4
      : (tensor<16xi4>, tensor<4xf32>) -> tensor<16xf32>
  %slice = tensor.extract_slice %real[8] [7] [1] : tensor<16xf32> to tensor<7xf32>
  %slice2 = tensor.extract_slice %real[2] [6] [1] : tensor<16xf32> to tensor<6xf32>
  return %slice, %slice2 : tensor<7xf32>, tensor<6xf32>
}

// -----

// CHECK-LABEL: func @slice_cuts_blocks_of_an_unknown_size(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.extract_slice %[[REAL]]
func.func @slice_cuts_blocks_of_an_unknown_size(%q: tensor<?xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  // expected-remark @below {{depend on the size of dimension 0}}
  %real = qdq.dequantize signed %q scale %s axis 0 block_size 4
      : (tensor<?xi8>, tensor<4xf32>) -> tensor<?xf32>
  %slice = tensor.extract_slice %real[1] [6] [1] : tensor<?xf32> to tensor<6xf32>
  return %slice : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @pad_with_the_zero_point(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<3xi8>
// CHECK:         %[[CODE:.+]] = arith.constant -56 : i8
// CHECK:         tensor.pad %[[Q]]
// CHECK:         tensor.yield %[[CODE]]
// CHECK:         qdq.dequantize
func.func @pad_with_the_zero_point(%q: tensor<3xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<200> : tensor<i8>
  %real = qdq.dequantize unsigned %q scale %s zero_point %z
      : (tensor<3xi8>, tensor<f32>, tensor<i8>) -> tensor<3xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %real low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @pad_with_a_run_time_zero_point(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<3xi8>{{.*}}%[[Z:[^:]+]]: tensor<i8>
// CHECK:         %[[CODE:.+]] = tensor.extract %[[Z]][]
// CHECK:         tensor.pad %[[Q]]
// CHECK:         tensor.yield %[[CODE]]
// CHECK:         qdq.dequantize
func.func @pad_with_a_run_time_zero_point(
    %q: tensor<3xi8>, %s: tensor<f32>, %z: tensor<i8>) -> tensor<6xf32> {
  %real = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<3xi8>, tensor<f32>, tensor<i8>) -> tensor<3xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %real low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @pad_with_the_zero_point_of_each_channel(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x3xi8>
// CHECK:         dense<[3, 3, -7]>
// CHECK:         tensor.pad %[[Q]]
// CHECK:         arith.select
// CHECK:         qdq.dequantize {{.+}} axis 0 : (tensor<3x6xi8>
func.func @pad_with_the_zero_point_of_each_channel(
    %q: tensor<2x3xi8>) -> tensor<3x6xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %z = arith.constant dense<[3, -7]> : tensor<2xi8>
  %real = qdq.dequantize signed %q scale %s zero_point %z axis 0
      : (tensor<2x3xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<2x3xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %real low[1, 1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x3xf32> to tensor<3x6xf32>
  return %padded : tensor<3x6xf32>
}

// -----

// CHECK-LABEL: func @pad_with_a_value_on_the_grid(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<3xi8>
// CHECK:         %[[CODE:.+]] = arith.constant 13 : i8
// CHECK:         tensor.pad %[[Q]]
// CHECK:         tensor.yield %[[CODE]]
func.func @pad_with_a_value_on_the_grid(%q: tensor<3xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<10> : tensor<i8>
  %real = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<3xi8>, tensor<f32>, tensor<i8>) -> tensor<3xf32>
  %filler = arith.constant 1.5 : f32
  %padded = tensor.pad %real low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @pad_with_a_value_between_codes(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.pad %[[REAL]]
func.func @pad_with_a_value_between_codes(%q: tensor<3xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{no code stands for 0.3}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<3xi8>, tensor<f32>) -> tensor<3xf32>
  %filler = arith.constant 0.3 : f32
  %padded = tensor.pad %real low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @pad_with_a_value_beyond_the_codes(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.pad %[[REAL]]
func.func @pad_with_a_value_beyond_the_codes(%q: tensor<3xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{no code stands for 64}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<3xi8>, tensor<f32>) -> tensor<3xf32>
  %filler = arith.constant 64.0 : f32
  %padded = tensor.pad %real low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

// -----

// The zero point would stand for NaN.

// CHECK-LABEL: func @pad_with_an_infinite_scale(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.pad %[[REAL]]
func.func @pad_with_an_infinite_scale(%q: tensor<3xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<0x7F800000> : tensor<f32>
  // expected-remark @below {{a scale is not finite}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<3xi8>, tensor<f32>) -> tensor<3xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %real low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @pad_float_codes_with_zero(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<3xf8E4M3FN>
// CHECK:         tensor.pad %[[Q]]
// CHECK:         qdq.dequantize
func.func @pad_float_codes_with_zero(%q: tensor<3xf8E4M3FN>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<3xf8E4M3FN>, tensor<f32>) -> tensor<3xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %real low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @pad_float_codes_with_another_value(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.pad %[[REAL]]
func.func @pad_float_codes_with_another_value(
    %q: tensor<3xf8E4M3FN>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{is not known to have a code}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<3xf8E4M3FN>, tensor<f32>) -> tensor<3xf32>
  %filler = arith.constant 0.3 : f32
  %padded = tensor.pad %real low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<3xf32> to tensor<6xf32>
  return %padded : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @pad_an_axis_of_unknown_size(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.pad %[[REAL]]
func.func @pad_an_axis_of_unknown_size(%q: tensor<?xi8>) -> tensor<?xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  // expected-remark @below {{depend on the size of dimension 0}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<?xi8>, tensor<3xf32>) -> tensor<?xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %real low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<?xf32> to tensor<?xf32>
  return %padded : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @concat_of_equal_parameters(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<?x2xi8>{{.*}}%[[Q2:[^:]+]]: tensor<3x2xi8>
// CHECK:         %[[MOVED:.+]] = tensor.concat dim(0) %[[Q]], %[[Q2]]
// CHECK:         qdq.dequantize signed %[[MOVED]] scale %{{[^ ]+}} axis 1 :
func.func @concat_of_equal_parameters(
    %q: tensor<?x2xi8>, %q2: tensor<3x2xi8>) -> tensor<?x2xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<?x2xi8>, tensor<2xf32>) -> tensor<?x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s axis 1
      : (tensor<3x2xi8>, tensor<2xf32>) -> tensor<3x2xf32>
  %joined = tensor.concat dim(0) %real, %real2
      : (tensor<?x2xf32>, tensor<3x2xf32>) -> tensor<?x2xf32>
  return %joined : tensor<?x2xf32>
}

// -----

// CHECK-LABEL: func @concat_along_the_axis(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2xi8>{{.*}}%[[Q2:[^:]+]]: tensor<3xi8>
// CHECK-DAG:     dense<[5.000000e-01, 2.500000e-01, 5.000000e-01, 2.500000e-01, 2.000000e+00]>
// CHECK-DAG:     dense<[0, 0, 1, 2, 3]>
// CHECK:         %[[MOVED:.+]] = tensor.concat dim(0) %[[Q]], %[[Q2]]
// CHECK:         qdq.dequantize signed %[[MOVED]]
func.func @concat_along_the_axis(
    %q: tensor<2xi8>, %q2: tensor<3xi8>) -> tensor<5xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2xi8>, tensor<2xf32>) -> tensor<2xf32>
  %s2 = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %z = arith.constant dense<[1, 2, 3]> : tensor<3xi8>
  %real2 = qdq.dequantize signed %q2 scale %s2 zero_point %z axis 0
      : (tensor<3xi8>, tensor<3xf32>, tensor<3xi8>) -> tensor<3xf32>
  %joined = tensor.concat dim(0) %real, %real2
      : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  return %joined : tensor<5xf32>
}

// -----

// CHECK-LABEL: func @concat_of_different_scales(
// CHECK:         tensor.concat {{.+}}xf32>
func.func @concat_of_different_scales(
    %q: tensor<2xi8>, %q2: tensor<3xi8>) -> tensor<5xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{different scales or zero points}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %s2 = arith.constant dense<0.25> : tensor<f32>
  %real2 = qdq.dequantize signed %q2 scale %s2
      : (tensor<3xi8>, tensor<f32>) -> tensor<3xf32>
  %joined = tensor.concat dim(0) %real, %real2
      : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  return %joined : tensor<5xf32>
}

// -----

// CHECK-LABEL: func @concat_of_different_zero_points(
// CHECK:         tensor.concat {{.+}}xf32>
func.func @concat_of_different_zero_points(
    %q: tensor<2xi8>, %q2: tensor<3xi8>) -> tensor<5xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{different scales or zero points}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %z = arith.constant dense<1> : tensor<i8>
  %real2 = qdq.dequantize signed %q2 scale %s zero_point %z
      : (tensor<3xi8>, tensor<f32>, tensor<i8>) -> tensor<3xf32>
  %joined = tensor.concat dim(0) %real, %real2
      : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  return %joined : tensor<5xf32>
}

// -----

// CHECK-LABEL: func @concat_of_different_signedness(
// CHECK:         tensor.concat {{.+}}xf32>
func.func @concat_of_different_signedness(
    %q: tensor<2xi8>, %q2: tensor<3xi8>) -> tensor<5xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{quantized to different types}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %real2 = qdq.dequantize unsigned %q2 scale %s
      : (tensor<3xi8>, tensor<f32>) -> tensor<3xf32>
  %joined = tensor.concat dim(0) %real, %real2
      : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  return %joined : tensor<5xf32>
}

// -----

// CHECK-LABEL: func @concat_of_different_axes(
// CHECK:         tensor.concat {{.+}}xf32>
func.func @concat_of_different_axes(
    %q: tensor<2x2xi8>, %q2: tensor<2x2xi8>) -> tensor<4x2xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  // expected-remark @below {{vary along different axes}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x2xi8>, tensor<2xf32>) -> tensor<2x2xf32>
  %real2 = qdq.dequantize signed %q2 scale %s axis 1
      : (tensor<2x2xi8>, tensor<2xf32>) -> tensor<2x2xf32>
  %joined = tensor.concat dim(0) %real, %real2
      : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<4x2xf32>
  return %joined : tensor<4x2xf32>
}

// -----

// CHECK-LABEL: func @concat_with_floats(
// CHECK:         tensor.concat {{.+}}xf32>
func.func @concat_with_floats(
    %q: tensor<2xi8>, %x: tensor<3xf32>) -> tensor<5xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{it is not quantized}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %joined = tensor.concat dim(0) %real, %x
      : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  return %joined : tensor<5xf32>
}

// -----

// CHECK-LABEL: func @gather_takes_the_scale_of_each_row(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<4x5xi4>
// CHECK:         tensor.extract %[[Q]][
// CHECK:         qdq.dequantize {{.+}} axis 0 : (tensor<3x5xi4>, tensor<3xf32>)
func.func @gather_takes_the_scale_of_each_row(
    %q: tensor<4x5xi4>, %ids: tensor<3xi8>) -> tensor<3x5xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<4x5xi4>, tensor<4xf32>) -> tensor<4x5xf32>
  %empty = tensor.empty() : tensor<3x5xf32>
  %gathered = linalg.generic {
      indexing_maps = [affine_map<(b, d) -> (b)>,
                       affine_map<(b, d) -> (b, d)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<3xi8>) outs(%empty : tensor<3x5xf32>) {
  ^bb0(%u: i8, %out: f32):
    %wide = arith.index_castui %u : i8 to index
    %rows = arith.constant 4 : index
    %row = arith.remui %wide, %rows : index
    %column = linalg.index 1 : index
    %element = tensor.extract %real[%row, %column] : tensor<4x5xf32>
    linalg.yield %element : f32
  } -> tensor<3x5xf32>
  return %gathered : tensor<3x5xf32>
}

// -----

// CHECK-LABEL: func @gather_by_a_matrix_makes_blocks(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<4x5xi8>
// CHECK:         tensor.extract %[[Q]][
// CHECK:         axis 2 block_size 5 : (tensor<2x3x5xi8>, tensor<2x3x1xf32>)
func.func @gather_by_a_matrix_makes_blocks(
    %q: tensor<4x5xi8>, %ids: tensor<2x3xi8>) -> tensor<2x3x5xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<4x5xi8>, tensor<4xf32>) -> tensor<4x5xf32>
  %empty = tensor.empty() : tensor<2x3x5xf32>
  %gathered = linalg.generic {
      indexing_maps = [affine_map<(b, s, d) -> (b, s)>,
                       affine_map<(b, s, d) -> (b, s, d)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%ids : tensor<2x3xi8>) outs(%empty : tensor<2x3x5xf32>) {
  ^bb0(%u: i8, %out: f32):
    %wide = arith.index_castui %u : i8 to index
    %rows = arith.constant 4 : index
    %row = arith.remui %wide, %rows : index
    %column = linalg.index 2 : index
    %element = tensor.extract %real[%row, %column] : tensor<4x5xf32>
    linalg.yield %element : f32
  } -> tensor<2x3x5xf32>
  return %gathered : tensor<2x3x5xf32>
}

// -----

// CHECK-LABEL: func @gather_keeps_blocks_within_rows(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x7xi4>
// CHECK:         tensor.extract %[[Q]][
// CHECK:         axis 1 block_size 4 : (tensor<3x7xi4>, tensor<3x2xf32>)
func.func @gather_keeps_blocks_within_rows(
    %q: tensor<2x7xi4>, %ids: tensor<3xi8>) -> tensor<3x7xf32> {
  %s = arith.constant dense<[[0.5, 0.25], [2.0, 4.0]]> : tensor<2x2xf32>
  %real = qdq.dequantize signed %q scale %s axis 1 block_size 4
      : (tensor<2x7xi4>, tensor<2x2xf32>) -> tensor<2x7xf32>
  %empty = tensor.empty() : tensor<3x7xf32>
  %gathered = linalg.generic {
      indexing_maps = [affine_map<(b, d) -> (b)>,
                       affine_map<(b, d) -> (b, d)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<3xi8>) outs(%empty : tensor<3x7xf32>) {
  ^bb0(%u: i8, %out: f32):
    %wide = arith.index_castui %u : i8 to index
    %rows = arith.constant 2 : index
    %row = arith.remui %wide, %rows : index
    %column = linalg.index 1 : index
    %element = tensor.extract %real[%row, %column] : tensor<2x7xf32>
    linalg.yield %element : f32
  } -> tensor<3x7xf32>
  return %gathered : tensor<3x7xf32>
}

// -----

// CHECK-LABEL: func @gather_fills_with_the_zero_point(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<100x2xi8>
// CHECK:         %[[CODE:.+]] = arith.constant 9 : i8
// CHECK:         tensor.extract %[[Q]][
// CHECK:         arith.select %{{.+}}, %{{.+}}, %[[CODE]]
func.func @gather_fills_with_the_zero_point(
    %q: tensor<100x2xi8>, %ids: tensor<8xi8>) -> tensor<8x2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<9> : tensor<i8>
  %real = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<100x2xi8>, tensor<f32>, tensor<i8>) -> tensor<100x2xf32>
  %empty = tensor.empty() : tensor<8x2xf32>
  %gathered = linalg.generic {
      indexing_maps = [affine_map<(b, d) -> (b)>,
                       affine_map<(b, d) -> (b, d)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<8xi8>) outs(%empty : tensor<8x2xf32>) {
  ^bb0(%u: i8, %out: f32):
    %wide = arith.index_castui %u : i8 to index
    %rows = arith.constant 100 : index
    %row = arith.remui %wide, %rows : index
    %column = linalg.index 1 : index
    %element = tensor.extract %real[%row, %column] : tensor<100x2xf32>
    %filler = arith.constant 0.0 : f32
    %hit = arith.cmpi ult, %wide, %rows : index
    %chosen = arith.select %hit, %element, %filler : f32
    linalg.yield %chosen : f32
  } -> tensor<8x2xf32>
  return %gathered : tensor<8x2xf32>
}

// -----

// CHECK-LABEL: func @gather_fills_with_varying_zero_points(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.extract %[[REAL]]
func.func @gather_fills_with_varying_zero_points(
    %q: tensor<100x2xi8>, %ids: tensor<8xi8>) -> tensor<8x2xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %z = arith.constant dense<[1, 2]> : tensor<2xi8>
  // expected-remark @below {{zero has a different code in each channel}}
  %real = qdq.dequantize signed %q scale %s zero_point %z axis 1
      : (tensor<100x2xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<100x2xf32>
  %empty = tensor.empty() : tensor<8x2xf32>
  %gathered = linalg.generic {
      indexing_maps = [affine_map<(b, d) -> (b)>,
                       affine_map<(b, d) -> (b, d)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<8xi8>) outs(%empty : tensor<8x2xf32>) {
  ^bb0(%u: i8, %out: f32):
    %wide = arith.index_castui %u : i8 to index
    %rows = arith.constant 100 : index
    %row = arith.remui %wide, %rows : index
    %column = linalg.index 1 : index
    %element = tensor.extract %real[%row, %column] : tensor<100x2xf32>
    %filler = arith.constant 0.0 : f32
    %hit = arith.cmpi ult, %wide, %rows : index
    %chosen = arith.select %hit, %element, %filler : f32
    linalg.yield %chosen : f32
  } -> tensor<8x2xf32>
  return %gathered : tensor<8x2xf32>
}

// -----

// CHECK-LABEL: func @concat_cuts_blocks_of_an_unknown_size(
// CHECK-COUNT-2: qdq.dequantize
// CHECK:         tensor.concat
func.func @concat_cuts_blocks_of_an_unknown_size(
    %q: tensor<?xi8>, %s: tensor<?xf32>, %t: tensor<?xf32>) -> tensor<?xf32> {
  // expected-remark @below {{the size of dimension 0, which is not known}}
  %first = qdq.dequantize signed %q scale %s axis 0 block_size 4
      : (tensor<?xi8>, tensor<?xf32>) -> tensor<?xf32>
  // expected-remark @below {{the size of dimension 0, which is not known}}
  %second = qdq.dequantize signed %q scale %t axis 0 block_size 4
      : (tensor<?xi8>, tensor<?xf32>) -> tensor<?xf32>
  %joined = tensor.concat dim(0) %first, %second
      : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %joined : tensor<?xf32>
}
