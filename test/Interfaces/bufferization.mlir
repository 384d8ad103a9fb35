// Where each result goes. tiling.py and fusion.py run the numbers.

// RUN: qdq-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --implicit-check-not='= qdq.' \
// RUN:       --implicit-check-not=memref.alloc --implicit-check-not=memref.copy

// CHECK-LABEL: func @allocates_its_result(
// CHECK:         %[[NEW:.+]] = memref.alloc(%{{.+}}) {{.*}} : memref<?x4xi8>
// CHECK:         linalg.generic {{.*}} outs(%[[NEW]] :
// CHECK:         return %[[NEW]]
func.func @allocates_its_result(%x: tensor<?x4xf32>, %s: tensor<f32>) -> tensor<?x4xi8> {
  %q = qdq.quantize signed %x scale %s : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xi8>
  return %q : tensor<?x4xi8>
}

// CHECK-LABEL: func @writes_its_destination(
// CHECK-SAME:    %[[Y:[^ ]+]]: memref<4xf32
// CHECK:         linalg.generic {{.*}} outs(%[[Y]] :
// CHECK-NOT:       arith.extf
func.func @writes_its_destination(%q: tensor<4xf8E5M2>, %s: tensor<f32>, %y: tensor<4xf32>)
    -> tensor<4xf32> {
  %0 = qdq.dequantize_into signed %q scale %s outs(%y)
      : (tensor<4xf8E5M2>, tensor<f32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func @spares_a_destination_that_is_read_later(
// CHECK:         %[[NEW:.+]] = memref.alloc
// CHECK:         linalg.generic {{.*}} outs(%[[NEW]] :
func.func @spares_a_destination_that_is_read_later(%bytes: tensor<2xi8>, %q: tensor<4xi4>)
    -> (tensor<4xi4>, tensor<4xi4>) {
  %0 = qdq.unpack_into %bytes outs(%q) : tensor<2xi8> -> tensor<4xi4>
  return %0, %q : tensor<4xi4>, tensor<4xi4>
}

// CHECK-LABEL: func @accumulates_in_place(
// CHECK-SAME:    %[[C:[^ ]+]]: memref<i32
// CHECK:         linalg.generic {{.*}} outs(%[[C]] :
func.func @accumulates_in_place(%a: tensor<4xi8>, %z: tensor<i8>, %c: tensor<i32>) -> tensor<i32> {
  %0 = qdq.contract unsigned %a zero_point %z, signed %a outs(%c)
      indexing_maps [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>]
      : (tensor<4xi8>, tensor<i8>, tensor<4xi8>, tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}

// CHECK-LABEL: func @writes_only_the_new_rows(
// CHECK-SAME:    %[[CACHE:[^:]+]]:
// CHECK:         scf.for
// CHECK:           scf.for %{{.+}} to %c3
// CHECK:             memref.store %{{.+}}, %[[CACHE]]
// CHECK-NOT:     memref.store
func.func @writes_only_the_new_rows(%cache: tensor<2x512xf16>, %rows: tensor<2x3xf16>,
                                    %at: tensor<2xi64>) -> tensor<2x512xf16> {
  %0 = qdq.update_cache %cache with %rows at %at axis 1
      : tensor<2x512xf16>, tensor<2x3xf16>, tensor<2xi64>
  return %0 : tensor<2x512xf16>
}

// CHECK-LABEL: func @keeps_the_rules(
// CHECK:         cf.assert {{.*}}[axis-size]
// CHECK:         cf.assert {{.*}}[result-shape]
func.func @keeps_the_rules(%x: tensor<?xf32>, %s: tensor<4xf32>, %q: tensor<4xi8>) -> tensor<4xi8> {
  %0 = qdq.quantize_into signed %x scale %s axis 0 outs(%q)
      : (tensor<?xf32>, tensor<4xf32>, tensor<4xi8>) -> tensor<4xi8>
  return %0 : tensor<4xi8>
}
