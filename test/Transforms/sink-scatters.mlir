// RUN: qdq-opt %s --qdq-propagate | FileCheck %s
// DEFINE: %{verify} = qdq-run %s --device=cpu --verify=exact --input=random:0:6 --input=random --input=random
// RUN: %{verify} --entry=into_zeros
// RUN: %{verify} --entry=into_codes
// RUN: %{verify} --entry=narrow_codes

// CHECK-LABEL: func @into_zeros(
// CHECK:         %[[CODES:.+]] = irregular.scatter replace {{.*}} tensor<1x6x8xi8>)
// CHECK:         qdq.dequantize signed %[[CODES]]
func.func @into_zeros(%i: tensor<1x4xi64>, %q: tensor<1x4x8xi8>, %unused: tensor<i8>)
    -> tensor<1x6x8xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i8>
  %zeros = arith.constant dense<0.0> : tensor<1x6x8xf32>
  %u = qdq.dequantize signed %q scale %s zero_point %z
      : (tensor<1x4x8xi8>, tensor<f32>, tensor<i8>) -> tensor<1x4x8xf32>
  %y = irregular.scatter replace ins(%i, %u : tensor<1x4xi64>, tensor<1x4x8xf32>)
      outs(%zeros : tensor<1x6x8xf32>)
  return %y : tensor<1x6x8xf32>
}

// CHECK-LABEL: func @into_codes(
// CHECK:         %[[CODES:.+]] = irregular.scatter replace {{.*}} tensor<1x6x2xi8>)
// CHECK:         qdq.dequantize signed %[[CODES]] {{.*}} axis 2
func.func @into_codes(%i: tensor<1x4xi64>, %q: tensor<1x4x2xi8>, %p: tensor<1x6x2xi8>)
    -> tensor<1x6x2xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %u = qdq.dequantize signed %q scale %s axis 2
      : (tensor<1x4x2xi8>, tensor<2xf32>) -> tensor<1x4x2xf32>
  %x = qdq.dequantize signed %p scale %s axis 2
      : (tensor<1x6x2xi8>, tensor<2xf32>) -> tensor<1x6x2xf32>
  %y = irregular.scatter replace ins(%i, %u : tensor<1x4xi64>, tensor<1x4x2xf32>)
      outs(%x : tensor<1x6x2xf32>)
  return %y : tensor<1x6x2xf32>
}

// CHECK-LABEL: func @narrow_codes(
// CHECK:         irregular.scatter replace {{.*}} tensor<1x6x3xi8>)
// CHECK:         qdq.dequantize {{.*}}(tensor<1x6x3xi4>,
func.func @narrow_codes(%i: tensor<1x4xi64>, %q: tensor<1x4x3xi4>, %p: tensor<1x6x3xi4>)
    -> tensor<1x6x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %u = qdq.dequantize signed %q scale %s : (tensor<1x4x3xi4>, tensor<f32>) -> tensor<1x4x3xf32>
  %x = qdq.dequantize signed %p scale %s : (tensor<1x6x3xi4>, tensor<f32>) -> tensor<1x6x3xf32>
  %y = irregular.scatter replace ins(%i, %u : tensor<1x4xi64>, tensor<1x4x3xf32>)
      outs(%x : tensor<1x6x3xf32>)
  return %y : tensor<1x6x3xf32>
}

// CHECK-LABEL: func @scales_along_the_axis(
// CHECK:         irregular.scatter replace {{.*}} tensor<1x6x8xf32>)
func.func @scales_along_the_axis(%i: tensor<1x2xi64>, %q: tensor<1x2x8xi8>) -> tensor<1x6x8xf32> {
  %s = arith.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x6x8xf32>
  %u = qdq.dequantize signed %q scale %s axis 1
      : (tensor<1x2x8xi8>, tensor<2xf32>) -> tensor<1x2x8xf32>
  %y = irregular.scatter replace ins(%i, %u : tensor<1x2xi64>, tensor<1x2x8xf32>)
      outs(%zeros : tensor<1x6x8xf32>)
  return %y : tensor<1x6x8xf32>
}

// CHECK-LABEL: func @sums(
// CHECK:         irregular.scatter add {{.*}} tensor<1x6x8xf32>)
func.func @sums(%i: tensor<1x4xi64>, %q: tensor<1x4x8xi8>) -> tensor<1x6x8xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %zeros = arith.constant dense<0.0> : tensor<1x6x8xf32>
  %u = qdq.dequantize signed %q scale %s : (tensor<1x4x8xi8>, tensor<f32>) -> tensor<1x4x8xf32>
  %y = irregular.scatter add ins(%i, %u : tensor<1x4xi64>, tensor<1x4x8xf32>)
      outs(%zeros : tensor<1x6x8xf32>)
  return %y : tensor<1x6x8xf32>
}
