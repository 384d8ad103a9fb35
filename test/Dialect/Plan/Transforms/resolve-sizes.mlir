// RUN: qdq-opt %s --split-input-file --verify-diagnostics --plan-resolve-sizes \
// RUN:   | qdq-opt --split-input-file --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func @follows_a_reshape(
// CHECK-SAME:    tensor<?x?x8xf32, #plan.shape<batch, length, 8>>
// CHECK-SAME:    -> tensor<?x8xf32, #plan.shape<batch * length, 8>>
func.func @follows_a_reshape(%x: tensor<?x?x8xf32> {qdq.dims = ["batch", "length", ""]})
    -> tensor<?x8xf32> {
  %0 = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x?x8xf32> into tensor<?x8xf32>
  return %0 : tensor<?x8xf32>
}

// -----

// CHECK-LABEL: func @one_loop_makes_sizes_equal(
// CHECK-SAME:    #plan.shape<past>>
// CHECK-SAME:    #plan.shape<new>>
// CHECK-SAME:    #plan.shape<new + past>>
// CHECK-NOT:     plan.require
#same = affine_map<(i) -> (i)>
func.func @one_loop_makes_sizes_equal(%past: tensor<?xf32> {qdq.dims = ["past"]},
    %new: tensor<?xf32> {qdq.dims = ["new"]}, %mask: tensor<?xf32>) -> tensor<?xf32> {
  %all = tensor.concat dim(0) %past, %new : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %0 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%mask : tensor<?xf32>) outs(%all : tensor<?xf32>) {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @assertions_become_bounds(
// CHECK-SAME:    #plan.shape<length[3, 512]>>
// CHECK-SAME:    -> tensor<3xf32>
// CHECK-NOT:     cf.assert
// CHECK-NOT:     plan.require
func.func @assertions_become_bounds(%x: tensor<?xf32> {qdq.dims = ["length"]}) -> tensor<?xf32> {
  %zero = arith.constant 0 : index
  %three = arith.constant 3 : index
  %most = arith.constant 512 : index
  %length = tensor.dim %x, %zero : tensor<?xf32>
  %fits = arith.cmpi sle, %length, %most : index
  cf.assert %fits, "too long"
  %0 = tensor.extract_slice %x[0] [%three] [1] : tensor<?xf32> to tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @keeps_what_bounds_cannot_say(
// CHECK:         plan.require -1 * columns + rows, "too wide"
func.func @keeps_what_bounds_cannot_say(%x: tensor<?x?xf32> {qdq.dims = ["rows", "columns"]})
    -> tensor<?x?xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %rows = tensor.dim %x, %zero : tensor<?x?xf32>
  %columns = tensor.dim %x, %one : tensor<?x?xf32>
  %fits = arith.cmpi sge, %rows, %columns : index
  cf.assert %fits, "too wide"
  return %x : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func @size_from_any_integer(
// CHECK:         %[[CELL:.+]] = linalg.fill {{.+}} -> tensor<i64>
// CHECK-NEXT:    plan.read %[[CELL]] as size
func.func @size_from_any_integer(%count: tensor<index>) -> tensor<?xf32> {
  %n = tensor.extract %count[] : tensor<index>
  %0 = tensor.empty(%n) : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @no_size_works(%x: tensor<?xf32>) -> tensor<?xf32> {
  %zero = arith.constant 0 : index
  %length = tensor.dim %x, %zero : tensor<?xf32>
  %holds = arith.cmpi slt, %length, %zero : index
  // expected-error @+1 {{must be negative}}
  cf.assert %holds, "must be negative"
  return %x : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @reads_a_size_from_a_tensor(
// CHECK-SAME:    %[[COUNT:[^:]+]]: tensor<i64>
// CHECK:         plan.read %[[COUNT]] as used
// CHECK:         tensor.extract_slice {{.*}} to tensor<?xf32, #plan.shape<min({{.*}}used{{.*}})>>
func.func @reads_a_size_from_a_tensor(%count: tensor<i64>, %x: tensor<100xf32>) -> tensor<?xf32> {
  %c100 = arith.constant 100 : index
  %number = tensor.extract %count[] : tensor<i64> loc("used")
  %index = arith.index_cast %number : i64 to index
  %size = arith.minsi %index, %c100 : index
  %0 = tensor.extract_slice %x[0] [%size] [1] : tensor<100xf32> to tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// The length is known first, so the count gives way to it.
// CHECK-LABEL: func @an_assertion_marks_a_read(
// CHECK-SAME:    %[[CELL:[^:]+]]: tensor<i64>, %{{[^:]+}}: tensor<?xf32, #plan.shape<length
// CHECK:         plan.require count, "no size"
// CHECK:         plan.require {{.*}}count{{.*}}length{{.*}}, "four for each"
// CHECK:         plan.read %[[CELL]] as count
// CHECK:         tensor.empty{{.*}}#plan.shape<floordiv(length{{.*}}, 4)>
func.func @an_assertion_marks_a_read(
    %cell: tensor<i64>, %x: tensor<?xf32> {qdq.dims = ["length"]}) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %most = arith.constant 2147483647 : i64
  %number = tensor.extract %cell[] : tensor<i64> loc("count")
  %is_size = arith.cmpi ule, %number, %most : i64
  cf.assert %is_size, "no size"
  %count = arith.index_cast %number : i64 to index
  %length = tensor.dim %x, %c0 : tensor<?xf32>
  %all = arith.muli %count, %c4 : index
  %fits = arith.cmpi eq, %all, %length : index
  cf.assert %fits, "four for each"
  %0 = tensor.empty(%count) : tensor<?xf32>
  return %0 : tensor<?xf32>
}
