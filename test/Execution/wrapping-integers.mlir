// Integers wrap in their own type, also where they choose an element.

// DEFINE: %{run} = qdq-run %s --input=[0,1,2,3,4,5,6]
// RUN: %{run} --device=reference | FileCheck %s
// RUN: %{run} --device=cpu | FileCheck %s
// RUN: %{run} %gpu | FileCheck %s

!t = tensor<6xi32>

func.func @main(%table: tensor<7xi32>) -> (!t, !t, !t, !t, !t) {
  // (i * 1103515245 mod 2^32) mod 7
  // CHECK: = [0, 0, 0, 0, 3, 3]
  %wraps = tensor.generate {
  ^bb0(%i: index):
    %factor = arith.constant 1103515245 : i32
    %size = arith.constant 7 : i32
    %narrow = arith.index_cast %i : index to i32
    %product = arith.muli %narrow, %factor : i32
    %rest = arith.remui %product, %size : i32
    %at = arith.index_cast %rest : i32 to index
    %element = tensor.extract %table[%at] : tensor<7xi32>
    tensor.yield %element : i32
  } : !t

  // An index has 64 bits, though a small kernel computes its addresses in 32.
  // CHECK-NEXT: = [0, 2, 4, 6, 1, 3]
  %fits = tensor.generate {
  ^bb0(%i: index):
    %factor = arith.constant 1103515247 : index
    %size = arith.constant 7 : index
    %product = arith.muli %i, %factor : index
    %at = arith.remui %product, %size : index
    %element = tensor.extract %table[%at] : tensor<7xi32>
    tensor.yield %element : i32
  } : !t

  // So does one in a map.
  // CHECK-NEXT: = [0, 2, 4, 6, 1, 3]
  %grid = tensor.expand_shape %table [[0, 1]] output_shape [7, 1]
      : tensor<7xi32> into tensor<7x1xi32>
  %zeros = arith.constant dense<0> : !t
  %mapped = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i * 1103515247 mod 7, j)>,
                                             affine_map<(i, j) -> (i)>],
                            iterator_types = ["parallel", "reduction"]}
      ins(%grid : tensor<7x1xi32>) outs(%zeros : !t) {
  ^bb0(%x: i32, %old: i32):
    linalg.yield %x : i32
  } -> !t

  // A cast to i2 and back is no identity.
  // CHECK-NEXT: = [0, 1, 2, 3, 0, 1]
  %cast = tensor.generate {
  ^bb0(%i: index):
    %narrow = arith.index_castui %i : index to i2
    %at = arith.index_castui %narrow : i2 to index
    %element = tensor.extract %table[%at] : tensor<7xi32>
    tensor.yield %element : i32
  } : !t

  // 3 * i as a signed i3, halved.
  // CHECK-NEXT: = [0, 1, -1, 0, -2, -1]
  %odd = tensor.generate {
  ^bb0(%i: index):
    %one = arith.constant 1 : i3
    %three = arith.constant 3 : i3
    %narrow = arith.index_cast %i : index to i3
    %product = arith.muli %narrow, %three : i3
    %half = arith.shrsi %product, %one : i3
    %wide = arith.extsi %half : i3 to i32
    tensor.yield %wide : i32
  } : !t

  return %wraps, %fits, %mapped, %cast, %odd : !t, !t, !t, !t, !t
}
