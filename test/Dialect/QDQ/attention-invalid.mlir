// RUN: qdq-opt %s --split-input-file --verify-diagnostics

!q = tensor<1x3x2x8xf16>
!k = tensor<1x2x5x8xf16>
func.func @ungrouped_heads(%q: !q, %k: !k) {
  // expected-error @+1 {{[head-groups]}}
  %0 = qdq.attention %q, %k, %k scale 1.0 outs(%q) : (!q, !k, !k, !q) -> !q
  return
}

// -----

!q = tensor<1x2x2x8xf16>
!v = tensor<1x2x5x8xf16>
func.func @more_values_than_keys(%q: !q, %v: !v) {
  // expected-error @+1 {{expected dimension 2 of value to match dimension 2 of key (2), but got 5 [operand-shape]}}
  %0 = qdq.attention %q, %q, %v scale 1.0 outs(%q) : (!q, !q, !v, !q) -> !q
  return
}

// -----

!q = tensor<1x2x2x8xf16>
func.func @wide_sinks(%q: !q, %sinks: tensor<2xf64>) {
  // expected-error @+1 {{expected sinks of 'f32', but got 'f64' [sink-type]}}
  %0 = qdq.attention %q, %q, %q scale 1.0 sinks(%sinks) outs(%q)
      : (!q, !q, !q, tensor<2xf64>, !q) -> !q
  return
}

// -----

!q = tensor<1x2x2x8xf16>
func.func @input_without_body(%q: !q, %mask: tensor<1x1x1x2xi1>) {
  // expected-error @+1 {{[body-arguments]}}
  %0 = qdq.attention %q, %q, %q scale 1.0 ins(%mask) outs(%q)
      : (!q, !q, !q, tensor<1x1x1x2xi1>, !q) -> !q
  return
}

// -----

!q = tensor<1x2x2x8xf16>
func.func @tensor_in_body(%q: !q) {
  // expected-error @+1 {{expected scalar ops of arith and math, but got 'tensor.empty' [body-ops]}}
  %0 = qdq.attention %q, %q, %q scale 1.0 outs(%q) : (!q, !q, !q, !q) -> !q {
  ^bb0(%score: f32):
    %1 = tensor.empty() : tensor<f32>
    qdq.yield %score : f32
  }
  return
}

// -----

!q = tensor<1x2x2x8xf16>
func.func @narrow_score(%q: !q) {
  // expected-error @+1 {{expected the body to yield an 'f32', but got ('f16') [body-ops]}}
  %0 = qdq.attention %q, %q, %q scale 1.0 outs(%q) : (!q, !q, !q, !q) -> !q {
  ^bb0(%score: f32):
    %1 = arith.truncf %score : f32 to f16
    qdq.yield %1 : f16
  }
  return
}
