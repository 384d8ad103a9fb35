// Functions of constants are computed at compile time, and give what the
// reference computes at run time.

// RUN: qdq-run %s --device=cpu | FileCheck %s
// RUN: qdq-run %s --device=reference | FileCheck %s

!i = tensor<4xi8>
!f = tensor<4xf32>
!b = tensor<4xi1>

func.func @main() -> (!i, !i, !i, !f, !f, !b) {
  // A reversal keeps upstream's folders from doing the work.
  %bytes = arith.constant dense<[-128, 12, 1, 0]> : !i
  %codes = tensor.extract_slice %bytes[3] [4] [-1] : !i to !i
  // CHECK: = [8, 7, 4, 0]
  %leading = math.ctlz %codes : !i
  // CHECK: = [8, 0, 2, 7]
  %trailing = math.cttz %codes : !i
  // CHECK: = [0, 1, 2, 1]
  %ones = math.ctpop %codes : !i

  %given = arith.constant dense<[0.0, 64.0, 1.0, -8.0]> : !f
  %reals = tensor.extract_slice %given[3] [4] [-1] : !f to !f
  // CHECK: = [-2, 1, 4, 0]
  %roots = math.cbrt %reals : !f
  // CHECK: = [-1, 1, 2, 0]
  %low = arith.constant dense<-1.0> : !f
  %high = arith.constant dense<2.0> : !f
  %clamped = math.clampf %reals to [%low, %high] : !f
  // CHECK: = [true, true, true, false]
  %isNormal = math.isnormal %reals : !f
  return %leading, %trailing, %ones, %roots, %clamped, %isNormal : !i, !i, !i, !f, !f, !b
}
