// DEFINE: %{x} = "--input=[[1,2,3,4],[5,6,7,8]]"
// DEFINE: %{run} = unset
// DEFINE: %{check} = %{run} --input=2 > %t && %{run} --input=0 >> %t && %{run} --input=9 >> %t \
// DEFINE:   && FileCheck %s --input-file=%t
// REDEFINE: %{run} = qdq-run %s --device=reference %{x}
// RUN: %{check}
// REDEFINE: %{run} = qdq-run %s --device=cpu %{x}
// RUN: %{check}
// REDEFINE: %{run} = qdq-run %s %gpu %{x}
// RUN: %{check}
// RUN: not qdq-run %s --device=cpu %{x} --input=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE

// CHECK: 2xf32 = [3, 11]
// CHECK: 2xf32 = [0, 0]
// CHECK: 2xf32 = [10, 26]
// NEGATIVE: expected 'count' to be from 0 to {{.*}}, but got -1

// Sums the first `count` columns. The slice has gaps between its rows.
func.func @main(%x: tensor<2x4xf32>, %count: tensor<i64>) -> tensor<2xf32> {
  %c4 = arith.constant 4 : index
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %number = tensor.extract %count[] : tensor<i64> loc("count")
  %index = arith.index_cast %number : i64 to index
  %size = arith.minsi %index, %c4 : index
  %front = tensor.extract_slice %x[0, 0] [2, %size] [1, 1] : tensor<2x4xf32> to tensor<2x?xf32>
  %sums = linalg.reduce { arith.addf } ins(%front : tensor<2x?xf32>) outs(%zeros : tensor<2xf32>)
      dimensions = [1]
  return %sums : tensor<2xf32>
}
