// The ops with a destination parse, verify and run as their plain twins do.

// RUN: split-file %s %t
// RUN: qdq-opt %t/invalid.mlir --split-input-file --verify-diagnostics
// RUN: qdq-opt %t/model.mlir --emit-bytecode | qdq-opt -o %t/printed.mlir
// RUN: qdq-run %t/printed.mlir --input=[1,-3.2,100] --device=reference | FileCheck %s
// RUN: qdq-run %t/printed.mlir --input=[1,-3.2,100] --device=cpu | FileCheck %s
// CHECK: output_0: 2xi8 = [-94, 7]
// CHECK: output_1: 3xf32 = [1, -3, 3.5]

//--- model.mlir
func.func @main(%x: tensor<3xf32>) -> (tensor<2xi8>, tensor<3xf32>) {
  %s = arith.constant dense<0.5> : tensor<2xf32>
  %codes = tensor.empty() : tensor<3xi4>
  %empty = tensor.empty() : tensor<2xi8>
  %q = qdq.quantize_into signed %x scale %s axis 0 block_size 2 outs(%codes)
      : (tensor<3xf32>, tensor<2xf32>, tensor<3xi4>) -> tensor<3xi4>
  %bytes = qdq.pack_into %q outs(%empty) : tensor<3xi4> -> tensor<2xi8>
  %r = qdq.unpack_into %bytes outs(%codes) : tensor<2xi8> -> tensor<3xi4>
  %y = qdq.dequantize_into signed %r scale %s axis 0 block_size 2 outs(%x)
      : (tensor<3xi4>, tensor<2xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %bytes, %y : tensor<2xi8>, tensor<3xf32>
}

//--- invalid.mlir
func.func @size(%x: tensor<3xf32>, %s: tensor<f32>, %q: tensor<4xi8>) {
  // expected-error @+1 {{expected dimension 0 of destination to match dimension 0 of input (3), but got 4 [result-shape]}}
  %0 = qdq.quantize_into signed %x scale %s outs(%q)
      : (tensor<3xf32>, tensor<f32>, tensor<4xi8>) -> tensor<4xi8>
  return
}

// -----

func.func @rank(%q: tensor<3xi8>, %s: tensor<f32>, %y: tensor<3x1xf32>) {
  // expected-error @+1 {{[result-shape]}}
  %0 = qdq.dequantize_into signed %q scale %s outs(%y)
      : (tensor<3xi8>, tensor<f32>, tensor<3x1xf32>) -> tensor<3x1xf32>
  return
}

// -----

func.func @rule_of_the_plain_op(%q: tensor<3xi8>, %y: tensor<3xf32>) {
  // expected-error @+1 {{[scale-rank]}}
  %0 = qdq.dequantize_into signed %q scale %y outs(%y)
      : (tensor<3xi8>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @too_few_bytes(%q: tensor<3xi4>, %bytes: tensor<1xi8>) {
  // expected-error @+1 {{[byte-count]}}
  %0 = qdq.pack_into %q outs(%bytes) : tensor<3xi4> -> tensor<1xi8>
  return
}

// -----

func.func @too_many_bytes(%q: tensor<3xi4>, %bytes: tensor<3xi8>) {
  // expected-error @+1 {{[byte-count]}}
  %0 = qdq.unpack_into %bytes outs(%q) : tensor<3xi8> -> tensor<3xi4>
  return
}
