// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-propagate \
// RUN:   --qdq-explain --remarks-filter=qdq --verify-diagnostics=only-expected \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @transpose_moves_the_axis_back(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<2x2x2xf32>
// CHECK:         %[[CODES:.+]] = qdq.quantize signed %[[X]] {{.+}} axis 0 :
// CHECK:         linalg.generic {{.+}} ins(%[[CODES]] :
func.func @transpose_moves_the_axis_back(
    %x: tensor<2x2x2xf32>) -> tensor<2x2x2xi8> {
  %empty = tensor.empty() : tensor<2x2x2xf32>
  %transposed = linalg.transpose ins(%x : tensor<2x2x2xf32>)
      outs(%empty : tensor<2x2x2xf32>) permutation = [1, 2, 0]
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %codes = qdq.quantize signed %transposed scale %s axis 2
      : (tensor<2x2x2xf32>, tensor<2xf32>) -> tensor<2x2x2xi8>
  return %codes : tensor<2x2x2xi8>
}

// -----

// CHECK-LABEL: func @broadcast_beside_the_axis(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<3xf32>
// CHECK:         %[[CODES:.+]] = qdq.quantize signed %[[X]] {{.+}} axis 0 :
// CHECK:         linalg.generic {{.+}} ins(%[[CODES]] :
func.func @broadcast_beside_the_axis(%x: tensor<3xf32>) -> tensor<2x3xi8> {
  %empty = tensor.empty() : tensor<2x3xf32>
  %copies = linalg.broadcast ins(%x : tensor<3xf32>)
      outs(%empty : tensor<2x3xf32>) dimensions = [0]
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %codes = qdq.quantize signed %copies scale %s axis 1
      : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xi8>
  return %codes : tensor<2x3xi8>
}

// -----

// CHECK-LABEL: func @broadcast_along_the_axis(
// CHECK:         %[[CODES:.+]] = qdq.quantize
// CHECK-NEXT:    return %[[CODES]]
func.func @broadcast_along_the_axis(%x: tensor<3xf32>) -> tensor<2x3xi8> {
  %empty = tensor.empty() : tensor<2x3xf32>
  %copies = linalg.broadcast ins(%x : tensor<3xf32>)
      outs(%empty : tensor<2x3xf32>) dimensions = [0]
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  // expected-remark @below {{has no counterpart}}
  %codes = qdq.quantize signed %copies scale %s axis 0
      : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xi8>
  return %codes : tensor<2x3xi8>
}

// -----

// CHECK-LABEL: func @reshape_turns_blocks_into_an_axis(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<2x4xf32>
// CHECK:         %[[CODES:.+]] = qdq.quantize signed %[[X]] {{.+}} axis 0 :
// CHECK:         tensor.collapse_shape %[[CODES]]
func.func @reshape_turns_blocks_into_an_axis(%x: tensor<2x4xf32>) -> tensor<8xi4> {
  %collapsed = tensor.collapse_shape %x [[0, 1]]
      : tensor<2x4xf32> into tensor<8xf32>
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %codes = qdq.quantize signed %collapsed scale %s axis 0 block_size 4
      : (tensor<8xf32>, tensor<2xf32>) -> tensor<8xi4>
  return %codes : tensor<8xi4>
}

// -----

// CHECK-LABEL: func @reshape_would_repeat_scales(
// CHECK:         %[[CODES:.+]] = qdq.quantize
// CHECK-NEXT:    return %[[CODES]]
func.func @reshape_would_repeat_scales(%x: tensor<6xf32>) -> tensor<2x3xi8> {
  %expanded = tensor.expand_shape %x [[0, 1]] output_shape [2, 3]
      : tensor<6xf32> into tensor<2x3xf32>
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  // expected-remark @below {{it would take more scales}}
  %codes = qdq.quantize signed %expanded scale %s axis 1
      : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xi8>
  return %codes : tensor<2x3xi8>
}

// -----

