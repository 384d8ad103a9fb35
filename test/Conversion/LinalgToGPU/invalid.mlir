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

// -----

plan.kernel @too_many_shares(%x: tensor<2x64xi32>) -> (tensor<128xi32>, tensor<3x1xi32>)
    attributes {schedule = #plan.pointwise<width = 1, threads = 64>} {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<2x64xi32> into tensor<128xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %sum = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]} ins(%0 : tensor<128xi32>) outs(%zero : tensor<i32>) {
  ^bb0(%element: i32, %total: i32):
    %next = arith.addi %element, %total : i32
    linalg.yield %next : i32
  } -> tensor<i32>
  // expected-error @+1 {{expected a row for each of the schedule's 2 workgroups}}
  %1 = plan.partials %sum : (tensor<i32>) -> tensor<3x1xi32>
  plan.return %0, %1 : tensor<128xi32>, tensor<3x1xi32>
}

// -----

plan.kernel @shares_of_a_constant(%x: tensor<2x64xi32>) -> (tensor<128xi32>, tensor<2x1xi32>)
    attributes {schedule = #plan.pointwise<width = 1, threads = 64>} {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<2x64xi32> into tensor<128xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  // expected-error @+1 {{expected reductions of the kernel's root alone}}
  %1 = plan.partials %zero : (tensor<i32>) -> tensor<2x1xi32>
  plan.return %0, %1 : tensor<128xi32>, tensor<2x1xi32>
}

// -----

plan.kernel @empty_stage(%x: tensor<4x8xi4>) -> tensor<32xi4> {
  %empty = tensor.empty() : tensor<4xi8>
  // expected-error @+1 {{expected a stage to compute at least one element}}
  %0 = plan.stage %empty : tensor<4xi8>
  %1 = tensor.collapse_shape %x [[0, 1]] : tensor<4x8xi4> into tensor<32xi4>
  plan.return %1 : tensor<32xi4>
}

// -----

plan.kernel @init_in_every_share(%x: tensor<2x64xi32>) -> (tensor<128xi32>, tensor<2x1xi32>)
    attributes {schedule = #plan.pointwise<width = 1, threads = 64>} {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<2x64xi32> into tensor<128xi32>
  %five = arith.constant dense<5> : tensor<i32>
  %sum = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]} ins(%0 : tensor<128xi32>) outs(%five : tensor<i32>) {
  ^bb0(%element: i32, %total: i32):
    %next = arith.addi %element, %total : i32
    linalg.yield %next : i32
  } -> tensor<i32>
  // expected-error @+1 {{from its neutral element}}
  %1 = plan.partials %sum : (tensor<i32>) -> tensor<2x1xi32>
  plan.return %0, %1 : tensor<128xi32>, tensor<2x1xi32>
}

// -----

plan.kernel @falling_limits() attributes {
    // expected-error @+1 {{expected limits that rise from 1 to 2147483647, but got 8, 4}}
    schedule = #plan.variants<size = m, limits = [8, 4], schedules = [
        #plan.pointwise<width = 1, threads = 64>, #plan.pointwise<width = 2, threads = 64>,
        #plan.pointwise<width = 4, threads = 64>]>} {
}

// -----

// expected-error @+1 {{operands that the vector unit of}}
plan.kernel @streamed(%x: tensor<1x4x256xf16>, %w: tensor<1x64x256xf16>) -> tensor<1x4x64xf32>
    attributes {schedule = #plan.streamed<tile = [4, 16, 256], waves = [1, 4], depth = 8, dots = true>} {
  %zeros = arith.constant dense<0.0> : tensor<1x4x64xf32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>, affine_map<(b, m, n, k) -> (b, n, k)>,
                       affine_map<(b, m, n, k) -> (b, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<1x4x256xf16>, tensor<1x64x256xf16>) outs(%zeros : tensor<1x4x64xf32>)
      attrs = {plan.schedule = #plan.streamed<tile = [4, 16, 256], waves = [1, 4], depth = 8, dots = true>} {
  ^bb0(%a: f16, %b: f16, %sum: f32):
    %wide_a = arith.extf %a : f16 to f32
    %wide_b = arith.extf %b : f16 to f32
    %product = arith.mulf %wide_a, %wide_b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<1x4x64xf32>
  plan.return %0 : tensor<1x4x64xf32>
}

// -----

// expected-error @+1 {{expected a tile whose K has a step for each wave}}
plan.kernel @streamed(%x: tensor<1x4x256xf32>, %w: tensor<1x64x256xf32>) -> tensor<1x4x64xf32>
    attributes {schedule = #plan.streamed<tile = [4, 16, 32], waves = [1, 4], depth = 8>} {
  %zeros = arith.constant dense<0.0> : tensor<1x4x64xf32>
  %0 = linalg.generic {
      indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>, affine_map<(b, m, n, k) -> (b, n, k)>,
                       affine_map<(b, m, n, k) -> (b, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<1x4x256xf32>, tensor<1x64x256xf32>) outs(%zeros : tensor<1x4x64xf32>)
      attrs = {plan.schedule = #plan.streamed<tile = [4, 16, 32], waves = [1, 4], depth = 8>} {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<1x4x64xf32>
  plan.return %0 : tensor<1x4x64xf32>
}
