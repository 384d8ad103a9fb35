// Only the side that is taken runs, and only its checks can fail.

// DEFINE: %{run} = unset
// DEFINE: %{check} = %{run} --input=[1,-2,3] --input=true --input=1 | FileCheck %s --check-prefix=THEN \
// DEFINE:   && %{run} --input=[1,-2,3] --input=false --input=7 | FileCheck %s --check-prefix=ELSE \
// DEFINE:   && not %{run} --input=[1,-2,3] --input=true --input=7 2>&1 | FileCheck %s --check-prefix=BAD
// REDEFINE: %{run} = qdq-run %s --device=reference
// RUN: %{check}
// RUN: qdq-compile %s --target=cpu -o %t.cpu
// REDEFINE: %{run} = qdq-run %t.cpu
// RUN: %{check}
// RUN: qdq-compile %s --target=gfx1100 -o %t.gpu
// REDEFINE: %{run} = qdq-run %t.gpu
// RUN: %if emulator %{ %{check} %}

!v = tensor<3xf32>

func.func @main(%x: !v, %flag: tensor<i1>, %where: tensor<i32>) -> (!v, !v, !v, tensor<?xf32>, !v, !v) {
  %c0 = arith.constant 0 : index
  %condition = tensor.extract %flag[] : tensor<i1>
  %number = tensor.extract %where[] : tensor<i32>
  %index = arith.index_cast %number : i32 to index

  // THEN: = [-1, -4, 1]
  // ELSE: = [1, -2, 3]
  // BAD: an index is out of range for an axis of size 3
  %shifted, %element = scf.if %condition -> (!v, f32) {
    %one = tensor.extract %x[%index] : !v
    %all = tensor.splat %one : !v
    %sum = arith.addf %x, %all : !v
    scf.yield %sum, %one : !v, f32
  } else {
    %half = arith.constant 0.5 : f32
    scf.yield %x, %half : !v, f32
  }

  // A scalar result steers another branch, which is nested.
  // THEN-NEXT: = [1, 2, 3]
  // ELSE-NEXT: = [-1, 2, -3]
  %zero = arith.constant 0.0 : f32
  %negative = arith.cmpf olt, %element, %zero : f32
  %nested = scf.if %negative -> !v {
    %inner = scf.if %condition -> !v {
      %y = math.absf %x : !v
      scf.yield %y : !v
    } else {
      %never = arith.constant false
      cf.assert %never, "not reached"
      scf.yield %shifted : !v
    }
    scf.yield %inner : !v
  } else {
    %y = arith.negf %x : !v
    scf.yield %y : !v
  }

  // THEN-NEXT: = [1, 4, 9]
  // ELSE-NEXT: = [5, 6, 7]
  %chosen = scf.index_switch %index -> !v
  case 0 {
    scf.yield %x : !v
  }
  case 1 {
    %y = arith.mulf %x, %x : !v
    scf.yield %y : !v
  }
  default {
    %y = arith.constant dense<[5.0, 6.0, 7.0]> : !v
    scf.yield %y : !v
  }

  // The sides give different sizes.
  // THEN-NEXT: 6xf32 = [1, -2, 3, 1, 2, 3]
  // ELSE-NEXT: 3xf32 = [1, -2, 3]
  %sized = scf.if %condition -> tensor<?xf32> {
    %both = tensor.concat dim(0) %x, %nested : (!v, !v) -> tensor<?xf32>
    scf.yield %both : tensor<?xf32>
  } else {
    %same = tensor.cast %x : !v to tensor<?xf32>
    scf.yield %same : tensor<?xf32>
  }

  // A branch that only chooses.
  // THEN-NEXT: = [1, 4, 9]
  // ELSE-NEXT: = [-1, 2, -3]
  %selected = scf.if %condition -> !v {
    scf.yield %chosen : !v
  } else {
    scf.yield %nested : !v
  }

  // In a body, a branch guards an index that would be out of range.
  // THEN-NEXT: = [-2, 3, 0]
  // ELSE-NEXT: = [0, 0, 0]
  %guarded = tensor.generate {
  ^bb0(%i: index):
    %size = tensor.dim %x, %c0 : !v
    %at = arith.addi %i, %index : index
    %inside = arith.cmpi ult, %at, %size : index
    %y = scf.if %inside -> f32 {
      %one = tensor.extract %x[%at] : !v
      scf.yield %one : f32
    } else {
      scf.yield %zero : f32
    }
    tensor.yield %y : f32
  } : !v

  return %shifted, %nested, %chosen, %sized, %selected, %guarded : !v, !v, !v, tensor<?xf32>, !v, !v
}
