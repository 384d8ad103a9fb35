// RUN: qdq-opt %s --split-input-file --qdq-to-plan=chip=gfx942 | FileCheck %s

// CHECK:       plan.kernel @pointwise_0(
// CHECK:         %[[ROOT:.+]] = linalg.generic
// CHECK:         %[[MIN:.+]] = linalg.generic {{.+}} ins(%[[ROOT]] :
// CHECK:         %[[MAX:.+]] = linalg.generic {{.+}} ins(%[[ROOT]] :
// CHECK:         %[[PARTIALS:.+]] = plan.partials %[[MIN]], %[[MAX]] {{.+}} tensor<64x2xf32>
// CHECK:         plan.return %[[ROOT]], %[[PARTIALS]]
// CHECK-LABEL: func @finds_range_in_producer(
// CHECK:         %[[BOTH:.+]]:2 = plan.dispatch @pointwise_0(
// CHECK-NOT:     plan.dispatch
// CHECK:         plan.dispatch @reduction_2(%[[BOTH]]#1)
func.func @finds_range_in_producer(%x: tensor<8x512xf32>) -> (tensor<8x512xf32>, tensor<f32>) {
  %y = linalg.exp ins(%x : tensor<8x512xf32>) outs(%x : tensor<8x512xf32>) -> tensor<8x512xf32>
  %scale, %zero = qdq.choose_parameters unsigned %y
      : (tensor<8x512xf32>) -> (tensor<f32>, tensor<i8>)
  return %y, %scale : tensor<8x512xf32>, tensor<f32>
}

// -----

// CHECK-LABEL: func @finishes_many_shares_apart(
// CHECK:         %[[BOTH:.+]]:2 = plan.dispatch @pointwise_0(
// CHECK:         plan.dispatch @reduction_1_rest(%[[BOTH]]#1) {{.+}} -> tensor<1x2xf32>
func.func @finishes_many_shares_apart(%x: tensor<2048x2048xf32>) -> (tensor<2048x2048xf32>, tensor<f32>) {
  %y = linalg.exp ins(%x : tensor<2048x2048xf32>) outs(%x : tensor<2048x2048xf32>) -> tensor<2048x2048xf32>
  %scale, %zero = qdq.choose_parameters unsigned %y
      : (tensor<2048x2048xf32>) -> (tensor<f32>, tensor<i8>)
  return %y, %scale : tensor<2048x2048xf32>, tensor<f32>
}

// -----

// CHECK-NOT:   plan.partials
// CHECK-LABEL: func @input_has_no_producer(
func.func @input_has_no_producer(%x: tensor<8x512xf32>) -> tensor<f32> {
  %scale, %zero = qdq.choose_parameters unsigned %x
      : (tensor<8x512xf32>) -> (tensor<f32>, tensor<i8>)
  return %scale : tensor<f32>
}

// -----

// CHECK-NOT:   plan.partials
// CHECK-LABEL: func @reduces_a_slice(
func.func @reduces_a_slice(%x: tensor<9x512xf32>) -> (tensor<9x512xf32>, tensor<f32>) {
  %y = linalg.exp ins(%x : tensor<9x512xf32>) outs(%x : tensor<9x512xf32>) -> tensor<9x512xf32>
  %slice = tensor.extract_slice %y[0, 0] [8, 512] [1, 1] : tensor<9x512xf32> to tensor<8x512xf32>
  %scale, %zero = qdq.choose_parameters unsigned %slice
      : (tensor<8x512xf32>) -> (tensor<f32>, tensor<i8>)
  return %y, %scale : tensor<9x512xf32>, tensor<f32>
}

// -----

// CHECK-NOT:   plan.partials
// CHECK-LABEL: func @reduces_each_row(
func.func @reduces_each_row(%x: tensor<2x65536xf32>) -> (tensor<2x65536xf32>, tensor<2xf32>) {
  %y = linalg.exp ins(%x : tensor<2x65536xf32>) outs(%x : tensor<2x65536xf32>)
      -> tensor<2x65536xf32>
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %sums = linalg.reduce { arith.addf } ins(%y : tensor<2x65536xf32>) outs(%zeros : tensor<2xf32>)
      dimensions = [1]
  return %y, %sums : tensor<2x65536xf32>, tensor<2xf32>
}

// -----

// CHECK-NOT:   plan.partials
// CHECK-LABEL: func @reduces_two_tensors(
func.func @reduces_two_tensors(%x: tensor<65536xf32>) -> (tensor<65536xf32>, tensor<f32>) {
  %y = linalg.exp ins(%x : tensor<65536xf32>) outs(%x : tensor<65536xf32>) -> tensor<65536xf32>
  %products = linalg.mul ins(%x, %y : tensor<65536xf32>, tensor<65536xf32>)
      outs(%x : tensor<65536xf32>) -> tensor<65536xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%products : tensor<65536xf32>) outs(%zero : tensor<f32>)
      dimensions = [0]
  return %y, %sum : tensor<65536xf32>, tensor<f32>
}

// -----

// CHECK-LABEL: func @finds_range_at_symbolic_sizes(
// CHECK:         %[[BOTH:.+]]:2 = plan.dispatch @pointwise_0(
// CHECK:         plan.dispatch @reduction_1_rest(%[[BOTH]]#1) {{.+}} -> tensor<1x2xf32>
func.func @finds_range_at_symbolic_sizes(%x: tensor<?x?x384xf32>) -> (tensor<?x?x384xf32>, tensor<f32>) {
  %y = linalg.exp ins(%x : tensor<?x?x384xf32>) outs(%x : tensor<?x?x384xf32>) -> tensor<?x?x384xf32>
  %scale, %zero = qdq.choose_parameters unsigned %y
      : (tensor<?x?x384xf32>) -> (tensor<f32>, tensor<i8>)
  return %y, %scale : tensor<?x?x384xf32>, tensor<f32>
}
