// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-propagate \
// RUN:   --qdq-explain --remarks-filter=qdq --verify-diagnostics=only-expected \
// RUN:   | FileCheck %s

// On a cube the wrong axis would fit too.

// CHECK-LABEL: func @transpose_moves_the_axis(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x2x2xi8>
// CHECK:         %[[MOVED:.+]] = linalg.generic {{.+}} ins(%[[Q]] :
// CHECK:         qdq.dequantize signed %[[MOVED]] scale %{{[^ ]+}} axis 2 :
func.func @transpose_moves_the_axis(%q: tensor<2x2x2xi8>) -> tensor<2x2x2xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x2x2xi8>, tensor<2xf32>) -> tensor<2x2x2xf32>
  %empty = tensor.empty() : tensor<2x2x2xf32>
  %transposed = linalg.transpose ins(%real : tensor<2x2x2xf32>)
      outs(%empty : tensor<2x2x2xf32>) permutation = [1, 2, 0]
  return %transposed : tensor<2x2x2xf32>
}

// -----

// CHECK-LABEL: func @transpose_moves_blocks(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x7xi4>
// CHECK:         dense<{{\[}}[5.000000e-01, 2.000000e+00], [2.500000e-01, 4.000000e+00]]>
// CHECK:         %[[MOVED:.+]] = linalg.generic {{.+}} ins(%[[Q]] :
// CHECK:         qdq.dequantize signed %[[MOVED]] scale %{{[^ ]+}} axis 0 block_size 4 :
func.func @transpose_moves_blocks(%q: tensor<2x7xi4>) -> tensor<7x2xf32> {
  %s = arith.constant dense<[[0.5, 0.25], [2.0, 4.0]]> : tensor<2x2xf32>
  %real = qdq.dequantize signed %q scale %s axis 1 block_size 4
      : (tensor<2x7xi4>, tensor<2x2xf32>) -> tensor<2x7xf32>
  %empty = tensor.empty() : tensor<7x2xf32>
  %transposed = linalg.transpose ins(%real : tensor<2x7xf32>)
      outs(%empty : tensor<7x2xf32>) permutation = [1, 0]
  return %transposed : tensor<7x2xf32>
}

// -----

// CHECK-LABEL: func @transpose_moves_run_time_parameters(
// CHECK-SAME:    %[[S:[^:]+]]: tensor<?x2xf32>{{.*}}%[[Z:[^:]+]]: tensor<?x2xi8>
// CHECK-DAG:     %[[ST:.+]] = linalg.generic {{.+}} ins(%[[S]] :
// CHECK-DAG:     %[[ZT:.+]] = linalg.generic {{.+}} ins(%[[Z]] :
// CHECK:         scale %[[ST]] zero_point %[[ZT]] axis 0 block_size 3 :
func.func @transpose_moves_run_time_parameters(
    %q: tensor<?x6xi8>, %s: tensor<?x2xf32>, %z: tensor<?x2xi8>)
    -> tensor<6x?xf32> {
  %real = qdq.dequantize signed %q scale %s zero_point %z axis 1 block_size 3
      : (tensor<?x6xi8>, tensor<?x2xf32>, tensor<?x2xi8>) -> tensor<?x6xf32>
  %c0 = arith.constant 0 : index
  %size = tensor.dim %real, %c0 : tensor<?x6xf32>
  %empty = tensor.empty(%size) : tensor<6x?xf32>
  %transposed = linalg.transpose ins(%real : tensor<?x6xf32>)
      outs(%empty : tensor<6x?xf32>) permutation = [1, 0]
  return %transposed : tensor<6x?xf32>
}

// -----

