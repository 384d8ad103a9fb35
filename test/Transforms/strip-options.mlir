// RUN: qdq-opt %s --qdq-strip=types=16 | FileCheck %s --check-prefix=WIDE
// RUN: qdq-opt %s --qdq-strip=types=u16,i4 | FileCheck %s --check-prefix=WIDE
// RUN: qdq-opt %s --qdq-strip=types=i16 | FileCheck %s --check-prefix=NONE
// RUN: not qdq-opt %s --qdq-strip=types=f32 2>&1 | FileCheck %s --check-prefix=BAD

// RUN: qdq-opt %s --qdq-strip | qdq-run - --device=reference --input='[-3, 0.3, 20]' \
// RUN:   | FileCheck %s --check-prefix=CLAMPED
// RUN: qdq-opt %s --qdq-strip=clamp=false \
// RUN:   | qdq-run - --device=reference --input='[-3, 0.3, 20]' \
// RUN:   | FileCheck %s --check-prefix=FREE

// WIDE-NOT:     xi16>
// WIDE:         qdq.quantize {{.+}} -> tensor<3xi8>
// WIDE-NEXT:    qdq.dequantize
// NONE-COUNT-2: qdq.dequantize
// BAD:          error: expected a storage type to strip, {{.+}} but got 'f32'
// CLAMPED:      3xf32 = [0, 0.3, 15.875]
// FREE:         3xf32 = [-3, 0.3, 20]

func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %s = arith.constant dense<0.125> : tensor<f32>
  %wide = qdq.quantize unsigned %x scale %s : (tensor<3xf32>, tensor<f32>) -> tensor<3xi16>
  %y = qdq.dequantize unsigned %wide scale %s : (tensor<3xi16>, tensor<f32>) -> tensor<3xf32>
  %narrow = qdq.quantize signed %y scale %s : (tensor<3xf32>, tensor<f32>) -> tensor<3xi8>
  %z = qdq.dequantize signed %narrow scale %s : (tensor<3xi8>, tensor<f32>) -> tensor<3xf32>
  return %z : tensor<3xf32>
}
