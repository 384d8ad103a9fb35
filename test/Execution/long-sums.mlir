// In order, an f32 sum of 50,176 times 0.1 is off by 5e-4, which --verify refuses.
// RUN: qdq-run %s --input=[0.1] --verify --device=cpu
// RUN: qdq-run %s --input=[0.1] --verify --target=cpu:portable
// RUN: qdq-run %s --input=[0.1] --verify %gpu

!all = tensor<1605632xf32>
!sums = tensor<32xf32>
func.func @main(%x: !all) -> (!sums, !sums, tensor<1x16xf32>) {
  %zeros = arith.constant dense<0.0> : !sums
  %tall = tensor.expand_shape %x [[0, 1]] output_shape [50176, 32] : !all into tensor<50176x32xf32>
  %columns = linalg.reduce {arith.addf} ins(%tall : tensor<50176x32xf32>) outs(%zeros : !sums)
      dimensions = [0]

  %wide = tensor.expand_shape %x [[0, 1]] output_shape [32, 50176] : !all into tensor<32x50176xf32>
  %rows = linalg.reduce {arith.addf} ins(%wide : tensor<32x50176xf32>) outs(%zeros : !sums)
      dimensions = [1]

  %row = tensor.extract_slice %wide[0, 0] [1, 32768] [1, 1]
      : tensor<32x50176xf32> to tensor<1x32768xf32>
  %ones = arith.constant dense<1.0> : tensor<32768x16xf32>
  %start = arith.constant dense<0.0> : tensor<1x16xf32>
  %product = linalg.matmul ins(%row, %ones : tensor<1x32768xf32>, tensor<32768x16xf32>)
      outs(%start : tensor<1x16xf32>) -> tensor<1x16xf32>
  return %columns, %rows, %product : !sums, !sums, tensor<1x16xf32>
}