// CHECK-LABEL: func @pad_quantizes_its_value(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<?xf32>
// CHECK:         %[[CODE:.+]] = arith.constant 13 : i8
// CHECK:         %[[CODES:.+]] = qdq.quantize signed %[[X]] scale
// CHECK:         tensor.pad %[[CODES]]
// CHECK:         tensor.yield %[[CODE]]
func.func @pad_quantizes_its_value(%x: tensor<?xf32>) -> tensor<?xi8> {
  %filler = arith.constant 1.3 : f32
  %padded = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<?xf32> to tensor<?xf32>
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<10> : tensor<i8>
  %codes = qdq.quantize signed %padded scale %s zero_point %z
      : (tensor<?xf32>, tensor<f32>, tensor<i8>) -> tensor<?xi8>
  return %codes : tensor<?xi8>
}

// -----

// CHECK-LABEL: func @pad_along_the_axis(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<2xf32>
// CHECK:         dense<[2.500000e-01, 2.000000e+00]>
// CHECK:         %[[CODES:.+]] = qdq.quantize signed %[[X]] scale
// CHECK:         tensor.pad %[[CODES]]
func.func @pad_along_the_axis(%x: tensor<2xf32>) -> tensor<4xi8> {
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %filler : f32
  } : tensor<2xf32> to tensor<4xf32>
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  %codes = qdq.quantize signed %padded scale %s axis 0
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi8>
  return %codes : tensor<4xi8>
}

// -----

// CHECK-LABEL: func @pad_with_a_code_for_each_channel(
// CHECK:         %[[CODES:.+]] = qdq.quantize
// CHECK-NEXT:    return %[[CODES]]
func.func @pad_with_a_code_for_each_channel(%x: tensor<2x2xf32>) -> tensor<2x4xi8> {
  %filler = arith.constant 1.0 : f32
  %padded = tensor.pad %x low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x2xf32> to tensor<2x4xf32>
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  // expected-remark @below {{has a different code in each channel}}
  %codes = qdq.quantize signed %padded scale %s axis 0
      : (tensor<2x4xf32>, tensor<2xf32>) -> tensor<2x4xi8>
  return %codes : tensor<2x4xi8>
}

// -----

// CHECK-LABEL: func @pad_with_a_scale_of_zero(
// CHECK:         %[[CODES:.+]] = qdq.quantize
// CHECK-NEXT:    return %[[CODES]]
func.func @pad_with_a_scale_of_zero(%x: tensor<2x2xf32>) -> tensor<2x4xi8> {
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x2xf32> to tensor<2x4xf32>
  %s = arith.constant dense<[0.5, 0.0]> : tensor<2xf32>
  // expected-remark @below {{a scale is zero}}
  %codes = qdq.quantize signed %padded scale %s axis 0
      : (tensor<2x4xf32>, tensor<2xf32>) -> tensor<2x4xi8>
  return %codes : tensor<2x4xi8>
}

// -----

// CHECK-LABEL: func @concat_requantizes_only_what_differs(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2xi8>{{.*}}%[[Q2:[^:]+]]: tensor<3xi8>
// CHECK:         %[[REAL:.+]] = qdq.dequantize signed %[[Q2]]
// CHECK:         %[[CODES:.+]] = qdq.quantize signed %[[REAL]] scale
// CHECK:         tensor.concat dim(0) %[[Q]], %[[CODES]]
func.func @concat_requantizes_only_what_differs(
    %q: tensor<2xi8>, %q2: tensor<3xi8>) -> tensor<5xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %s2 = arith.constant dense<0.3> : tensor<f32>
  %real2 = qdq.dequantize signed %q2 scale %s2
      : (tensor<3xi8>, tensor<f32>) -> tensor<3xf32>
  %joined = tensor.concat dim(0) %real, %real2
      : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  %codes = qdq.quantize signed %joined scale %s
      : (tensor<5xf32>, tensor<f32>) -> tensor<5xi8>
  return %codes : tensor<5xi8>
}

// -----

