// RUN: qdq-opt %s --split-input-file --qdq-to-plan=chip=gfx942 | FileCheck %s

// CHECK:       plan.kernel @matmul_{{.+}} #plan.streamed<
// CHECK-LABEL: func @one_row(
// CHECK:         plan.dispatch @matmul
// CHECK-NOT:     plan.dispatch
func.func @one_row(%x: tensor<1x64xf32>) -> (tensor<1x16xf32>) {
  %w = arith.constant dense<0.5> : tensor<64x16xf32>
  %p = linalg.softmax dimension(1) ins(%x : tensor<1x64xf32>)
      outs(%x : tensor<1x64xf32>) -> tensor<1x64xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x16xf32>
  %y = linalg.matmul ins(%p, %w : tensor<1x64xf32>, tensor<64x16xf32>)
      outs(%zeros : tensor<1x16xf32>) -> tensor<1x16xf32>
  return %y : tensor<1x16xf32>
}

// -----

// CHECK-LABEL: func @many_rows(
// CHECK:         plan.dispatch @reduction
// CHECK:         plan.dispatch @matmul
func.func @many_rows(%x: tensor<9x64xf32>) -> (tensor<9x16xf32>) {
  %w = arith.constant dense<0.5> : tensor<64x16xf32>
  %p = linalg.softmax dimension(1) ins(%x : tensor<9x64xf32>)
      outs(%x : tensor<9x64xf32>) -> tensor<9x64xf32>
  %zeros = arith.constant dense<0.0> : tensor<9x16xf32>
  %y = linalg.matmul ins(%p, %w : tensor<9x64xf32>, tensor<64x16xf32>)
      outs(%zeros : tensor<9x16xf32>) -> tensor<9x16xf32>
  return %y : tensor<9x16xf32>
}

// -----

// The softmax runs in any case.
// CHECK-LABEL: func @other_reader(
// CHECK:         %[[P:.+]] = plan.dispatch @reduction
// CHECK:         plan.dispatch @matmul_{{.+}}(%[[P]])
func.func @other_reader(%x: tensor<1x64xf32>) -> (tensor<1x16xf32>, tensor<1x64xf32>) {
  %w = arith.constant dense<0.5> : tensor<64x16xf32>
  %p = linalg.softmax dimension(1) ins(%x : tensor<1x64xf32>)
      outs(%x : tensor<1x64xf32>) -> tensor<1x64xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x16xf32>
  %y = linalg.matmul ins(%p, %w : tensor<1x64xf32>, tensor<64x16xf32>)
      outs(%zeros : tensor<1x16xf32>) -> tensor<1x16xf32>
  return %y, %p : tensor<1x16xf32>, tensor<1x64xf32>
}

// -----

// CHECK-LABEL: func @any_rows(
// CHECK-SAME:    %[[X:[^:]+]]:
// CHECK:         plan.dispatch @reduction_0(%[[X]]) {{.+}} {guard = [[MANY:[^}]+]]}
// CHECK:         %[[Y:.+]] = plan.dispatch @matmul_1({{.+}} {guard = [[MANY]]}
// CHECK:         plan.dispatch @matmul_1_few(%[[X]]) into %[[Y]] {guard =
func.func @any_rows(%x: tensor<?x64xf32>) -> (tensor<?x16xf32>) {
  %w = arith.constant dense<0.5> : tensor<64x16xf32>
  %p = linalg.softmax dimension(1) ins(%x : tensor<?x64xf32>)
      outs(%x : tensor<?x64xf32>) -> tensor<?x64xf32>
  %first = arith.constant 0 : index
  %rows = tensor.dim %x, %first : tensor<?x64xf32>
  %empty = tensor.empty(%rows) : tensor<?x16xf32>
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x16xf32>) -> tensor<?x16xf32>
  %y = linalg.matmul ins(%p, %w : tensor<?x64xf32>, tensor<64x16xf32>)
      outs(%zeros : tensor<?x16xf32>) -> tensor<?x16xf32>
  return %y : tensor<?x16xf32>
}
