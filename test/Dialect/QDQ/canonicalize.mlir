// RUN: qdq-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @drops_neutral_zero_point(
// CHECK:         qdq.dequantize unsigned %arg0 scale %arg1 :
// CHECK:         qdq.quantize signed %{{.+}} scale %arg1 :
func.func @drops_neutral_zero_point(%q: tensor<8xi4>, %s: tensor<f32>) -> tensor<8xf8E5M2> {
  %z = arith.constant dense<0> : tensor<i4>
  %w = arith.constant dense<0.0> : tensor<f8E5M2>
  %x = qdq.dequantize unsigned %q scale %s zero_point %z
      : (tensor<8xi4>, tensor<f32>, tensor<i4>) -> tensor<8xf32>
  %r = qdq.quantize signed %x scale %s zero_point %w
      : (tensor<8xf32>, tensor<f32>, tensor<f8E5M2>) -> tensor<8xf8E5M2>
  return %r : tensor<8xf8E5M2>
}

// CHECK-LABEL: func @keeps_partly_zero_zero_point(
// CHECK:         zero_point
func.func @keeps_partly_zero_zero_point(%q: tensor<2xi4>, %s: tensor<2xf32>) -> tensor<2xf32> {
  %z = arith.constant dense<[0, 1]> : tensor<2xi4>
  %x = qdq.dequantize unsigned %q scale %s zero_point %z axis 0
      : (tensor<2xi4>, tensor<2xf32>, tensor<2xi4>) -> tensor<2xf32>
  return %x : tensor<2xf32>
}

// Subtracting -0 turns the code -0 into +0.
// CHECK-LABEL: func @keeps_negative_zero(
// CHECK:         zero_point
func.func @keeps_negative_zero(%q: tensor<2xf8E5M2>, %s: tensor<f32>) -> tensor<2xf32> {
  %z = arith.constant dense<-0.0> : tensor<f8E5M2>
  %x = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<2xf8E5M2>, tensor<f32>, tensor<f8E5M2>) -> tensor<2xf32>
  return %x : tensor<2xf32>
}

// CHECK-LABEL: func @merges_uniform_parameters(
// CHECK-DAG:     %[[S:.+]] = arith.constant dense<2.000000e+00> : tensor<f32>
// CHECK-DAG:     %[[Z:.+]] = arith.constant dense<-3> : tensor<i4>
// CHECK:         qdq.quantize signed %arg0 scale %[[S]] zero_point %[[Z]] :
func.func @merges_uniform_parameters(%x: tensor<2x5xf32>) -> tensor<2x5xi4> {
  %s = arith.constant dense<2.0> : tensor<2x3xf32>
  %z = arith.constant dense<-3> : tensor<2x3xi4>
  %q = qdq.quantize signed %x scale %s zero_point %z axis 1 block_size 2
      : (tensor<2x5xf32>, tensor<2x3xf32>, tensor<2x3xi4>) -> tensor<2x5xi4>
  return %q : tensor<2x5xi4>
}