// CHECK-LABEL: func @concat_divides_the_scales(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<1xf32>{{.*}}%[[Y:[^:]+]]: tensor<3xf32>
// CHECK:         qdq.quantize signed %[[X]] {{.+}} (tensor<1xf32>, tensor<f32>)
// CHECK:         qdq.quantize signed %[[Y]] {{.+}} (tensor<3xf32>, tensor<3xf32>)
// CHECK:         tensor.concat
func.func @concat_divides_the_scales(
    %x: tensor<1xf32>, %y: tensor<3xf32>) -> tensor<4xi8> {
  %joined = tensor.concat dim(0) %x, %y
      : (tensor<1xf32>, tensor<3xf32>) -> tensor<4xf32>
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  %codes = qdq.quantize signed %joined scale %s axis 0
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi8>
  return %codes : tensor<4xi8>
}

// -----

// CHECK-LABEL: func @concat_divides_at_an_unknown_place(
// CHECK:         %[[CODES:.+]] = qdq.quantize
// CHECK-NEXT:    return %[[CODES]]
func.func @concat_divides_at_an_unknown_place(
    %x: tensor<?xf32>, %y: tensor<2xf32>) -> tensor<?xi8> {
  %joined = tensor.concat dim(0) %x, %y
      : (tensor<?xf32>, tensor<2xf32>) -> tensor<?xf32>
  %s = arith.constant dense<[0.5, 0.25, 2.0, 4.0]> : tensor<4xf32>
  // expected-remark @below {{depend on the size of dimension 0}}
  %codes = qdq.quantize signed %joined scale %s axis 0
      : (tensor<?xf32>, tensor<4xf32>) -> tensor<?xi8>
  return %codes : tensor<?xi8>
}

// -----

// CHECK-LABEL: func @max_pooling_after_a_contraction(
// CHECK:         %[[HIGHEST:.+]] = arith.constant 127 : i8
// CHECK:         qdq.quantize
// CHECK:         tensor.yield %[[HIGHEST]]
// CHECK:         arith.minsi
func.func @max_pooling_after_a_contraction(
    %a: tensor<2x6xi8>, %b: tensor<6x6xi8>) -> tensor<2x6xi8> {
  %init = arith.constant dense<0> : tensor<2x6xi32>
  %sums = qdq.contract signed %a, signed %b outs(%init) indexing_maps [
      affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
      affine_map<(m, n, k) -> (m, n)>]
      : (tensor<2x6xi8>, tensor<6x6xi8>, tensor<2x6xi32>) -> tensor<2x6xi32>
  %cast = arith.sitofp %sums : tensor<2x6xi32> to tensor<2x6xf32>
  %filler = arith.constant 0xFF800000 : f32
  %padded = tensor.pad %cast low[0, 1] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x6xf32> to tensor<2x7xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init2 = arith.constant dense<0xFF800000> : tensor<2x6xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %window : tensor<2x7xf32>, tensor<2xf32>) outs(%init2 : tensor<2x6xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x6xf32>
  %s = arith.constant dense<-300.0> : tensor<f32>
  %codes = qdq.quantize signed %pooled scale %s
      : (tensor<2x6xf32>, tensor<f32>) -> tensor<2x6xi8>
  return %codes : tensor<2x6xi8>
}

// -----

// CHECK-LABEL: func @max_pooling_with_scales_of_both_signs(
// CHECK:         %[[CODES:.+]] = qdq.quantize
// CHECK-NEXT:    return %[[CODES]]
func.func @max_pooling_with_scales_of_both_signs(
    %a: tensor<2x6xi8>, %b: tensor<6x6xi8>) -> tensor<2x5xi8> {
  %init = arith.constant dense<0> : tensor<2x6xi32>
  %sums = qdq.contract signed %a, signed %b outs(%init) indexing_maps [
      affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
      affine_map<(m, n, k) -> (m, n)>]
      : (tensor<2x6xi8>, tensor<6x6xi8>, tensor<2x6xi32>) -> tensor<2x6xi32>
  %cast = arith.sitofp %sums : tensor<2x6xi32> to tensor<2x6xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init2 = arith.constant dense<0xFF800000> : tensor<2x5xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%cast, %window : tensor<2x6xf32>, tensor<2xf32>) outs(%init2 : tensor<2x5xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x5xf32>
  %s = arith.constant dense<[300.0, -300.0]> : tensor<2xf32>
  // expected-remark @below {{both signs}}
  %codes = qdq.quantize signed %pooled scale %s axis 0
      : (tensor<2x5xf32>, tensor<2xf32>) -> tensor<2x5xi8>
  return %codes : tensor<2x5xi8>
}

