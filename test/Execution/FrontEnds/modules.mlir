// Unsigned types, upstream's quant and tosa, globals and calls need no step of their own.

// DEFINE: %{inputs} = --input=[[200,3,255],[0,128,7]] --input=[1.1,-20,0.26]
// RUN: qdq-run %s --device=reference %{inputs} | FileCheck %s
// RUN: qdq-run %s %gpu %{inputs} --verify | FileCheck %s
// RUN: qdq-compile %s --target=cpu -o %t
// RUN: qdq-run %t %{inputs} | FileCheck %s
// RUN: qdq-opt %s --qdq-to-hsaco=chip=gfx942 -o /dev/null

!code = !quant.uniform<u8:f32, 0.5:128>
!weight = !quant.uniform<i8:f32, 0.25:-1>

ml_program.global private @offsets(dense<[250, 1, 2]> : tensor<3xui8>) : tensor<3xui8>
ml_program.global private mutable @gains(dense<[1.0, 2.0, 3.0]> : tensor<3xf32>) : tensor<3xf32>
memref.global "private" constant @biases : memref<3xf32> = dense<[0.5, 0.5, -0.5]>

func.func private @square(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.mulf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @main(%bytes: tensor<2x3xui8>, %x: tensor<?xf32>)
    -> (tensor<3x2xui8>, tensor<3xui8>, tensor<2x3xf32>, tensor<?x!code>, tensor<3xf32>, tensor<?xf32>,
        tensor<2x3xi8>) {
  // CHECK{LITERAL}: 3x2xu8 = [[200, 0], [3, 128], [255, 7]]
  %empty = tensor.empty() : tensor<3x2xui8>
  %turned = linalg.transpose ins(%bytes : tensor<2x3xui8>) outs(%empty : tensor<3x2xui8>) permutation = [1, 0]
  // CHECK-NEXT: 3xu8 = [250, 1, 2]
  %offsets = ml_program.global_load_const @offsets : tensor<3xui8>
  // CHECK-NEXT{LITERAL}: = [[200, 3, 255], [0, 128, 7]]
  %reals = tosa.cast %bytes : (tensor<2x3xui8>) -> tensor<2x3xf32>
  // CHECK-NEXT: 3xu8 = [130, 88, 129]
  %codes = quant.qcast %x : tensor<?xf32> to tensor<?x!code>

  // CHECK-NEXT: = [1, 2.5, -3.5]
  %stored = "tosa.const"() {values = dense<[-5, 3, 1]> : tensor<3xi8>} : () -> tensor<3x!weight>
  %reversed = tosa.reverse %stored {axis = 0 : i32} : (tensor<3x!weight>) -> tensor<3x!weight>
  %weights = quant.dcast %reversed : tensor<3x!weight> to tensor<3xf32>
  %gains = ml_program.global_load @gains : tensor<3xf32>
  %buffer = memref.get_global @biases : memref<3xf32>
  %biases = bufferization.to_tensor %buffer restrict : memref<3xf32> to tensor<3xf32>
  %affine = math.fma %weights, %gains, %biases : tensor<3xf32>

  // CHECK-NEXT: = [1, 400, 0.25]
  %rounded = quant.dcast %codes : tensor<?x!code> to tensor<?xf32>
  %squares = call @square(%rounded) : (tensor<?xf32>) -> tensor<?xf32>

  // Three quarters, rounded, less 100.
  // CHECK-NEXT{LITERAL}: = [[50, -98, 91], [-100, -4, -95]]
  %wide = tosa.cast %reals : (tensor<2x3xf32>) -> tensor<2x3xi32>
  %multiplier = "tosa.const"() {values = dense<1610612736> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<31> : tensor<1xi8>} : () -> tensor<1xi8>
  %before = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %after = "tosa.const"() {values = dense<-100> : tensor<1xi8>} : () -> tensor<1xi8>
  %rescaled = tosa.rescale %wide, %multiplier, %shift, %before, %after {scale32 = true,
      rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<2x3xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<2x3xi8>

  return %turned, %offsets, %reals, %codes, %affine, %squares, %rescaled
      : tensor<3x2xui8>, tensor<3xui8>, tensor<2x3xf32>, tensor<?x!code>, tensor<3xf32>, tensor<?xf32>,
        tensor<2x3xi8>
}
