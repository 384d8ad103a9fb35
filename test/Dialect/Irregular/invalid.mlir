// RUN: qdq-opt %s --split-input-file --verify-diagnostics

func.func @top_k_needs_an_order(%x: tensor<2x9xf32>, %e: tensor<2x3xi64>) {
  // expected-error @below {{expected max, min, umax or umin, but got add [combiner]}}
  %0 = irregular.top_k add ins(%x : tensor<2x9xf32>) outs(%e : tensor<2x3xi64>)
  return
}

// -----

func.func @unsigned_floats(%x: tensor<2x9xf32>, %e: tensor<2x3xi64>) {
  // expected-error @below {{expected integers for umax, but got 'f32' [combiner]}}
  %0 = irregular.top_k umax ins(%x : tensor<2x9xf32>) outs(%e : tensor<2x3xi64>)
  return
}

// -----

func.func @k_past_length(%x: tensor<2x9xf32>, %e: tensor<2x10xi64>) {
  // expected-error @below {{expected dimension 1 of init to be at most dimension 1 of input, but got 10 and 9 [sizes]}}
  %0 = irregular.top_k max ins(%x : tensor<2x9xf32>) outs(%e : tensor<2x10xi64>)
  return
}

// -----

func.func @row_too_long(%x: tensor<1x2147483648xi8>, %e: tensor<1x1xi64>) {
  // expected-error @below {{expected rows of fewer than 2^31 elements, but got 2147483648 [sizes]}}
  %0 = irregular.top_k max ins(%x : tensor<1x2147483648xi8>) outs(%e : tensor<1x1xi64>)
  return
}

// -----

func.func @scan_cannot_replace(%x: tensor<1x9x1xf32>) {
  // expected-error @below {{expected a combiner with a neutral element, but got replace [combiner]}}
  %0 = irregular.scan replace ins(%x : tensor<1x9x1xf32>) outs(%x : tensor<1x9x1xf32>)
  return
}

// -----

func.func @scan_keeps_shape(%x: tensor<?x9x1xf32>, %e: tensor<1x9x2xf32>) {
  // expected-error @below {{expected dimension 2 of init to match dimension 2 of input, but got 2 and 1 [sizes]}}
  %0 = irregular.scan add ins(%x : tensor<?x9x1xf32>) outs(%e : tensor<1x9x2xf32>)
  return
}

// -----

func.func @index_for_each_update(%i: tensor<1x4xi64>, %u: tensor<1x5x2xf32>, %x: tensor<1x9x2xf32>) {
  // expected-error @below {{expected dimension 1 of indices to match dimension 1 of updates, but got 4 and 5 [sizes]}}
  %0 = irregular.scatter add ins(%i, %u : tensor<1x4xi64>, tensor<1x5x2xf32>)
      outs(%x : tensor<1x9x2xf32>)
  return
}

// -----

func.func @four_coordinates(%b: tensor<1x9x5xf32>, %s: tensor<1x2x9xf32>, %t: tensor<f32>,
                            %e: tensor<1x2x3xi32>) {
  // expected-error @below {{expected 4 coordinates for each box, but got 'tensor<1x9x5xf32>' [sizes]}}
  %0 = irregular.suppress ins(%b, %s : tensor<1x9x5xf32>, tensor<1x2x9xf32>)
      max_overlap(%t : tensor<f32>) outs(%e : tensor<1x2x3xi32>)
  return
}

// -----

func.func @score_for_each_box(%b: tensor<1x8x4xf32>, %s: tensor<1x2x9xf32>, %t: tensor<f32>,
                              %e: tensor<1x2x3xi32>) {
  // expected-error @below {{expected dimension 1 of boxes to match dimension 2 of scores, but got 8 and 9 [sizes]}}
  %0 = irregular.suppress ins(%b, %s : tensor<1x8x4xf32>, tensor<1x2x9xf32>)
      max_overlap(%t : tensor<f32>) outs(%e : tensor<1x2x3xi32>)
  return
}
