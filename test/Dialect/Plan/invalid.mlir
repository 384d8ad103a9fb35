// RUN: qdq-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected width to be a power of two up to 64, but got 3}}
module attributes {plan.schedule = #plan.pointwise<width = 3, threads = 64>} {}

// -----

// expected-error @+1 {{expected a stride that is a multiple of the width 4, but got 6}}
module attributes {plan.schedule = #plan.pointwise<width = 4, threads = 64, repeats = 2, stride = 6>} {}

// -----

// expected-error @+1 {{expected rows to be a power of two up to 4, but got 8}}
module attributes {plan.schedule = #plan.rows<width = 4, threads = 256, rows = 8>} {}

// -----

// expected-error @+1 {{expected 3 tile sizes and 3 wave counts, but got 2 and 3}}
module attributes {plan.schedule = #plan.tiled<tile = [16, 16], waves = [1, 1, 1], depth = 16>} {}

// -----

// expected-error @+1 {{expected rows to be a power of two up to 256, but got 24}}
module attributes {plan.schedule = #plan.chained<rows = 24, threads = 256>} {}

// -----

// expected-error @+1 {{expected the result types 'tensor<4xi8>', but got 'tensor<4xf32>'}}
plan.kernel @wrong_result(%x: tensor<4xi8>) -> tensor<4xf32> {
  plan.return %x : tensor<4xi8>
}

// -----

func.func @no_kernel(%x: tensor<4xi8>) {
  // expected-error @+1 {{expected @missing to be a kernel}}
  %0 = plan.dispatch @missing() into %x : () -> tensor<4xi8>
  return
}

// -----

plan.kernel @bytes(%x: tensor<4xi8>) -> tensor<4xi8> {
  plan.return %x : tensor<4xi8>
}

func.func @wrong_arguments(%x: tensor<4xi8>) {
  // expected-error @+1 {{expected the kernel's type '(tensor<4xi8>) -> tensor<4xi8>'}}
  %0 = plan.dispatch @bytes() into %x : () -> tensor<4xi8>
  return
}

// -----

// expected-error @+1 {{expected columns to be a power of two up to 4096, but got 96}}
module attributes {plan.schedule = #plan.chained<rows = 16, threads = 256, columns = 96>} {}

// -----

// expected-error @+1 {{expected an attribute of the plan dialect, but got 'plan.store'}}
%0 = plan.scratch at 0 {plan.store} : tensor<4xi8>

// -----

// expected-error @+1 {{expected 'plan.stored' to be without a value, but got false}}
%0 = plan.scratch at 0 {plan.stored = false} : tensor<4xi8>

// -----

// expected-error @+1 {{expected 'plan.schedule' to be a schedule, but got "tiled"}}
%0 = plan.scratch at 0 {plan.schedule = "tiled"} : tensor<4xi8>

// -----

func.func @empty_blocks(%codes: tensor<4xi8>, %ones: tensor<4xf32>) {
  // expected-error @+1 {{attribute 'block_size' failed to satisfy constraint}}
  %0 = plan.dequantize %codes, %ones, %ones block_size 0 : tensor<4xi8> -> tensor<4xf32>
  return
}

// -----

func.func @stage_outside_a_kernel(%x: tensor<4xi8>) {
  // expected-error @+1 {{expects parent op 'plan.kernel'}}
  %0 = plan.stage %x : tensor<4xi8>
  return
}

// -----

// expected-error @+1 {{expected the second result to be a plan.partials}}
plan.kernel @two_roots(%x: tensor<4xi8>) -> (tensor<4xi8>, tensor<4xi8>) {
  plan.return %x, %x : tensor<4xi8>, tensor<4xi8>
}

// -----

plan.kernel @spare_column(%x: tensor<i8>) -> (tensor<i8>, tensor<1x2xi8>) {
  // expected-error @+1 {{expected a column for each of 1 reductions, but got 'tensor<1x2xi8>'}}
  %0 = plan.partials %x : (tensor<i8>) -> tensor<1x2xi8>
  plan.return %x, %0 : tensor<i8>, tensor<1x2xi8>
}

// -----

// expected-error @below {{expected each flag to be a plan.flag}}
plan.kernel @flag_from_elsewhere(%x: tensor<4xf32>, %word: tensor<i32>)
    -> (tensor<4xf32>, tensor<i32>) {
  plan.return %x flags(%word) : tensor<4xf32>
}

// -----

func.func @rows_of_another_width(%rows: tensor<1x3xf32>, %cache: tensor<8x4xf32>) {
  // expected-error @+1 {{expected rows that differ from the destination only along the axis}}
  %0 = plan.scatter %rows into %cache axis 0 : tensor<1x3xf32> -> tensor<8x4xf32>
  return
}

// -----

func.func @reuses_a_temporary() {
  %0 = tensor.empty() : tensor<8xf32>
  // expected-error @+1 {{expected to reuse an argument of the function}}
  %1 = plan.reuse %0 : tensor<8xf32> -> tensor<8xf32>
  return
}

// -----

func.func @reads_into_a_number(%x: tensor<i64>) {
  // expected-error @+1 {{expected a symbol, but got 3}}
  plan.read %x as 3 : tensor<i64>
  return
}

// -----

// expected-error @+1 {{expected 3 tile sizes and 2 wave counts, but got 3 and 3}}
module attributes {plan.schedule = #plan.streamed<tile = [1, 16, 512], waves = [1, 1, 4], depth = 32>} {}

// -----

// expected-error @+1 {{expected a tile size to be a power of two up to 8192, but got 24}}
module attributes {plan.schedule = #plan.streamed<tile = [1, 24, 512], waves = [1, 4], depth = 32>} {}
