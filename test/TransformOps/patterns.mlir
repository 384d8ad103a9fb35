// RUN: qdq-opt %s --split-input-file --transform-interpreter | FileCheck %s
// RUN: %if !sanitize %{ mlir-opt %s --split-input-file --load-dialect-plugin=%plugin \
// RUN:   --transform-interpreter | FileCheck %s %}

// CHECK-LABEL: func @main(
// CHECK:         qdq.contract signed %arg0, signed %arg1
func.func @main(%a: tensor<32x64xi8>, %b: tensor<64x32xi8>, %s: tensor<f32>) -> tensor<32x32xf32> {
  %x = qdq.dequantize signed %a scale %s : (tensor<32x64xi8>, tensor<f32>) -> tensor<32x64xf32>
  %w = qdq.dequantize signed %b scale %s : (tensor<64x32xi8>, tensor<f32>) -> tensor<64x32xf32>
  %zeros = arith.constant dense<0.0> : tensor<32x32xf32>
  %y = linalg.matmul ins(%x, %w : tensor<32x64xf32>, tensor<64x32xf32>)
      outs(%zeros : tensor<32x32xf32>) -> tensor<32x32xf32>
  return %y : tensor<32x32xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.qdq.normalize
    } : !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.qdq.fuse_contractions
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func @sinks(
// CHECK:         tensor.collapse_shape %arg0
// CHECK:         qdq.dequantize
func.func @sinks(%q: tensor<2x2xi8>, %s: tensor<f32>) -> tensor<4xf32> {
  %x = qdq.dequantize signed %q scale %s : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %y = tensor.collapse_shape %x [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>
  return %y : tensor<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.qdq.sink_dequantize
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func @hoists(
// CHECK:         qdq.quantize signed %arg0
// CHECK:         tensor.collapse_shape
func.func @hoists(%x: tensor<2x2xf32>, %s: tensor<f32>) -> tensor<4xi8> {
  %y = tensor.collapse_shape %x [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>
  %q = qdq.quantize signed %y scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  return %q : tensor<4xi8>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.qdq.hoist_quantize
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func @fuses_elementwise(
// CHECK:         arith.sitofp
// CHECK:         math.exp
// CHECK:         math.roundeven
func.func @fuses_elementwise(%q: tensor<4xi8>, %s: tensor<f32>) -> tensor<4xi8> {
  %x = qdq.dequantize signed %q scale %s : (tensor<4xi8>, tensor<f32>) -> tensor<4xf32>
  %y = math.exp %x : tensor<4xf32>
  %r = qdq.quantize signed %y scale %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.qdq.normalize
    } : !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.qdq.fuse_elementwise
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func @adds_destinations(
// CHECK:         %[[EMPTY:.+]] = tensor.empty(%arg1)
// CHECK:         qdq.unpack_into %arg0 outs(%[[EMPTY]])
func.func @adds_destinations(%bytes: tensor<?xi8>, %n: index) -> tensor<?xi4> {
  %q = qdq.unpack %bytes sizes(%n) : tensor<?xi8> -> tensor<?xi4>
  return %q : tensor<?xi4>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.qdq.add_destinations
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func @drops_destinations(
// CHECK:         %[[N:.+]] = tensor.dim %arg1
// CHECK:         qdq.unpack %arg0 sizes(%[[N]])
func.func @drops_destinations(%bytes: tensor<?xi8>, %into: tensor<?xi4>) -> tensor<?xi4> {
  %q = qdq.unpack_into %bytes outs(%into) : tensor<?xi8> -> tensor<?xi4>
  return %q : tensor<?xi4>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.qdq.drop_destinations
    } : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func @lowers(
// CHECK:         linalg.generic
// CHECK-NOT:       arith.extf
// CHECK:         return
func.func @lowers(%q: tensor<4xf8E5M2>, %s: tensor<f32>) -> tensor<4xf32> {
  %x = qdq.dequantize signed %q scale %s : (tensor<4xf8E5M2>, tensor<f32>) -> tensor<4xf32>
  return %x : tensor<4xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.qdq.to_linalg
      transform.apply_patterns.qdq.expand_narrow_floats
    } : !transform.any_op
    transform.yield
  }
}
