// Reductions that only resemble those which the schedules were written for.

// DEFINE: %{run} = qdq-run %s --input=[[1,2,3,4,5],[6,7,8,9,10]] --input=[[1,2,3,4],[5,6,7,8]] --input=-2
// RUN: %{run} --device=reference | FileCheck %s
// RUN: %{run} --device=cpu | FileCheck %s
// RUN: %{run} %gpu | FileCheck %s

#result = affine_map<(i, n, k) -> (i, n)>
!x = tensor<2x5xi8>
!w = tensor<2x4xi8>
!y = tensor<3x2xi32>

func.func @main(%x: !x, %w: !w, %reals: tensor<2x300xf32>)
    -> (!y, tensor<2xf32>, !x, !x) {
  %zeros = arith.constant dense<0> : !y
  %signal = tensor.extract_slice %x[0, 0] [1, 5] [1, 1] : !x to tensor<5xi8>
  %taps = tensor.extract_slice %w[0, 0] [2, 3] [1, 1] : !w to tensor<2x3xi8>

  // A window that runs backward cannot be lengthened to a whole access.
  // CHECK{LITERAL}: = [[10, 34], [16, 52], [22, 70]]
  %flipped = linalg.generic {indexing_maps = [affine_map<(i, n, k) -> (i + 2 - k)>,
                                              affine_map<(i, n, k) -> (n, k)>, #result],
                             iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%signal, %taps : tensor<5xi8>, tensor<2x3xi8>) outs(%zeros : !y) {
  ^bb0(%a: i8, %b: i8, %old: i32):
    %wideA = arith.extsi %a : i8 to i32
    %wideB = arith.extsi %b : i8 to i32
    %product = arith.muli %wideA, %wideB : i32
    %sum = arith.addi %old, %product : i32
    linalg.yield %sum : i32
  } -> !y

  // No NaN comes in, but a partial maximum may start from one.
  // CHECK-NEXT: = [-2, -2]
  %least = arith.constant dense<-9.0> : tensor<2xf32>
  %greatest = linalg.reduce ins(%reals : tensor<2x300xf32>) outs(%least : tensor<2xf32>)
      dimensions = [1] (%a: f32, %old: f32) {
    %max = arith.maxnumf %a, %old fastmath<nnan, ninf> : f32
    linalg.yield %max : f32
  }

  // The sum of the second row, and not of the first, is taken from each element.
  // CHECK-NEXT{LITERAL}: = [[-39, -38, -37, -36, -35], [-34, -33, -32, -31, -30]]
  %none = arith.constant dense<0> : tensor<2xi8>
  %sums = linalg.reduce { arith.addi } ins(%x : !x) outs(%none : tensor<2xi8>) dimensions = [1]
  %c1 = arith.constant 1 : index
  %second = tensor.extract %sums[%c1] : tensor<2xi8>
  %everywhere = tensor.splat %second : !x
  %shifted = arith.subi %x, %everywhere : !x

  // With nothing to reduce, the init stays, though the body never reads it.
  // CHECK-NEXT{LITERAL}: = [[1, 2, 3, 4, 5], [6, 7, 8, 9, 10]]
  %nothing = tensor.empty() : tensor<2x5x0xi8>
  %last = linalg.reduce ins(%nothing : tensor<2x5x0xi8>) outs(%x : !x) dimensions = [2]
      (%a: i8, %old: i8) {
    linalg.yield %a : i8
  }

  return %flipped, %greatest, %shifted, %last : !y, tensor<2xf32>, !x, !x
}
