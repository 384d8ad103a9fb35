// RUN: qdq-opt %s --split-input-file --verify-diagnostics --transform-interpreter

func.func @range_of_a_tile(%x: tensor<8xf32>) -> tensor<f32> {
  // expected-error @+3 {{can be tiled only as a partial reduction}}
  // expected-error @+2 {{to tile operation}}
  // expected-error @+1 {{failed to generate tiling loops}}
  %s, %z = qdq.choose_parameters unsigned %x : (tensor<8xf32>) -> (tensor<f32>, tensor<i8>)
  return %s : tensor<f32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["qdq.choose_parameters"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

func.func @tail(%cache: tensor<1x8xi8>, %rows: tensor<1x4xi8>, %at: tensor<1xi64>) -> tensor<1x8xi8> {
  // expected-error @+3 {{cannot be tiled along its axis, since it clears the tail}}
  // expected-error @+2 {{to tile operation}}
  // expected-error @+1 {{failed to generate tiling loops}}
  %0 = qdq.update_cache %cache with %rows at %at axis 1 clears_tail
      : tensor<1x8xi8>, tensor<1x4xi8>, tensor<1xi64>
  return %0 : tensor<1x8xi8>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["qdq.update_cache"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [0, 2]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

func.func @tiles_share_a_byte(%x: tensor<4x3xf32>, %s: tensor<f32>) -> tensor<6xi8> {
  %q = qdq.quantize signed %x scale %s : (tensor<4x3xf32>, tensor<f32>) -> tensor<4x3xi4>
  // expected-note @+1 {{the consumer}}
  %0 = qdq.pack %q : tensor<4x3xi4> -> tensor<6xi8>
  return %0 : tensor<6xi8>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["qdq.quantize"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %user = transform.structured.match ops{["qdq.pack"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_forall %op tile_sizes [1, 0]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    // expected-error @+1 {{expected a tile of the consumer to read just what each trip writes}}
    %tile, %fused = transform.qdq.fuse_consumer %user into %loop
        : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

func.func @tiles_cut_the_sum(%x: tensor<4x3xf32>, %s: tensor<f32>, %c: tensor<4xi32>) -> tensor<4xi32> {
  %q = qdq.quantize signed %x scale %s : (tensor<4x3xf32>, tensor<f32>) -> tensor<4x3xi4>
  // expected-note @+1 {{the consumer}}
  %0 = qdq.contract signed %q, signed %q outs(%c) indexing_maps [
      affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (m)>]
      : (tensor<4x3xi4>, tensor<4x3xi4>, tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["qdq.quantize"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %user = transform.structured.match ops{["qdq.contract"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_forall %op tile_sizes [2, 2]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    // expected-error @+1 {{expected a tile of the consumer to read just what each trip writes}}
    %tile, %fused = transform.qdq.fuse_consumer %user into %loop
        : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

func.func @heads_across_groups(%q: tensor<1x6x2x4xf32>, %k: tensor<1x2x2x4xf32>)
    -> tensor<1x6x2x4xf32> {
  // expected-error @+3 {{expected tiles with a fixed number of heads, which are whole groups of 3 or lie within one}}
  // expected-error @+2 {{to tile operation}}
  // expected-error @+1 {{failed to generate tiling loops}}
  %0 = qdq.attention %q, %k, %k scale 1.0 outs(%q)
      : (tensor<1x6x2x4xf32>, tensor<1x2x2x4xf32>, tensor<1x2x2x4xf32>, tensor<1x6x2x4xf32>)
      -> tensor<1x6x2x4xf32>
  return %0 : tensor<1x6x2x4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["qdq.attention"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [0, 2]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
