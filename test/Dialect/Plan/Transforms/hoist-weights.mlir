// RUN: qdq-opt %s --linalg-generalize-named-ops --plan-hoist-weights | FileCheck %s

// CHECK-LABEL: func @transposes_at_compile_time_but_widens_at_run_time(
// CHECK:         %[[TRANSPOSED:.+]] = linalg.generic
// CHECK:         %[[WEIGHT:.+]] = plan.weight %[[TRANSPOSED]] : tensor<2x3xi4>
// CHECK:         linalg.generic {{.+}} ins(%[[WEIGHT]] :
// CHECK:           arith.sitofp
// CHECK-NOT:     plan.weight
func.func @transposes_at_compile_time_but_widens_at_run_time() -> tensor<2x3xf32> {
  %w = arith.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi4>
  %narrow = tensor.empty() : tensor<2x3xi4>
  %0 = linalg.transpose ins(%w : tensor<3x2xi4>) outs(%narrow : tensor<2x3xi4>) permutation = [1, 0]
  %wide = tensor.empty() : tensor<2x3xf32>
  %1 = linalg.copy ins(%0 : tensor<2x3xi4>) outs(%wide : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}
