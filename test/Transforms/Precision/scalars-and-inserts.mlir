// Values past f16's range survive as scalars, and in a loop's own updates.

// DEFINE: %{run} = qdq-run %s --device=cpu --input=[[10240,20480],[30720,16384]]
// RUN: %{run} | FileCheck %s
// RUN: %{run} --qdq-strip=16 | FileCheck %s
// RUN: %{run} --precision=bf16 | FileCheck %s

// The loop still updates its tensor in place.
// RUN: qdq-opt %s --qdq-optimize | FileCheck %s --check-prefix=IR
// IR: iter_args(%[[ROWS:[^ ]+]] =
// IR: tensor.insert_slice %{{.+}} into %[[ROWS]]{{.+}} into tensor<2x2xf32>

!codes = tensor<2x2xi16>
!reals = tensor<2x2xf16>

func.func @main(%q: !codes) -> (!codes, !codes, !codes) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f16
  %zeros = arith.constant dense<0.0> : !reals
  %s = arith.constant dense<8.0> : tensor<f32>
  %x = qdq.dequantize signed %q scale %s : (!codes, tensor<f32>) -> !reals

  %rows, %most = scf.for %i = %c0 to %c2 step %c1 iter_args(%all = %zeros, %m = %zero) -> (!reals, f16) {
    %column = tensor.extract_slice %x[0, %i] [2, 1] [1, 1] : !reals to tensor<2xf16>
    %more = tensor.insert_slice %column into %all[%i, 0] [1, 2] [1, 1] : tensor<2xf16> into !reals
    %diagonal = tensor.extract %x[%i, %i] : !reals
    %greater = arith.maximumf %m, %diagonal : f16
    scf.yield %more, %greater : !reals, f16
  }
  // CHECK: output_0: {{.*}} = {{\[}}[10240, 30720], [20480, 16384]]
  %transposed = qdq.quantize signed %rows scale %s : (!reals, tensor<f32>) -> !codes

  // CHECK: output_1: {{.*}} = {{\[}}[10240, 16384], [16384, 16384]]
  %limit = tensor.splat %most : !reals
  %least = arith.minimumf %x, %limit : !reals
  %clipped = qdq.quantize signed %least scale %s : (!reals, tensor<f32>) -> !codes

  // CHECK: output_2: {{.*}} = {{\[}}[10240, 20480], [30720, 30720]]
  %first = tensor.extract_slice %x[0, 0] [1, 2] [1, 1] : !reals to tensor<1x2xf16>
  %corner = tensor.extract %x[%c1, %c0] : !reals
  %longer = tensor.pad %first low[0, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %corner : f16
  } : tensor<1x2xf16> to !reals
  %padded = qdq.quantize signed %longer scale %s : (!reals, tensor<f32>) -> !codes
  return %transposed, %clipped, %padded : !codes, !codes, !codes
}
