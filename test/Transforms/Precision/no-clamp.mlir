// RUN: qdq-opt %s --qdq-strip='clamp=false precision=f16' | FileCheck %s

// Nothing holds the argument to the pair's 2^20, so it gets 256 times the room.

// CHECK-LABEL: func @argument_has_the_range_of_its_pair(
// CHECK-DAG:     %[[DOWN:.+]] = arith.constant 1.22070313E-4 : f32
// CHECK:         arith.mulf %{{.+}}, %[[DOWN]]
// CHECK-NEXT:    arith.truncf {{.+}} to f16
func.func @argument_has_the_range_of_its_pair(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %s = arith.constant dense<32.0> : tensor<f32>
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %q = qdq.quantize signed %x scale %s : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi16>
  %a = qdq.dequantize signed %q scale %s : (tensor<2x2xi16>, tensor<f32>) -> tensor<2x2xf32>
  %y = linalg.matmul ins(%a, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
