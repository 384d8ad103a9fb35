// RUN: qdq-opt %s --split-input-file --verify-diagnostics --qdq-normalize --convert-qdq-to-linalg \
// RUN:   --plan-form-programs --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func @sizes_decide_with_no_read(
// CHECK-NOT:     plan.read
// CHECK-NOT:     plan.require
// CHECK:         plan.if {{.+}} then @then else @else(%arg0, %arg1)
// CHECK:       func private @then(
// CHECK:         plan.require
// CHECK:       func private @else(
// CHECK-NOT:     plan.require
func.func @sizes_decide_with_no_read(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %y, %c0 : tensor<?xf32>
  %isGiven = arith.cmpi sgt, %size, %c0 : index
  %z = scf.if %isGiven -> tensor<?xf32> {
    %sum = arith.addf %x, %y : tensor<?xf32>
    scf.yield %sum : tensor<?xf32>
  } else {
    scf.yield %x : tensor<?xf32>
  }
  return %z : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @dequantize_moves_in_and_exp_stays_out(
// CHECK-NOT:     arith.sitofp
// CHECK:         math.exp
// CHECK:         plan.loop step[0, 1000000] to 1000000 @loop(
// CHECK:       func private @loop(
// CHECK-NOT:     math.exp
// CHECK:         arith.sitofp
func.func @dequantize_moves_in_and_exp_stays_out(%x: tensor<8xf32>, %q: tensor<8xi8>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = arith.constant 1000000 : index
  %scale = arith.constant dense<0.5> : tensor<f32>
  %w = qdq.dequantize signed %q scale %scale : (tensor<8xi8>, tensor<f32>) -> tensor<8xf32>
  %bias = math.exp %x : tensor<8xf32>
  %y = scf.for %i = %c0 to %count step %c1 iter_args(%h = %x) -> tensor<8xf32> {
    %next = math.fma %h, %w, %bias : tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}

// -----

// CHECK-LABEL: func @rows_are_written_in_place(
// CHECK:       func private @loop(%[[ALL:[^:]+]]: tensor<9x4xf32>
// CHECK:         %[[FRONT:.+]] = plan.reuse %[[ALL]] {{.+}} #plan.shape<step[0, 8] + 1, 4>>
// CHECK:         plan.scatter %{{.+}} into %[[FRONT]] axis 0
func.func @rows_are_written_in_place(%x: tensor<9x4xf32>, %row: tensor<4xf32>) -> tensor<9x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %y = scf.for %i = %c0 to %c9 step %c1 iter_args(%all = %x) -> tensor<9x4xf32> {
    %more = tensor.insert_slice %row into %all[%i, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<9x4xf32>
    scf.yield %more : tensor<9x4xf32>
  }
  return %y : tensor<9x4xf32>
}

// -----

// CHECK-LABEL: func @tensor_that_is_read_afterwards_is_not(
// CHECK-NOT:     plan.reuse
func.func @tensor_that_is_read_afterwards_is_not(%x: tensor<9xf32>, %one: tensor<1xf32>)
    -> (tensor<9xf32>, tensor<1xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %y:2 = scf.for %i = %c0 to %c9 step %c1 iter_args(%all = %x, %new = %one) -> (tensor<9xf32>, tensor<1xf32>) {
    %more = tensor.insert_slice %new into %all[%i] [1] [1] : tensor<1xf32> into tensor<9xf32>
    %old = tensor.extract_slice %all[%i] [1] [1] : tensor<9xf32> to tensor<1xf32>
    scf.yield %more, %old : tensor<9xf32>, tensor<1xf32>
  }
  return %y#0, %y#1 : tensor<9xf32>, tensor<1xf32>
}

// -----

// CHECK-LABEL: func @grows_with_no_count(
// CHECK:         plan.loop {{.+}} {measures = {{\[}}[#plan.extent<size>], []]}
// CHECK:       func private @loop(%{{.+}}: tensor<?xi1, #plan.shape<"size so far">>
func.func @grows_with_no_count(%x: tensor<?xi1>, %one: tensor<1xi1>) -> tensor<?xi1> {
  %c0 = arith.constant 0 : index
  %y = scf.while (%all = %x) : (tensor<?xi1>) -> tensor<?xi1> {
    %more = tensor.concat dim(0) %one, %all : (tensor<1xi1>, tensor<?xi1>) -> tensor<?xi1>
    %goesOn = tensor.extract %more[%c0] : tensor<?xi1>
    scf.condition(%goesOn) %more : tensor<?xi1>
  } do {
  ^bb0(%all: tensor<?xi1>):
    scf.yield %all : tensor<?xi1>
  }
  return %y : tensor<?xi1>
}

// -----

// CHECK-LABEL: func @side_reads_its_size(
// CHECK:         plan.if {{.+}} {measures = {{\[}}[#plan.extent<size>]]}
// CHECK-SAME:      -> tensor<?xf32, #plan.shape<size>>
func.func @side_reads_its_size(%x: tensor<?xf32>, %flag: tensor<i1>, %count: tensor<index>) -> tensor<?xf32> {
  %condition = tensor.extract %flag[] : tensor<i1>
  %y = scf.if %condition -> tensor<?xf32> {
    %size = tensor.extract %count[] : tensor<index>
    %front = tensor.extract_slice %x[0] [%size] [1] : tensor<?xf32> to tensor<?xf32>
    scf.yield %front : tensor<?xf32>
  } else {
    scf.yield %x : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

// -----

// The body writes only the new row, and needs no test that row `step` exists.
// CHECK-LABEL: func @appends_in_place(
// CHECK:       func private @loop(%[[ALL:[a-z0-9]+]]:
// CHECK-NOT:     plan.require
// CHECK:         %[[MEMORY:.+]] = plan.reuse %[[ALL]]
// CHECK:         plan.scatter {{.+}} %[[MEMORY]]
func.func @appends_in_place(%first: tensor<?xf32>, %x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%all = %first) -> tensor<?xf32> {
    %row = tensor.extract_slice %x[%i] [1] [1] : tensor<?xf32> to tensor<1xf32>
    %more = tensor.concat dim(0) %all, %row : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
    scf.yield %more : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}
