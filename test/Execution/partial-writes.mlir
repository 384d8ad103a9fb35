// Ops that write some elements of their destination keep the others.

// DEFINE: %{run} = qdq-run %s --input=[1,2,3] --input=[[10,20,30],[40,50,60],[70,80,90]] --input=[-1,0]
// RUN: %{run} --device=reference | FileCheck %s
// RUN: %{run} --device=cpu | FileCheck %s
// RUN: %{run} %gpu | FileCheck %s

#vector = affine_map<(i) -> (i)>
!v = tensor<3xi32>
!m = tensor<3x3xi32>

func.func @main(%v: !v, %m: !m, %steps: tensor<2xi32>)
    -> (!m, !m, !m, !m, !m, !m, !m, !m, !v, tensor<6xi32>) {
  // CHECK{LITERAL}: = [[1, 20, 30], [2, 50, 60], [3, 80, 90]]
  %column = linalg.generic {indexing_maps = [#vector, affine_map<(i) -> (i, 0)>],
                            iterator_types = ["parallel"]} ins(%v : !v) outs(%m : !m) {
  ^bb0(%x: i32, %old: i32):
    linalg.yield %x : i32
  } -> !m

  // CHECK-NEXT{LITERAL}: = [[10, 20, 30], [43, 52, 61], [70, 80, 90]]
  %backward = linalg.generic {indexing_maps = [#vector, affine_map<(i) -> (1, 2 - i)>],
                              iterator_types = ["parallel"]} ins(%v : !v) outs(%m : !m) {
  ^bb0(%x: i32, %old: i32):
    %sum = arith.addi %old, %x : i32
    linalg.yield %sum : i32
  } -> !m

  // CHECK-NEXT{LITERAL}: = [[1, 20, 30], [40, 2, 60], [70, 80, 3]]
  %diagonal = linalg.generic {indexing_maps = [#vector, affine_map<(i) -> (i, i)>],
                              iterator_types = ["parallel"]} ins(%v : !v) outs(%m : !m) {
  ^bb0(%x: i32, %old: i32):
    linalg.yield %x : i32
  } -> !m

  // CHECK-NEXT{LITERAL}: = [[16, 20, 30], [40, 50, 60], [70, 80, 90]]
  %corner = linalg.generic {indexing_maps = [#vector, affine_map<(i) -> (0, 0)>],
                            iterator_types = ["reduction"]} ins(%v : !v) outs(%m : !m) {
  ^bb0(%x: i32, %old: i32):
    %sum = arith.addi %old, %x : i32
    linalg.yield %sum : i32
  } -> !m

  // CHECK-NEXT{LITERAL}: = [[10, 20, 30], [40, 50, 60], [3, 2, 1]]
  %reversed = tensor.insert_slice %v into %m[2, 2] [1, 3] [-2, -1] : !v into !m

  // Strides that are known only at run time: -1, and 0 for one element.
  // CHECK-NEXT{LITERAL}: = [[10, 3, 30], [40, 2, 60], [70, 1, 90]]
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = tensor.extract %steps[%c0] : tensor<2xi32>
  %second = tensor.extract %steps[%c1] : tensor<2xi32>
  %back = arith.index_cast %first : i32 to index
  %still = arith.index_cast %second : i32 to index
  %given = tensor.insert_slice %v into %m[2, 1] [3, 1] [%back, %still] : !v into !m

  // A loop that the result does not depend on is a reduction, whatever it says.
  // CHECK-NEXT{LITERAL}: = [[16, 26, 36], [46, 56, 66], [76, 86, 96]]
  %summed = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (k)>,
                                             affine_map<(i, j, k) -> (i, j)>],
                            iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%v : !v) outs(%m : !m) {
  ^bb0(%x: i32, %old: i32):
    %sum = arith.addi %old, %x : i32
    linalg.yield %sum : i32
  } -> !m

  // The same map on both sides does not make this a copy of all of its input.
  // CHECK-NEXT{LITERAL}: = [[16, 20, 30], [46, 50, 60], [76, 80, 90]]
  %copied = linalg.generic {indexing_maps = [affine_map<(i) -> (i, 0)>, affine_map<(i) -> (i, 0)>],
                            iterator_types = ["parallel"]} ins(%summed : !m) outs(%m : !m) {
  ^bb0(%x: i32, %old: i32):
    linalg.yield %x : i32
  } -> !m

  // CHECK-NEXT: = [60, 50, 40]
  %row = tensor.extract_slice %m[1, 2] [1, 3] [2, -1] : !m to !v

  // CHECK-NEXT: = [0, 1, 1, 2, 3, 5]
  %padded = tensor.pad %v low[2] high[1] {
  ^bb0(%i: index):
    %position = arith.index_cast %i : index to i32
    tensor.yield %position : i32
  } : !v to tensor<6xi32>

  return %column, %backward, %diagonal, %corner, %reversed, %given, %summed, %copied, %row, %padded
      : !m, !m, !m, !m, !m, !m, !m, !m, !v, tensor<6xi32>
}
