// Upstream folds dcast(qcast(x)) to x, which no rewrite of ours may let it do.

// RUN: split-file %s %t && cd %t
// DEFINE: %{run} = qdq-run - --device=reference --input=[0.3,100]
// RUN: qdq-opt pair.mlir --qdq-optimize | %{run} | grep -F '[0.5, 63.5]'
// RUN: qdq-opt pair.mlir --qdq-propagate | %{run} | grep -F '[0.5, 63.5]'
// RUN: qdq-opt pair.mlir --qdq-strip | %{run} | grep -F '[0.3, 63.5]'
// DEFINE: %{nested} = --pass-pipeline='builtin.module(func.func(qdq-optimize))'
// RUN: qdq-opt pair.mlir %{nested} | %{run} | grep -F '[0.5, 63.5]'
// RUN: qdq-opt argument.mlir --qdq-optimize | grep -F qdq.dequantize
// RUN: not qdq-opt argument.mlir %{nested} 2>&1 | grep "on the module first"

//--- pair.mlir
!codes = tensor<2x!quant.uniform<i8:f32, 0.5>>
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %q = quant.qcast %x : tensor<2xf32> to !codes
  %y = quant.dcast %q : !codes to tensor<2xf32>
  return %y : tensor<2xf32>
}

//--- argument.mlir
!codes = tensor<2x!quant.uniform<i8:f32, 0.5>>
func.func @main(%q: !codes) -> tensor<2xf32> {
  %y = quant.dcast %q : !codes to tensor<2xf32>
  return %y : tensor<2xf32>
}
