// What kernels cannot compute is refused, and never computed in part.

// RUN: qdq-opt %s --split-input-file --plan-group-kernels --verify-diagnostics

// expected-error @+1 {{expected signless integers or floats of 1, 2, 4, 8, 16, 32 or 64 bits in a kernel, but got 'tensor<4xvector<4xf32>>'}}
func.func @returns_vectors(%x: tensor<4xvector<4xf32>>) -> tensor<4xvector<4xf32>> {
  return %x : tensor<4xvector<4xf32>>
}

// -----

// expected-error @+1 {{expected a tensor with no encoding in a kernel, but got 'tensor<4xf32, "tiled">'}}
func.func @encoding(%x: tensor<4xf32, "tiled">) -> tensor<4xf32, "tiled"> {
  return %x : tensor<4xf32, "tiled">
}

// -----

func.func @writes_one_column(%x: tensor<4xf32>, %init: tensor<4x3xf32>) -> tensor<4x3xf32> {
  // expected-error @+1 {{expected a result map that reaches every element in a kernel}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, 0)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%init : tensor<4x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x3xf32>
  return %y : tensor<4x3xf32>
}

// -----

func.func @wide_dividend(%x: tensor<7xf32>, %init: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{expected an affine indexing map that divides only 32-bit numbers by positive ones}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i * 1103515247 mod 7)>,
                                        affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<7xf32>) outs(%init : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @negative_divisor(%x: tensor<8xf32>, %init: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{expected an affine indexing map that divides only 32-bit numbers by positive ones}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv -2 + 4)>,
                                        affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<8xf32>) outs(%init : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @rounding_mode(%x: tensor<f32>, %init: tensor<f16>) -> tensor<f16> {
  %y = linalg.generic {indexing_maps = [affine_map<() -> ()>, affine_map<() -> ()>],
                       iterator_types = []} ins(%x : tensor<f32>) outs(%init : tensor<f16>) {
  ^bb0(%in: f32, %out: f16):
    // expected-error @+1 {{expected no rounding mode in a kernel; --qdq-normalize spells it out}}
    %half = arith.truncf %in upward : f32 to f16
    linalg.yield %half : f16
  } -> tensor<f16>
  return %y : tensor<f16>
}
