// What the lowering gives needs nothing of ours to run, even with `?` shapes.

// RUN: qdq-opt %s --convert-qdq-to-linalg \
// RUN:   | mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// RUN:       --convert-linalg-to-loops --expand-strided-metadata --lower-affine \
// RUN:       --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts -o %t
// RUN: mlir-runner %t -e main -entry-point-result=void -shared-libs=%runner_utils \
// RUN:   | FileCheck %s
// RUN: not --crash stdbuf -oL mlir-runner %t -e mismatch -entry-point-result=void \
// RUN:   -shared-libs=%runner_utils | FileCheck %s --check-prefix=MISMATCH

func.func private @printMemrefF32(tensor<*xf32>)

func.func @print(%x: tensor<?x?xf32>) {
  %unranked = tensor.cast %x : tensor<?x?xf32> to tensor<*xf32>
  call @printMemrefF32(%unranked) : (tensor<*xf32>) -> ()
  return
}

func.func @through_packed_blocks(%x: tensor<?x?xf32>, %s: tensor<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
  %q = qdq.quantize signed %x scale %s axis 1 block_size 2
      : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xi4>
  %bytes = qdq.pack %q : tensor<?x?xi4> -> tensor<?xi8>
  %r = qdq.unpack %bytes sizes(%rows, %columns) : tensor<?xi8> -> tensor<?x?xi4>
  %y = qdq.dequantize signed %r scale %s axis 1 block_size 2
      : (tensor<?x?xi4>, tensor<?x?xf32>) -> tensor<?x?xf32>
  call @print(%y) : (tensor<?x?xf32>) -> ()
  return
}

func.func @through_narrow_floats(%x: tensor<?x?xf32>) {
  %one = arith.constant dense<1.0> : tensor<f8E8M0FNU>
  %q = qdq.quantize signed %x scale %one
      : (tensor<?x?xf32>, tensor<f8E8M0FNU>) -> tensor<?x?xf8E4M3FN>
  %y = qdq.dequantize signed %q scale %one
      : (tensor<?x?xf8E4M3FN>, tensor<f8E8M0FNU>) -> tensor<?x?xf32>
  call @print(%y) : (tensor<?x?xf32>) -> ()
  %r = qdq.quantize signed %x scale %one
      : (tensor<?x?xf32>, tensor<f8E8M0FNU>) -> tensor<?x?xf4E2M1FN>
  %z = qdq.dequantize signed %r scale %one
      : (tensor<?x?xf4E2M1FN>, tensor<f8E8M0FNU>) -> tensor<?x?xf32>
  call @print(%z) : (tensor<?x?xf32>) -> ()
  return
}

func.func @correlate(%x: tensor<?xf32>, %w: tensor<?x?xi8>, %acc: tensor<?x?xi32>) {
  %s, %z = qdq.choose_parameters unsigned %x : (tensor<?xf32>) -> (tensor<f32>, tensor<i8>)
  %q = qdq.quantize unsigned %x scale %s zero_point %z
      : (tensor<?xf32>, tensor<f32>, tensor<i8>) -> tensor<?xi8>
  %one = arith.constant dense<1> : tensor<i8>
  %sum = qdq.contract unsigned %q zero_point %z, signed %w zero_point %one outs(%acc)
      indexing_maps [affine_map<(f, o, k) -> (o + k)>, affine_map<(f, o, k) -> (f, k)>,
                     affine_map<(f, o, k) -> (f, o)>]
      : (tensor<?xi8>, tensor<i8>, tensor<?x?xi8>, tensor<i8>, tensor<?x?xi32>) -> tensor<?x?xi32>
  %y = qdq.dequantize signed %sum scale %s : (tensor<?x?xi32>, tensor<f32>) -> tensor<?x?xf32>
  call @print(%y) : (tensor<?x?xf32>) -> ()
  return
}

func.func @main() {
  %row = arith.constant dense<[[2.5, -0.3, 3.5, -1000.0, 17.0]]> : tensor<1x5xf32>
  %scales = arith.constant dense<[[1.0, 0.5, 4.0]]> : tensor<1x3xf32>
  %x = tensor.cast %row : tensor<1x5xf32> to tensor<?x?xf32>
  %s = tensor.cast %scales : tensor<1x3xf32> to tensor<?x?xf32>
  // CHECK: [2, 0, 3.5, -4, 16]
  call @through_packed_blocks(%x, %s) : (tensor<?x?xf32>, tensor<?x?xf32>) -> ()
  // CHECK: [2.5, -0.3125, 3.5, -448, 16]
  // CHECK: [2, -0.5, 4, -6, 6]
  call @through_narrow_floats(%x) : (tensor<?x?xf32>) -> ()

  %signal = arith.constant dense<[-10.0, 4.0, 500.0]> : tensor<3xf32>
  %taps = arith.constant dense<[[2, -1]]> : tensor<1x2xi8>
  %bias = arith.constant dense<[[0, 100]]> : tensor<1x2xi32>
  %0 = tensor.cast %signal : tensor<3xf32> to tensor<?xf32>
  %1 = tensor.cast %taps : tensor<1x2xi8> to tensor<?x?xi8>
  %2 = tensor.cast %bias : tensor<1x2xi32> to tensor<?x?xi32>
  // CHECK: [-18, -796]
  call @correlate(%0, %1, %2) : (tensor<?xf32>, tensor<?x?xi8>, tensor<?x?xi32>) -> ()
  return
}

// MISMATCH: error: 'qdq.quantize' op expected dimension 1 of scale to count the blocks of 2 in dimension 1 of input [block-count]
func.func @mismatch() {
  %row = arith.constant dense<1.0> : tensor<1x5xf32>
  %x = tensor.cast %row : tensor<1x5xf32> to tensor<?x?xf32>
  call @through_packed_blocks(%x, %x) : (tensor<?x?xf32>, tensor<?x?xf32>) -> ()
  return
}
