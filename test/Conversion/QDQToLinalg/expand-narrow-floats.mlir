// RUN: qdq-opt %s --qdq-expand-narrow-floats | FileCheck %s --implicit-check-not=arith.extf --implicit-check-not=arith.truncf

// CHECK-LABEL: func @vectors(
// CHECK:         arith.bitcast %arg0 : vector<4xf4E2M1FN> to vector<4xi4>
// CHECK:         %[[HALVES:.+]] = arith.truncf %{{.+}} : vector<4xf32> to vector<4xf16>
// CHECK:         arith.extf %[[HALVES]] : vector<4xf16> to vector<4xf32>
// CHECK:         arith.bitcast %{{.+}} : vector<4xi8> to vector<4xf8E5M2FNUZ>
func.func @vectors(%x: vector<4xf4E2M1FN>) -> vector<4xf8E5M2FNUZ> {
  %0 = arith.extf %x : vector<4xf4E2M1FN> to vector<4xf16>
  %1 = arith.truncf %0 : vector<4xf16> to vector<4xf8E5M2FNUZ>
  return %1 : vector<4xf8E5M2FNUZ>
}

// CHECK-LABEL: func @leaves_the_rest(
// CHECK-COUNT-3: arith.truncf
func.func @leaves_the_rest(%x: f32, %t: tensor<4xf32>) -> (bf16, f8E5M2, tensor<4xf8E5M2>) {
  %0 = arith.truncf %x : f32 to bf16
  %1 = arith.truncf %x toward_zero : f32 to f8E5M2
  %2 = arith.truncf %t : tensor<4xf32> to tensor<4xf8E5M2>
  return %0, %1, %2 : bf16, f8E5M2, tensor<4xf8E5M2>
}
