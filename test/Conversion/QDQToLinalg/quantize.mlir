// RUN: qdq-opt %s --convert-qdq-to-linalg=expand-narrow-floats=false --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=cf.assert

// CHECK-LABEL: func @per_axis(
// CHECK:         linalg.generic
// CHECK-SAME:      (d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d0)>
// CHECK-NEXT:    ^bb0(%[[X:.+]]: f32, %[[S:.+]]: f32, %[[Z:.+]]: i4, %{{.+}}: i4):
// CHECK-DAG:       %[[QUOTIENT:.+]] = arith.divf %[[X]], %[[S]]
// CHECK-DAG:       %[[OFFSET:.+]] = arith.uitofp %[[Z]]
// CHECK:           %[[ROUNDED:.+]] = math.roundeven %[[QUOTIENT]]
// CHECK:           arith.addf %[[ROUNDED]], %[[OFFSET]]
// CHECK:           arith.maxnumf
// CHECK:           arith.minnumf
// CHECK-NEXT:      arith.fptosi
// CHECK-NEXT:      arith.trunci
// CHECK-NEXT:      linalg.yield
func.func @per_axis(%x: tensor<3x?xf32>, %s: tensor<3xf32>, %z: tensor<3xi4>) -> tensor<3x?xi4> {
  %q = qdq.quantize unsigned %x scale %s zero_point %z axis 0
      : (tensor<3x?xf32>, tensor<3xf32>, tensor<3xi4>) -> tensor<3x?xi4>
  return %q : tensor<3x?xi4>
}

// CHECK-LABEL: func @whole_blocks_in_f16(
// CHECK-NEXT:    tensor.expand_shape {{.+}} into tensor<2x4x3xi4>
// CHECK:         linalg.generic {{.+}} affine_map<(d0, d1, d2) -> (d0, d2)>
// CHECK:           arith.sitofp %{{.+}} : i4 to f16
// CHECK-NEXT:      arith.mulf %{{.+}} : f16
// CHECK:         tensor.collapse_shape
// CHECK-NEXT:    return
func.func @whole_blocks_in_f16(%q: tensor<8x3xi4>, %s: tensor<2x3xf16>) -> tensor<8x3xf16> {
  %x = qdq.dequantize signed %q scale %s axis 0 block_size 4
      : (tensor<8x3xi4>, tensor<2x3xf16>) -> tensor<8x3xf16>
  return %x : tensor<8x3xf16>
}

// CHECK-LABEL: func @short_last_block(
// CHECK:         tensor.pad %{{.+}} low[0] high[2]
// CHECK:         tensor.expand_shape {{.+}} into tensor<3x3xf8E4M3FN>
// CHECK:         arith.extf %{{.+}} : f8E4M3FN to f32
// CHECK:         arith.extf %{{.+}} : f8E8M0FNU to f32
// CHECK:         tensor.extract_slice %{{.+}}[0] [7] [1]
func.func @short_last_block(%q: tensor<7xf8E4M3FN>, %s: tensor<3xf8E8M0FNU>) -> tensor<7xf32> {
  %x = qdq.dequantize signed %q scale %s axis 0 block_size 3
      : (tensor<7xf8E4M3FN>, tensor<3xf8E8M0FNU>) -> tensor<7xf32>
  return %x : tensor<7xf32>
}

// CHECK-LABEL: func @dynamic_blocks(
// CHECK:         cf.assert {{.+}} [block-count]"
// CHECK:         cf.assert {{.+}} [zero-point-shape]"
// CHECK:         linalg.generic
// CHECK:           %[[BLOCK:.+]] = arith.divui
// CHECK-COUNT-2:   tensor.extract %{{.+}}[%[[BLOCK]]]
func.func @dynamic_blocks(%q: tensor<?xi8>, %s: tensor<?xf32>, %z: tensor<?xi8>) -> tensor<?xf32> {
  %x = qdq.dequantize signed %q scale %s zero_point %z axis 0 block_size 3
      : (tensor<?xi8>, tensor<?xf32>, tensor<?xi8>) -> tensor<?xf32>
  return %x : tensor<?xf32>
}

// CHECK-LABEL: func @dynamic_byte_counts(
// CHECK-COUNT-2: cf.assert {{.+}} expected a byte for every 4 elements [byte-count]"
func.func @dynamic_byte_counts(%bytes: tensor<?xi8>, %n: index) -> tensor<2xi8> {
  %q = qdq.unpack %bytes sizes(%n) : tensor<?xi8> -> tensor<?x3xi2>
  %packed = qdq.pack %q : tensor<?x3xi2> -> tensor<2xi8>
  return %packed : tensor<2xi8>
}
