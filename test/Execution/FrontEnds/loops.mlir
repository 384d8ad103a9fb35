// Loops on tensors run as programs of the bundle.

// DEFINE: %{inputs} = --input=[[1,2,3],[4,5,6],[7,8,9],[10,11,12]]
// DEFINE: %{run} = unset
// DEFINE: %{check} = %{run} %{inputs} --input=3 | FileCheck %s \
// DEFINE:   && %{run} %{inputs} --input=-2 | FileCheck %s --check-prefix=NEVER
// REDEFINE: %{run} = qdq-run %s --device=reference
// RUN: %{check}
// RUN: qdq-compile %s --target=cpu -o %t.cpu
// REDEFINE: %{run} = qdq-run %t.cpu
// RUN: %{check}
// RUN: qdq-run %s %gpu %{inputs} --input=3 | FileCheck %s
// RUN: not qdq-run %t.cpu %{inputs} --input=5 2>&1 | FileCheck %s --check-prefix=FAR

!row = tensor<3xi32>
!rows = tensor<4x3xi32>

func.func @main(%x: !rows, %count: tensor<i32>)
    -> (!row, !row, !rows, !rows, !rows, !row, tensor<i32>, !row, !row, !rows, !rows) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %zeros = arith.constant dense<0> : !row
  %ones = arith.constant dense<1> : !row
  %n32 = tensor.extract %count[] : tensor<i32>
  %n = arith.index_cast %n32 : i32 to index

  // Two tensors trade places, as often as the data says.
  // CHECK: = [2, 2, 2]
  // CHECK-NEXT: = [2, 3, 4]
  // NEVER: = [0, 0, 0]
  // NEVER-NEXT: = [1, 1, 1]
  %weights = arith.constant dense<[0, 1, 2]> : !row
  %a, %b = scf.for %i = %c0 to %n step %c1 iter_args(%p = %zeros, %q = %ones) -> (!row, !row) {
    %low = arith.minsi %p, %ones : !row
    %rest = arith.subi %ones, %low : !row
    %extra = arith.muli %rest, %weights : !row
    %sum = arith.addi %p, %ones : !row
    %next = arith.addi %sum, %extra : !row
    scf.yield %q, %next : !row, !row
  }

  // A scan writes its rows in place, and keeps the others.
  // CHECK-NEXT{LITERAL}: = [[1, 2, 3], [5, 7, 9], [12, 15, 18], [10, 11, 12]]
  // NEVER-NEXT{LITERAL}: = [[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 12]]
  // FAR: an index is out of range for an axis of size 4
  %total, %scan = scf.for %i = %c0 to %n step %c1 iter_args(%h = %zeros, %all = %x) -> (!row, !rows) {
    %row = tensor.extract_slice %x[%i, 0] [1, 3] [1, 1] : !rows to !row
    %next = arith.addi %h, %row : !row
    %more = tensor.insert_slice %next into %all[%i, 0] [1, 3] [1, 1] : !row into !rows
    scf.yield %next, %more : !row, !rows
  }

  // Each column is read before the next is written, in the same memory.
  // CHECK-NEXT{LITERAL}: = [[1, 3, 6], [4, 9, 15], [7, 15, 24], [10, 21, 33]]
  %columns = scf.for %j = %c1 to %c3 step %c1 iter_args(%all = %x) -> !rows {
    %k = arith.subi %j, %c1 : index
    %left = tensor.extract_slice %all[0, %k] [4, 1] [1, 1] : !rows to tensor<4xi32>
    %own = tensor.extract_slice %all[0, %j] [4, 1] [1, 1] : !rows to tensor<4xi32>
    %sum = arith.addi %left, %own : tensor<4xi32>
    %more = tensor.insert_slice %sum into %all[0, %j] [4, 1] [1, 1] : tensor<4xi32> into !rows
    scf.yield %more : !rows
  }

  // Nested loops, of which the inner one starts at the outer one's index.
  // CHECK-NEXT{LITERAL}: = [[0, 2, 0], [4, 1, 6], [7, 8, 2], [10, 11, 12]]
  %nested = scf.for %i = %c0 to %c3 step %c1 iter_args(%outer = %x) -> !rows {
    %value = arith.index_cast %i : index to i32
    %done = scf.for %j = %i to %c3 step %c2 iter_args(%inner = %outer) -> !rows {
      %more = tensor.insert %value into %inner[%i, %j] : !rows
      scf.yield %more : !rows
    }
    scf.yield %done : !rows
  }

  // A loop that ends when its tensor says so, and carries a scalar.
  // CHECK-NEXT: = [32, 64, 96]
  // CHECK-NEXT: = 5
  %first = tensor.extract_slice %x[0, 0] [1, 3] [1, 1] : !rows to !row
  %none = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %limit = arith.constant 50 : i32
  %doubled, %steps = scf.while (%v = %first, %k = %none) : (!row, i32) -> (!row, i32) {
    %last = tensor.extract %v[%c2] : !row
    %small = arith.cmpi slt, %last, %limit : i32
    scf.condition(%small) %v, %k : !row, i32
  } do {
  ^bb0(%v: !row, %k: i32):
    %twice = arith.addi %v, %v : !row
    %next = arith.addi %k, %one : i32
    scf.yield %twice, %next : !row, i32
  }
  %counted = tensor.from_elements %steps : tensor<i32>

  // One that tests at its end runs at least once.
  // CHECK-NEXT: = [3, 4, 5]
  // NEVER: = 5
  // NEVER-NEXT: = [2, 3, 4]
  %tested = scf.while (%v = %first) : (!row) -> !row {
    %next = arith.addi %v, %ones : !row
    %head = tensor.extract %next[%c0] : !row
    %small = arith.cmpi slt, %head, %n32 : i32
    scf.condition(%small) %next : !row
  } do {
  ^bb0(%v: !row):
    scf.yield %v : !row
  }

  // An i32 index from below zero, by a step that is data: -3, 1.
  // CHECK-NEXT: = [-2, -2, -2]
  %from = arith.constant -3 : i32
  %stride = tensor.extract %x[%c1, %c0] : !rows
  %indices = scf.for %i = %from to %n32 step %stride iter_args(%sum = %zeros) -> !row : i32 {
    %all = tensor.splat %i : !row
    %next = arith.addi %sum, %all : !row
    scf.yield %next : !row
  }

  // CHECK-NEXT{LITERAL}: = [[1, 4, 9], [16, 25, 36], [49, 64, 81], [100, 121, 144]]
  %empty = tensor.empty() : !rows
  %squares = scf.forall (%i) = (0) to (4) step (2) shared_outs(%all = %empty) -> !rows {
    %tile = tensor.extract_slice %x[%i, 0] [2, 3] [1, 1] : !rows to tensor<2x3xi32>
    %square = arith.muli %tile, %tile : tensor<2x3xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %square into %all[%i, 0] [2, 3] [1, 1] : tensor<2x3xi32> into !rows
    }
  }

  // Rows that the data places, as in TOSA's scatter.
  // CHECK-NEXT{LITERAL}: = [[1, 2, 3], [1, 1, 1], [1, 1, 1], [10, 11, 12]]
  %placed = affine.for %i = 0 to 2 iter_args(%all = %x) -> !rows {
    %number = tensor.extract %x[%c0, %i] : !rows
    %place = arith.index_cast %number : i32 to index
    %more = tensor.insert_slice %ones into %all[%place, 0] [1, 3] [1, 1] : !row into !rows
    affine.yield %more : !rows
  }

  return %a, %b, %scan, %columns, %nested, %doubled, %counted, %tested, %indices, %squares, %placed
      : !row, !row, !rows, !rows, !rows, !row, tensor<i32>, !row, !row, !rows, !rows
}
