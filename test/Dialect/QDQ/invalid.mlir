// RUN: qdq-opt %s --split-input-file --verify-diagnostics

func.func @result_shape(%x: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{expected the result to be 'tensor<4xi8>', but got 'tensor<?xi8>' [result-shape]}}
  %0 = qdq.quantize signed %x scale %s
      : (tensor<4xf32>, tensor<f32>) -> tensor<?xi8>
  return
}

// -----

func.func @unsigned_float(%x: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{expected 'f8E5M2' storage to be signed, but got unsigned [float-signedness]}}
  %0 = qdq.quantize unsigned %x scale %s
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xf8E5M2>
  return
}

// -----

func.func @axis_too_large(%x: tensor<4xf32>, %s: tensor<4xf32>) {
  // expected-error @+1 {{expected axis to be at least 0 and less than the input rank 1, but got 1 [axis-range]}}
  %0 = qdq.quantize signed %x scale %s axis 1
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi8>
  return
}

// -----

func.func @negative_axis(%x: tensor<4xi8>, %s: tensor<4xf32>) {
  // expected-error @+1 {{less than the input rank 1, but got -1 [axis-range]}}
  %0 = qdq.dequantize signed %x scale %s axis -1
      : (tensor<4xi8>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @blocks_without_axis(%x: tensor<4xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{expected an axis for block_size 2, but got none [block-axis]}}
  %0 = qdq.quantize signed %x scale %s block_size 2
      : (tensor<4xf32>, tensor<2xf32>) -> tensor<4xi8>
  return
}

// -----

func.func @zero_block_size(%x: tensor<4xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{expected a positive block_size, but got 0 [block-size]}}
  %0 = qdq.quantize signed %x scale %s axis 0 block_size 0
      : (tensor<4xf32>, tensor<2xf32>) -> tensor<4xi8>
  return
}

// -----

func.func @per_tensor_scale_of_rank_1(%x: tensor<4xf32>, %s: tensor<1xf32>) {
  // expected-error @+1 {{expected a per-tensor scale to have rank 0, but got 1 [scale-rank]}}
  %0 = qdq.quantize signed %x scale %s
      : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xi8>
  return
}

// -----

func.func @per_axis_scale_of_rank_0(%x: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{expected a per-axis scale to have rank 1, but got 0 [scale-rank]}}
  %0 = qdq.quantize signed %x scale %s axis 0
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  return
}

// -----

func.func @blocked_scale_of_lower_rank(%x: tensor<3x4xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{expected a blocked scale to have rank 2, but got 1 [scale-rank]}}
  %0 = qdq.quantize signed %x scale %s axis 1 block_size 2
      : (tensor<3x4xf32>, tensor<2xf32>) -> tensor<3x4xi8>
  return
}

// -----

func.func @axis_size(%x: tensor<4x3xf32>, %s: tensor<4xf32>) {
  // expected-error @+1 {{expected dimension 0 of scale to match dimension 1 of input (3), but got 4 [axis-size]}}
  %0 = qdq.quantize signed %x scale %s axis 1
      : (tensor<4x3xf32>, tensor<4xf32>) -> tensor<4x3xi8>
  return
}

// -----

func.func @short_block_not_counted(%x: tensor<7xi4>, %s: tensor<2xf32>) {
  // expected-error @+1 {{expected dimension 0 of scale to count the blocks of 3 in dimension 0 of input (3), but got 2 [block-count]}}
  %0 = qdq.dequantize signed %x scale %s axis 0 block_size 3
      : (tensor<7xi4>, tensor<2xf32>) -> tensor<7xf32>
  return
}

// -----

func.func @block_shape(%x: tensor<3x4xf32>, %s: tensor<1x2xf32>) {
  // expected-error @+1 {{expected dimension 0 of scale to match dimension 0 of input (3), but got 1 [block-shape]}}
  %0 = qdq.quantize signed %x scale %s axis 1 block_size 2
      : (tensor<3x4xf32>, tensor<1x2xf32>) -> tensor<3x4xi8>
  return
}

// -----

func.func @zero_point_type(%x: tensor<4xf32>, %s: tensor<f32>, %z: tensor<i8>) {
  // expected-error @+1 {{expected a zero point of type 'i4', but got 'i8' [zero-point-type]}}
  %0 = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<4xf32>, tensor<f32>, tensor<i8>) -> tensor<4xi4>
  return
}

// -----

func.func @zero_point_rank(%x: tensor<4xf32>, %s: tensor<4xf32>, %z: tensor<i8>) {
  // expected-error @+1 {{expected the zero point to have the scale's rank 1, but got 0 [zero-point-shape]}}
  %0 = qdq.quantize signed %x scale %s zero_point %z axis 0
      : (tensor<4xf32>, tensor<4xf32>, tensor<i8>) -> tensor<4xi8>
  return
}

// -----