// CHECK-LABEL: func @broadcast_moves_the_axis(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<3xi8>
// CHECK:         %[[MOVED:.+]] = linalg.generic {{.+}} ins(%[[Q]] :
// CHECK:         qdq.dequantize signed %[[MOVED]] scale %{{[^ ]+}} axis 1 :
func.func @broadcast_moves_the_axis(%q: tensor<3xi8>) -> tensor<3x3x3xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<3xi8>, tensor<3xf32>) -> tensor<3xf32>
  %empty = tensor.empty() : tensor<3x3x3xf32>
  %copies = linalg.broadcast ins(%real : tensor<3xf32>)
      outs(%empty : tensor<3x3x3xf32>) dimensions = [0, 2]
  return %copies : tensor<3x3x3xf32>
}

// -----

// CHECK-LABEL: func @reversal_reverses_the_scales(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<3xi8>
// CHECK:         dense<[2.000000e+00, 2.500000e-01, 5.000000e-01]>
// CHECK:         %[[MOVED:.+]] = linalg.generic {{.+}} ins(%[[Q]] :
// CHECK:         qdq.dequantize signed %[[MOVED]] scale %{{[^ ]+}} axis 0 :
func.func @reversal_reverses_the_scales(%q: tensor<3xi8>) -> tensor<3xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<3xi8>, tensor<3xf32>) -> tensor<3xf32>
  %empty = tensor.empty() : tensor<3xf32>
  %reversed = linalg.generic {
      indexing_maps = [affine_map<(i) -> (2 - i)>,
                       affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%real : tensor<3xf32>) outs(%empty : tensor<3xf32>) {
  ^bb0(%u: f32, %out: f32):
    linalg.yield %u : f32
  } -> tensor<3xf32>
  return %reversed : tensor<3xf32>
}

// -----

// CHECK-LABEL: func @windows_mix_the_axis(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         linalg.generic {{.+}} ins(%[[REAL]]
func.func @windows_mix_the_axis(%q: tensor<3xi8>) -> tensor<2x2xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  // expected-remark @below {{vary along dimension 0, which has no counterpart}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<3xi8>, tensor<3xf32>) -> tensor<3xf32>
  %empty = tensor.empty() : tensor<2x2xf32>
  %windows = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i + j)>,
                       affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%real : tensor<3xf32>) outs(%empty : tensor<2x2xf32>) {
  ^bb0(%u: f32, %out: f32):
    linalg.yield %u : f32
  } -> tensor<2x2xf32>
  return %windows : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @unit_dimensions_move_the_axis(
// CHECK:         qdq.dequantize {{.+}} axis 1 : (tensor<1x3x2xi8>, tensor<3xf32>)
// CHECK-NEXT:    return
func.func @unit_dimensions_move_the_axis(%q: tensor<3x2xi8>) -> tensor<1x3x2xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<3x2xi8>, tensor<3xf32>) -> tensor<3x2xf32>
  %expanded = tensor.expand_shape %real [[0, 1, 2], [3]] output_shape [1, 1, 3, 2]
      : tensor<3x2xf32> into tensor<1x1x3x2xf32>
  %collapsed = tensor.collapse_shape %expanded [[0, 1], [2], [3]]
      : tensor<1x1x3x2xf32> into tensor<1x3x2xf32>
  return %collapsed : tensor<1x3x2xf32>
}

// -----

// CHECK-LABEL: func @flattening_makes_blocks(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x6xi8>
// CHECK:         %[[MOVED:.+]] = tensor.collapse_shape %[[Q]]
// CHECK:         qdq.dequantize signed %[[MOVED]] scale %{{[^ ]+}} axis 0 block_size 6 :
func.func @flattening_makes_blocks(%q: tensor<2x6xi8>) -> tensor<12xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x6xi8>, tensor<2xf32>) -> tensor<2x6xf32>
  %collapsed = tensor.collapse_shape %real [[0, 1]]
      : tensor<2x6xf32> into tensor<12xf32>
  return %collapsed : tensor<12xf32>
}

// -----

