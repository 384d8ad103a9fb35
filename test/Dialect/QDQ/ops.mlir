// RUN: qdq-opt %s | qdq-opt --mlir-print-local-scope | FileCheck %s
// RUN: qdq-opt %s --mlir-print-op-generic | qdq-opt --mlir-print-local-scope | FileCheck %s
// RUN: qdq-opt %s --emit-bytecode | qdq-opt --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func @granularities(
// CHECK-SAME:    {qdq.name = "x"}
// CHECK-SAME:    {qdq.signedness = "unsigned"}
// CHECK:         qdq.quantize signed %{{.+}} scale %{{.+}} saturate false :
// CHECK:         qdq.dequantize unsigned %{{.+}} scale %{{.+}} zero_point %{{.+}} axis 1 :
// CHECK:         qdq.quantize signed %{{.+}} scale %{{.+}} axis 1 block_size 4 :
func.func @granularities(%x: tensor<?x7xf16> {qdq.name = "x"},
                         %q: tensor<?x7xi2> {qdq.signedness = "unsigned"},
                         %s: tensor<f32>, %axis: tensor<7xbf16>, %z: tensor<7xi2>,
                         %blocks: tensor<?x2xf8E8M0FNU>) {
  %0 = qdq.quantize signed %x scale %s saturate false
      : (tensor<?x7xf16>, tensor<f32>) -> tensor<?x7xf8E5M2>
  %1 = qdq.dequantize unsigned %q scale %axis zero_point %z axis 1
      : (tensor<?x7xi2>, tensor<7xbf16>, tensor<7xi2>) -> tensor<?x7xf32>
  %2 = qdq.quantize signed %x scale %blocks axis 1 block_size 4
      : (tensor<?x7xf16>, tensor<?x2xf8E8M0FNU>) -> tensor<?x7xf4E2M1FN>
  return
}

// CHECK-LABEL: func @choose_pack_unpack(
// CHECK:         qdq.choose_parameters unsigned %{{.+}} : (tensor<0xf32>) -> (tensor<f32>, tensor<i8>)
// CHECK:         qdq.pack %{{.+}} : tensor<3x5xi4> -> tensor<8xi8>
// CHECK:         qdq.unpack %{{.+}} sizes(%{{.+}}) : tensor<8xi8> -> tensor<?x5xi4>
func.func @choose_pack_unpack(%x: tensor<0xf32>, %q: tensor<3x5xi4>, %n: index) {
  %s, %z = qdq.choose_parameters unsigned %x
      : (tensor<0xf32>) -> (tensor<f32>, tensor<i8>)
  %bytes = qdq.pack %q : tensor<3x5xi4> -> tensor<8xi8>
  %0 = qdq.unpack %bytes sizes(%n) : tensor<8xi8> -> tensor<?x5xi4>
  return
}

// CHECK-LABEL: func @convolution(
// CHECK:         qdq.contract unsigned %{{.+}} zero_point %{{.+}}, signed %{{.+}} zero_point %{{.+}} map affine_map<(d0, d1, d2) -> (d0)>
// CHECK-SAME:      outs(%{{.+}}) indexing_maps [affine_map<(d0, d1, d2) -> (d1 * 2 + d2)>,
func.func @convolution(%x: tensor<9xi8>, %zx: tensor<i8>, %w: tensor<2x3xi4>,
                       %zw: tensor<2xi4>, %acc: tensor<2x4xi32>) {
  %0 = qdq.contract unsigned %x zero_point %zx,
                    signed %w zero_point %zw map affine_map<(f, o, k) -> (f)>
      outs(%acc) indexing_maps [affine_map<(f, o, k) -> (o * 2 + k)>,
                                affine_map<(f, o, k) -> (f, k)>,
                                affine_map<(f, o, k) -> (f, o)>]
      : (tensor<9xi8>, tensor<i8>, tensor<2x3xi4>, tensor<2xi4>, tensor<2x4xi32>)
      -> tensor<2x4xi32>
  return
}

// CHECK-LABEL: func @update_cache(
func.func @update_cache(%past: tensor<2x8x?x4xf16>, %rows: tensor<2x8x1x4xf16>, %starts: tensor<2xi64>)
    -> tensor<2x8x?x4xf16> {
  // CHECK: qdq.update_cache %{{.+}} with %{{.+}} at %{{.+}} axis 2 wraps :
  %0 = qdq.update_cache %past with %rows at %starts axis 2 wraps
      : tensor<2x8x?x4xf16>, tensor<2x8x1x4xf16>, tensor<2xi64>
  // CHECK: axis 2 clears_tail :
  %1 = qdq.update_cache %0 with %rows at %starts axis 2 clears_tail
      : tensor<2x8x?x4xf16>, tensor<2x8x1x4xf16>, tensor<2xi64>
  return %1 : tensor<2x8x?x4xf16>
}
