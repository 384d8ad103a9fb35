// RUN: qdq-opt %s --resolve-ranked-shaped-type-result-dims | FileCheck %s
// RUN: %if !sanitize %{ mlir-opt %s --load-dialect-plugin=%plugin \
// RUN:   --pass-pipeline='builtin.module(func.func(affine-simplify-min-max))' \
// RUN:   | FileCheck %s --check-prefix=BOUNDS %}

// Each `affine.min` is of a result's size and of a value that only its bounds show to be larger.

// CHECK-LABEL: func @quantize_and_dequantize(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK-NOT:     qdq.
// CHECK:         tensor.dim %[[X]]
// BOUNDS-LABEL: func @quantize_and_dequantize(
// BOUNDS-NOT:     affine.min
func.func @quantize_and_dequantize(%x: tensor<?x4xf32>, %s: tensor<f32>) -> index {
  %c0 = arith.constant 0 : index
  %q = qdq.quantize signed %x scale %s : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xi8>
  %y = qdq.dequantize signed %q scale %s : (tensor<?x4xi8>, tensor<f32>) -> tensor<?x4xf32>
  %found = tensor.dim %y, %c0 : tensor<?x4xf32>
  %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
  %least = affine.min affine_map<()[a, b] -> (a, b + 1)>()[%found, %rows]
  return %least : index
}

// CHECK-LABEL: func @unpack_and_pack(
// CHECK-SAME:    %[[ROWS:[^ ]+]]: index
// CHECK-NOT:     qdq.
// CHECK:         affine.apply {{.*}}[%[[ROWS]]]
// BOUNDS-LABEL: func @unpack_and_pack(
// BOUNDS-NOT:     affine.min
func.func @unpack_and_pack(%bytes: tensor<?xi8>, %rows: index) -> index {
  %c0 = arith.constant 0 : index
  %q = qdq.unpack %bytes sizes(%rows) : tensor<?xi8> -> tensor<?x5xi4>
  %again = qdq.pack %q : tensor<?x5xi4> -> tensor<?xi8>
  %found = tensor.dim %again, %c0 : tensor<?xi8>
  %least = affine.min affine_map<()[a, b] -> (2 * a, 5 * b + 2)>()[%found, %rows]
  return %least : index
}

// CHECK-LABEL: func @pack_of_two_unknowns(
// CHECK-NOT:     qdq.
// CHECK:         affine.min
// BOUNDS-LABEL: func @pack_of_two_unknowns(
// BOUNDS:         affine.min
func.func @pack_of_two_unknowns(%q: tensor<?x?xi2>) -> index {
  %c0 = arith.constant 0 : index
  %bytes = qdq.pack %q : tensor<?x?xi2> -> tensor<?xi8>
  %found = tensor.dim %bytes, %c0 : tensor<?xi8>
  %least = affine.min affine_map<()[a] -> (a, 100)>()[%found]
  return %least : index
}

// CHECK-LABEL: func @destinations(
// CHECK-SAME:    %[[CACHE:[^:]+]]:
// CHECK-NOT:     qdq.
// CHECK:         tensor.dim %[[CACHE]]
// BOUNDS-LABEL: func @destinations(
// BOUNDS-NOT:     affine.min
func.func @destinations(%cache: tensor<1x?xi32>, %a: tensor<1x?xi8>, %rows: tensor<1x2xi32>,
                        %at: tensor<1xi64>) -> index {
  %c1 = arith.constant 1 : index
  %new = qdq.update_cache %cache with %rows at %at axis 1
      : tensor<1x?xi32>, tensor<1x2xi32>, tensor<1xi64>
  %sum = qdq.contract signed %a, signed %a outs(%new) indexing_maps [
      affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>]
      : (tensor<1x?xi8>, tensor<1x?xi8>, tensor<1x?xi32>) -> tensor<1x?xi32>
  %found = tensor.dim %sum, %c1 : tensor<1x?xi32>
  %length = tensor.dim %cache, %c1 : tensor<1x?xi32>
  %least = affine.min affine_map<()[a, b] -> (a, b + 1)>()[%found, %length]
  return %least : index
}