// CHECK-LABEL: func @keeps_parameters_that_vary(
// CHECK-COUNT-2: axis 0
func.func @keeps_parameters_that_vary(%q: tensor<2xi8>) -> (tensor<2xf32>, tensor<2xf32>) {
  %uniform = arith.constant dense<2.0> : tensor<2xf32>
  %zeros = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>
  %z = arith.constant dense<[1, 2]> : tensor<2xi8>
  %0 = qdq.dequantize signed %q scale %uniform zero_point %z axis 0
      : (tensor<2xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<2xf32>
  %1 = qdq.dequantize signed %q scale %zeros axis 0
      : (tensor<2xi8>, tensor<2xf32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: func @coarsens_single_block(
// CHECK:         %[[S:.+]] = tensor.collapse_shape %arg1 {{.+}} into tensor<3xf32>
// CHECK:         %[[Z:.+]] = tensor.collapse_shape %arg2 {{.+}} into tensor<3xi4>
// CHECK:         qdq.dequantize signed %arg0 scale %[[S]] zero_point %[[Z]] axis 1 :
func.func @coarsens_single_block(%q: tensor<5x3xi4>, %s: tensor<1x3xf32>, %z: tensor<1x3xi4>)
    -> tensor<5x3xf32> {
  %x = qdq.dequantize signed %q scale %s zero_point %z axis 0 block_size 8
      : (tensor<5x3xi4>, tensor<1x3xf32>, tensor<1x3xi4>) -> tensor<5x3xf32>
  return %x : tensor<5x3xf32>
}

// CHECK-LABEL: func @coarsens_block_of_one(
// CHECK:         qdq.dequantize signed %arg0 scale %arg1 axis 0 :
func.func @coarsens_block_of_one(%q: tensor<?xi4>, %s: tensor<?xf32>) -> tensor<?xf32> {
  %x = qdq.dequantize signed %q scale %s axis 0 block_size 1
      : (tensor<?xi4>, tensor<?xf32>) -> tensor<?xf32>
  return %x : tensor<?xf32>
}

// CHECK-LABEL: func @coarsens_axis_of_one(
// CHECK:         %[[S:.+]] = tensor.collapse_shape %arg1 [] : tensor<1xf32> into tensor<f32>
// CHECK:         qdq.quantize signed %arg0 scale %[[S]] :
func.func @coarsens_axis_of_one(%x: tensor<1x3xf32>, %s: tensor<1xf32>) -> tensor<1x3xi8> {
  %q = qdq.quantize signed %x scale %s axis 0
      : (tensor<1x3xf32>, tensor<1xf32>) -> tensor<1x3xi8>
  return %q : tensor<1x3xi8>
}

// CHECK-LABEL: func @keeps_needed_blocks(
// CHECK-COUNT-3: block_size
func.func @keeps_needed_blocks(%q: tensor<1x4xi4>, %two: tensor<1x2xf32>, %one: tensor<1x1xf32>,
                               %z: tensor<1x?xi4>, %cube: tensor<2x2x2xi4>, %plane: tensor<2x1x2xf32>)
    -> (tensor<1x4xf32>, tensor<1x4xf32>, tensor<2x2x2xf32>) {
  %0 = qdq.dequantize signed %q scale %two axis 1 block_size 2
      : (tensor<1x4xi4>, tensor<1x2xf32>) -> tensor<1x4xf32>
  %1 = qdq.dequantize signed %q scale %one zero_point %z axis 1 block_size 4
      : (tensor<1x4xi4>, tensor<1x1xf32>, tensor<1x?xi4>) -> tensor<1x4xf32>
  %2 = qdq.dequantize signed %cube scale %plane axis 1 block_size 2
      : (tensor<2x2x2xi4>, tensor<2x1x2xf32>) -> tensor<2x2x2xf32>
  return %0, %1, %2 : tensor<1x4xf32>, tensor<1x4xf32>, tensor<2x2x2xf32>
}

// CHECK-LABEL: func @folds_quantize_but_not_dequantize(
// CHECK:         %[[Q:.+]] = arith.constant dense<[1, 3, 3, -8, 7]> : tensor<5xi4>
// CHECK:         qdq.dequantize signed %[[Q]]
func.func @folds_quantize_but_not_dequantize() -> tensor<5xf32> {
  %x = arith.constant dense<[0.25, 0.75, 1.25, -1.0e30, 0x7F800000]> : tensor<5xf32>
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<1> : tensor<i4>
  %q = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<5xf32>, tensor<f32>, tensor<i4>) -> tensor<5xi4>
  %y = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<5xi4>, tensor<f32>, tensor<i4>) -> tensor<5xf32>
  return %y : tensor<5xf32>
}

// CHECK-LABEL: func @folds_large_weights_to_packed_bytes(
// CHECK:         %[[BYTES:.+]] = arith.constant dense_resource<{{.+}}> : tensor<1025xi8>
// CHECK:         qdq.unpack %[[BYTES]] : tensor<1025xi8> -> tensor<2049xi4>
func.func @folds_large_weights_to_packed_bytes() -> tensor<2049xi4> {
  %x = arith.constant dense<1.0> : tensor<2049xf32>
  %s = arith.constant dense<0.5> : tensor<f32>
  %q = qdq.quantize signed %x scale %s : (tensor<2049xf32>, tensor<f32>) -> tensor<2049xi4>
  return %q : tensor<2049xi4>
}

// CHECK-LABEL: func @keeps_quantize_that_cannot_fold(
// CHECK-COUNT-3: qdq.quantize
func.func @keeps_quantize_that_cannot_fold(%t: tensor<f32>)
    -> (tensor<2xi8>, tensor<2xi8>, tensor<1000000000xi8>) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %x = arith.constant dense<1.0> : tensor<2xf32>
  %elided = arith.constant dense_resource<__elided__> : tensor<2xf32>
  %huge = arith.constant dense<1.0> : tensor<1000000000xf32>
  %0 = qdq.quantize signed %x scale %t : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  %1 = qdq.quantize signed %elided scale %s : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  %2 = qdq.quantize signed %huge scale %s
      : (tensor<1000000000xf32>, tensor<f32>) -> tensor<1000000000xi8>
  return %0, %1, %2 : tensor<2xi8>, tensor<2xi8>, tensor<1000000000xi8>
}

// CHECK-LABEL: func @folds_choice_and_pack(
// CHECK-DAG:     arith.constant dense<2.000000e+00> : tensor<f32>
// CHECK-DAG:     arith.constant dense<5> : tensor<i4>
// CHECK-DAG:     arith.constant dense<[33, 15]> : tensor<2xi8>
// CHECK-NOT:     qdq.
func.func @folds_choice_and_pack() -> (tensor<f32>, tensor<i4>, tensor<2xi8>) {
  %x = arith.constant dense<[-10.0, 20.0]> : tensor<2xf32>
  %s, %z = qdq.choose_parameters unsigned %x : (tensor<2xf32>) -> (tensor<f32>, tensor<i4>)
  %q = arith.constant dense<[1, 2, -1]> : tensor<3xi4>
  %bytes = qdq.pack %q : tensor<3xi4> -> tensor<2xi8>
  return %s, %z, %bytes : tensor<f32>, tensor<i4>, tensor<2xi8>
}

// CHECK-LABEL: func @cancels_pack_and_unpack(
// CHECK-NEXT:    return %arg0, %arg1
func.func @cancels_pack_and_unpack(%q: tensor<7xi4>, %bytes: tensor<?xi8>, %n: index)
    -> (tensor<7xi4>, tensor<?xi8>) {
  %0 = qdq.pack %q : tensor<7xi4> -> tensor<4xi8>
  %1 = qdq.unpack %0 : tensor<4xi8> -> tensor<7xi4>
  %2 = qdq.unpack %bytes sizes(%n) : tensor<?xi8> -> tensor<?x4xi2>
  %3 = qdq.pack %2 : tensor<?x4xi2> -> tensor<?xi8>
  return %1, %3 : tensor<7xi4>, tensor<?xi8>
}

// CHECK-LABEL: func @keeps_pack_that_clears_spare_bits(
// CHECK:         qdq.pack
func.func @keeps_pack_that_clears_spare_bits(%bytes: tensor<4xi8>) -> tensor<4xi8> {
  %0 = qdq.unpack %bytes : tensor<4xi8> -> tensor<7xi4>
  %1 = qdq.pack %0 : tensor<7xi4> -> tensor<4xi8>
  return %1 : tensor<4xi8>
}

// CHECK-LABEL: func @keeps_unpack_to_another_shape(
// CHECK-COUNT-2: qdq.unpack
func.func @keeps_unpack_to_another_shape(%q: tensor<7xi4>, %r: tensor<?xi4>, %n: index)
    -> (tensor<8xi4>, tensor<?xi4>) {
  %0 = qdq.pack %q : tensor<7xi4> -> tensor<4xi8>
  %1 = qdq.unpack %0 : tensor<4xi8> -> tensor<8xi4>
  %2 = qdq.pack %r : tensor<?xi4> -> tensor<?xi8>
  %3 = qdq.unpack %2 sizes(%n) : tensor<?xi8> -> tensor<?xi4>
  return %1, %3 : tensor<8xi4>, tensor<?xi4>
}

#m = affine_map<(m, k) -> (m)>
#mk = affine_map<(m, k) -> (m, k)>

// CHECK-LABEL: func @simplifies_contraction_zero_points(
// CHECK:         %[[Z:.+]] = arith.constant dense<5> : tensor<i8>
// CHECK:         qdq.contract signed %arg0, signed %arg0 zero_point %[[Z]] outs
func.func @simplifies_contraction_zero_points(%a: tensor<2x3xi8>, %c: tensor<2xi32>)
    -> tensor<2xi32> {
  %zeros = arith.constant dense<0> : tensor<2xi8>
  %fives = arith.constant dense<5> : tensor<2xi8>
  %0 = qdq.contract signed %a zero_point %zeros map #m, signed %a zero_point %fives map #m
      outs(%c) indexing_maps [#mk, #mk, #m]
      : (tensor<2x3xi8>, tensor<2xi8>, tensor<2x3xi8>, tensor<2xi8>, tensor<2xi32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// CHECK-LABEL: func @keeps_contraction_zero_points(
// CHECK:         qdq.contract signed %arg0 zero_point %arg1, signed %arg0 zero_point %{{.+}} map
func.func @keeps_contraction_zero_points(%a: tensor<2x3xi8>, %z: tensor<i8>, %c: tensor<2xi32>)
    -> tensor<2xi32> {
  %rows = arith.constant dense<[0, 5]> : tensor<2xi8>
  %0 = qdq.contract signed %a zero_point %z, signed %a zero_point %rows map #m
      outs(%c) indexing_maps [#mk, #mk, #m]
      : (tensor<2x3xi8>, tensor<i8>, tensor<2x3xi8>, tensor<2xi8>, tensor<2xi32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}
