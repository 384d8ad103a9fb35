// RUN: qdq-opt %s --qdq-insert-checks --qdq-optimize | FileCheck %s
// RUN: qdq-opt %s --qdq-optimize | FileCheck %s --check-prefix=IN-PLACE

// Once the assertions have left the gather, it moves to the codes.
// CHECK-LABEL: func @gather_with_an_assertion(
// CHECK-SAME:    %[[CODES:[^:]+]]: tensor<50x8xi8>
// CHECK:         cf.assert {{.+}} "the token is negative"
// CHECK:         cf.assert {{.+}} of size 50"
// CHECK:         tensor.extract %[[CODES]]
// CHECK:         qdq.dequantize {{.+}} -> tensor<3x8xf32>

// No rewrite drops an assertion that is still in a body.
// IN-PLACE-LABEL: func @gather_with_an_assertion(
// IN-PLACE:         cf.assert {{.+}} "the token is negative"
func.func @gather_with_an_assertion(%codes: tensor<50x8xi8>, %scale: tensor<f32>,
                                    %ids: tensor<3xi64>) -> tensor<3x8xf32> {
  %zero = arith.constant 0 : i64
  %table = qdq.dequantize signed %codes scale %scale
      : (tensor<50x8xi8>, tensor<f32>) -> tensor<50x8xf32>
  %empty = tensor.empty() : tensor<3x8xf32>
  %rows = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<3xi64>) outs(%empty : tensor<3x8xf32>) {
  ^bb0(%id: i64, %out: f32):
    %valid = arith.cmpi sge, %id, %zero : i64
    cf.assert %valid, "the token is negative"
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<50x8xf32>
    linalg.yield %element : f32
  } -> tensor<3x8xf32>
  return %rows : tensor<3x8xf32>
}

// CHECK-LABEL:    func @fill_with_an_assertion(
// CHECK:            cf.assert {{.+}} "not ready"
// IN-PLACE-LABEL: func @fill_with_an_assertion(
// IN-PLACE:         cf.assert {{.+}} "not ready"
func.func @fill_with_an_assertion(%ready: tensor<4xi1>, %value: f32) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %filled = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%ready : tensor<4xi1>) outs(%empty : tensor<4xf32>) {
  ^bb0(%flag: i1, %out: f32):
    cf.assert %flag, "not ready"
    linalg.yield %value : f32
  } -> tensor<4xf32>
  return %filled : tensor<4xf32>
}
