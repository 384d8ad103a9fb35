// RUN: qdq-opt %s --canonicalize | FileCheck %s

#id = affine_map<(i, j) -> (i, j)>
#elementwise = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
#transposing = {indexing_maps = [affine_map<(i, j) -> (j, i)>, #id],
                iterator_types = ["parallel", "parallel"]}

// CHECK-LABEL: func @absorbs_relu(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         qdq.quantize unsigned %[[X]]
func.func @absorbs_relu(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @absorbs_relu_at_lowest_zero_point(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         qdq.quantize signed %[[X]]
func.func @absorbs_relu_at_lowest_zero_point(%x: tensor<2x2xf32>) -> tensor<2x2xi4> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<-8> : tensor<i4>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maxnumf %zero, %in : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize signed %y scale %s zero_point %z
      : (tensor<2x2xf32>, tensor<f32>, tensor<i4>) -> tensor<2x2xi4>
  return %q : tensor<2x2xi4>
}

// CHECK-LABEL: func @absorbs_relu_with_negative_scale(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         qdq.quantize unsigned %[[X]]
func.func @absorbs_relu_with_negative_scale(%x: tensor<2x2xf32>) -> tensor<2x2xi16> {
  %s = arith.constant dense<-0.5> : tensor<f32>
  %z = arith.constant dense<65535> : tensor<i16>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s zero_point %z
      : (tensor<2x2xf32>, tensor<f32>, tensor<i16>) -> tensor<2x2xi16>
  return %q : tensor<2x2xi16>
}

// CHECK-LABEL: func @absorbs_select(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         qdq.quantize unsigned %[[X]]
func.func @absorbs_select(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %keep = arith.cmpf ugt, %in, %zero : f32
    %v = arith.select %keep, %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @absorbs_clip_within_half_a_step(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         qdq.quantize unsigned %[[X]]
func.func @absorbs_clip_within_half_a_step(%x: tensor<2x2xf32>) -> tensor<2x2xi2> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %low = arith.constant 0.2 : f32
  %high = arith.constant 1.3 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %above = arith.maximumf %in, %low : f32
    %v = arith.minimumf %above, %high : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi2>
  return %q : tensor<2x2xi2>
}

// CHECK-LABEL: func @absorbs_clip_of_fp8(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         qdq.quantize signed %[[X]]
func.func @absorbs_clip_of_fp8(%x: tensor<2x2xf32>) -> tensor<2x2xf8E4M3FN> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %low = arith.constant -224.0 : f32
  %high = arith.constant 224.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %above = arith.maximumf %in, %low : f32
    %v = arith.minimumf %above, %high : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize signed %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf8E4M3FN>
  return %q : tensor<2x2xf8E4M3FN>
}

// CHECK-LABEL: func @absorbs_clip_of_fp4(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         qdq.quantize signed %[[X]]
func.func @absorbs_clip_of_fp4(%x: tensor<2x2xf32>) -> tensor<2x2xf4E2M1FN> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %low = arith.constant -3.0 : f32
  %high = arith.constant 3.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %above = arith.maximumf %in, %low : f32
    %v = arith.minimumf %above, %high : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize signed %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf4E2M1FN>
  return %q : tensor<2x2xf4E2M1FN>
}

