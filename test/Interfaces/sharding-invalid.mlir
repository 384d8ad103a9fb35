// RUN: qdq-opt %s --split-input-file --verify-diagnostics \
// RUN:   --pass-pipeline='builtin.module(func.func(shard-partition))'

shard.grid @grid(shape = 2)

func.func @splits_a_block(%q: tensor<12xi4>, %s: tensor<2xf32>) -> tensor<12xf32> {
  %halves = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %0 = shard.shard %q to %halves annotate_for_users : tensor<12xi4>
  %1 = shard.shard %s to %halves annotate_for_users : tensor<2xf32>
  // expected-error @+1 {{cannot be split along dimension 0 of operand 0 into the parts of @grid}}
  %2 = qdq.dequantize signed %0 scale %1 axis 0 block_size 8
      : (tensor<12xi4>, tensor<2xf32>) -> tensor<12xf32>
  %3 = shard.shard %2 to %halves : tensor<12xf32>
  return %3 : tensor<12xf32>
}

// -----

shard.grid @grid(shape = 2)

func.func @whole_scale(%q: tensor<12xi4>, %s: tensor<12xf32>) -> tensor<12xf32> {
  %halves = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %whole = shard.sharding @grid split_axes = [[]] : !shard.sharding
  %0 = shard.shard %q to %halves annotate_for_users : tensor<12xi4>
  %1 = shard.shard %s to %whole annotate_for_users : tensor<12xf32>
  // expected-error @+1 {{expected dimension 0 of operand 1 to be split over the grid axes [0], as in an earlier operand, but got []}}
  %2 = qdq.dequantize signed %0 scale %1 axis 0 : (tensor<12xi4>, tensor<12xf32>) -> tensor<12xf32>
  %3 = shard.shard %2 to %halves : tensor<12xf32>
  return %3 : tensor<12xf32>
}

// -----

shard.grid @grid(shape = 2)

func.func @halo(%q: tensor<12xi4>) -> tensor<6xi8> {
  %halves = shard.sharding @grid split_axes = [[0]] halo_sizes = [1, 1] : !shard.sharding
  %0 = shard.shard %q to %halves annotate_for_users : tensor<12xi4>
  // expected-error @+1 {{expected equal shards with no halo for operand 0}}
  %1 = qdq.pack %0 : tensor<12xi4> -> tensor<6xi8>
  %2 = shard.shard %1 to %halves : tensor<6xi8>
  return %2 : tensor<6xi8>
}
