// RUN: split-file %s %t

//--- integers.mlir
// RUN: qdq-run %t/integers.mlir --device=reference --input=[-8,7,-1] \
// RUN:   --input=[0,1,2,3,3] --input=[true,false,true] | FileCheck %s --check-prefix=INT

// INT:      device: reference
// INT-NEXT: doubled: 3xi4 = [0, -2, -2]
// INT-NEXT: output_1: 3xu2 = [1, 2, 3]
// INT-NEXT: output_2: 3xbool = [true, true, false]
// INT-NEXT: output_3: 3xu4 = [8, 7, 15]
// INT-NEXT: output_4: 1xu64 = [18446744073709551615]
func.func @main(%a: tensor<3xi4>, %b: tensor<5xi2> {qdq.signedness = "unsigned"}, %c: tensor<3xi1>)
    -> (tensor<3xi4> {qdq.name = "doubled"}, tensor<3xi2> {qdq.signedness = "unsigned"},
        tensor<3xi1>, tensor<3xi4> {qdq.signedness = "unsigned"},
        tensor<1xi64> {qdq.signedness = "unsigned"}) {
  %doubled = arith.addi %a, %a : tensor<3xi4>
  %middle = tensor.extract_slice %b[1] [3] [1] : tensor<5xi2> to tensor<3xi2>
  %mask = arith.constant dense<[false, true, true]> : tensor<3xi1>
  %flipped = arith.xori %c, %mask : tensor<3xi1>
  %ones = arith.constant dense<-1> : tensor<1xi64>
  return %doubled, %middle, %flipped, %a, %ones
      : tensor<3xi4>, tensor<3xi2>, tensor<3xi1>, tensor<3xi4>, tensor<1xi64>
}

//--- floats.mlir
// RUN: qdq-run %t/floats.mlir --device=reference --input=[2.5,-0.3,500,1e-40] \
// RUN:   | FileCheck %s --check-prefix=FLOAT

// Ties go to even, and bf16 keeps its subnormals.
// FLOAT:      output_0: 4xf4E2M1FN = [2, -0.5, 6, 0]
// FLOAT-NEXT: output_1: 4xf8E4M3FN = [2.5, -0.3125, nan, 0]
// FLOAT-NEXT: output_2: 4xf8E5M2 = [6, 0.09375, inf, 0]
// FLOAT-NEXT: output_3: 4xbf16 = [5, -0.6015625, 1000, 1.83671e-40]
// FLOAT-NEXT: output_4: 4xf16 = [2, -0.5, 6, 0]
// FLOAT-NEXT: output_5: 4xf16 = [2.5, -0.30004883, 500, 0]
func.func @main(%x: tensor<4xf64>)
    -> (tensor<4xf4E2M1FN>, tensor<4xf8E4M3FN>, tensor<4xf8E5M2>, tensor<4xbf16>,
        tensor<4xf16>, tensor<4xf16>) {
  %fp4 = arith.truncf %x : tensor<4xf64> to tensor<4xf4E2M1FN>
  %e4m3 = arith.truncf %x : tensor<4xf64> to tensor<4xf8E4M3FN>
  %e5m2 = arith.truncf %x : tensor<4xf64> to tensor<4xf8E5M2>
  %square = arith.mulf %e5m2, %e5m2 : tensor<4xf8E5M2>
  %brain = arith.truncf %x : tensor<4xf64> to tensor<4xbf16>
  %sum = arith.addf %brain, %brain : tensor<4xbf16>
  %widened = arith.extf %fp4 : tensor<4xf4E2M1FN> to tensor<4xf16>
  %half = arith.truncf %x : tensor<4xf64> to tensor<4xf16>
  return %fp4, %e4m3, %square, %sum, %widened, %half
      : tensor<4xf4E2M1FN>, tensor<4xf8E4M3FN>, tensor<4xf8E5M2>, tensor<4xbf16>,
        tensor<4xf16>, tensor<4xf16>
}

//--- shapes.mlir
// RUN: qdq-run %t/shapes.mlir --device=reference --input=[3] --input=[] \
// RUN:   | FileCheck %s --check-prefix=SHAPE

// SHAPE:      output_0: f32 = 3
// SHAPE-NEXT: output_1: 0x2xf32 = []
// SHAPE-NEXT: output_2: 1x2xf32 = {{\[\[}}3, 3]]
// SHAPE-NEXT: output_3: 2xf8E4M3FN = [1.5, 1.5]
func.func @main(%scalar: tensor<f32>, %none: tensor<0x2xf32>)
    -> (tensor<f32>, tensor<0x2xf32>, tensor<1x2xf32>, tensor<2xf8E4M3FN>) {
  %negated = arith.negf %none : tensor<0x2xf32>
  %value = tensor.extract %scalar[] : tensor<f32>
  %padded = tensor.pad %negated low[1, 0] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<0x2xf32> to tensor<1x2xf32>
  %code = arith.constant 1.5 : f8E4M3FN
  %codes = tensor.splat %code : tensor<2xf8E4M3FN>
  return %scalar, %negated, %padded, %codes
      : tensor<f32>, tensor<0x2xf32>, tensor<1x2xf32>, tensor<2xf8E4M3FN>
}

//--- moved-bf16.mlir
// RUN: qdq-run %t/moved-bf16.mlir --device=reference --input=[1e-40,2,3] --input=[true,false,true] \
// RUN:   | FileCheck %s --check-prefix=MOVE

// A bf16 that is only chosen, or carried around a loop, keeps its bits.
// MOVE:      output_0: 3xbf16 = [9.1835e-41, 3, 3]
// MOVE-NEXT: output_1: bf16 = 9.1835e-41
func.func @main(%x: tensor<3xbf16>, %keep: tensor<3xi1>) -> (tensor<3xbf16>, tensor<bf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %chosen = linalg.map ins(%x, %keep : tensor<3xbf16>, tensor<3xi1>) outs(%x : tensor<3xbf16>)
      (%own: bf16, %is_kept: i1, %out: bf16) {
    %last = tensor.extract %x[%c2] : tensor<3xbf16>
    %choice = arith.select %is_kept, %own, %last : bf16
    linalg.yield %choice : bf16
  }
  %start = arith.constant 7.0 : bf16
  %found = scf.for %i = %c0 to %c2 step %c1 iter_args(%carried = %start) -> bf16 {
    %own = tensor.extract %x[%i] : tensor<3xbf16>
    %is_kept = tensor.extract %keep[%i] : tensor<3xi1>
    %choice = arith.select %is_kept, %own, %carried : bf16
    scf.yield %choice : bf16
  }
  %result = tensor.from_elements %found : tensor<bf16>
  return %chosen, %result : tensor<3xbf16>, tensor<bf16>
}
