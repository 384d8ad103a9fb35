// RUN: qdq-opt %s --split-input-file --qdq-to-plan=chip=gfx942 --verify-diagnostics

func.func @wrong_kind(%a: tensor<64x64xi8>) -> tensor<64x64xi32> {
  %zeros = arith.constant dense<0> : tensor<64x64xi32>
  // expected-error @+1 {{expected a plan.tiled schedule, but got #plan.pointwise}}
  %0 = linalg.matmul
      {plan.schedule = #plan.pointwise<width = 4, threads = 64>}
      ins(%a, %a : tensor<64x64xi8>, tensor<64x64xi8>)
      outs(%zeros : tensor<64x64xi32>) -> tensor<64x64xi32>
  return %0 : tensor<64x64xi32>
}

// -----

func.func @shallow(%a: tensor<64x64xi8>) -> tensor<64x64xi32> {
  %zeros = arith.constant dense<0> : tensor<64x64xi32>
  // expected-error @+1 {{expected a depth of at least 16, but got 8}}
  %0 = linalg.matmul
      {plan.schedule = #plan.tiled<tile = [16, 16, 64], waves = [1, 1, 1], depth = 8>}
      ins(%a, %a : tensor<64x64xi8>, tensor<64x64xi8>)
      outs(%zeros : tensor<64x64xi32>) -> tensor<64x64xi32>
  return %0 : tensor<64x64xi32>
}

// -----

func.func @split_fragment(%a: tensor<64x64xi8>) -> tensor<64x64xi32> {
  %zeros = arith.constant dense<0> : tensor<64x64xi32>
  // expected-error @+1 {{expected a tile whose M is a multiple of 32, but got 16}}
  %0 = linalg.matmul
      {plan.schedule = #plan.tiled<tile = [16, 16, 64], waves = [2, 1, 1], depth = 16>}
      ins(%a, %a : tensor<64x64xi8>, tensor<64x64xi8>)
      outs(%zeros : tensor<64x64xi32>) -> tensor<64x64xi32>
  return %0 : tensor<64x64xi32>
}

// -----

func.func @too_many_sums(%a: tensor<64x64xi8>) -> tensor<64x64xi32> {
  %zeros = arith.constant dense<0> : tensor<64x64xi32>
  // expected-error @+1 {{expected a tile whose sums fit a lane's 512 registers, but it has 1024}}
  %0 = linalg.matmul
      {plan.schedule = #plan.tiled<tile = [256, 256, 64], waves = [1, 1, 1], depth = 16>}
      ins(%a, %a : tensor<64x64xi8>, tensor<64x64xi8>)
      outs(%zeros : tensor<64x64xi32>) -> tensor<64x64xi32>
  return %0 : tensor<64x64xi32>
}

// -----

func.func @too_much_lds(%a: tensor<64x64xi8>) -> tensor<64x64xi32> {
  %zeros = arith.constant dense<0> : tensor<64x64xi32>
  // expected-error @+1 {{expected a tile that fits 65536 bytes of LDS, but it needs 131072}}
  %0 = linalg.matmul
      {plan.schedule = #plan.tiled<tile = [64, 64, 1024], waves = [2, 2, 1], depth = 16>}
      ins(%a, %a : tensor<64x64xi8>, tensor<64x64xi8>)
      outs(%zeros : tensor<64x64xi32>) -> tensor<64x64xi32>
  return %0 : tensor<64x64xi32>
}
