// Compiles with a warning, since dot products do not run as a matmul.
func.func @main(%x: tensor<2x1x8xf32>, %y: tensor<2x8x1xf32>) -> tensor<2x1x1xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x1x1xf32>
  %z = linalg.batch_matmul
      {plan.schedule = #plan.tiled<tile = [16, 16, 16], waves = [1, 1, 1], depth = 4>}
      ins(%x, %y : tensor<2x1x8xf32>, tensor<2x8x1xf32>)
      outs(%zeros : tensor<2x1x1xf32>) -> tensor<2x1x1xf32>
  return %z : tensor<2x1x1xf32>
}
