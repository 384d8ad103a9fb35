// RUN: qdq-opt %s --qdq-optimize --remarks-filter=qdq \
// RUN:   --verify-diagnostics=only-expected | FileCheck %s

// CHECK-LABEL: func @body_with_an_op_that_has_no_result(
// CHECK:         cf.assert
func.func @body_with_an_op_that_has_no_result(%x: tensor<2xi8>, %ok: i1)
    -> tensor<2xi8> {
  // expected-remark @below {{8-bit integers}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : tensor<2xi8>) {
  ^bb0(%element: i8):
    cf.assert %ok, "not ok"
    linalg.yield %element : i8
  } -> tensor<2xi8>
  return %y : tensor<2xi8>
}

// CHECK-LABEL: func @gather_whose_index_comes_from_a_region(
// CHECK:         %[[REAL:.+]] = qdq.dequantize
// CHECK:         tensor.extract %[[REAL]]
func.func @gather_whose_index_comes_from_a_region(
    %q: tensor<4xi8>, %s: tensor<4xf32>, %flags: tensor<3xi1>) -> tensor<3xf32> {
  // expected-remark @below {{computes in float}}
  %real = qdq.dequantize signed %q scale %s axis 0
      : (tensor<4xi8>, tensor<4xf32>) -> tensor<4xf32>
  %empty = tensor.empty() : tensor<3xf32>
  %picked = linalg.map ins(%flags : tensor<3xi1>) outs(%empty : tensor<3xf32>)
      (%flag: i1, %out: f32) {
    %own = linalg.index 0 : index
    %one = arith.constant 1 : index
    %index = scf.for %i = %one to %own step %one iter_args(%sum = %one) -> index {
      %next = arith.addi %sum, %i : index
      scf.yield %next : index
    }
    %element = tensor.extract %real[%index] : tensor<4xf32>
    linalg.yield %element : f32
  }
  return %picked : tensor<3xf32>
}
