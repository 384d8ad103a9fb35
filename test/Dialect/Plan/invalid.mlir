// RUN: qdq-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected width to be a power of two up to 64, but got 3}}
module attributes {plan.test = #plan.pointwise<width = 3, threads = 64>} {}

// -----

// expected-error @+1 {{expected a stride that is a multiple of the width 4, but got 6}}
module attributes {plan.test = #plan.pointwise<width = 4, threads = 64, repeats = 2, stride = 6>} {}

// -----

// expected-error @+1 {{expected rows to be a power of two up to 4, but got 8}}
module attributes {plan.test = #plan.rows<width = 4, threads = 256, rows = 8>} {}

// -----

// expected-error @+1 {{expected 3 tile sizes and 3 wave counts, but got 2 and 3}}
module attributes {plan.test = #plan.tiled<tile = [16, 16], waves = [1, 1, 1], depth = 16>} {}

// -----

// expected-error @+1 {{expected rows to be a power of two up to 256, but got 24}}
module attributes {plan.test = #plan.chained<rows = 24, threads = 256>} {}

// -----

// expected-error @+1 {{expected the one result type 'tensor<4xi8>', but got 'tensor<4xf32>'}}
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
