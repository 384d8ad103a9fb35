// RUN: qdq-opt %s --plan-resolve-sizes --plan-update-in-place \
// RUN:   | qdq-opt --mlir-print-local-scope | FileCheck %s

!cache = tensor<2x8xf32>
!rows = tensor<2x1xf32>
!starts = tensor<2xi64>

// CHECK-LABEL: func @state_is_never_copied(
// CHECK-SAME:    %[[PAST:[^:]+]]: tensor<2x8xf32>, %[[ROWS:[^:]+]]: tensor<2x1xf32>
// CHECK-NEXT:    %[[CACHE:.+]] = plan.reuse %[[PAST]] :
// CHECK-NEXT:    %[[PRESENT:.+]] = plan.scatter %[[ROWS]] into %[[CACHE]] at
// CHECK-NEXT:    return %[[PRESENT]]
func.func @state_is_never_copied(%past: !cache, %rows: !rows, %starts: !starts)
    -> (!cache {plan.state = 0}) {
  %0 = qdq.update_cache %past with %rows at %starts axis 1 : !cache, !rows, !starts
  return %0 : !cache
}

// CHECK-LABEL: func @buffer_may_be_shared(
// CHECK:         plan.reuse %[[PAST:.+]] else %[[PAST]] :
func.func @buffer_may_be_shared(%past: !cache, %rows: !rows, %starts: !starts) -> !cache {
  %0 = qdq.update_cache %past with %rows at %starts axis 1 : !cache, !rows, !starts
  return %0 : !cache
}

// CHECK-LABEL: func @past_is_still_needed(
// CHECK-NOT:     plan.reuse
// CHECK:         plan.scatter
func.func @past_is_still_needed(%past: !cache, %rows: !rows, %starts: !starts)
    -> (!cache {plan.state = 0}, !cache) {
  %0 = qdq.update_cache %past with %rows at %starts axis 1 : !cache, !rows, !starts
  return %0, %past : !cache, !cache
}

// CHECK-LABEL: func @becomes_another_state(
// CHECK-NOT:     plan.reuse
// CHECK:         plan.scatter
func.func @becomes_another_state(%past: !cache, %other: !cache, %rows: !rows, %starts: !starts)
    -> (!cache {plan.state = 1}) {
  %0 = qdq.update_cache %past with %rows at %starts axis 1 : !cache, !rows, !starts
  return %0 : !cache
}

// CHECK-LABEL: func @readers_see_no_tail(
// CHECK:         %[[PRESENT:.+]] = plan.scatter
// CHECK:         %[[FRONT:.+]] = tensor.extract_slice %[[PRESENT]]
// CHECK:         %[[LIVE:.+]] = linalg.generic {{.*}} ins(%[[FRONT]],
// CHECK:           arith.select
// CHECK:         math.exp %[[LIVE]]
// CHECK:         return %[[PRESENT]],
func.func @readers_see_no_tail(%past: !cache, %rows: !rows, %starts: !starts)
    -> (!cache {plan.state = 0}, tensor<2x3xf32>) {
  %0 = qdq.update_cache %past with %rows at %starts axis 1 clears_tail : !cache, !rows, !starts
  %1 = tensor.extract_slice %0[0, 0] [2, 3] [1, 1] : !cache to tensor<2x3xf32>
  %2 = math.exp %1 : tensor<2x3xf32>
  return %0, %2 : !cache, tensor<2x3xf32>
}

// CHECK-LABEL: func @state_grows_at_its_end(
// CHECK-SAME:    %[[PAST:[^:]+]]: tensor<?x2xf32, #plan.shape<past, 2>>
// CHECK:         %[[CACHE:.+]] = plan.reuse %[[PAST]] {outer_axis = 1 : i64}
// CHECK:         plan.scatter %{{.+}} into %[[CACHE]] axis 0
// CHECK-SAME:      tensor<1x2xf32> -> tensor<?x2xf32, #plan.shape<past + 1, 2>>
func.func @state_grows_at_its_end(%past: tensor<2x?xf32> {qdq.dims = ["", "past"]}, %rows: !rows)
    -> (tensor<2x?xf32> {plan.state = 0}) {
  %0 = tensor.concat dim(1) %past, %rows : (tensor<2x?xf32>, !rows) -> tensor<2x?xf32>
  return %0 : tensor<2x?xf32>
}

// CHECK-LABEL: func @other_concatenations_stay(
// CHECK:         tensor.concat
func.func @other_concatenations_stay(%past: tensor<2x?xf32>, %rows: !rows) -> tensor<2x?xf32> {
  %0 = tensor.concat dim(1) %past, %rows : (tensor<2x?xf32>, !rows) -> tensor<2x?xf32>
  return %0 : tensor<2x?xf32>
}
