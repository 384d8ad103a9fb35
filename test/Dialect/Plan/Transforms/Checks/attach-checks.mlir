// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-insert-checks --cse --plan-form-checks \
// RUN:   --plan-hoist-weights --plan-group-kernels --plan-attach-checks --plan-share-kernels \
// RUN:   | qdq-opt --split-input-file \
// RUN:   | FileCheck %s --implicit-check-not=plan.dispatch --implicit-check-not=plan.check

// CHECK:       plan.kernel @[[KERNEL:[a-z_0-9]+]]({{.+}}) -> (tensor<4xi32>, tensor<i32>)
// CHECK:         %[[WORD:.+]] = plan.flag %{{.+}} : tensor<4xi1>
// CHECK:         plan.return %{{.+}} flags(%[[WORD]])
// CHECK-LABEL: func @joins_the_kernel_that_reads_the_divisor(
// CHECK-SAME:    %[[A:[^:]+]]: tensor<4xi32>, %[[B:[^:]+]]: tensor<4xi32>
// CHECK:         plan.dispatch @{{.+}}(%[[A]]) into
// CHECK:         %[[STATUS:.+]] = plan.status 0, "integer division by zero"
// CHECK:         plan.dispatch @[[KERNEL]](%[[A]], %[[B]]) into %{{.+}}, %[[STATUS]]
func.func @joins_the_kernel_that_reads_the_divisor(%a: tensor<4xi32>, %b: tensor<4xi32>)
    -> (tensor<4xi32>, tensor<4xi32>) {
  %square = arith.muli %a, %a : tensor<4xi32>
  %ratio = arith.divsi %a, %b : tensor<4xi32>
  return %square, %ratio : tensor<4xi32>, tensor<4xi32>
}

// -----

// CHECK-LABEL: func @layers_still_share_a_kernel(
// CHECK:         plan.status 0
// CHECK:         plan.dispatch @[[KERNEL:[a-z_0-9]+]](
// CHECK:         plan.status 1
// CHECK:         plan.dispatch @[[KERNEL]](
func.func @layers_still_share_a_kernel(%a: tensor<4xi32>, %b: tensor<4xi32>, %c: tensor<4xi32>)
    -> (tensor<4xi32>, tensor<4xi32>) {
  %0 = arith.divsi %a, %b : tensor<4xi32>
  %1 = arith.divsi %a, %c : tensor<4xi32>
  return %0, %1 : tensor<4xi32>, tensor<4xi32>
}

// -----

// CHECK-LABEL: func @long_reduction_keeps_its_launch(
// CHECK:         %[[VALID:.+]] = plan.dispatch @condition_0{{.+}} -> tensor<i1>
// CHECK:         plan.status 0, "the sum is zero"
// CHECK:         plan.dispatch @pointwise{{.+}}, %[[VALID]]) into
func.func @long_reduction_keeps_its_launch(%x: tensor<1000xi32>) -> tensor<1000xi32> {
  %zero = arith.constant 0 : i32
  %init = arith.constant dense<0> : tensor<i32>
  %sum = linalg.reduce { arith.addi } ins(%x : tensor<1000xi32>) outs(%init : tensor<i32>)
      dimensions = [0]
  %total = tensor.extract %sum[] : tensor<i32>
  %valid = arith.cmpi ne, %total, %zero : i32
  cf.assert %valid, "the sum is zero"
  return %x : tensor<1000xi32>
}

// -----

// CHECK-LABEL: func @no_other_kernel(
// CHECK:         plan.status 0, "not ready"
// CHECK:         plan.dispatch @checks(
func.func @no_other_kernel(%ready: tensor<i1>) {
  %flag = tensor.extract %ready[] : tensor<i1>
  cf.assert %flag, "not ready"
  return
}