// CHECK-LABEL: func @flattening_repeats_inner_scales(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x2xi8>
// CHECK:         dense<[5.000000e-01, 2.500000e-01, 5.000000e-01, 2.500000e-01]>
// CHECK:         %[[MOVED:.+]] = tensor.collapse_shape %[[Q]]
// CHECK:         qdq.dequantize signed %[[MOVED]] scale %{{[^ ]+}} axis 0 :
func.func @flattening_repeats_inner_scales(%q: tensor<2x2xi8>) -> tensor<4xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<2x2xi8>, tensor<2xf32>) -> tensor<2x2xf32>
  %collapsed = tensor.collapse_shape %real [[0, 1]]
      : tensor<2x2xf32> into tensor<4xf32>
  return %collapsed : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @flattening_cuts_ragged_blocks(
// CHECK:         dense<[5.000000e-01, 5.000000e-01, 2.500000e-01, 2.000000e+00, 2.000000e+00, 4.000000e+00]>
// CHECK:         qdq.dequantize {{.+}} axis 0 : (tensor<6xi8>
func.func @flattening_cuts_ragged_blocks(%q: tensor<2x3xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<[[0.5, 0.25], [2.0, 4.0]]> : tensor<2x2xf32>
  %real = qdq.dequantize signed %q scale %s axis 1 block_size 2
      : (tensor<2x3xi8>, tensor<2x2xf32>) -> tensor<2x3xf32>
  %collapsed = tensor.collapse_shape %real [[0, 1]]
      : tensor<2x3xf32> into tensor<6xf32>
  return %collapsed : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @reshape_spreads_a_row_over_two(
// CHECK:         dense<[5.000000e-01, 5.000000e-01, 2.500000e-01, 2.500000e-01]>
// CHECK:         qdq.dequantize {{.+}} axis 0 : (tensor<4x3xi8>
func.func @reshape_spreads_a_row_over_two(%q: tensor<2x6xi8>) -> tensor<4x3xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x6xi8>, tensor<2xf32>) -> tensor<2x6xf32>
  %collapsed = tensor.collapse_shape %real [[0, 1]]
      : tensor<2x6xf32> into tensor<12xf32>
  %expanded = tensor.expand_shape %collapsed [[0, 1]] output_shape [4, 3]
      : tensor<12xf32> into tensor<4x3xf32>
  return %expanded : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: func @reshape_spares_an_axis_that_it_does_not_mix(
// CHECK:         qdq.dequantize {{.+}} axis 2 : (tensor<4x3x3xi8>, tensor<3xf32>)
func.func @reshape_spares_an_axis_that_it_does_not_mix(
    %q: tensor<2x6x3xi8>) -> tensor<4x3x3xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real = qdq.dequantize signed %q scale %s axis 2
      : (tensor<2x6x3xi8>, tensor<3xf32>) -> tensor<2x6x3xf32>
  %collapsed = tensor.collapse_shape %real [[0, 1, 2]]
      : tensor<2x6x3xf32> into tensor<36xf32>
  %expanded = tensor.expand_shape %collapsed [[0, 1, 2]] output_shape [4, 3, 3]
      : tensor<36xf32> into tensor<4x3x3xf32>
  return %expanded : tensor<4x3x3xf32>
}

// -----

// CHECK-LABEL: func @splitting_the_axis_makes_blocks(
// CHECK:         qdq.dequantize {{.+}} axis 2 block_size 5 : (tensor<2x2x5xi8>, tensor<2x2x1xf32>)
func.func @splitting_the_axis_makes_blocks(
    %q: tensor<4x5xi8>) -> tensor<2x2x5xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<4x5xi8>, tensor<4xf32>) -> tensor<4x5xf32>
  %expanded = tensor.expand_shape %real [[0, 1], [2]] output_shape [2, 2, 5]
      : tensor<4x5xf32> into tensor<2x2x5xf32>
  return %expanded : tensor<2x2x5xf32>
}

// -----