func.func @zero_point_size(%x: tensor<?xf32>, %s: tensor<4xf32>, %z: tensor<2xi8>) {
  // expected-error @+1 {{expected dimension 0 of zero_point to match dimension 0 of scale (4), but got 2 [zero-point-shape]}}
  %0 = qdq.quantize signed %x scale %s zero_point %z axis 0
      : (tensor<?xf32>, tensor<4xf32>, tensor<2xi8>) -> tensor<?xi8>
  return
}

// -----

func.func @zero_point_size_with_dynamic_scale(%x: tensor<4xf32>, %s: tensor<?xf32>, %z: tensor<2xi8>) {
  // expected-error @+1 {{expected dimension 0 of zero_point to match dimension 0 of input (4), but got 2 [zero-point-shape]}}
  %0 = qdq.quantize signed %x scale %s zero_point %z axis 0
      : (tensor<4xf32>, tensor<?xf32>, tensor<2xi8>) -> tensor<4xi8>
  return
}

// -----

func.func @integers_always_saturate(%x: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{expected 8-bit float storage for saturate false, but got 'i8' [saturate-type]}}
  %0 = qdq.quantize signed %x scale %s saturate false
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  return
}

// -----

func.func @unsigned_i32(%x: tensor<4xi32>, %s: tensor<f32>) {
  // expected-error @+1 {{expected i32 storage to be signed, but got unsigned [i32-storage]}}
  %0 = qdq.dequantize unsigned %x scale %s
      : (tensor<4xi32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @i32_zero_point(%x: tensor<4xi32>, %s: tensor<f32>, %z: tensor<i32>) {
  // expected-error @+1 {{expected no zero point for i32 storage, but got 'tensor<i32>' [i32-storage]}}
  %0 = qdq.dequantize signed %x scale %s zero_point %z
      : (tensor<4xi32>, tensor<f32>, tensor<i32>) -> tensor<4xf32>
  return
}

// -----

func.func @quantize_to_i32(%x: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{result #0 must be ranked tensor of i2, i4, i8, i16,}}
  %0 = qdq.quantize signed %x scale %s
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xi32>
  return
}

// -----

func.func @storage_with_a_sign(%x: tensor<4xui8>, %s: tensor<f32>) {
  // expected-error @+1 {{operand #0 must be ranked tensor of i2, i4, i8, i16,}}
  %0 = qdq.dequantize signed %x scale %s
      : (tensor<4xui8>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @pack_byte_count(%x: tensor<7xi4>) {
  // expected-error @+1 {{expected 4 bytes for 'tensor<7xi4>', but got 3 [byte-count]}}
  %0 = qdq.pack %x
      : tensor<7xi4> -> tensor<3xi8>
  return
}

// -----

func.func @unpack_byte_count(%x: tensor<4xi8>) {
  // expected-error @+1 {{expected 2 bytes for 'tensor<7xi2>', but got 4 [byte-count]}}
  %0 = qdq.unpack %x
      : tensor<4xi8> -> tensor<7xi2>
  return
}

// -----

func.func @unpack_without_sizes(%x: tensor<4xi8>) {
  // expected-error @+1 {{expected 1 sizes for 'tensor<?xi4>', but got 0 [dynamic-sizes]}}
  %0 = qdq.unpack %x
      : tensor<4xi8> -> tensor<?xi4>
  return
}

// -----

func.func @two_maps(%a: tensor<2x3xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected 3 indexing maps, but got 2 [map-count]}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>]
      : (tensor<2x3xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @other_loops(%a: tensor<2x3xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected the map of rhs to have 2 loops and no symbols, but got affine_map<(d0) -> (d0)> [map-domain]}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @zero_point_without_map(%a: tensor<2x3xi8>, %z: tensor<2xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected the map of lhs_zero_point to have 1 results, but got 0 [map-rank]}}
  %0 = qdq.contract signed %a zero_point %z, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<2xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @reversed_index(%a: tensor<2x3xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected the index of dimension 0 of rhs to be a sum of loops times positive constants, but got affine_map<(d0, d1) -> (-d1 + 2)> [operand-map]}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (2 - k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @divided_index(%a: tensor<2x3xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{but got affine_map<(d0, d1) -> (d1 floordiv 2)> [operand-map]}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k floordiv 2)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @scattering_accumulator(%a: tensor<2x3xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected the accumulator to be indexed by distinct loops, but got affine_map<(d0, d1) -> (d0 + d1)> [accumulator-map]}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m + k)>]
      : (tensor<2x3xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @zero_point_along_reduction(%a: tensor<2x3xi8>, %z: tensor<3xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected a zero point to be indexed by distinct parallel loops, but got affine_map<(d0, d1) -> (d1)> [zero-point-map]}}
  %0 = qdq.contract signed %a zero_point %z map affine_map<(m, k) -> (k)>, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<3xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @map_without_zero_point(%a: tensor<2x3xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected a zero point for affine_map<(d0, d1) -> (d0)>, but got none [zero-point-map]}}
  %0 = qdq.contract signed %a map affine_map<(m, k) -> (m)>, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @unbounded_loop(%a: tensor<4xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected loop 1 to index a dimension on its own, but got none [loop-bound]}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m + k)>, affine_map<(m, k) -> (m + k)>, affine_map<(m, k) -> (m)>]
      : (tensor<4xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @loop_size(%a: tensor<2x3xi8>, %b: tensor<4xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected dimension 0 of rhs to match dimension 1 of lhs (3), but got 4 [loop-size]}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<4xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @window_past_the_end(%a: tensor<4xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected dimension 0 of lhs to exceed the last index 4, but got 4 [window-bounds]}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m * 2 + k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<4xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @integers_into_float(%a: tensor<2x3xi8>, %b: tensor<3xi8>, %c: tensor<2xf32>) {
  // expected-error @+1 {{expected 'i8' to accumulate in i32 or i64, but got 'f32' [element-types]}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<3xi8>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @unsigned_float_factor(%a: tensor<2x3xf8E5M2>, %b: tensor<3xf8E5M2>, %c: tensor<2xf32>) {
  // expected-error @+1 {{expected 'f8E5M2' storage to be signed, but got unsigned [float-signedness]}}
  %0 = qdq.contract unsigned %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xf8E5M2>, tensor<3xf8E5M2>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @float_zero_point(%a: tensor<2x3xf8E5M2>, %z: tensor<f8E5M2>, %b: tensor<3xf8E5M2>, %c: tensor<2xf32>) {
  // expected-error @+1 {{expected no zero point for 'f8E5M2', but got 'tensor<f8E5M2>' [float-zero-point]}}
  %0 = qdq.contract signed %a zero_point %z, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xf8E5M2>, tensor<f8E5M2>, tensor<3xf8E5M2>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @factor_zero_point_type(%a: tensor<2x3xi8>, %z: tensor<i32>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{expected a zero point of type 'i8', but got 'i32' [zero-point-type]}}
  %0 = qdq.contract signed %a zero_point %z, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<i32>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @result_type(%a: tensor<2x3xi8>, %b: tensor<3xi8>, %c: tensor<2xi32>) {
  // expected-error @+1 {{to match type of corresponding result}}
  %0 = qdq.contract signed %a, signed %b outs(%c)
      indexing_maps [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]
      : (tensor<2x3xi8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi64>
  return
}

// -----

// expected-error @+1 {{expected qdq.signedness to be "signed" or "unsigned", but got "u8"}}
func.func private @signedness(tensor<i8> {qdq.signedness = "u8"})

// -----

// expected-error @+1 {{expected qdq.name to be a string, but got 3 : i64}}
func.func private @name() -> (tensor<i8> {qdq.name = 3})

// -----

// expected-error @+1 {{expected qdq.name or qdq.signedness, but got qdq.sign}}
func.func private @misspelled(tensor<i8> {qdq.sign = "unsigned"})

// -----

func.func @update_along_the_batch(%past: tensor<2x4xf32>, %rows: tensor<2x1xf32>, %starts: tensor<2xi64>) {
  // expected-error @+1 {{axis-range}}
  %0 = qdq.update_cache %past with %rows at %starts axis 0
      : tensor<2x4xf32>, tensor<2x1xf32>, tensor<2xi64>
  return
}

// -----

func.func @rows_of_another_batch(%past: tensor<2x4xf32>, %rows: tensor<3x1xf32>, %starts: tensor<2xi64>) {
  // expected-error @+1 {{rows-shape}}
  %0 = qdq.update_cache %past with %rows at %starts axis 1
      : tensor<2x4xf32>, tensor<3x1xf32>, tensor<2xi64>
  return
}

// -----

func.func @too_many_rows(%past: tensor<2x4xf32>, %rows: tensor<2x5xf32>, %starts: tensor<2xi64>) {
  // expected-error @+1 {{rows-fit}}
  %0 = qdq.update_cache %past with %rows at %starts axis 1
      : tensor<2x4xf32>, tensor<2x5xf32>, tensor<2xi64>
  return
}

// -----

func.func @too_few_starts(%past: tensor<2x4xf32>, %rows: tensor<2x1xf32>, %starts: tensor<1xi64>) {
  // expected-error @+1 {{starts-size}}
  %0 = qdq.update_cache %past with %rows at %starts axis 1
      : tensor<2x4xf32>, tensor<2x1xf32>, tensor<1xi64>
  return
}

// -----

func.func @ring_with_a_tail(%past: tensor<2x4xf32>, %rows: tensor<2x1xf32>, %starts: tensor<2xi64>) {
  // expected-error @+1 {{tail-wraps}}
  %0 = qdq.update_cache %past with %rows at %starts axis 1 wraps clears_tail
      : tensor<2x4xf32>, tensor<2x1xf32>, tensor<2xi64>
  return
}
