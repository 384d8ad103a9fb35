// RUN: qdq-compile %s --target=gfx942 --report=table -o %t | FileCheck %s

// A sort's precision is that of what it compares, not of the positions that it gives.
// CHECK-DAG: top_k_0 {{.*}}f16 {{.*}}best
// CHECK-DAG: scatter_{{.*}} f32 {{.*}}sums
// CHECK:     workgroups sort tiles of each row in LDS
// CHECK:     the order of the updates matters, so a sort groups them by index
func.func @main(%x: tensor<1x5000xf16>, %u: tensor<1x40x8xf32>, %y: tensor<1x5000x8xf32>)
    -> tensor<1x5000x8xf32> {
  %empty = tensor.empty() : tensor<1x40xi64>
  %best = irregular.top_k max ins(%x : tensor<1x5000xf16>) outs(%empty : tensor<1x40xi64>)
      loc("best")
  %sums = irregular.scatter add ins(%best, %u : tensor<1x40xi64>, tensor<1x40x8xf32>)
      outs(%y : tensor<1x5000x8xf32>) loc("sums")
  return %sums : tensor<1x5000x8xf32>
}