// CHECK-LABEL: func @splitting_at_blocks_makes_an_axis(
// CHECK:         qdq.dequantize {{.+}} axis 0 : (tensor<2x4xi8>, tensor<2xf32>)
func.func @splitting_at_blocks_makes_an_axis(%q: tensor<8xi8>) -> tensor<2x4xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 0 block_size 4
      : (tensor<8xi8>, tensor<2xf32>) -> tensor<8xf32>
  %expanded = tensor.expand_shape %real [[0, 1]] output_shape [2, 4]
      : tensor<8xf32> into tensor<2x4xf32>
  return %expanded : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: func @reshape_beside_an_unknown_size(
// CHECK:         qdq.dequantize {{.+}} axis 1 : (tensor<?x6xi8>, tensor<6xf32>)
func.func @reshape_beside_an_unknown_size(%q: tensor<?x2x3xi8>) -> tensor<?x6xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<?x2x3xi8>, tensor<2xf32>) -> tensor<?x2x3xf32>
  %collapsed = tensor.collapse_shape %real [[0], [1, 2]]
      : tensor<?x2x3xf32> into tensor<?x6xf32>
  return %collapsed : tensor<?x6xf32>
}

// -----

// CHECK-LABEL: func @reshape_repeats_by_an_unknown_size(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.collapse_shape %[[REAL]]
func.func @reshape_repeats_by_an_unknown_size(%q: tensor<?x2xi8>) -> tensor<?xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  // expected-remark @below {{depend on the size of dimension 0}}
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<?x2xi8>, tensor<2xf32>) -> tensor<?x2xf32>
  %collapsed = tensor.collapse_shape %real [[0, 1]]
      : tensor<?x2xf32> into tensor<?xf32>
  return %collapsed : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @reshape_makes_blocks_of_unknown_size(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.collapse_shape %[[REAL]]
func.func @reshape_makes_blocks_of_unknown_size(
    %q: tensor<2x?xi8>) -> tensor<?xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  // expected-remark @below {{depend on the size of dimension 1}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x?xi8>, tensor<2xf32>) -> tensor<2x?xf32>
  %collapsed = tensor.collapse_shape %real [[0, 1]]
      : tensor<2x?xf32> into tensor<?xf32>
  return %collapsed : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @reshape_needs_too_many_scales(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.collapse_shape %[[REAL]]
func.func @reshape_needs_too_many_scales(
    %q: tensor<1024x2xi8>) -> tensor<2048xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  // expected-remark @below {{it would take 2048 scales for 2048 elements}}
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<1024x2xi8>, tensor<2xf32>) -> tensor<1024x2xf32>
  %collapsed = tensor.collapse_shape %real [[0, 1]]
      : tensor<1024x2xf32> into tensor<2048xf32>
  return %collapsed : tensor<2048xf32>
}

// -----

// CHECK-LABEL: func @reshape_of_no_elements(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.collapse_shape %[[REAL]]
func.func @reshape_of_no_elements(%q: tensor<2x0xi8>) -> tensor<0xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  // expected-remark @below {{the tensor is empty}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x0xi8>, tensor<2xf32>) -> tensor<2x0xf32>
  %collapsed = tensor.collapse_shape %real [[0, 1]]
      : tensor<2x0xf32> into tensor<0xf32>
  return %collapsed : tensor<0xf32>
}

// -----

// CHECK-LABEL: func @pair_that_meets_vanishes(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x3xi8>
// CHECK-NOT:     qdq.
// CHECK:         %[[MOVED:.+]] = linalg.generic {{.+}} ins(%[[Q]] :
// CHECK-NOT:     qdq.
// CHECK:         return %[[MOVED]]
func.func @pair_that_meets_vanishes(%q: tensor<2x3xi8>) -> tensor<3x2xi8> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<2x3xi8>, tensor<3xf32>) -> tensor<2x3xf32>
  %empty = tensor.empty() : tensor<3x2xf32>
  %transposed = linalg.transpose ins(%real : tensor<2x3xf32>)
      outs(%empty : tensor<3x2xf32>) permutation = [1, 0]
  %codes = qdq.quantize signed %transposed scale %s axis 0
      : (tensor<3x2xf32>, tensor<3xf32>) -> tensor<3x2xi8>
  return %codes : tensor<3x2xi8>
}

