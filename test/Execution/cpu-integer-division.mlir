// No input makes a kernel trap, and an overflowing quotient wraps.

// RUN: qdq-run %s --device=cpu --input=[7,-2147483648,1] --input=[2,-1,1] | FileCheck %s
// CHECK: 3xi32 = [3, -2147483648, 1]
// CHECK: 3xi32 = [1, 0, 0]
// CHECK: 3xi32 = [4, 1, 1]

// RUN: not qdq-run %s --device=cpu --input=[7,7,7] --input=[2,-1,0] 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ZERO
// ZERO: error: {{.+}}.mlir:[[@LINE+4]]:8: integer division by zero

func.func @main(%x: tensor<3xi32>, %y: tensor<3xi32>)
    -> (tensor<3xi32>, tensor<3xi32>, tensor<3xi32>) {
  %0 = arith.divsi %x, %y : tensor<3xi32>
  %1 = arith.remsi %x, %y : tensor<3xi32>
  %2 = arith.ceildivui %x, %y : tensor<3xi32>
  return %0, %1, %2 : tensor<3xi32>, tensor<3xi32>, tensor<3xi32>
}
