// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-propagate \
// RUN:   --qdq-explain --remarks-filter=qdq --verify-diagnostics=only-expected \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @padded_max_pooling(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<2x6xi8>
// CHECK:         %[[LOWEST:.+]] = arith.constant 0 : i8
// CHECK:         tensor.pad %[[Q]]
// CHECK:         tensor.yield %[[LOWEST]]
// CHECK:         linalg.fill ins(%[[LOWEST]]
// CHECK:         arith.maxui
// CHECK:         qdq.dequantize {{.+}} axis 0 :
func.func @padded_max_pooling(%q: tensor<2x6xi8>) -> tensor<2x3xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %z = arith.constant dense<[3, 4]> : tensor<2xi8>
  %real = qdq.dequantize unsigned %q scale %s zero_point %z axis 0
      : (tensor<2x6xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<2x6xf32>
  %filler = arith.constant 0xFF800000 : f32
  %padded = tensor.pad %real low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x6xf32> to tensor<2x8xf32>
  %window = tensor.empty() : tensor<3xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x3xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i * 2 + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %window : tensor<2x8xf32>, tensor<3xf32>) outs(%init : tensor<2x3xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x3xf32>
  return %pooled : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @negative_scale_swaps_max_and_min(
// CHECK:         %[[HIGHEST:.+]] = arith.constant 7 : i4
// CHECK:         linalg.fill ins(%[[HIGHEST]]
// CHECK:         arith.minsi
// CHECK:         qdq.dequantize
func.func @negative_scale_swaps_max_and_min(%q: tensor<?x6xi4>) -> tensor<?x5xf32> {
  %s = arith.constant dense<-0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<?x6xi4>, tensor<f32>) -> tensor<?x6xf32>
  %window = tensor.empty() : tensor<2xf32>
  %start = arith.constant 0xFF800000 : f32
  %c0 = arith.constant 0 : index
  %size = tensor.dim %real, %c0 : tensor<?x6xf32>
  %empty = tensor.empty(%size) : tensor<?x5xf32>
  %init = linalg.fill ins(%start : f32) outs(%empty : tensor<?x5xf32>)
      -> tensor<?x5xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%real, %window : tensor<?x6xf32>, tensor<2xf32>) outs(%init : tensor<?x5xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<?x5xf32>
  return %pooled : tensor<?x5xf32>
}

// -----

// CHECK-LABEL: func @min_reduction_moves_the_axis(
// CHECK:         arith.minsi
// CHECK:         qdq.dequantize {{.+}} axis 0 :
func.func @min_reduction_moves_the_axis(%q: tensor<4x3xi8>) -> tensor<3xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<4x3xi8>, tensor<3xf32>) -> tensor<4x3xf32>
  %init = arith.constant dense<3.0e+38> : tensor<3xf32>
  %reduced = linalg.reduce { arith.minimumf } ins(%real : tensor<4x3xf32>)
      outs(%init : tensor<3xf32>) dimensions = [0]
  return %reduced : tensor<3xf32>
}

// -----

// CHECK-LABEL: func @chosen_scale_is_positive(
// CHECK:         arith.maxui
// CHECK:         qdq.dequantize
func.func @chosen_scale_is_positive(%x: tensor<2x6xf32>) -> tensor<2x5xf32> {
  %s, %z = qdq.choose_parameters unsigned %x
      : (tensor<2x6xf32>) -> (tensor<f32>, tensor<i8>)
  %codes = qdq.quantize unsigned %x scale %s zero_point %z
      : (tensor<2x6xf32>, tensor<f32>, tensor<i8>) -> tensor<2x6xi8>
  %real = qdq.dequantize unsigned %codes scale %s zero_point %z
      : (tensor<2x6xi8>, tensor<f32>, tensor<i8>) -> tensor<2x6xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x5xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%real, %window : tensor<2x6xf32>, tensor<2xf32>) outs(%init : tensor<2x5xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x5xf32>
  return %pooled : tensor<2x5xf32>
}

// -----

