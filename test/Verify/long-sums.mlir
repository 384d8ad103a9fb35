// The reference rounds each sum once. In loop order, 50,176 times 0.1 would
// come to 5020.1 in f32, to 256 in f16, and to 32 in bf16.
// RUN: qdq-run %s --device=reference --input=[0.1] | FileCheck %s

// CHECK:      f32: f32 = 5017.6
// CHECK-NEXT: f16: f16 = 5016
// CHECK-NEXT: bf16: bf16 = 5024
// CHECK-NEXT: dot: f32 = 501.76
// CHECK-NEXT: pool: 1x1x1x1xf32 = {{\[+}}5017.6]]]]
// CHECK-NEXT: fma: f32 = 501.76
// CHECK-NEXT: difference: f32 = -5017.6
// A body that rounds each partial sum means that.
// CHECK-NEXT: rounded: f16 = 256

#sum = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
        iterator_types = ["reduction"]}
!row = tensor<50176xf32>
!one = tensor<f32>
func.func @main(%x: !row)
    -> (!one {qdq.name = "f32"}, tensor<f16> {qdq.name = "f16"}, tensor<bf16> {qdq.name = "bf16"},
        !one {qdq.name = "dot"}, tensor<1x1x1x1xf32> {qdq.name = "pool"}, !one {qdq.name = "fma"},
        !one {qdq.name = "difference"}, tensor<f16> {qdq.name = "rounded"}) {
  %zero = arith.constant dense<0.0> : !one
  %f32 = linalg.reduce {arith.addf} ins(%x : !row) outs(%zero : !one) dimensions = [0]

  %halves = arith.truncf %x : !row to tensor<50176xf16>
  %half_zero = arith.constant dense<0.0> : tensor<f16>
  %f16 = linalg.reduce {arith.addf} ins(%halves : tensor<50176xf16>)
      outs(%half_zero : tensor<f16>) dimensions = [0]

  %brains = arith.truncf %x : !row to tensor<50176xbf16>
  %brain_zero = arith.constant dense<0.0> : tensor<bf16>
  %bf16 = linalg.reduce {arith.addf} ins(%brains : tensor<50176xbf16>)
      outs(%brain_zero : tensor<bf16>) dimensions = [0]

  %dot = linalg.dot ins(%x, %x : !row, !row) outs(%zero : !one) -> !one

  %image = tensor.expand_shape %x [[0, 1, 2, 3]] output_shape [1, 224, 224, 1]
      : !row into tensor<1x224x224x1xf32>
  %window = tensor.empty() : tensor<224x224xf32>
  %pixel = arith.constant dense<0.0> : tensor<1x1x1x1xf32>
  %pool = linalg.pooling_nhwc_sum
      ins(%image, %window : tensor<1x224x224x1xf32>, tensor<224x224xf32>)
      outs(%pixel : tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>

  %fma = linalg.generic #sum ins(%x : !row) outs(%zero : !one) {
  ^bb0(%term: f32, %total: f32):
    %next = math.fma %term, %term, %total : f32
    linalg.yield %next : f32
  } -> !one

  %difference = linalg.generic #sum ins(%x : !row) outs(%zero : !one) {
  ^bb0(%term: f32, %total: f32):
    %next = arith.subf %total, %term : f32
    linalg.yield %next : f32
  } -> !one

  %rounded = linalg.generic #sum ins(%x : !row) outs(%half_zero : tensor<f16>) {
  ^bb0(%term: f32, %total: f16):
    %wide = arith.extf %total : f16 to f32
    %sum = arith.addf %wide, %term : f32
    %next = arith.truncf %sum : f32 to f16
    linalg.yield %next : f16
  } -> tensor<f16>

  return %f32, %f16, %bf16, %dot, %pool, %fma, %difference, %rounded
      : !one, tensor<f16>, tensor<bf16>, !one, tensor<1x1x1x1xf32>, !one, !one, tensor<f16>
}
