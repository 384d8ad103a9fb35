// No op of TOSA reads an unsigned integer as signed.

// RUN: split-file %s %t && cd %t
// RUN: qdq-run casts.mlir --device=cpu --input=[0,128,255] | FileCheck %s
// CHECK-COUNT-3: = [0, 128, 255]
// RUN: not qdq-opt clamp.mlir --qdq-legalize 2>&1 | grep "'tosa.clamp' op expected signless"
// RUN: not qdq-opt round.mlir --qdq-legalize 2>&1 | grep "'tosa.cast' op expected signless"

//--- casts.mlir
func.func @main(%x: tensor<3xui8>) -> (tensor<3xi32>, tensor<3xui16>, tensor<3xf32>) {
  %a = tosa.cast %x : (tensor<3xui8>) -> tensor<3xi32>
  %b = tosa.cast %x : (tensor<3xui8>) -> tensor<3xui16>
  %c = tosa.cast %x : (tensor<3xui8>) -> tensor<3xf32>
  return %a, %b, %c : tensor<3xi32>, tensor<3xui16>, tensor<3xf32>
}

//--- clamp.mlir
func.func @main(%x: tensor<3xui8>) -> tensor<3xui8> {
  %y = tosa.clamp %x {min_val = 10 : ui8, max_val = 200 : ui8} : (tensor<3xui8>) -> tensor<3xui8>
  return %y : tensor<3xui8>
}

//--- round.mlir
func.func @main(%x: tensor<3xf32>) -> tensor<3xui8> {
  %y = tosa.cast %x : (tensor<3xf32>) -> tensor<3xui8>
  return %y : tensor<3xui8>
}
