// One bundle serves every size, whichever way the sizes steer it.

// DEFINE: %{run} = unset
// DEFINE: %{check} = %{run} --input=[[1,2],[3,4],[5,6]] --input=[[10,20]] | FileCheck %s --check-prefix=THREE \
// DEFINE:   && %{run} --input=[[1,2]] --input=[[10,20],[30,40]] | FileCheck %s --check-prefix=ONE \
// DEFINE:   && %{run} --input=[[1,2],[3,4]] --input=[[10,20],[30,40]] | FileCheck %s --check-prefix=TWO
// REDEFINE: %{run} = qdq-run %s --device=reference
// RUN: %{check}
// RUN: qdq-compile %s --target=cpu -o %t.cpu
// REDEFINE: %{run} = qdq-run %t.cpu
// RUN: %{check}
// RUN: qdq-compile %s --target=gfx942 -o %t.gpu
// REDEFINE: %{run} = qdq-run %t.gpu
// RUN: %if emulator %{ %{check} %}
// RUN: qdq-run %s --device=cpu --input=[[1,2],[3,4],[5,6]] --input=[[10,20]] | FileCheck %s --check-prefix=THREE
// RUN: not qdq-run %t.cpu --input=[[1,2],[3,4],[5,6]] --input=[[1,2],[3,4]] 2>&1 | FileCheck %s --check-prefix=BAD

!m = tensor<?x2xf32>
!row = tensor<2xf32>

func.func @main(%x: !m {qdq.dims = ["n", ""]}, %y: !m {qdq.dims = ["m", ""]}) -> (!m, !m, !m, !m, !m, !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = tensor.dim %x, %c0 : !m
  %m = tensor.dim %y, %c0 : !m

  // TOSA asks at run time which operand to stretch.
  // THREE{LITERAL}: = [[11, 22], [13, 24], [15, 26]]
  // ONE{LITERAL}: = [[11, 22], [31, 42]]
  // TWO{LITERAL}: = [[11, 22], [33, 44]]
  // BAD: a branch gives a size that does not suit the ops after it, where n = 3, m = 2
  %sum = tosa.add %x, %y : (!m, !m) -> !m

  // What a side needs of the sizes binds only the runs that take it.
  // THREE-NEXT{LITERAL}: = [[1, 2], [3, 4], [5, 6]]
  // ONE-NEXT{LITERAL}: = [[1, 2]]
  // TWO-NEXT{LITERAL}: = [[10, 40], [90, 160]]
  %same = arith.cmpi eq, %n, %m : index
  %product = scf.if %same -> !m {
    %both = arith.mulf %x, %y : !m
    scf.yield %both : !m
  } else {
    scf.yield %x : !m
  }

  // A recurrence with a step for each row.
  // THREE-NEXT{LITERAL}: = [[1, 2], [4, 6], [9, 12]]
  // ONE-NEXT{LITERAL}: = [[1, 2]]
  // TWO-NEXT{LITERAL}: = [[1, 2], [4, 6]]
  %zeros = arith.constant dense<0.0> : !row
  %empty = tensor.empty(%n) : !m
  %last, %scan = scf.for %i = %c0 to %n step %c1 iter_args(%h = %zeros, %all = %empty) -> (!row, !m) {
    %row = tensor.extract_slice %x[%i, 0] [1, 2] [1, 1] : !m to !row
    %next = arith.addf %h, %row : !row
    %more = tensor.insert_slice %next into %all[%i, 0] [1, 2] [1, 1] : !row into !m
    scf.yield %next, %more : !row, !m
  }

  // Tiles of two rows, of which the last may be short.
  // THREE-NEXT{LITERAL}: = [[-1, -2], [-3, -4], [-5, -6]]
  // ONE-NEXT{LITERAL}: = [[-1, -2]]
  // TWO-NEXT{LITERAL}: = [[-1, -2], [-3, -4]]
  %tiled = scf.for %i = %c0 to %n step %c2 iter_args(%all = %x) -> !m {
    %rows = affine.min affine_map<(i)[n] -> (2, n - i)>(%i)[%n]
    %tile = tensor.extract_slice %all[%i, 0] [%rows, 2] [1, 1] : !m to !m
    %negated = arith.negf %tile : !m
    %more = tensor.insert_slice %negated into %all[%i, 0] [%rows, 2] [1, 1] : !m into !m
    scf.yield %more : !m
  }

  // A tensor that grows by all of `y` in each iteration, from a static shape.
  // THREE-NEXT{LITERAL}: = [[0, 0], [10, 20], [10, 20], [10, 20]]
  // ONE-NEXT{LITERAL}: = [[0, 0], [10, 20], [30, 40]]
  // TWO-NEXT{LITERAL}: = [[0, 0], [10, 20], [30, 40], [10, 20], [30, 40]]
  %seed = arith.constant dense<0.0> : tensor<1x2xf32>
  %start = tensor.cast %seed : tensor<1x2xf32> to !m
  %grown = scf.for %i = %c0 to %n step %c1 iter_args(%all = %start) -> !m {
    %more = tensor.concat dim(0) %all, %y : (!m, !m) -> !m
    scf.yield %more : !m
  }

  // THREE-NEXT{LITERAL}: = [[8, 16], [24, 32], [40, 48]]
  // ONE-NEXT{LITERAL}: = [[8, 16]]
  // TWO-NEXT{LITERAL}: = [[8, 16], [24, 32]]
  %limit = arith.constant 5.0 : f32
  %doubled = scf.while (%v = %x) : (!m) -> !m {
    %head = tensor.extract %v[%c0, %c0] : !m
    %small = arith.cmpf olt, %head, %limit : f32
    scf.condition(%small) %v : !m
  } do {
  ^bb0(%v: !m):
    %twice = arith.addf %v, %v : !m
    scf.yield %twice : !m
  }

  return %sum, %product, %scan, %tiled, %grown, %doubled : !m, !m, !m, !m, !m, !m
}