// CHECK-LABEL: func @scale_of_unknown_sign(
// CHECK:         arith.maximumf
func.func @scale_of_unknown_sign(
    %q: tensor<2x6xi8>, %s: tensor<f32>) -> tensor<2x5xf32> {
  // expected-remark @below {{sign is not known until run time}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x6xi8>, tensor<f32>) -> tensor<2x6xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x5xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%real, %window : tensor<2x6xf32>, tensor<2xf32>) outs(%init : tensor<2x5xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x5xf32>
  return %pooled : tensor<2x5xf32>
}

// -----

// CHECK-LABEL: func @scales_of_both_signs(
// CHECK:         arith.maximumf
func.func @scales_of_both_signs(%q: tensor<2x6xi8>) -> tensor<2x5xf32> {
  %s = arith.constant dense<[0.5, -0.5]> : tensor<2xf32>
  // expected-remark @below {{both signs}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x6xi8>, tensor<2xf32>) -> tensor<2x6xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x5xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%real, %window : tensor<2x6xf32>, tensor<2xf32>) outs(%init : tensor<2x5xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x5xf32>
  return %pooled : tensor<2x5xf32>
}

// -----

// CHECK-LABEL: func @scale_of_zero(
// CHECK:         arith.maximumf
func.func @scale_of_zero(%q: tensor<2x6xi8>) -> tensor<2x5xf32> {
  %s = arith.constant dense<[0.5, 0.0]> : tensor<2xf32>
  // expected-remark @below {{a scale is zero or not finite}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<2x6xi8>, tensor<2xf32>) -> tensor<2x6xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x5xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%real, %window : tensor<2x6xf32>, tensor<2xf32>) outs(%init : tensor<2x5xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x5xf32>
  return %pooled : tensor<2x5xf32>
}

// -----

// CHECK-LABEL: func @float_codes(
// CHECK:         arith.maximumf
func.func @float_codes(%q: tensor<2x6xf8E5M2>) -> tensor<2x5xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{float codes are not compared}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x6xf8E5M2>, tensor<f32>) -> tensor<2x6xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x5xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%real, %window : tensor<2x6xf32>, tensor<2xf32>) outs(%init : tensor<2x5xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x5xf32>
  return %pooled : tensor<2x5xf32>
}

// -----

// CHECK-LABEL: func @reduction_along_the_axis(
// CHECK:         arith.maximumf
func.func @reduction_along_the_axis(%q: tensor<4x3xi8>) -> tensor<4xf32> {
  %s = arith.constant dense<[0.5, 0.25, 2.0]> : tensor<3xf32>
  // expected-remark @below {{vary along dimension 1}}
  %real = qdq.dequantize signed %q scale %s axis 1
      : (tensor<4x3xi8>, tensor<3xf32>) -> tensor<4x3xf32>
  %init = arith.constant dense<0xFF800000> : tensor<4xf32>
  %reduced = linalg.reduce { arith.maximumf } ins(%real : tensor<4x3xf32>)
      outs(%init : tensor<4xf32>) dimensions = [1]
  return %reduced : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @reduction_that_may_be_empty(
// CHECK:         arith.maximumf
func.func @reduction_that_may_be_empty(%q: tensor<4x?xi8>) -> tensor<4xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{it may reduce no elements}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<4x?xi8>, tensor<f32>) -> tensor<4x?xf32>
  %init = arith.constant dense<0xFF800000> : tensor<4xf32>
  %reduced = linalg.reduce { arith.maximumf } ins(%real : tensor<4x?xf32>)
      outs(%init : tensor<4xf32>) dimensions = [1]
  return %reduced : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @reduction_from_a_value_between_codes(
// CHECK:         arith.maximumf
func.func @reduction_from_a_value_between_codes(
    %q: tensor<4x3xi8>) -> tensor<4xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{no code stands for 0.3}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<4x3xi8>, tensor<f32>) -> tensor<4x3xf32>
  %init = arith.constant dense<0.3> : tensor<4xf32>
  %reduced = linalg.reduce { arith.maximumf } ins(%real : tensor<4x3xf32>)
      outs(%init : tensor<4xf32>) dimensions = [1]
  return %reduced : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @window_within_the_padding(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.pad %[[REAL]]
// CHECK:         arith.maximumf
func.func @window_within_the_padding(%q: tensor<2x6xi8>) -> tensor<2x7xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x6xi8>, tensor<f32>) -> tensor<2x6xf32>
  %filler = arith.constant 0xFF800000 : f32
  %padded = tensor.pad %real low[0, 2] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x6xf32> to tensor<2x8xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x7xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %window : tensor<2x8xf32>, tensor<2xf32>) outs(%init : tensor<2x7xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x7xf32>
  return %pooled : tensor<2x7xf32>
}

