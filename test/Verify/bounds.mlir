// Each of these passes MLIR's verifier, and would leave a buffer.
// RUN: split-file %s %t
// DEFINE: %{refuses} = not qdq-run --device=reference --input=[1,2,3,4]

//--- map.mlir
// RUN: %{refuses} %t/map.mlir 2>&1 | FileCheck %s --check-prefix=MAP
// MAP: error: 'skew': an index is out of bounds
func.func @main(%x: tensor<4xf32>) -> tensor<4x4xf32> {
  %empty = tensor.empty() : tensor<4x4xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i - j)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4xf32>) outs(%empty : tensor<4x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x4xf32> loc("skew")
  return %y : tensor<4x4xf32>
}

//--- result-map.mlir
// RUN: %{refuses} %t/result-map.mlir 2>&1 | FileCheck %s --check-prefix=RESULT
// RESULT: error: 'spread': an index is out of bounds
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ((i mod 3) * 1000)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4xf32> loc("spread")
  return %y : tensor<4xf32>
}

//--- stride.mlir
// Four strides of 2^62 wrap around to the first element.
// RUN: %{refuses} %t/stride.mlir --input=[4611686018427387904] 2>&1 | FileCheck %s --check-prefix=SLICE
// SLICE: error: 'cut': a slice is out of bounds
func.func @main(%x: tensor<4xi8>, %given: tensor<i64>) -> tensor<5xi8> {
  %wide = tensor.extract %given[] : tensor<i64>
  %stride = arith.index_cast %wide : i64 to index
  %y = tensor.extract_slice %x[0] [5] [%stride] : tensor<4xi8> to tensor<5xi8> loc("cut")
  return %y : tensor<5xi8>
}

//--- size.mlir
// 2^32 times 2^32 elements would wrap around to none.
// RUN: %{refuses} %t/size.mlir 2>&1 | FileCheck %s --check-prefix=SIZE
// SIZE: error: 'spread': a tensor is too large
func.func @main(%x: tensor<4xf32>) -> tensor<1x1xf32> {
  %zero = arith.constant 0 : index
  %first = tensor.extract %x[%zero] : tensor<4xf32>
  %huge = tensor.splat %first : tensor<4294967296x4294967296xf32> loc("spread")
  %y = tensor.extract_slice %huge[7, 7] [1, 1] [1, 1]
      : tensor<4294967296x4294967296xf32> to tensor<1x1xf32>
  return %y : tensor<1x1xf32>
}

//--- amounts.mlir
// RUN: %{refuses} %t/amounts.mlir --input=[5] 2>&1 | FileCheck %s --check-prefix=PAD
// PAD: error: 'border': tensor.pad: the amounts do not give the result's size
func.func @main(%x: tensor<4xf32>, %given: tensor<i64>) -> tensor<5xf32> {
  %wide = tensor.extract %given[] : tensor<i64>
  %low = arith.index_cast %wide : i64 to index
  %zero = arith.constant 0.0 : f32
  %y = tensor.pad %x low[%low] high[0] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<4xf32> to tensor<5xf32> loc("border")
  return %y : tensor<5xf32>
}

//--- buffer.mlir
// RUN: %{refuses} %t/buffer.mlir 2>&1 | FileCheck %s --check-prefix=BUFFER
// BUFFER: error: 'bufferization.to_buffer' op expected ranked tensors or scalars on the reference
func.func @main(%x: tensor<4xf32>) -> tensor<1000xf32> {
  %buffer = bufferization.to_buffer %x : tensor<4xf32> to memref<4xf32>
  %long = memref.reinterpret_cast %buffer to offset: [0], sizes: [1000], strides: [1]
      : memref<4xf32> to memref<1000xf32>
  %y = bufferization.to_tensor %long restrict : memref<1000xf32> to tensor<1000xf32>
  return %y : tensor<1000xf32>
}
