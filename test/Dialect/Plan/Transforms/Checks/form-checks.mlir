// RUN: qdq-opt %s --qdq-normalize --qdq-insert-checks --cse --plan-form-checks \
// RUN:   | FileCheck %s --implicit-check-not=plan.check --implicit-check-not=cf.assert

// CHECK-LABEL: func @layers_share_a_check(
// CHECK:         plan.check %{{.+}}, "integer division by zero" : tensor<4xi1>
func.func @layers_share_a_check(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %0 = arith.divsi %a, %b : tensor<4xi32>
  %1 = arith.divsi %0, %b : tensor<4xi32>
  return %1 : tensor<4xi32>
}

// CHECK-LABEL:   func @each_divisor_has_its_own(
// CHECK-COUNT-2:   plan.check
func.func @each_divisor_has_its_own(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %0 = arith.divsi %a, %b : tensor<4xi32>
  %1 = arith.divsi %0, %a : tensor<4xi32>
  return %1 : tensor<4xi32>
}

// CHECK-LABEL: func @scalar(
// CHECK:         %[[FILLED:.+]] = linalg.fill
// CHECK:         plan.check %[[FILLED]], "not ready" : tensor<i1>
func.func @scalar(%ready: tensor<i1>) {
  %flag = tensor.extract %ready[] : tensor<i1>
  cf.assert %flag, "not ready"
  return
}