// -----

// CHECK-LABEL: func @reversal_of_an_unknown_size(
// CHECK:         qdq.dequantize
// CHECK:         linalg.generic
func.func @reversal_of_an_unknown_size(
    %q: tensor<?xi8>, %s: tensor<?xf32>, %out: tensor<?xf32>) -> tensor<?xf32> {
  // expected-remark @below {{the size of dimension 0, which is not known}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<?xi8>, tensor<?xf32>) -> tensor<?xf32>
  %reversed = linalg.generic {
      indexing_maps = [affine_map<(i) -> (3 - i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%real : tensor<?xf32>) outs(%out : tensor<?xf32>) {
  ^bb0(%x: f32, %unused: f32):
    linalg.yield %x : f32
  } -> tensor<?xf32>
  return %reversed : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @splitting_the_axis_into_two_unknown_sizes(
// CHECK:         qdq.dequantize
// CHECK:         tensor.expand_shape
func.func @splitting_the_axis_into_two_unknown_sizes(
    %q: tensor<?xi8>, %s: tensor<?xf32>, %rows: index, %columns: index)
    -> tensor<?x?xf32> {
  // expected-remark @below {{the size of dimension 0, which is not known}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<?xi8>, tensor<?xf32>) -> tensor<?xf32>
  %split = tensor.expand_shape %real [[0, 1]] output_shape [%rows, %columns]
      : tensor<?xf32> into tensor<?x?xf32>
  return %split : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func @splitting_cuts_blocks_of_an_unknown_size(
// CHECK:         qdq.dequantize
// CHECK:         tensor.expand_shape
func.func @splitting_cuts_blocks_of_an_unknown_size(
    %q: tensor<?xi8>, %s: tensor<?xf32>, %rows: index) -> tensor<?x6xf32> {
  // expected-remark @below {{the size of dimension 0, which is not known}}
  %real = qdq.dequantize signed %q scale %s axis 0 block_size 4
      : (tensor<?xi8>, tensor<?xf32>) -> tensor<?xf32>
  %split = tensor.expand_shape %real [[0, 1]] output_shape [%rows, 6]
      : tensor<?xf32> into tensor<?x6xf32>
  return %split : tensor<?x6xf32>
}

// -----

// CHECK-LABEL: func @flattening_cuts_blocks_of_an_unknown_size(
// CHECK:         qdq.dequantize
// CHECK:         tensor.collapse_shape
func.func @flattening_cuts_blocks_of_an_unknown_size(
    %q: tensor<2x?xi8>, %s: tensor<2x?xf32>) -> tensor<?xf32> {
  // expected-remark @below {{the size of dimension 1, which is not known}}
  %real = qdq.dequantize signed %q scale %s axis 1 block_size 4
      : (tensor<2x?xi8>, tensor<2x?xf32>) -> tensor<2x?xf32>
  %flat = tensor.collapse_shape %real [[0, 1]] : tensor<2x?xf32> into tensor<?xf32>
  return %flat : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @dropping_a_unit_dimension_keeps_the_axis(
// CHECK:         %[[FLAT:.+]] = tensor.collapse_shape
// CHECK:         qdq.dequantize signed %[[FLAT]] scale %{{.+}} axis 0 :
func.func @dropping_a_unit_dimension_keeps_the_axis(
    %q: tensor<1x3xi8>, %s: tensor<3xf32>) -> tensor<3xf32> {
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<1x3xi8>, tensor<3xf32>) -> tensor<1x3xf32>
  %flat = tensor.collapse_shape %real [[0, 1]] : tensor<1x3xf32> into tensor<3xf32>
  return %flat : tensor<3xf32>
}
