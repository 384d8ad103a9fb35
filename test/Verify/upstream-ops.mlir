// Ops that upstream's own lowering to loops does not take.
// RUN: split-file %s %t

//--- indexing.mlir
// RUN: qdq-run %t/indexing.mlir --device=reference --input=[[1,2,3],[4,5,6]] --input=[[2],[0]] \
// RUN:   | FileCheck %s --check-prefix=INDEX
// INDEX:      output_0: 2x2xf32 = {{\[\[}}3, 6], [1, 4]]
// INDEX-NEXT: output_1: 2x2x1xf32 = {{\[\[\[}}3], [6]], {{\[\[}}1], [4]]]
// INDEX-NEXT: output_2: 2x3xf32 = {{\[\[}}-1, 2, -3], [-4, 5, -6]]

// RUN: not qdq-run %t/indexing.mlir --device=reference --input=[1] --input=[[3],[0]] 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BAD
// BAD: error: 'columns': an index is out of range for an axis of size 3
func.func @main(%x: tensor<2x3xf32>, %at: tensor<2x1xi32>)
    -> (tensor<2x2xf32>, tensor<2x2x1xf32>, tensor<2x3xf32>) {
  %columns = tensor.gather %x[%at] gather_dims([1])
      : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x2xf32> loc("columns")
  %kept = tensor.gather %x[%at] gather_dims([1])
      : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x2x1xf32>
  %negated = arith.negf %columns : tensor<2x2xf32>
  %y = tensor.scatter %negated into %x[%at] scatter_dims([1]) unique
      : (tensor<2x2xf32>, tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x3xf32>
  return %columns, %kept, %y : tensor<2x2xf32>, tensor<2x2x1xf32>, tensor<2x3xf32>
}

//--- numbers.mlir
// RUN: qdq-run %t/numbers.mlir --device=reference --input=[1,-2] --input=[101,-7] \
// RUN:   | FileCheck %s --check-prefix=NUMBER
// NUMBER:      output_0: 2xi32 = [1065353216, -1073741824]
// NUMBER-NEXT: output_1: 2xf32 = [11, 18]
// NUMBER-NEXT: output_2: 2xi32 = [25, -2]
// NUMBER-NEXT: output_3: 2xf32 = [8, -1]
// NUMBER-NEXT: output_4: 2xi64 = [1099511627877, -8]
ml_program.global private @bias(dense<[10.0, 20.0]> : tensor<2xf32>) : tensor<2xf32>
func.func @main(%x: tensor<2xf32>, %n: tensor<2xi32>)
    -> (tensor<2xi32>, tensor<2xf32>, tensor<2xi32>, tensor<2xf32>, tensor<2xi64>) {
  %bits = tensor.bitcast %x : tensor<2xf32> to tensor<2xi32>

  %bias = ml_program.global_load_const @bias : tensor<2xf32>
  %biased = arith.addf %x, %bias : tensor<2xf32>

  %multiplier = arith.constant 1073741824 : i32
  %shift = arith.constant 32 : i8
  %quarters = linalg.map ins(%n : tensor<2xi32>) outs(%n : tensor<2xi32>) (%in: i32, %out: i32) {
    %scaled = tosa.apply_scale %in, %multiplier, %shift {rounding_mode = SINGLE_ROUND}
        : (i32, i32, i8) -> i32
    linalg.yield %scaled : i32
  }

  %codes = arith.truncf %x : tensor<2xf32> to tensor<2xf8E4M3FN>
  %scales = arith.constant dense<[8.0, 0.5]> : tensor<2xf8E8M0FNU>
  %reals = arith.scaling_extf %codes, %scales
      : tensor<2xf8E4M3FN>, tensor<2xf8E8M0FNU> to tensor<2xf32>

  %offsets = arith.constant dense<[1099511627776, -1]> : tensor<2xi48>
  %odd = arith.extsi %n : tensor<2xi32> to tensor<2xi48>
  %sum = arith.addi %odd, %offsets : tensor<2xi48>
  %wide = arith.extsi %sum : tensor<2xi48> to tensor<2xi64>
  return %bits, %biased, %quarters, %reals, %wide
      : tensor<2xi32>, tensor<2xf32>, tensor<2xi32>, tensor<2xf32>, tensor<2xi64>
}
