// RUN: qdq-opt %s --qdq-to-hsaco=chip=gfx942 > %t.whole
// RUN: FileCheck %s --input-file=%t.whole

// Each stage's output parses back, and gives the same code.
// RUN: qdq-opt %s --qdq-optimize | qdq-opt --qdq-to-plan=chip=gfx942 \
// RUN:   | qdq-opt --plan-to-hsaco=chip=gfx942 | grep gpu.binary > %t.staged
// RUN: grep gpu.binary %t.whole | diff - %t.staged

// RUN: qdq-compile %s --target=gfx942:sramecc+:xnack- -o %t.bundle
// RUN: llvm-readelf --file-header --notes --dyn-syms %t.bundle/kernels.hsaco \
// RUN:   | FileCheck %s --check-prefix=ELF
// RUN: llvm-objdump -d %t.bundle/kernels.hsaco | FileCheck %s --check-prefix=CODE
// RUN: qdq-run %s %gpu --verify

// RUN: not qdq-opt %s --qdq-to-hsaco=chip=gfx9000 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// CHECK:      gpu.binary @kernels [#gpu.object<#rocdl.target<chip = "gfx942", abi = "500">, bin = "\7FELF
// CHECK:      plan.launch @kernels "pointwise_0" {{.+}} -> tensor<256x512xi8>
// CHECK:      plan.launch @kernels "matmul_1" {{.+}} -> tensor<256x512xi8>

// ABI version 3 is code object version 5. One note lists both kernels.
// ELF:        ABI Version: 3
// ELF:        Flags: {{.+}} gfx942, xnack-, sramecc+
// ELF:        0: {{.+}} UND
// ELF-NOT:    UND
// ELF:        amdhsa.kernels:
// ELF-NOT:    amdhsa.kernels:
// ELF:          .name: pointwise_0
// ELF-NOT:    amdhsa.kernels:
// ELF:          .name: matmul_1

// CODE:       <matmul_1>:
// CODE:         v_mfma_i32_16x16x32_i8

// UNKNOWN:    error: unknown chip 'gfx9000'; expected one of gfx908, gfx90a,

func.func @main(%x: tensor<256x512xf32>, %w: tensor<512x512xi8>) -> tensor<256x512xi8> {
  %scale = arith.constant dense<0.02> : tensor<f32>
  %output_scale = arith.constant dense<0.5> : tensor<f32>
  %q = qdq.quantize signed %x scale %scale
      : (tensor<256x512xf32>, tensor<f32>) -> tensor<256x512xi8>
  %a = qdq.dequantize signed %q scale %scale
      : (tensor<256x512xi8>, tensor<f32>) -> tensor<256x512xf32>
  %b = qdq.dequantize signed %w scale %scale
      : (tensor<512x512xi8>, tensor<f32>) -> tensor<512x512xf32>
  %zeros = arith.constant dense<0.0> : tensor<256x512xf32>
  %product = linalg.matmul ins(%a, %b : tensor<256x512xf32>, tensor<512x512xf32>)
      outs(%zeros : tensor<256x512xf32>) -> tensor<256x512xf32>
  %y = qdq.quantize signed %product scale %output_scale
      : (tensor<256x512xf32>, tensor<f32>) -> tensor<256x512xi8>
  return %y : tensor<256x512xi8>
}
