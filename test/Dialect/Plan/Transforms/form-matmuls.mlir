// RUN: qdq-opt %s --linalg-generalize-named-ops --plan-form-matmuls=access-bits=128 \
// RUN:   | FileCheck %s
// RUN: qdq-opt %s --linalg-generalize-named-ops --plan-form-matmuls=target=gfx942 \
// RUN:   | FileCheck %s
// RUN: not qdq-opt %s --plan-form-matmuls=target=gfx1 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: error: {{.*}}'gfx1'

// CHECK-LABEL: func @convolution_is_a_matmul_of_views(
// CHECK-NOT:     plan.materialize
// CHECK:         tensor.collapse_shape {{.+}} tensor<6x6x3x3x16xi8> into tensor<36x144xi8>
// CHECK:         ins({{.+}} : tensor<1x36x144xi8>, tensor<1x8x144xi8>) outs({{.+}} : tensor<1x36x8xi32>)
func.func @convolution_is_a_matmul_of_views(%x: tensor<1x8x8x16xi8>, %w: tensor<3x3x16x8xi8>)
    -> tensor<1x6x6x8xi32> {
  %zeros = arith.constant dense<0> : tensor<1x6x6x8xi32>
  %0 = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x8x8x16xi8>, tensor<3x3x16x8xi8>)
      outs(%zeros : tensor<1x6x6x8xi32>) -> tensor<1x6x6x8xi32>
  return %0 : tensor<1x6x6x8xi32>
}

// Three channels become four, and three taps four, which makes 16 bytes.
// CHECK-LABEL: func @pads_few_channels(
// CHECK:         plan.materialize {{.+}} : tensor<1x8x9x4xi8>
// CHECK:         ins({{.+}} : tensor<1x36x48xi8>, tensor<1x8x48xi8>)
func.func @pads_few_channels(%x: tensor<1x8x8x3xi8>, %w: tensor<3x3x3x8xi8>)
    -> tensor<1x6x6x8xi32> {
  %zeros = arith.constant dense<0> : tensor<1x6x6x8xi32>
  %0 = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x8x8x3xi8>, tensor<3x3x3x8xi8>)
      outs(%zeros : tensor<1x6x6x8xi32>) -> tensor<1x6x6x8xi32>
  return %0 : tensor<1x6x6x8xi32>
}

// CHECK-LABEL: func @puts_weights_on_the_right(
// CHECK:         ins({{.+}} : tensor<1x5x2xf16>, tensor<1x3x2xf16>) outs({{.+}} : tensor<1x5x3xf32>)
// CHECK:         arith.truncf {{.+}} : f32 to f16
func.func @puts_weights_on_the_right(%x: tensor<2x5xf16>) -> tensor<3x5xf16> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf16>
  %zeros = arith.constant dense<0.0> : tensor<3x5xf16>
  %0 = linalg.matmul ins(%w, %x : tensor<3x2xf16>, tensor<2x5xf16>)
      outs(%zeros : tensor<3x5xf16>) -> tensor<3x5xf16>
  return %0 : tensor<3x5xf16>
}

// CHECK-LABEL: func @keeps_depthwise_convolution(
// CHECK-NOT:     tensor.collapse_shape
func.func @keeps_depthwise_convolution(%x: tensor<1x8x8x16xi8>, %w: tensor<3x3x16xi8>)
    -> tensor<1x6x6x16xi32> {
  %zeros = arith.constant dense<0> : tensor<1x6x6x16xi32>
  %0 = linalg.depthwise_conv_2d_nhwc_hwc ins(%x, %w : tensor<1x8x8x16xi8>, tensor<3x3x16xi8>)
      outs(%zeros : tensor<1x6x6x16xi32>) -> tensor<1x6x6x16xi32>
  return %0 : tensor<1x6x6x16xi32>
}