// CHECK-LABEL: func @absorbs_named_op(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         qdq.quantize unsigned %[[X]]
func.func @absorbs_named_op(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%x : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = linalg.max ins(%x, %zeros : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%x : tensor<2x2xf32>) -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @absorbs_tensor_arithmetic(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         qdq.quantize unsigned %[[X]]
func.func @absorbs_tensor_arithmetic(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %y = arith.maximumf %x, %zeros : tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_relu_at_middle_zero_point(
// CHECK:         linalg.generic
func.func @keeps_relu_at_middle_zero_point(%x: tensor<2x2xf32>) -> tensor<2x2xi4> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize signed %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi4>
  return %q : tensor<2x2xi4>
}

// CHECK-LABEL: func @keeps_relu_of_fp8(
// CHECK:         linalg.generic
func.func @keeps_relu_of_fp8(%x: tensor<2x2xf32>) -> tensor<2x2xf8E4M3FN> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize signed %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf8E4M3FN>
  return %q : tensor<2x2xf8E4M3FN>
}

// CHECK-LABEL: func @keeps_relu_with_negative_scale(
// CHECK:         linalg.generic
func.func @keeps_relu_with_negative_scale(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<-0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_relu_that_one_channel_needs(
// CHECK:         linalg.generic
func.func @keeps_relu_that_one_channel_needs(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %z = arith.constant dense<[0, 1]> : tensor<2xi8>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s zero_point %z axis 0
      : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xi8>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_relu_with_run_time_scale(
// CHECK:         linalg.generic
func.func @keeps_relu_with_run_time_scale(%x: tensor<2x2xf32>, %s: tensor<f32>) -> tensor<2x2xi8> {
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_narrower_clip(
// CHECK:         linalg.generic
func.func @keeps_narrower_clip(%x: tensor<2x2xf32>) -> tensor<2x2xi2> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %low = arith.constant 0.0 : f32
  %high = arith.constant 1.2 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %above = arith.maximumf %in, %low : f32
    %v = arith.minimumf %above, %high : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi2>
  return %q : tensor<2x2xi2>
}

// CHECK-LABEL: func @keeps_run_time_bound(
// CHECK:         linalg.generic
func.func @keeps_run_time_bound(%x: tensor<2x2xf32>, %low: f32) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %low : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_clip_without_saturation(
// CHECK:         linalg.generic
func.func @keeps_clip_without_saturation(%x: tensor<2x2xf32>) -> tensor<2x2xf8E5M2> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %low = arith.constant -28672.0 : f32
  %high = arith.constant 28672.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %above = arith.maximumf %in, %low : f32
    %v = arith.minimumf %above, %high : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize signed %y scale %s saturate false
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf8E5M2>
  return %q : tensor<2x2xf8E5M2>
}

// The bound and -inf both give NaN, but what is between them does not.
// CHECK-LABEL: func @keeps_overflow_at_the_other_end(
// CHECK:         linalg.generic
func.func @keeps_overflow_at_the_other_end(%x: tensor<2x2xf32>) -> tensor<2x2xf8E4M3FNUZ> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %low = arith.constant 1.0e6 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %low : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize signed %y scale %s saturate false
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf8E4M3FNUZ>
  return %q : tensor<2x2xf8E4M3FNUZ>
}

// NaN would get the lowest code instead of the highest.
// CHECK-LABEL: func @keeps_bound_that_replaces_nan(
// CHECK:         linalg.generic
func.func @keeps_bound_that_replaces_nan(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %high = arith.constant 1000.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.minnumf %in, %high : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_select_on_other_limit(
// CHECK:         linalg.generic
func.func @keeps_select_on_other_limit(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %keep = arith.cmpf ugt, %in, %one : f32
    %v = arith.select %keep, %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_select_on_equality(
// CHECK:         linalg.generic
func.func @keeps_select_on_equality(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %keep = arith.cmpf oeq, %in, %zero : f32
    %v = arith.select %keep, %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_other_arithmetic(
// CHECK:         linalg.generic
func.func @keeps_other_arithmetic(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #elementwise ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %square = arith.mulf %in, %in : f32
    %v = arith.maximumf %square, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @keeps_transposing_relu(
// CHECK:         linalg.generic
func.func @keeps_transposing_relu(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic #transposing ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %v = arith.maximumf %in, %zero : f32
    linalg.yield %v : f32
  } -> tensor<2x2xf32>
  %q = qdq.quantize unsigned %y scale %s
      : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %q : tensor<2x2xi8>
}

// CHECK-LABEL: func @select_with_the_limit_on_the_left(
// CHECK-NOT:     arith.select
func.func @select_with_the_limit_on_the_left(%x: tensor<4xf32>) -> tensor<4xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant dense<0.0> : tensor<4xf32>
  %isNegative = arith.cmpf ogt, %zero, %x : tensor<4xf32>
  %relu = arith.select %isNegative, %zero, %x : tensor<4xi1>, tensor<4xf32>
  %q = qdq.quantize unsigned %relu scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  return %q : tensor<4xi8>
}

// CHECK-LABEL: func @select_by_a_mask(
// CHECK:         arith.select
func.func @select_by_a_mask(%x: tensor<4xf32>, %mask: tensor<4xi1>) -> tensor<4xi8> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant dense<0.0> : tensor<4xf32>
  %masked = arith.select %mask, %zero, %x : tensor<4xi1>, tensor<4xf32>
  %q = qdq.quantize unsigned %masked scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  return %q : tensor<4xi8>
}
