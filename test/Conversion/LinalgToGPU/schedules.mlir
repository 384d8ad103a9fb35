// RUN: qdq-opt %s --split-input-file --qdq-to-plan=chip=gfx942 > %t
// RUN: FileCheck %s --input-file=%t --check-prefix=PLAN
// RUN: qdq-opt %t --split-input-file --convert-linalg-to-gpu=chip=gfx942 --cse | FileCheck %s

// A thread takes the same columns of many rows, and reads their scales once.
// PLAN:        #plan.pointwise<width = 8, threads = 64, repeats = 64, stride = 4096>
// CHECK-LABEL: gpu.func @pointwise_0(
// CHECK-SAME:    %[[SCALES:[a-z0-9]+]]: memref<16384xi8,
// CHECK:         amdgpu.raw_buffer_load %[[SCALES]][
// CHECK:         scf.for
// CHECK-NOT:       %[[SCALES]][
// CHECK:           amdgpu.raw_buffer_store {{.+}} : vector<16xi8>
// CHECK:       plan.launch @kernels "pointwise_0" grid 512 block 64
func.func @per_axis(%q: tensor<4096x4096xi4>, %s: tensor<4096xf32>) -> tensor<4096x4096xf32> {
  %0 = qdq.dequantize signed %q scale %s axis 1
      : (tensor<4096x4096xi4>, tensor<4096xf32>) -> tensor<4096x4096xf32>
  return %0 : tensor<4096x4096xf32>
}

// -----

// The row stays in registers, and a wave needs no barrier to reduce it.
// PLAN:        #plan.rows<width = 4, threads = 64, rows = 4>
// CHECK-LABEL: gpu.func @reduction_0(
// CHECK:         amdgpu.raw_buffer_load
// CHECK-NOT:     {{amdgpu.raw_buffer_load|barrier}}
// CHECK:         amdgpu.dpp
// CHECK-NOT:     {{amdgpu.raw_buffer_load|barrier}}
// CHECK:         amdgpu.raw_buffer_store
func.func @softmax(%x: tensor<4096x256xf32>) -> tensor<4096x256xf32> {
  %0 = linalg.softmax dimension(1) ins(%x : tensor<4096x256xf32>) outs(%x : tensor<4096x256xf32>)
      -> tensor<4096x256xf32>
  return %0 : tensor<4096x256xf32>
}

// -----

// The next trip's loads are issued before this trip's arithmetic.
// PLAN:        #plan.tiled<tile = [32, 32, 128], waves = [2, 2, 1], depth = 16, given = true>
// CHECK-LABEL: gpu.func @matmul_0(
// CHECK-COUNT-2: amdgpu.raw_buffer_load {{.+}} -> vector<16xi8>
// CHECK:         scf.for
// CHECK-COUNT-2:   vector.store {{.+}}<workgroup>>, vector<16xi8>
// CHECK-COUNT-2:   amdgpu.raw_buffer_load {{.+}} -> vector<16xi8>
// CHECK:           amdgpu.lds_barrier
// CHECK-COUNT-4:   amdgpu.mfma 16x16x32
// CHECK:           scf.yield
// CHECK:       plan.launch @kernels "matmul_0" grid 4 block 256 {{.+}} {multiply_adds = 2097152 : i64}
func.func @matmul(%a: tensor<64x512xi8>, %b: tensor<64x512xi8>) -> tensor<64x64xi32> {
  %zeros = arith.constant dense<0> : tensor<64x64xi32>
  %0 = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      {plan.schedule = #plan.tiled<tile = [32, 32, 128], waves = [2, 2, 1], depth = 16>}
      ins(%a, %b : tensor<64x512xi8>, tensor<64x512xi8>)
      outs(%zeros : tensor<64x64xi32>) -> tensor<64x64xi32>
  return %0 : tensor<64x64xi32>
}
