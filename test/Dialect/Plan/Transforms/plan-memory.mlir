// RUN: qdq-opt %s --plan-memory | FileCheck %s

plan.kernel @step(%x: tensor<600xi4>) -> tensor<600xi4> {
  plan.return %x : tensor<600xi4>
}

// 600 nibbles take 300 bytes, and the third result reuses the first one's.
// CHECK-LABEL: func @reuses_what_was_read(
// CHECK:         plan.scratch at 0
// CHECK:         plan.scratch at 512
// CHECK:         plan.scratch at 0
// CHECK:         plan.output 0
func.func @reuses_what_was_read(%x: tensor<600xi4>) -> tensor<600xi4> {
  %empty = tensor.empty() : tensor<600xi4>
  %0 = plan.dispatch @step(%x) into %empty : (tensor<600xi4>) -> tensor<600xi4>
  %1 = plan.dispatch @step(%0) into %empty : (tensor<600xi4>) -> tensor<600xi4>
  %2 = plan.dispatch @step(%1) into %empty : (tensor<600xi4>) -> tensor<600xi4>
  %3 = plan.dispatch @step(%2) into %empty : (tensor<600xi4>) -> tensor<600xi4>
  return %3 : tensor<600xi4>
}
