// RUN: qdq-opt %s --plan-memory | FileCheck %s --implicit-check-not=tensor.empty

// 600 nibbles take 300 bytes, and so two units of 256.
!nibbles = tensor<600xi4>
!small = tensor<256xi8>
!large = tensor<128xf64>

plan.kernel @step(%x: !nibbles) -> !nibbles {
  plan.return %x : !nibbles
}
plan.kernel @join(%x: !small, %y: !small) -> !small {
  plan.return %x : !small
}
plan.kernel @grow(%x: !small) -> !large {
  %y = tensor.empty() : !large
  plan.return %y : !large
}
plan.kernel @shrink(%x: !large, %y: !small) -> !small {
  plan.return %y : !small
}
plan.kernel @checked(%x: !small, %valid: tensor<i1>) -> (!small, tensor<i32>) {
  %word = plan.flag %valid : tensor<i1>
  plan.return %x flags(%word) : !small
}
// The one in @grow.
// CHECK: tensor.empty

// A result never shares with what its kernel reads, and starts at a multiple of 256.
// CHECK-LABEL: func @reuses_what_was_read(
// CHECK:         plan.scratch at 0 :
// CHECK:         plan.scratch at 512 :
// CHECK:         plan.scratch at 0 :
// CHECK:         plan.output 0
func.func @reuses_what_was_read(%x: !nibbles) -> !nibbles {
  %empty = tensor.empty() : !nibbles
  %0 = plan.dispatch @step(%x) into %empty : (!nibbles) -> !nibbles
  %1 = plan.dispatch @step(%0) into %empty : (!nibbles) -> !nibbles
  %2 = plan.dispatch @step(%1) into %empty : (!nibbles) -> !nibbles
  %3 = plan.dispatch @step(%2) into %empty : (!nibbles) -> !nibbles
  return %3 : !nibbles
}

// CHECK-LABEL: func @keeps_a_residual_until_its_last_reader(
// CHECK:         plan.scratch at 0 :
// CHECK:         plan.scratch at 256 :
// CHECK:         plan.scratch at 512 :
// CHECK:         plan.scratch at 256 :
// CHECK:         plan.scratch at 0 :
// CHECK:         plan.output 0
func.func @keeps_a_residual_until_its_last_reader(%x: !small) -> !small {
  %empty = tensor.empty() : !small
  %0 = plan.dispatch @join(%x, %x) into %empty : (!small, !small) -> !small
  %1 = plan.dispatch @join(%0, %0) into %empty : (!small, !small) -> !small
  %2 = plan.dispatch @join(%1, %1) into %empty : (!small, !small) -> !small
  %3 = plan.dispatch @join(%2, %0) into %empty : (!small, !small) -> !small
  %4 = plan.dispatch @join(%3, %3) into %empty : (!small, !small) -> !small
  %5 = plan.dispatch @join(%4, %4) into %empty : (!small, !small) -> !small
  return %5 : !small
}

// CHECK-LABEL: func @skips_a_gap_that_is_too_small(
// CHECK:         plan.scratch at 0 :
// CHECK:         plan.scratch at 256 :
// CHECK:         plan.scratch at 512 : tensor<128xf64>
// CHECK:         plan.scratch at 0 :
// CHECK:         plan.output 0
func.func @skips_a_gap_that_is_too_small(%x: !small) -> !small {
  %small = tensor.empty() : !small
  %large = tensor.empty() : !large
  %0 = plan.dispatch @join(%x, %x) into %small : (!small, !small) -> !small
  %1 = plan.dispatch @join(%0, %0) into %small : (!small, !small) -> !small
  %2 = plan.dispatch @grow(%1) into %large : (!small) -> !large
  %3 = plan.dispatch @shrink(%2, %1) into %small : (!large, !small) -> !small
  %4 = plan.dispatch @join(%3, %3) into %small : (!small, !small) -> !small
  return %4 : !small
}

// CHECK-LABEL: func @frees_a_result_that_nothing_reads(
// CHECK:         plan.scratch at 0 :
// CHECK:         plan.scratch at 0 :
// CHECK:         plan.output 0
func.func @frees_a_result_that_nothing_reads(%x: !small) -> !small {
  %empty = tensor.empty() : !small
  %0 = plan.dispatch @join(%x, %x) into %empty : (!small, !small) -> !small
  %1 = plan.dispatch @join(%x, %x) into %empty : (!small, !small) -> !small
  %2 = plan.dispatch @join(%1, %1) into %empty : (!small, !small) -> !small
  return %2 : !small
}

// CHECK-LABEL: func @reads_an_output_where_the_caller_has_it(
// CHECK:         %[[SECOND:.+]] = plan.output 1
// CHECK:         %[[EARLY:.+]] = plan.dispatch {{.+}} into %[[SECOND]]
// CHECK:         %[[FIRST:.+]] = plan.output 0
// CHECK:         plan.dispatch @join(%[[EARLY]], %[[EARLY]]) into %[[FIRST]]
func.func @reads_an_output_where_the_caller_has_it(%x: !small) -> (!small, !small) {
  %empty = tensor.empty() : !small
  %0 = plan.dispatch @join(%x, %x) into %empty : (!small, !small) -> !small
  %1 = plan.dispatch @join(%0, %0) into %empty : (!small, !small) -> !small
  return %1, %0 : !small, !small
}

// CHECK-LABEL: func @leaves_a_status_word_where_it_is(
// CHECK:         %[[WORD:.+]] = plan.status 0
// CHECK:         %[[OUTPUT:.+]] = plan.output 0
// CHECK:         into %[[OUTPUT]], %[[WORD]]
func.func @leaves_a_status_word_where_it_is(%x: !small, %valid: tensor<i1>) -> !small {
  %empty = tensor.empty() : !small
  %word = plan.status 0, "not valid"
  %0:2 = plan.dispatch @checked(%x, %valid) into %empty, %word
      : (!small, tensor<i1>) -> (!small, tensor<i32>)
  return %0#0 : !small
}

!first = tensor<?xi8, #plan.shape<first>>
!second = tensor<?xi8, #plan.shape<second>>
plan.kernel @spread_first(%x: tensor<i64>) -> !first {
  %size = plan.size first
  %0 = tensor.empty(%size) : !first
  plan.return %0 : !first
}
plan.kernel @spread_second(%x: tensor<i64>) -> !second {
  %size = plan.size second
  %0 = tensor.empty(%size) : !second
  plan.return %0 : !second
}

// CHECK-LABEL: plan.kernel @spread_first(
// CHECK-COUNT-2: tensor.empty
// CHECK-LABEL: func @reuses_a_free_slot_after_a_read(
// CHECK-COUNT-2: plan.scratch at 0 :
func.func @reuses_a_free_slot_after_a_read(%a: tensor<i64>, %b: tensor<i64>) {
  plan.read %a as first : tensor<i64>
  %m = plan.size first
  %0 = tensor.empty(%m) : !first
  %1 = plan.dispatch @spread_first(%a) into %0 : (tensor<i64>) -> !first
  plan.read %b as second : tensor<i64>
  %n = plan.size second
  %2 = tensor.empty(%n) : !second
  %3 = plan.dispatch @spread_second(%b) into %2 : (tensor<i64>) -> !second
  return
}
