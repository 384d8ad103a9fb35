// RUN: qdq-opt %s --split-input-file --qdq-to-plan=chip=gfx942 > %t
// RUN: FileCheck %s --input-file=%t --check-prefix=PLAN
// RUN: qdq-opt %t --split-input-file --convert-linalg-to-gpu=chip=gfx942 --cse | FileCheck %s

// The number of rows chooses a tiling, and all read one copy of the weights.
// PLAN:        #plan.variants<size = m, limits = [{{.+}}], schedules = [#plan.tiled<tile = [16,
// PLAN:        plan.weight packed
// PLAN-NOT:    plan.weight
// PLAN:        return
// CHECK-LABEL: gpu.func @matmul_0_to{{[0-9]+}}(
// CHECK-SAME:    : i32
// CHECK:         amdgpu.mfma
// CHECK:       gpu.func @matmul_0(
// CHECK:         amdgpu.mfma
// CHECK:       %[[WEIGHTS:.+]] = plan.weight packed
// CHECK:       plan.launch @kernels "matmul_0_to{{.+}}, %[[WEIGHTS]])
// CHECK:       plan.launch @kernels "matmul_0" {{.+}}, %[[WEIGHTS]])
// CHECK:       plan.require -4096 * m + 2147483647, "a tensor has 4096 * m bytes or elements
func.func @rows(%x: tensor<?x512xf16> {qdq.dims = ["m", ""]}) -> tensor<?x1024xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense_resource<weights> : tensor<512x1024xf16>
  %m = tensor.dim %x, %c0 : tensor<?x512xf16>
  %empty = tensor.empty(%m) : tensor<?x1024xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x1024xf32>) -> tensor<?x1024xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x512xf16>, tensor<512x1024xf16>)
      outs(%zeros : tensor<?x1024xf32>) -> tensor<?x1024xf32>
  return %y : tensor<?x1024xf32>
}

// -----

// Bounds that allow 2^31 bytes give a variant with 64-bit indices, and no refusal.
// PLAN-LABEL:  func.func @bounded
// CHECK-LABEL: gpu.func @pointwise_0_wide(
// CHECK:       plan.launch @kernels "pointwise_0_wide"
// CHECK-NOT:   plan.require
// CHECK:       return
func.func @bounded(%x: tensor<?x4096xf32> {qdq.dims = ["m", ""]}) -> tensor<?x4096xf32> {
  %c0 = arith.constant 0 : index
  %most = arith.constant 1000000 : index
  %m = tensor.dim %x, %c0 : tensor<?x4096xf32>
  %fits = arith.cmpi sle, %m, %most : index
  cf.assert %fits, "too many rows"
  %empty = tensor.empty(%m) : tensor<?x4096xf32>
  %y = linalg.abs ins(%x : tensor<?x4096xf32>) outs(%empty : tensor<?x4096xf32>)
      -> tensor<?x4096xf32>
  return %y : tensor<?x4096xf32>
}

// -----

// Without a matmul, a module has that variant with no bounds either.
// PLAN-LABEL:  func.func @unbounded
// CHECK-LABEL: gpu.func @reduction_0_wide(
// CHECK:         gpu.block_id y
// CHECK:       func.func @unbounded
// CHECK-NOT:   plan.require
// CHECK:       return
func.func @unbounded(%x: tensor<?x65xf32> {qdq.dims = ["m", ""]}) -> tensor<?x65xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<?x65xf32>)
      outs(%x : tensor<?x65xf32>) -> tensor<?x65xf32>
  return %y : tensor<?x65xf32>
}

// -----

// 2^26 rows of 64 threads are one more than an axis of a launch can have.
// PLAN-LABEL:  func.func @many_threads
// CHECK-LABEL: gpu.func @reduction_0(
// CHECK:         gpu.block_id y
// CHECK:       plan.launch @kernels "reduction_0" grid 8388608 block 256 {{.+}} {grid_y = 2 : i64
func.func @many_threads(%x: tensor<67108864x65xf32>) -> tensor<67108864x65xf32> {
  %empty = tensor.empty() : tensor<67108864x65xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<67108864x65xf32>)
      outs(%empty : tensor<67108864x65xf32>) -> tensor<67108864x65xf32>
  return %y : tensor<67108864x65xf32>
}
