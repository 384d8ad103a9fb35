// RUN: qdq-opt %s --split-input-file --qdq-to-plan=chip=gfx942 --verify-diagnostics | FileCheck %s

// CHECK:       plan.kernel @reduction_0(
// CHECK:         arith.maxnumf
// CHECK:         math.exp
// CHECK:         arith.divf
// CHECK-NOT:   plan.kernel
// CHECK-LABEL: func @softmax_is_one_kernel(
func.func @softmax_is_one_kernel(%x: tensor<64x512xf32>) -> tensor<64x512xf32> {
  %empty = tensor.empty() : tensor<64x512xf32>
  %0 = linalg.softmax dimension(1) ins(%x : tensor<64x512xf32>) outs(%empty : tensor<64x512xf32>)
      -> tensor<64x512xf32>
  return %0 : tensor<64x512xf32>
}

// -----

// What lies between two layers is bytes, with the channels last.
// CHECK-LABEL: func @cuts_at_quantized_tensors(
// CHECK:         plan.dispatch @matmul_0({{.+}} -> tensor<1x10x12x32xi8>
// CHECK-NOT:     plan.dispatch
// CHECK:         plan.dispatch @matmul_1({{.+}} -> tensor<1x32x8x10xi32>
func.func @cuts_at_quantized_tensors(%x: tensor<1x16x10x12xi8>, %a: tensor<32x16x1x1xi8>,
    %b: tensor<32x32x3x3xi8>, %scale: tensor<f32>) -> tensor<1x32x8x10xi32> {
  %zeros = arith.constant dense<0> : tensor<1x32x10x12xi32>
  %sums = linalg.conv_2d_nchw_fchw ins(%x, %a : tensor<1x16x10x12xi8>, tensor<32x16x1x1xi8>)
      outs(%zeros : tensor<1x32x10x12xi32>) -> tensor<1x32x10x12xi32>
  %real = arith.sitofp %sums : tensor<1x32x10x12xi32> to tensor<1x32x10x12xf32>
  %codes = qdq.quantize signed %real scale %scale
      : (tensor<1x32x10x12xf32>, tensor<f32>) -> tensor<1x32x10x12xi8>
  %init = arith.constant dense<0> : tensor<1x32x8x10xi32>
  %0 = linalg.conv_2d_nchw_fchw ins(%codes, %b : tensor<1x32x10x12xi8>, tensor<32x32x3x3xi8>)
      outs(%init : tensor<1x32x8x10xi32>) -> tensor<1x32x8x10xi32>
  return %0 : tensor<1x32x8x10xi32>
}

// -----

// The table's rows are walked, though the indices are the only input of the generic.
// CHECK-LABEL: func @indices_choose_no_layout(
// CHECK:         plan.dispatch @pointwise_0({{.+}} -> (tensor<32x64xf32>, tensor<i32>)
// CHECK:         plan.dispatch @pointwise_1(
func.func @indices_choose_no_layout(%table: tensor<100x64xf32>, %ids: tensor<32xi32>)
    -> tensor<32x64xf32> {
  %weight = plan.weight %table : tensor<100x64xf32>
  %empty = tensor.empty() : tensor<32x64xf32>
  %rows = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<32xi32>) outs(%empty : tensor<32x64xf32>) attrs = {plan.stored} {
  ^bb0(%id: i32, %out: f32):
    %row = arith.index_cast %id : i32 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %weight[%row, %column] : tensor<100x64xf32>
    linalg.yield %element : f32
  } -> tensor<32x64xf32>
  %0 = linalg.exp ins(%rows : tensor<32x64xf32>) outs(%empty : tensor<32x64xf32>)
      -> tensor<32x64xf32>
  return %0 : tensor<32x64xf32>
}

// -----

// CHECK-LABEL: func @each_result_has_a_kernel(
// CHECK:         %[[FIRST:.+]] = plan.output 0
// CHECK:         plan.dispatch {{.+}}(%arg0) into %[[FIRST]]
// CHECK:         %[[SECOND:.+]] = plan.output 1
// CHECK:         plan.dispatch {{.+}}(%arg0) into %[[SECOND]]
func.func @each_result_has_a_kernel(%x: tensor<8xi4>) -> (tensor<8xi4>, tensor<8xi4>) {
  return %x, %x : tensor<8xi4>, tensor<8xi4>
}

// -----

// expected-error @+1 {{expected arguments and results that are tensors of a known shape, but got 'tensor<*xf32>'}}
func.func @unknown_rank(%x: tensor<*xf32>) -> tensor<*xf32> {
  return %x : tensor<*xf32>
}

// -----

// The reshaped result is stored once, and the sum reads it from there.
// CHECK-LABEL: func @reads_from_a_reshaped_result(
// CHECK:         %[[Y:.+]] = plan.dispatch {{.+}} -> tensor<2x32x512xf32>
// CHECK:         plan.dispatch @{{.+}}(%[[Y]]) {{.*}} -> tensor<512xf32>
// CHECK-NOT:     plan.dispatch
func.func @reads_from_a_reshaped_result(%x: tensor<64x512xf32>) -> (tensor<2x32x512xf32>, tensor<512xf32>) {
  %empty = tensor.empty() : tensor<64x512xf32>
  %0 = linalg.softmax dimension(1) ins(%x : tensor<64x512xf32>) outs(%empty : tensor<64x512xf32>)
      -> tensor<64x512xf32>
  %zeros = arith.constant dense<0.0> : tensor<512xf32>
  %sums = linalg.reduce {arith.addf} ins(%0 : tensor<64x512xf32>) outs(%zeros : tensor<512xf32>) dimensions = [0]
  %y = tensor.expand_shape %0 [[0, 1], [2]] output_shape [2, 32, 512] : tensor<64x512xf32> into tensor<2x32x512xf32>
  return %y, %sums : tensor<2x32x512xf32>, tensor<512xf32>
}
