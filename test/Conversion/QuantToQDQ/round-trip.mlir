// RUN: qdq-opt %s --convert-qdq-to-quant -o %t.quant.mlir
// RUN: FileCheck %s --implicit-check-not=qdq. < %t.quant.mlir
// RUN: qdq-opt %t.quant.mlir --convert-quant-to-qdq -o %t.mlir
// RUN: qdq-run %t.mlir --device=reference --verify=exact --verify-against=%s --input=random:-9:9

// CHECK:         quant.qcast {{.+}} to tensor<2x4x!quant.uniform<u8:f32, 2.500000e-01:200>>
// CHECK:         quant.dcast {{.+}} : tensor<2x4x!quant.uniform<i8:f32:0, {1.000000e+00:-3,2.000000e+00:4}>>
// CHECK{LITERAL}: !quant.uniform<u4:f32:{0:1, 1:2}, {{
func.func @main(%x: tensor<2x4xf32>) -> (tensor<2x4xf32>, tensor<2x4xi4>) {
  %s = arith.constant dense<0.25> : tensor<f32>
  %z = arith.constant dense<200> : tensor<i8>
  %q = qdq.quantize unsigned %x scale %s zero_point %z
      : (tensor<2x4xf32>, tensor<f32>, tensor<i8>) -> tensor<2x4xi8>
  %rows = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %offsets = arith.constant dense<[-3, 4]> : tensor<2xi8>
  %y = qdq.dequantize signed %q scale %rows zero_point %offsets axis 0
      : (tensor<2x4xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<2x4xf32>
  %blocks = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %middles = arith.constant dense<[[7, 8], [9, 12]]> : tensor<2x2xi4>
  %r = qdq.quantize unsigned %x scale %blocks zero_point %middles axis 1 block_size 2
      : (tensor<2x4xf32>, tensor<2x2xf32>, tensor<2x2xi4>) -> tensor<2x4xi4>
  return %y, %r : tensor<2x4xf32>, tensor<2x4xi4>
}
