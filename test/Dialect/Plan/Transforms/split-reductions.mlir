// RUN: qdq-opt %s --linalg-generalize-named-ops --convert-qdq-to-linalg --plan-split-reductions \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @long_sum(
// CHECK:         ins({{.+}} : tensor<64x1024xi32>) outs({{.+}} : tensor<64xi32>)
// CHECK:         %[[COLUMNS:.+]] = tensor.concat
// CHECK:         %[[PARTIALS:.+]] = plan.materialize %[[COLUMNS]]
// CHECK:         ins(%[[PARTIALS]] : tensor<64x1xi32>) outs(%arg1 : tensor<i32>)
func.func @long_sum(%x: tensor<65536xi32>, %init: tensor<i32>) -> tensor<i32> {
  %0 = linalg.reduce { arith.addi } ins(%x : tensor<65536xi32>) outs(%init : tensor<i32>)
      dimensions = [0]
  return %0 : tensor<i32>
}

// CHECK-LABEL: func @parts_of_a_gather_follow_its_rows(
// CHECK:         tensor.collapse_shape {{.+}} : tensor<4096x16xi32> into tensor<65536xi32>
func.func @parts_of_a_gather_follow_its_rows(%table: tensor<9x16xi32>, %picks: tensor<4096xindex>,
                                             %init: tensor<i32>) -> tensor<i32> {
  %empty = tensor.empty() : tensor<4096x16xi32>
  %rows = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%picks : tensor<4096xindex>) outs(%empty : tensor<4096x16xi32>) {
  ^bb0(%pick: index, %out: i32):
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%pick, %column] : tensor<9x16xi32>
    linalg.yield %element : i32
  } -> tensor<4096x16xi32>
  %0 = linalg.reduce { arith.addi } ins(%rows : tensor<4096x16xi32>) outs(%init : tensor<i32>)
      dimensions = [0, 1]
  return %0 : tensor<i32>
}

// CHECK-LABEL: func @parts_follow_memory(
// CHECK:         tensor.collapse_shape {{.+}} : tensor<4096x16xi32> into tensor<65536xi32>
func.func @parts_follow_memory(%x: tensor<4096x16xi32>, %init: tensor<i32>) -> tensor<i32> {
  %empty = tensor.empty() : tensor<16x4096xi32>
  %turned = linalg.transpose ins(%x : tensor<4096x16xi32>) outs(%empty : tensor<16x4096xi32>)
      permutation = [1, 0]
  %0 = linalg.reduce { arith.addi } ins(%turned : tensor<16x4096xi32>) outs(%init : tensor<i32>)
      dimensions = [0, 1]
  return %0 : tensor<i32>
}

// CHECK-LABEL: func @keeps_many_rows(
// CHECK-NOT:     plan.materialize
func.func @keeps_many_rows(%x: tensor<64x65536xi32>, %init: tensor<64xi32>) -> tensor<64xi32> {
  %0 = linalg.reduce { arith.addi } ins(%x : tensor<64x65536xi32>) outs(%init : tensor<64xi32>)
      dimensions = [1]
  return %0 : tensor<64xi32>
}

// CHECK-LABEL: func @range_shares_a_tensor(
// CHECK:         tensor.concat {{.+}} -> tensor<4x2xf32>
// CHECK:         arith.minnumf
// CHECK:         linalg.generic
// CHECK:         arith.maxnumf
func.func @range_shares_a_tensor(%x: tensor<8x512xf32>) -> tensor<f32> {
  %scale, %zero = qdq.choose_parameters unsigned %x
      : (tensor<8x512xf32>) -> (tensor<f32>, tensor<i8>)
  return %scale : tensor<f32>
}
