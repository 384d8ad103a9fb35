// The normal form has no generic with a scalar operand, but a pass that runs on
// its own may meet one, and leaves it alone.

// RUN: qdq-opt %s --qdq-fuse-contractions --qdq-propagate --qdq-fuse-elementwise \
// RUN:   | FileCheck %s

#each = affine_map<(i) -> (i)>
#scalar = affine_map<(i) -> ()>

// CHECK-LABEL: func @elementwise(
// CHECK:         qdq.dequantize
// CHECK:         qdq.quantize
func.func @elementwise(%q: tensor<2xi8>, %s: tensor<f32>, %x: f32)
    -> tensor<2xi8> {
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %empty = tensor.empty() : tensor<2xf32>
  %sum = linalg.generic {
      indexing_maps = [#each, #scalar, #each], iterator_types = ["parallel"]}
      ins(%real, %x : tensor<2xf32>, f32) outs(%empty : tensor<2xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %value = arith.addf %u, %v : f32
    linalg.yield %value : f32
  } -> tensor<2xf32>
  %y = qdq.quantize signed %sum scale %s
      : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  return %y : tensor<2xi8>
}

// CHECK-LABEL: func @broadcast(
// CHECK:         %[[COPIES:.+]] = linalg.generic
// CHECK:         qdq.quantize signed %[[COPIES]]
func.func @broadcast(%x: f32, %s: tensor<f32>) -> tensor<2xi8> {
  %empty = tensor.empty() : tensor<2xf32>
  %copies = linalg.generic {
      indexing_maps = [#scalar, #each], iterator_types = ["parallel"]}
      ins(%x : f32) outs(%empty : tensor<2xf32>) {
  ^bb0(%u: f32, %out: f32):
    linalg.yield %u : f32
  } -> tensor<2xf32>
  %y = qdq.quantize signed %copies scale %s
      : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  return %y : tensor<2xi8>
}

// CHECK-LABEL: func @contraction(
// CHECK-NOT:     qdq.contract
// CHECK:         arith.addf
func.func @contraction(%q: tensor<2xi8>, %s: tensor<f32>, %x: f32)
    -> tensor<f32> {
  %real = qdq.dequantize signed %q scale %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.generic {
      indexing_maps = [#each, #scalar, #scalar], iterator_types = ["reduction"]}
      ins(%real, %x : tensor<2xf32>, f32) outs(%zero : tensor<f32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %product = arith.mulf %u, %v : f32
    %next = arith.addf %out, %product : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return %sum : tensor<f32>
}
