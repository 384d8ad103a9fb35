// test/tools/plans.test compiles and runs what this gives.

// RUN: qdq-opt %s --split-input-file --transform-interpreter --verify-diagnostics | FileCheck %s
// RUN: %if !sanitize %{ mlir-opt %s --split-input-file --load-dialect-plugin=%plugin \
// RUN:   --transform-interpreter --verify-diagnostics | FileCheck %s %}

// CHECK-LABEL: func @contraction(
// CHECK:         qdq.contract {{.*}} {plan.schedule = #plan.blocked<tile = [1, 16], rows = 1, depth = 8>}
func.func @contraction(%a: tensor<8xi8>, %c: tensor<i32>) -> tensor<i32> {
  %0 = qdq.contract signed %a, signed %a outs(%c)
      indexing_maps [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>]
      : (tensor<8xi8>, tensor<8xi8>, tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %op = transform.structured.match ops{["qdq.contract"]} in %root : (!op) -> !op
    transform.qdq.set_schedule #plan.blocked<tile = [1, 16], rows = 1, depth = 8> on %op : !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    // expected-error @+1 {{expected a contraction or a plan.kernel, but got builtin.module}}
    transform.qdq.set_schedule #plan.vectorized<width = 8> on %root : !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %number = transform.param.constant 4 -> !transform.any_param
    // expected-error @+1 {{expected a schedule, but got 4 : i64}}
    transform.qdq.set_schedule param %number on %root : !op, !transform.any_param
    transform.yield
  }
}

// -----

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    // expected-error @+1 {{expected either a schedule or a parameter}}
    transform.qdq.set_schedule on %root : !op
    transform.yield
  }
}
