// RUN: qdq-opt %s --split-input-file --qdq-check-slices --qdq-insert-checks --qdq-insert-checks | FileCheck %s

#each = affine_map<(i) -> (i)>

// CHECK-LABEL: func @guards_an_index_from_data(
// CHECK:         linalg.generic {{.*}} outs({{.*}} : tensor<?xi1>)
// CHECK:         cf.assert {{.*}} "an index is out of range for an axis of size rows"
// CHECK-NOT:     cf.assert
// CHECK:         %[[SAFE:.+]] = arith.minui
// CHECK-NEXT:    tensor.extract %{{.+}}[%[[SAFE]]]
func.func @guards_an_index_from_data(%table: tensor<?xf32> {qdq.dims = ["rows"]}, %at: tensor<?xi64>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %at, %c0 : tensor<?xi64>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%at : tensor<?xi64>) outs(%empty : tensor<?xf32>) {
  ^bb0(%element: i64, %out: f32):
    %i = arith.index_cast %element : i64 to index
    %x = tensor.extract %table[%i] : tensor<?xf32>
    linalg.yield %x : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

#each = affine_map<(i) -> (i)>

// The assertion on sizes stays, and proves both reads.
// CHECK-LABEL: func @proves_indices_from_sizes(
// CHECK:         cf.assert {{.*}} "too long"
// CHECK-NOT:     {{cf.assert|arith.minui}}
func.func @proves_indices_from_sizes(%x: tensor<?xf32>, %table: tensor<8xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %fits = arith.cmpi sle, %n, %c8 : index
  cf.assert %fits, "too long"
  %last = arith.subi %n, %c1 : index
  %rows = tensor.extract_slice %table[0] [%n] [1] : tensor<8xf32> to tensor<?xf32>
  %y = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]} outs(%rows : tensor<?xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %mirrored = arith.subi %last, %i : index
    %a = tensor.extract %x[%mirrored] : tensor<?xf32>
    %b = tensor.extract %table[%i] : tensor<8xf32>
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @requires_a_slice_to_fit(
// CHECK:         %[[FITS:.+]] = arith.cmpi sle
// CHECK:         cf.assert %[[FITS]], "an index is out of range for an axis of size input_0:0"
func.func @requires_a_slice_to_fit(%x: tensor<?xf32>) -> tensor<2xf32> {
  %y = tensor.extract_slice %x[1] [2] [1] : tensor<?xf32> to tensor<2xf32>
  return %y : tensor<2xf32>
}
