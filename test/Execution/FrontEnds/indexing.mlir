// Places, amounts and sizes that are data.

// DEFINE: %{x} = --input=[[1,2,3],[4,5,6],[7,8,9]]
// DEFINE: %{good} = %{x} --input=[[2,0],[0,1]] --input=[1,-1,2]
// RUN: qdq-run %s --device=reference %{good} | FileCheck %s
// RUN: qdq-run %s %gpu %{good} --verify=exact | FileCheck %s
// RUN: qdq-compile %s --target=cpu -o %t
// RUN: qdq-run %t %{good} | FileCheck %s
// RUN: not qdq-run %t %{x} --input=[[3,0],[0,1]] --input=[1,-1,2] 2>&1 | FileCheck %s --check-prefix=INDEX
// RUN: not qdq-run %t %{x} --input=[[2,0],[0,1]] --input=[2,-1,2] 2>&1 | FileCheck %s --check-prefix=INDEX
// RUN: not qdq-run %t %{x} --input=[[2,0],[0,1]] --input=[1,0,2] 2>&1 | FileCheck %s --check-prefix=PAD

// INDEX: an index is out of range for an axis of size 3
// PAD: the amounts do not give the result's size

!m = tensor<3x3xi32>
!points = tensor<2x2xi16>

func.func @main(%x: !m, %points: !points, %numbers: tensor<3xi32>)
    -> (tensor<2xi32>, tensor<2x3x1xi32>, !m, !m, !m, tensor<2x2xi32>, tensor<2xi32>, tensor<3x4xi32>,
        tensor<?xi32>, tensor<3x3xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %indices = arith.index_cast %numbers : tensor<3xi32> to tensor<3xindex>
  %one = tensor.extract %indices[%c0] : tensor<3xindex>
  %back = tensor.extract %indices[%c1] : tensor<3xindex>
  %two = tensor.extract %indices[%c2] : tensor<3xindex>
  %firsts = tensor.extract_slice %points[0, 0] [2, 1] [1, 1] : !points to tensor<2x1xi16>

  // CHECK: = [7, 2]
  %elements = tensor.gather %x[%points] gather_dims([0, 1]) : (!m, !points) -> tensor<2xi32>
  // CHECK-NEXT{LITERAL}: = [[[3], [6], [9]], [[1], [4], [7]]]
  %columns = tensor.gather %x[%firsts] gather_dims([1]) : (!m, tensor<2x1xi16>) -> tensor<2x3x1xi32>

  // CHECK-NEXT{LITERAL}: = [[1, -2, 3], [4, 5, 6], [-1, 8, 9]]
  %new = arith.constant dense<[-1, -2]> : tensor<2xi32>
  %dotted = tensor.scatter %new into %x[%points] scatter_dims([0, 1]) unique
      : (tensor<2xi32>, !m, !points) -> !m
  // CHECK-NEXT{LITERAL}: = [[1, 4, 7], [4, 5, 6], [3, 6, 9]]
  %rows = tensor.collapse_shape %columns [[0], [1, 2]] : tensor<2x3x1xi32> into tensor<2x3xi32>
  %striped = tensor.scatter %rows into %x[%firsts] scatter_dims([0]) unique
      : (tensor<2x3xi32>, !m, tensor<2x1xi16>) -> !m

  // CHECK-NEXT{LITERAL}: = [[1, 2, 3], [4, 5, 42], [7, 8, 9]]
  %answer = arith.constant 42 : i32
  %inserted = tensor.insert %answer into %x[%one, %two] : !m

  // CHECK-NEXT{LITERAL}: = [[5, 6], [8, 9]]
  %corner = tensor.extract_slice %x[%one, %one] [2, 2] [1, 1] : !m to tensor<2x2xi32>
  // CHECK-NEXT: = [4, 6]
  %strided = tensor.extract_slice %x[1, 0] [1, 2] [1, %two] : !m to tensor<2xi32>

  // CHECK-NEXT{LITERAL}: = [[2, 3, 42, 42], [5, 6, 42, 42], [8, 9, 42, 42]]
  %padded = tensor.pad %x low[0, %back] high[0, %two] {
  ^bb0(%i: index, %j: index):
    tensor.yield %answer : i32
  } : !m to tensor<3x4xi32>

  // CHECK-NEXT: 2xi32 = [8, 9]
  %front = tensor.extract_slice %x[2, %one] [1, %two] [1, 1] : !m to tensor<?xi32>

  // CHECK-NEXT{LITERAL}: = [[2, 4, 8], [16, 32, 64], [128, 256, 512]]
  %bias = arith.constant dense<127> : !m
  %shift = arith.constant dense<23> : !m
  %exponent = arith.addi %x, %bias : !m
  %bits = arith.shli %exponent, %shift : !m
  %powers = tensor.bitcast %bits : !m to tensor<3x3xf32>

  return %elements, %columns, %dotted, %striped, %inserted, %corner, %strided, %padded, %front, %powers
      : tensor<2xi32>, tensor<2x3x1xi32>, !m, !m, !m, tensor<2x2xi32>, tensor<2xi32>, tensor<3x4xi32>,
        tensor<?xi32>, tensor<3x3xf32>
}
