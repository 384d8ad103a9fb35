// RUN: qdq-opt %s --split-input-file --convert-linalg-to-gpu=chip=gfx942 --verify-diagnostics

// expected-error @+1 {{expected to compute at least one element}}
plan.kernel @nothing(%x: tensor<4xi8>) -> tensor<4xi8> {
  plan.return %x : tensor<4xi8>
}

// -----

// expected-error @+1 {{expected a width that fills a byte, 2, but got 1}}
plan.kernel @half_a_byte(%x: tensor<4x8xi4>) -> tensor<32xi4> attributes {
    schedule = #plan.pointwise<width = 1, threads = 64>} {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<4x8xi4> into tensor<32xi4>
  plan.return %0 : tensor<32xi4>
}

// -----

// expected-error @+1 {{expected a reduction for the threads of a row to share}}
plan.kernel @no_reduction(%x: tensor<4x8xi4>) -> tensor<32xi4> attributes {
    schedule = #plan.rows<width = 2, threads = 64, rows = 1>} {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<4x8xi4> into tensor<32xi4>
  plan.return %0 : tensor<32xi4>
}

// -----

// expected-error @+1 {{expected one matmul}}
plan.kernel @no_matmul(%x: tensor<4x8xi4>) -> tensor<32xi4> attributes {
    schedule = #plan.tiled<tile = [16, 16, 64], waves = [1, 1, 1], depth = 16>} {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<4x8xi4> into tensor<32xi4>
  plan.return %0 : tensor<32xi4>
}

// -----

// expected-error @+1 {{expected stages that lead to a matmul}}
plan.kernel @no_stages(%x: tensor<4x8xi4>) -> tensor<32xi4> attributes {
    schedule = #plan.chained<rows = 16, threads = 256>} {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<4x8xi4> into tensor<32xi4>
  plan.return %0 : tensor<32xi4>
}
