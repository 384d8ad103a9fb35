// RUN: qdq-opt %s --qdq-normalize --qdq-insert-checks -o %t.mlir
// RUN: FileCheck %s < %t.mlir --implicit-check-not=tensor.reshape --implicit-check-not=tensor.insert_slice \
// RUN:   --implicit-check-not=cf.assert
// RUN: qdq-run %t.mlir --device=reference --input=[[1,2],[3,4]] --input=[0,0,0,0,0,0,0,0,0] \
// RUN:   | FileCheck %s --check-prefix=FULL
// RUN: qdq-run %t.mlir --device=reference --shape=input_0=0x2 --input=1 --input=[7,8,9] \
// RUN:   | FileCheck %s --check-prefix=EMPTY

// CHECK: tensor.collapse_shape %arg0 {{\[\[}}0, 1]]
// CHECK: linalg.generic
// CHECK: affine.apply

// FULL:  [0, 1, 0, 2, 0, 3, 0, 4, 0]
// EMPTY: [7, 8, 9]
func.func @main(%x: tensor<?x2xi32>, %into: tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %rows = tensor.dim %x, %c0 : tensor<?x2xi32>
  %count = arith.muli %rows, %c2 : index
  %shape = tensor.from_elements %count : tensor<1xindex>
  %flat = tensor.reshape %x(%shape) : (tensor<?x2xi32>, tensor<1xindex>) -> tensor<?xi32>
  %y = tensor.insert_slice %flat into %into[1] [%count] [2] : tensor<?xi32> into tensor<?xi32>
  %third = affine.apply affine_map<()[n] -> (n floordiv 3)>()[%count]
  %head = tensor.extract_slice %flat[0] [%third] [1] : tensor<?xi32> to tensor<?xi32>
  return %y, %head : tensor<?xi32>, tensor<?xi32>
}
