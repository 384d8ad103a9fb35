// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-widen-overflows \
// RUN:   --remarks-filter=qdq --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @product_that_may_overflow(
// CHECK:         qdq.dequantize {{.+}} -> tensor<4xf16>
// CHECK:         arith.mulf {{.+}} : f32
// CHECK-NOT:     arith.truncf
// CHECK:         qdq.quantize {{.+}} : (tensor<4xf32>, tensor<f16>)
func.func @product_that_may_overflow(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<2.0> : tensor<f16>
  %t = arith.constant dense<1024.0> : tensor<f16>
  %x = qdq.dequantize signed %q scale %s : (tensor<4xi8>, tensor<f16>) -> tensor<4xf16>
  // expected-remark @below {{its values may pass f16's range (up to 65536)}}
  %y = arith.mulf %x, %x : tensor<4xf16>
  %r = qdq.quantize signed %y scale %t : (tensor<4xf16>, tensor<f16>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// -----

// CHECK-LABEL: func @product_that_fits(
// CHECK-NOT:     f32
// CHECK:         return
func.func @product_that_fits(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<1.5> : tensor<f16>
  %x = qdq.dequantize signed %q scale %s : (tensor<4xi8>, tensor<f16>) -> tensor<4xf16>
  %y = arith.mulf %x, %x : tensor<4xf16>
  %r = qdq.quantize signed %y scale %s : (tensor<4xf16>, tensor<f16>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// -----

// CHECK-LABEL: func @no_quantize_follows(
// CHECK-NOT:     f32
// CHECK:         return
func.func @no_quantize_follows(%q: tensor<4xi8>) -> tensor<4xf16> {
  %s = arith.constant dense<2.0> : tensor<f16>
  %x = qdq.dequantize signed %q scale %s : (tensor<4xi8>, tensor<f16>) -> tensor<4xf16>
  %y = arith.mulf %x, %x : tensor<4xf16>
  return %y : tensor<4xf16>
}

// -----

// CHECK-LABEL: func @dequantize_overflows_with_no_quantize(
// CHECK:         qdq.dequantize {{.+}} -> tensor<4xf32>
// CHECK:         math.sqrt {{.+}} : f32
// CHECK:         arith.truncf
func.func @dequantize_overflows_with_no_quantize(%q: tensor<4xi16>) -> tensor<4xf16> {
  %s = arith.constant dense<2.0> : tensor<f16>
  // expected-remark @below {{(up to 131070)}}
  %x = qdq.dequantize unsigned %q scale %s : (tensor<4xi16>, tensor<f16>) -> tensor<4xf16>
  %y = math.sqrt %x : tensor<4xf16>
  return %y : tensor<4xf16>
}

// -----

// CHECK-LABEL: func @step_within_a_body(
// CHECK:         arith.mulf {{.+}} : f32
// CHECK:         math.sqrt {{.+}} : f32
func.func @step_within_a_body(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<4.0> : tensor<f16>
  %x = qdq.dequantize signed %q scale %s : (tensor<4xi8>, tensor<f16>) -> tensor<4xf16>
  // expected-remark @below {{(up to 262144)}}
  %y = linalg.map ins(%x : tensor<4xf16>) outs(%x : tensor<4xf16>) (%in: f16, %out: f16) {
    %square = arith.mulf %in, %in : f16
    %root = math.sqrt %square : f16
    linalg.yield %root : f16
  }
  %r = qdq.quantize signed %y scale %s : (tensor<4xf16>, tensor<f16>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// -----

// CHECK-LABEL: func @values_that_would_underflow(
// CHECK:         qdq.dequantize {{.+}} -> tensor<4xf32>
// CHECK:         qdq.quantize {{.+}} : (tensor<4xf32>, tensor<f32>)
func.func @values_that_would_underflow(%q: tensor<4xi8>) -> tensor<4xi8> {
  %s = arith.constant dense<1.0e-9> : tensor<f32>
  // expected-remark @below {{its values are too small for f16}}
  %x = qdq.dequantize signed %q scale %s : (tensor<4xi8>, tensor<f32>) -> tensor<4xf16>
  %r = qdq.quantize unsigned %x scale %s : (tensor<4xf16>, tensor<f32>) -> tensor<4xi8>
  return %r : tensor<4xi8>
}

// -----

// An infinity that the graph itself holds is no overflow.

// CHECK-LABEL: func @mask_of_minus_infinity(
// CHECK-NOT:     f32
// CHECK:         return
func.func @mask_of_minus_infinity(%q: tensor<2xi8>) -> tensor<2xi8> {
  %s = arith.constant dense<0.03125> : tensor<f16>
  %mask = arith.constant dense<[0.0, 0xFC00]> : tensor<2xf16>
  %x = qdq.dequantize signed %q scale %s : (tensor<2xi8>, tensor<f16>) -> tensor<2xf16>
  %masked = arith.addf %x, %mask : tensor<2xf16>
  %y = math.exp %masked : tensor<2xf16>
  %r = qdq.quantize signed %y scale %s : (tensor<2xf16>, tensor<f16>) -> tensor<2xi8>
  return %r : tensor<2xi8>
}

// -----

// Each weight is at most 1, and they add up to 1, so 1,024 values of up to 512
// give no more than 512.

// CHECK-LABEL: func @softmax_bounds_the_product(
// CHECK:         arith.divf {{.+}} : f16
// CHECK:         qdq.quantize {{.+}} : (tensor<2x4xf16>, tensor<f16>)
func.func @softmax_bounds_the_product(%q: tensor<2x1024xi8>, %v: tensor<1024x4xi8>)
    -> tensor<2x4xi8> {
  %s = arith.constant dense<4.0> : tensor<f16>
  %zeros = arith.constant dense<0.0> : tensor<2x4xf16>
  %x = qdq.dequantize signed %q scale %s : (tensor<2x1024xi8>, tensor<f16>) -> tensor<2x1024xf16>
  %values = qdq.dequantize signed %v scale %s
      : (tensor<1024x4xi8>, tensor<f16>) -> tensor<1024x4xf16>
  %p = linalg.softmax dimension(1) ins(%x : tensor<2x1024xf16>) outs(%x : tensor<2x1024xf16>)
      -> tensor<2x1024xf16>
  %y = linalg.matmul ins(%p, %values : tensor<2x1024xf16>, tensor<1024x4xf16>)
      outs(%zeros : tensor<2x4xf16>) -> tensor<2x4xf16>
  %r = qdq.quantize signed %y scale %s : (tensor<2x4xf16>, tensor<f16>) -> tensor<2x4xi8>
  return %r : tensor<2x4xi8>
}

// -----

// CHECK-LABEL: func @softmax_along_the_other_dimension(
// CHECK:         qdq.quantize {{.+}} : (tensor<2x4xf32>, tensor<f16>)
func.func @softmax_along_the_other_dimension(%q: tensor<2x1024xi8>, %v: tensor<1024x4xi8>)
    -> tensor<2x4xi8> {
  %s = arith.constant dense<4.0> : tensor<f16>
  %zeros = arith.constant dense<0.0> : tensor<2x4xf16>
  %x = qdq.dequantize signed %q scale %s : (tensor<2x1024xi8>, tensor<f16>) -> tensor<2x1024xf16>
  %values = qdq.dequantize signed %v scale %s
      : (tensor<1024x4xi8>, tensor<f16>) -> tensor<1024x4xf16>
  %p = linalg.softmax dimension(0) ins(%x : tensor<2x1024xf16>) outs(%x : tensor<2x1024xf16>)
      -> tensor<2x1024xf16>
  // expected-remark @below {{(up to 524288)}}
  %y = linalg.matmul ins(%p, %values : tensor<2x1024xf16>, tensor<1024x4xf16>)
      outs(%zeros : tensor<2x4xf16>) -> tensor<2x4xf16>
  %r = qdq.quantize signed %y scale %s : (tensor<2x4xf16>, tensor<f16>) -> tensor<2x4xi8>
  return %r : tensor<2x4xi8>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>

// Only the sum of an element's own row bounds it.

// CHECK-LABEL: func @division_by_a_sum(
// CHECK:         arith.divf {{.+}} : f16
// CHECK:         arith.divf {{.+}} : f32
func.func @division_by_a_sum(%q: tensor<4x4xi8>) -> (tensor<4x4xi8>, tensor<4x4xi8>) {
  %s = arith.constant dense<1.0> : tensor<f16>
  %zeros = arith.constant dense<0.0> : tensor<4xf16>
  %x = qdq.dequantize unsigned %q scale %s : (tensor<4x4xi8>, tensor<f16>) -> tensor<4x4xf16>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<4x4xf16>) outs(%zeros : tensor<4xf16>)
      dimensions = [1]
  %own = linalg.elementwise kind=#linalg.elementwise_kind<div> indexing_maps = [#all, #row, #all]
      ins(%x, %sums : tensor<4x4xf16>, tensor<4xf16>) outs(%x : tensor<4x4xf16>) -> tensor<4x4xf16>
  // expected-remark @below {{its values may pass f16's range}}
  %other = linalg.elementwise kind=#linalg.elementwise_kind<div>
      indexing_maps = [#all, #column, #all]
      ins(%x, %sums : tensor<4x4xf16>, tensor<4xf16>) outs(%x : tensor<4x4xf16>) -> tensor<4x4xf16>
  %a = qdq.quantize signed %own scale %s : (tensor<4x4xf16>, tensor<f16>) -> tensor<4x4xi8>
  %b = qdq.quantize signed %other scale %s : (tensor<4x4xf16>, tensor<f16>) -> tensor<4x4xi8>
  return %a, %b : tensor<4x4xi8>, tensor<4x4xi8>
}

// -----

// CHECK-LABEL: func @carried_by_control_flow(
// CHECK-NOT:     arith.truncf
// CHECK:         scf.for {{.+}} -> (tensor<4xf32>)
// CHECK-NOT:     arith.truncf
// CHECK:         scf.if {{.+}} -> (tensor<4xf32>)
// CHECK-NOT:     arith.truncf
// CHECK:         qdq.quantize {{.+}} : (tensor<4xf32>, tensor<f16>)
func.func @carried_by_control_flow(%q: tensor<4xi16>, %n: index, %c: i1) -> tensor<4xi16> {
  %s = arith.constant dense<1.0> : tensor<f16>
  %t = arith.constant dense<64.0> : tensor<f16>
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %x = qdq.dequantize signed %q scale %s : (tensor<4xi16>, tensor<f16>) -> tensor<4xf16>
  // expected-remark @below {{may pass f16's range}}
  %total = scf.for %i = %zero to %n step %one iter_args(%sum = %x) -> tensor<4xf16> {
    // expected-remark @below {{may pass f16's range}}
    %next = arith.addf %sum, %x : tensor<4xf16>
    scf.yield %next : tensor<4xf16>
  }
  // expected-remark @below {{may pass f16's range}}
  %y = scf.if %c -> tensor<4xf16> {
    scf.yield %total : tensor<4xf16>
  } else {
    // expected-remark @below {{may pass f16's range}}
    %negated = arith.negf %total : tensor<4xf16>
    scf.yield %negated : tensor<4xf16>
  }
  %r = qdq.quantize signed %y scale %t : (tensor<4xf16>, tensor<f16>) -> tensor<4xi16>
  return %r : tensor<4xi16>
}
