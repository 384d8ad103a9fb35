// RUN: qdq-compile %s --target=gfx1100 -o %t --report=table | FileCheck %s
// RUN: qdq-compile %s --target=gfx942 -o %t --report=json | FileCheck %s --check-prefix=JSON
// RUN: qdq-compile %s --target=gfx1030 -o %t --report=table | FileCheck %s --check-prefixes=CHECK,DOTS
// RUN: qdq-run %s --device=cpu --verify > /dev/null

// CHECK-LABEL: Contractions off the matrix unit:
// CHECK-NEXT:    floats (f32 x f32 -> f32): the target has no matrix instruction for f32
// CHECK-NEXT:    words (i32 x i32 -> i32): the target has no matrix instruction for i32
// CHECK-NEXT:    wraps (i8 x i8 -> i32): each product may wrap, or is rounded, before it is added
// CHECK-NEXT:    distances (f32 x f32 -> f32): its terms are not products of one factor from each operand
// CHECK-NEXT:    greatest (f32 x f32 -> f32): its terms are not simply added up
// CHECK-NEXT:    depthwise (f32 x f32 -> f32): each result has operands of its own
// CHECK-EMPTY:

// Dot instructions stand in for RDNA2's matrix unit, and no timings are RDNA2's own.
// DOTS: Schedules:
// DOTS: (by the rates of gfx1101)

// JSON:         "findings"
// JSON-COUNT-5: "kind": "off-matrix-unit"
// JSON-NOT:     "off-matrix-unit"

#matmul = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                            affine_map<(m, n, k) -> (m, n)>],
           iterator_types = ["parallel", "parallel", "reduction"]}
!f = tensor<16x16xf32>
!i = tensor<16x16xi32>
!b = tensor<16x16xi8>

func.func @main(%x: !f, %y: !f, %u: !i, %a: !b, %b: !b, %signal: tensor<1x9x4xf32>, %taps: tensor<3x4xf32>)
    -> (!f, !i, !i, !f, !f, tensor<1x7x4xf32>, !i) {
  %f0 = arith.constant dense<0.0> : !f
  %i0 = arith.constant dense<0> : !i
  %0 = linalg.matmul ins(%x, %y : !f, !f) outs(%f0 : !f) -> !f loc("floats")
  %1 = linalg.matmul ins(%u, %u : !i, !i) outs(%i0 : !i) -> !i loc("words")
  %2 = linalg.generic #matmul ins(%a, %b : !b, !b) outs(%i0 : !i) {
  ^bb0(%p: i8, %q: i8, %sum: i32):
    %l = arith.extui %p : i8 to i16
    %r = arith.extui %q : i8 to i16
    %product = arith.muli %l, %r : i16
    %wide = arith.extsi %product : i16 to i32
    %next = arith.addi %sum, %wide : i32
    linalg.yield %next : i32
  } -> !i loc("wraps")
  %3 = linalg.generic #matmul ins(%x, %y : !f, !f) outs(%f0 : !f) {
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %difference = arith.subf %p, %q : f32
    %next = math.fma %difference, %difference, %sum : f32
    linalg.yield %next : f32
  } -> !f loc("distances")
  %4 = linalg.generic #matmul ins(%x, %y : !f, !f) outs(%f0 : !f) {
  ^bb0(%p: f32, %q: f32, %most: f32):
    %product = arith.mulf %p, %q : f32
    %next = arith.maximumf %most, %product : f32
    linalg.yield %next : f32
  } -> !f loc("greatest")
  %c0 = arith.constant dense<0.0> : tensor<1x7x4xf32>
  %5 = linalg.depthwise_conv_1d_nwc_wc ins(%signal, %taps : tensor<1x9x4xf32>, tensor<3x4xf32>)
      outs(%c0 : tensor<1x7x4xf32>) -> tensor<1x7x4xf32> loc("depthwise")
  %6 = linalg.matmul ins(%a, %b : !b, !b) outs(%i0 : !i) -> !i loc("bytes")
  return %0, %1, %2, %3, %4, %5, %6 : !f, !i, !i, !f, !f, tensor<1x7x4xf32>, !i
}
