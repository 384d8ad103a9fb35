// RUN: qdq-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @through_every_op(
// CHECK:         qdq.choose_parameters unsigned %arg0
// CHECK:         qdq.quantize {{.*}} : (tensor<3x5xf32>, tensor<5xf32>) -> tensor<3x5xi4>
// CHECK:         qdq.dequantize {{.*}} : (tensor<3x5xi4>, tensor<f32>) -> tensor<3x5xf32>
// CHECK:         qdq.pack %{{.+}} : tensor<3x5xi4> -> tensor<8xi8>
func.func @through_every_op(%x: tensor<3x5xf32>, %scales: tensor<5xf32>)
    -> (tensor<?x?xf32>, tensor<?xi8>) {
  %0 = tensor.cast %x : tensor<3x5xf32> to tensor<?x?xf32>
  %1 = tensor.cast %scales : tensor<5xf32> to tensor<?xf32>
  %s, %z = qdq.choose_parameters unsigned %0 : (tensor<?x?xf32>) -> (tensor<f32>, tensor<i4>)
  %q = qdq.quantize signed %0 scale %1 axis 1 : (tensor<?x?xf32>, tensor<?xf32>) -> tensor<?x?xi4>
  %y = qdq.dequantize signed %q scale %s : (tensor<?x?xi4>, tensor<f32>) -> tensor<?x?xf32>
  %bytes = qdq.pack %q : tensor<?x?xi4> -> tensor<?xi8>
  return %y, %bytes : tensor<?x?xf32>, tensor<?xi8>
}

// CHECK-LABEL: func @constant_sizes(
// CHECK:         qdq.unpack %arg0 sizes(%arg1) : tensor<8xi8> -> tensor<3x?xi4>
func.func @constant_sizes(%bytes: tensor<8xi8>, %columns: index) -> tensor<?x?xi4> {
  %rows = arith.constant 3 : index
  %0 = tensor.cast %bytes : tensor<8xi8> to tensor<?xi8>
  %q = qdq.unpack %0 sizes(%rows, %columns) : tensor<?xi8> -> tensor<?x?xi4>
  return %q : tensor<?x?xi4>
}

// CHECK-LABEL: func @destination(
// CHECK:         qdq.pack_into %arg0 outs(%arg1) : tensor<?xi4> -> tensor<2xi8>
func.func @destination(%q: tensor<?xi4>, %bytes: tensor<2xi8>) -> tensor<?xi8> {
  %0 = tensor.cast %bytes : tensor<2xi8> to tensor<?xi8>
  %1 = qdq.pack_into %q outs(%0) : tensor<?xi4> -> tensor<?xi8>
  return %1 : tensor<?xi8>
}

// CHECK-LABEL: func @keeps_a_cast_that_adds_sizes(
// CHECK:         qdq.pack %cast
func.func @keeps_a_cast_that_adds_sizes(%q: tensor<?xi4>) -> tensor<2xi8> {
  %0 = tensor.cast %q : tensor<?xi4> to tensor<4xi4>
  %bytes = qdq.pack %0 : tensor<4xi4> -> tensor<2xi8>
  return %bytes : tensor<2xi8>
}

// CHECK-LABEL: func @keeps_sizes_that_break_a_rule(
// CHECK:         qdq.dequantize signed %cast
// CHECK:         qdq.pack %cast
// CHECK:         qdq.unpack %{{.+}} sizes(
func.func @keeps_sizes_that_break_a_rule(%q: tensor<4xi4>, %s: tensor<3xf32>, %b: tensor<9xi8>)
    -> (tensor<?xf32>, tensor<7xi8>, tensor<?xi4>) {
  %0 = tensor.cast %q : tensor<4xi4> to tensor<?xi4>
  %y = qdq.dequantize signed %0 scale %s axis 0 : (tensor<?xi4>, tensor<3xf32>) -> tensor<?xf32>
  %bytes = qdq.pack %0 : tensor<?xi4> -> tensor<7xi8>
  %four = arith.constant 4 : index
  %r = qdq.unpack %b sizes(%four) : tensor<9xi8> -> tensor<?xi4>
  return %y, %bytes, %r : tensor<?xf32>, tensor<7xi8>, tensor<?xi4>
}
