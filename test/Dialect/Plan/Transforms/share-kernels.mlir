// RUN: qdq-opt %s --plan-share-kernels | FileCheck %s

// CHECK:     plan.kernel @first(
// CHECK-NOT: plan.kernel @twin(
// CHECK:     plan.kernel @other_constant(
plan.kernel @first() -> tensor<4xi8> {
  %0 = arith.constant dense<1> : tensor<4xi8>
  plan.return %0 : tensor<4xi8>
}
plan.kernel @twin() -> tensor<4xi8> {
  %0 = arith.constant dense<1> : tensor<4xi8>
  plan.return %0 : tensor<4xi8>
}
plan.kernel @other_constant() -> tensor<4xi8> {
  %0 = arith.constant dense<2> : tensor<4xi8>
  plan.return %0 : tensor<4xi8>
}

// CHECK-LABEL: func @main(
// CHECK-NEXT:    plan.dispatch @first()
// CHECK-NEXT:    plan.dispatch @other_constant()
func.func @main(%into: tensor<4xi8>) -> (tensor<4xi8>, tensor<4xi8>) {
  %0 = plan.dispatch @twin() into %into : () -> tensor<4xi8>
  %1 = plan.dispatch @other_constant() into %into : () -> tensor<4xi8>
  return %0, %1 : tensor<4xi8>, tensor<4xi8>
}
