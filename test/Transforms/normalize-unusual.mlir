// Divisions, combiners and types that no model has.

// RUN: qdq-opt %s --qdq-normalize --verify-diagnostics | FileCheck %s
// RUN: qdq-opt %s --qdq-optimize --verify-diagnostics

// CHECK-LABEL: func @division_by_a_symbol_is_spelled_out(
// CHECK-SAME:    %{{.+}}: index, %[[DIVISOR:.+]]: index
// CHECK-NOT:     affine.apply
// CHECK:         arith.divsi %{{.+}}, %[[DIVISOR]]
func.func @division_by_a_symbol_is_spelled_out(%i: index, %n: index) -> index {
  %quotient = affine.apply affine_map<(i)[n] -> (i floordiv n)>(%i)[%n]
  return %quotient : index
}

// CHECK-LABEL: func @division_by_a_negative_number_stays(
// CHECK-NEXT:    affine.apply
func.func @division_by_a_negative_number_stays(%i: index) -> index {
  %quotient = affine.apply affine_map<(i) -> ((i + 1) floordiv -2)>(%i)
  return %quotient : index
}

// CHECK-LABEL: func @map_that_divides_by_a_negative_number_stays(
// CHECK-NOT:     tensor.extract
// CHECK:         return
func.func @map_that_divides_by_a_negative_number_stays(%x: tensor<?xf32>)
    -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %copy = linalg.generic {
      indexing_maps = [affine_map<(i) -> ((i - 4) floordiv -2)>,
                       affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%element: f32, %out: f32):
    linalg.yield %element : f32
  } -> tensor<4xf32>
  return %copy : tensor<4xf32>
}

// CHECK-LABEL: func @reduction_with_no_neutral_element_stays(
// CHECK-SAME:    %[[INIT:[^:]+]]: tensor<2xi32>
// CHECK:         linalg.generic {{.+}} outs(%[[INIT]]
func.func @reduction_with_no_neutral_element_stays(
    %init: tensor<2xi32>, %x: tensor<2x3xi32>) -> tensor<2xi32> {
  %reduced = linalg.reduce ins(%x : tensor<2x3xi32>) outs(%init : tensor<2xi32>)
      dimensions = [1] (%element: i32, %out: i32) {
    %low, %high = arith.mului_extended %element, %out : i32
    linalg.yield %high : i32
  }
  return %reduced : tensor<2xi32>
}

// CHECK-LABEL: func @sum_of_vectors_stays(
// CHECK-SAME:    %[[INIT:[^:]+]]: tensor<vector<2xf32>>
// CHECK-NEXT:    linalg.generic {{.+}} outs(%[[INIT]]
func.func @sum_of_vectors_stays(%init: tensor<vector<2xf32>>,
    %x: tensor<3xvector<2xf32>>) -> tensor<vector<2xf32>> {
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<3xvector<2xf32>>)
      outs(%init : tensor<vector<2xf32>>) dimensions = [0]
  return %sum : tensor<vector<2xf32>>
}

// CHECK-LABEL: func @ops_on_buffers_stay(
// CHECK-NEXT:    linalg.add
// CHECK-NEXT:    linalg.generic
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:    linalg.yield
func.func @ops_on_buffers_stay(%x: memref<2xf32>, %y: memref<4xf32>) {
  linalg.add ins(%x, %x : memref<2xf32>, memref<2xf32>) outs(%x : memref<2xf32>)
  linalg.generic {
      indexing_maps = [affine_map<(i) -> (i floordiv 2)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : memref<2xf32>) outs(%y : memref<4xf32>) {
  ^bb0(%element: f32, %out: f32):
    linalg.yield %element : f32
  }
  return
}
