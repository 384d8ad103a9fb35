// Each rewrite fires, and no result changes by a bit.

// RUN: qdq-opt %s --canonicalize -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: qdq-run %t.mlir --device=reference --verify=exact --verify-against=%s \
// RUN:   --input=random:-100:100 --input=random --input=random

// CHECK-NOT:     arith.maximumf
// CHECK-NOT:     block_size
// CHECK-COUNT-2: qdq.quantize
// CHECK-NOT:     qdq.{{quantize|pack}}
func.func @main(%x: tensor<64x3xf16>, %q: tensor<64x3xi8>, %t: tensor<1x3xf16>)
    -> (tensor<64x3xi4>, tensor<64x3xi8>, tensor<64x3xi8>, tensor<3xf8E4M3FNUZ>) {
  %zeros = arith.constant dense<0.0> : tensor<64x3xf16>
  %s = arith.constant dense<1.7> : tensor<3xf16>
  %lowest = arith.constant dense<-8> : tensor<3xi4>
  %relu = arith.maximumf %x, %zeros : tensor<64x3xf16>
  %codes = qdq.quantize signed %relu scale %s zero_point %lowest axis 1
      : (tensor<64x3xf16>, tensor<3xf16>, tensor<3xi4>) -> tensor<64x3xi4>
  %bytes = qdq.pack %codes : tensor<64x3xi4> -> tensor<96xi8>
  %0 = qdq.unpack %bytes : tensor<96xi8> -> tensor<64x3xi4>

  %z = arith.constant dense<[0, 100, 255]> : tensor<3xi8>
  %real = qdq.dequantize unsigned %q scale %s zero_point %z axis 1
      : (tensor<64x3xi8>, tensor<3xf16>, tensor<3xi8>) -> tensor<64x3xf16>
  %1 = qdq.quantize unsigned %real scale %s zero_point %z axis 1
      : (tensor<64x3xf16>, tensor<3xf16>, tensor<3xi8>) -> tensor<64x3xi8>

  %2 = qdq.quantize signed %x scale %t axis 0 block_size 64
      : (tensor<64x3xf16>, tensor<1x3xf16>) -> tensor<64x3xi8>

  %weights = arith.constant dense<[-0.0, 0.33, 1000.0]> : tensor<3xf16>
  %3 = qdq.quantize signed %weights scale %s axis 0
      : (tensor<3xf16>, tensor<3xf16>) -> tensor<3xf8E4M3FNUZ>
  return %0, %1, %2, %3
      : tensor<64x3xi4>, tensor<64x3xi8>, tensor<64x3xi8>, tensor<3xf8E4M3FNUZ>
}
