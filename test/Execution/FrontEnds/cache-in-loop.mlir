// A loop writes each new row into the cache that it carries, and copies no other.

// RUN: qdq-opt %s --qdq-to-plan=chip=gfx942 | FileCheck %s --check-prefix=PLAN
// RUN: qdq-run %s --device=cpu --input=[[[1,2],[0,0],[0,0],[7,7]]] --verify=exact | FileCheck %s
// RUN: qdq-run %s %gpu --input=[[[1,2],[0,0],[0,0],[7,7]]] | FileCheck %s

// PLAN: func private @loop(%[[CACHE:[^:]+]]:
// PLAN:   plan.reuse %[[CACHE]] :

// CHECK{LITERAL}: = [[[1, 2], [8, 9], [16, 18], [7, 7]]]

!cache = tensor<1x4x2xf32>
!row = tensor<1x1x2xf32>

func.func @main(%start: !cache) -> !cache {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zeros = arith.constant dense<0.0> : tensor<1x2xf32>
  %add = linalg.reduce { arith.addf } ins(%start : !cache) outs(%zeros : tensor<1x2xf32>) dimensions = [1]
  %first = tensor.expand_shape %add [[0, 1], [2]] output_shape [1, 1, 2] : tensor<1x2xf32> into !row
  %y:2 = scf.for %i = %c1 to %c3 step %c1 iter_args(%cache = %start, %row = %first) -> (!cache, !row) {
    %position = arith.index_cast %i : index to i64
    %starts = tensor.splat %position : tensor<1xi64>
    %updated = qdq.update_cache %cache with %row at %starts axis 1 : !cache, !row, tensor<1xi64>
    %newest = tensor.extract_slice %updated[0, %i, 0] [1, 1, 2] [1, 1, 1] : !cache to !row
    %next = arith.addf %newest, %row : !row
    scf.yield %updated, %next : !cache, !row
  }
  return %y#0 : !cache
}
