// Bounds that leave a size only 0 or 1, or too few rows for some variant of a matmul.

// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: %python weights.py > matmul.mlir
// DEFINE: %{target} =
// DEFINE: %{test} = qdq-compile sum.mlir --target=%{target} --dim=n=0:1 -o sum \
// DEFINE:   && qdq-run sum --dim=n=0 --input=random | FileCheck %s --check-prefix=EMPTY \
// DEFINE:   && qdq-run sum --input=[[[1,2,3,4,5,6,7,8]]] | FileCheck %s --check-prefix=ONE \
// DEFINE:   && qdq-compile matmul.mlir --target=%{target} --dim=n=1:3 -o matmul \
// DEFINE:   && qdq-run matmul --dim=n=3 --input=random --verify-against=matmul.mlir
// REDEFINE: %{target} = cpu
// RUN: %{test}
// REDEFINE: %{target} = gfx942
// RUN: %{test}
// REQUIRES: emulator

// EMPTY: = [100]
// ONE:   = [136]

//--- sum.mlir
func.func @main(%x: tensor<1x?x8xi32> {qdq.dims = ["", "n", ""]}) -> tensor<1xi32> {
  %init = arith.constant dense<100> : tensor<1xi32>
  %0 = linalg.reduce { arith.addi } ins(%x : tensor<1x?x8xi32>) outs(%init : tensor<1xi32>)
      dimensions = [1, 2]
  return %0 : tensor<1xi32>
}

//--- weights.py
codes = [[(row * column) % 7 - 3 for column in range(48)] for row in range(64)]
print(f"""
func.func @main(%x: tensor<?x64xf32> {{qdq.dims = ["n", ""]}}) -> tensor<?x48xf32> {{
  %codes = arith.constant dense<{codes}> : tensor<64x48xi8>
  %scale = arith.constant dense<0.5> : tensor<f32>
  %w = qdq.dequantize signed %codes scale %scale
      : (tensor<64x48xi8>, tensor<f32>) -> tensor<64x48xf32>
  %first = arith.constant 0 : index
  %rows = tensor.dim %x, %first : tensor<?x64xf32>
  %empty = tensor.empty(%rows) : tensor<?x48xf32>
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x48xf32>) -> tensor<?x48xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x64xf32>, tensor<64x48xf32>)
      outs(%zeros : tensor<?x48xf32>) -> tensor<?x48xf32>
  return %y : tensor<?x48xf32>
}}""")