// -----

// CHECK-LABEL: func @max_pooling_of_floats_in_memory(
// CHECK:         %[[CODES:.+]] = qdq.quantize
// CHECK-NEXT:    return %[[CODES]]
func.func @max_pooling_of_floats_in_memory(%x: tensor<2x6xf32>) -> tensor<2x5xi8> {
  %window = tensor.empty() : tensor<2xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x5xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %window : tensor<2x6xf32>, tensor<2xf32>) outs(%init : tensor<2x5xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x5xf32>
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{quantize more elements and save no memory}}
  %codes = qdq.quantize signed %pooled scale %s
      : (tensor<2x5xf32>, tensor<f32>) -> tensor<2x5xi8>
  return %codes : tensor<2x5xi8>
}

// -----

// CHECK-LABEL: func @floats_with_another_use(
// CHECK:         %[[CODES:.+]] = qdq.quantize
// CHECK-NEXT:    return %[[CODES]]
func.func @floats_with_another_use(
    %x: tensor<2x3xf32>) -> (tensor<3x2xi8>, tensor<3x2xf32>) {
  %empty = tensor.empty() : tensor<3x2xf32>
  %transposed = linalg.transpose ins(%x : tensor<2x3xf32>)
      outs(%empty : tensor<3x2xf32>) permutation = [1, 0]
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{another use}}
  %codes = qdq.quantize signed %transposed scale %s
      : (tensor<3x2xf32>, tensor<f32>) -> tensor<3x2xi8>
  return %codes, %transposed : tensor<3x2xi8>, tensor<3x2xf32>
}

// -----

// CHECK-LABEL: func @slice(
// CHECK:         %[[CODES:.+]] = qdq.quantize
// CHECK-NEXT:    return %[[CODES]]
func.func @slice(%x: tensor<8xf32>) -> tensor<2xi8> {
  %slice = tensor.extract_slice %x[1] [2] [1] : tensor<8xf32> to tensor<2xf32>
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{elements that are not used}}
  %codes = qdq.quantize signed %slice scale %s
      : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  return %codes : tensor<2xi8>
}

// -----

// CHECK-LABEL: func @pad_along_an_axis_of_unknown_size(
// CHECK:         tensor.pad
// CHECK:         qdq.quantize
func.func @pad_along_an_axis_of_unknown_size(
    %x: tensor<?xf32>, %s: tensor<?xf32>) -> tensor<?xi8> {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<?xf32> to tensor<?xf32>
  // expected-remark @below {{the size of dimension 0, which is not known}}
  %q = qdq.quantize signed %padded scale %s axis 0
      : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xi8>
  return %q : tensor<?xi8>
}

// -----

// CHECK-LABEL: func @maximum_from_a_zero_with_a_code_for_each_channel(
// CHECK:         arith.maximumf
// CHECK:         qdq.quantize
func.func @maximum_from_a_zero_with_a_code_for_each_channel(
    %codes: tensor<2x4xi8>, %t: tensor<4xf32>) -> tensor<2xi8> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %z = arith.constant dense<[1, 2]> : tensor<2xi8>
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %real = qdq.dequantize signed %codes scale %t axis 1
      : (tensor<2x4xi8>, tensor<4xf32>) -> tensor<2x4xf32>
  %maxima = linalg.reduce { arith.maximumf } ins(%real : tensor<2x4xf32>)
      outs(%zeros : tensor<2xf32>) dimensions = [1]
  // expected-remark @below {{zero has a different code in each channel}}
  %q = qdq.quantize signed %maxima scale %s zero_point %z axis 0
      : (tensor<2xf32>, tensor<2xf32>, tensor<2xi8>) -> tensor<2xi8>
  return %q : tensor<2xi8>
}
