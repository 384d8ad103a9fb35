// RUN: qdq-opt %s --qdq-specialize-shapes=shapes=3x7,3x2,scalar | FileCheck %s --implicit-check-not='?'
// RUN: qdq-opt %s --convert-qdq-to-linalg --qdq-specialize-shapes=shapes=3x7,3x2,scalar \
// RUN:   | FileCheck %s --check-prefix=LOWERED --implicit-check-not='?' --implicit-check-not=cf.assert

// RUN: not qdq-opt %s --qdq-specialize-shapes=shapes=3x9,3x2,scalar 2>&1 | FileCheck %s --check-prefix=RULE
// RUN: not qdq-opt %s --convert-qdq-to-linalg --qdq-specialize-shapes=shapes=3x9,3x2,scalar 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ASSERT
// RUN: not qdq-opt %s --qdq-specialize-shapes=shapes=3x7,3x3,scalar 2>&1 | FileCheck %s --check-prefix=STATED
// RUN: not qdq-opt %s --qdq-specialize-shapes=shapes=3x7 2>&1 | FileCheck %s --check-prefix=COUNT
// RUN: not qdq-opt %s --qdq-specialize-shapes=shapes=3by7 2>&1 | FileCheck %s --check-prefix=SYNTAX

// RULE:   error: 'qdq.quantize' op expected dimension 1 of scale to count the blocks of 4 in dimension 1 of input (3), but got 2 [block-count]
// ASSERT: error: {{.*}} [block-count]
// STATED: error: expected a shape that fits 'tensor<?x2xf32>' for argument 1, but got [3, 3]
// COUNT:  error: expected a shape for each of 3 arguments, but got 1
// SYNTAX: error: expected a shape such as 8x3, but got '3by7'

// CHECK-LABEL: func @main(
// CHECK-SAME:    tensor<3x7xf32>, %{{.+}}: tensor<3x2xf32>, %{{.+}}: tensor<f32>) -> (tensor<11xi8>, tensor<2x11xf32>)
// CHECK-NOT:     tensor.dim
// CHECK:         tensor.pad %{{.+}} low[3] high[1]
// CHECK:         tensor.extract_slice %{{.+}}[1] [22] [2]
// LOWERED:       -> (tensor<11xi8>, tensor<2x11xf32>)
func.func @main(%x: tensor<?x?xf32>, %s: tensor<?x2xf32>, %t: tensor<f32>)
    -> (tensor<?xi8>, tensor<2x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
  %q = qdq.quantize signed %x scale %s axis 1 block_size 4
      : (tensor<?x?xf32>, tensor<?x2xf32>) -> tensor<?x?xi4>
  %bytes = qdq.pack %q : tensor<?x?xi4> -> tensor<?xi8>
  %codes = qdq.unpack %bytes sizes(%columns, %rows) : tensor<?xi8> -> tensor<?x?xi4>
  %y = qdq.dequantize signed %codes scale %t : (tensor<?x?xi4>, tensor<f32>) -> tensor<?x?xf32>

  %empty = tensor.empty(%rows, %columns) : tensor<?x?xf32>
  %transposed = linalg.transpose ins(%y : tensor<?x?xf32>) outs(%empty : tensor<?x?xf32>)
      permutation = [1, 0]
  %sum = arith.addf %transposed, %x : tensor<?x?xf32>
  %flat = tensor.collapse_shape %sum [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %flat low[%rows] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<?xf32> to tensor<?xf32>
  %joined = tensor.concat dim(0) %flat, %padded : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %half = affine.apply affine_map<()[r, c] -> ((r * c + 1) floordiv 2)>()[%rows, %columns]
  %size = arith.addi %half, %half : index
  %slice = tensor.extract_slice %joined[%c1] [%size] [2] : tensor<?xf32> to tensor<?xf32>
  %pairs = tensor.expand_shape %slice [[0, 1]] output_shape [2, %half]
      : tensor<?xf32> into tensor<2x?xf32>
  return %bytes, %pairs : tensor<?xi8>, tensor<2x?xf32>
}
