// RUN: qdq-opt %s --qdq-expand-gpu-math | FileCheck %s --implicit-check-not=math.

// Execution/math-functions.py runs the numbers.

gpu.module @kernels {
  // CHECK-LABEL: func @keeps_instructions(
  // CHECK:         llvm.call_intrinsic "llvm.exp"
  // CHECK:         llvm.call_intrinsic "llvm.floor"
  gpu.func @keeps_instructions(%x: f32) -> f32 {
    %0 = math.exp %x : f32
    %1 = math.floor %0 : f32
    gpu.return %1 : f32
  }

  // CHECK-LABEL: func @expands_the_rest(
  // CHECK:         llvm.call_intrinsic "llvm.fma"
  gpu.func @expands_the_rest(%x: vector<2xf16>) -> vector<2xf16> {
    %0 = math.erf %x : vector<2xf16>
    gpu.return %0 : vector<2xf16>
  }
}