// -----

// CHECK-LABEL: func @window_that_steps_over_the_data(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.pad %[[REAL]]
// CHECK:         arith.maximumf
func.func @window_that_steps_over_the_data(%q: tensor<2x1xi8>) -> tensor<2x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x1xi8>, tensor<f32>) -> tensor<2x1xf32>
  %filler = arith.constant 0xFF800000 : f32
  %padded = tensor.pad %real low[0, 2] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x1xf32> to tensor<2x5xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x3xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k * 2)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %window : tensor<2x5xf32>, tensor<2xf32>) outs(%init : tensor<2x3xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x3xf32>
  return %pooled : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @padding_that_wins_the_maximum(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.pad %[[REAL]]
// CHECK:         arith.maximumf
func.func @padding_that_wins_the_maximum(%q: tensor<2x6xi8>) -> tensor<2x7xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x6xi8>, tensor<f32>) -> tensor<2x6xf32>
  %filler = arith.constant 0x7F800000 : f32
  %padded = tensor.pad %real low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<2x6xf32> to tensor<2x8xf32>
  %window = tensor.empty() : tensor<2xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2x7xf32>
  %pooled = linalg.generic {
      indexing_maps = [affine_map<(c, i, k) -> (c, i + k)>,
                       affine_map<(c, i, k) -> (k)>,
                       affine_map<(c, i, k) -> (c, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %window : tensor<2x8xf32>, tensor<2xf32>) outs(%init : tensor<2x7xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %next = arith.maximumf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2x7xf32>
  return %pooled : tensor<2x7xf32>
}

// -----

// CHECK-LABEL: func @maximum_of_a_softmax(
// CHECK:         arith.maximumf
func.func @maximum_of_a_softmax(%q: tensor<2x6xi8>) -> tensor<2x6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{part of a softmax or a norm}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2x6xi8>, tensor<f32>) -> tensor<2x6xf32>
  %init = arith.constant dense<0xFF800000> : tensor<2xf32>
  %reduced = linalg.reduce { arith.maximumf } ins(%real : tensor<2x6xf32>)
      outs(%init : tensor<2xf32>) dimensions = [1]
  %empty = tensor.empty() : tensor<2x6xf32>
  %copies = linalg.broadcast ins(%reduced : tensor<2xf32>)
      outs(%empty : tensor<2x6xf32>) dimensions = [1]
  %result = arith.subf %real, %copies : tensor<2x6xf32>
  return %result : tensor<2x6xf32>
}

// -----

// CHECK-LABEL: func @relu_clamps_at_the_zero_point(
// CHECK:         %[[CODE:.+]] = arith.constant 100 : i8
// CHECK:         arith.maxui %{{.+}}, %[[CODE]]
// CHECK:         qdq.dequantize
func.func @relu_clamps_at_the_zero_point(%q: tensor<6xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<100> : tensor<i8>
  %real = qdq.dequantize unsigned %q scale %s zero_point %z
      : (tensor<6xi8>, tensor<f32>, tensor<i8>) -> tensor<6xf32>
  %bound = arith.constant dense<0.0> : tensor<6xf32>
  %result = arith.maximumf %real, %bound : tensor<6xf32>
  return %result : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @clip_between_codes(
// CHECK:         arith.minimumf
func.func @clip_between_codes(%q: tensor<6xi8>) -> tensor<6xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  // expected-remark @below {{no code stands for 0.7}}
  %real = qdq.dequantize signed %q scale %s
      : (tensor<6xi8>, tensor<f32>) -> tensor<6xf32>
  %bound = arith.constant dense<0.7> : tensor<6xf32>
  %result = arith.minimumf %real, %bound : tensor<6xf32>
  return %result : tensor<6xf32>
}
