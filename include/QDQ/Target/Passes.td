//===- Passes.td - From kernels to machine code ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_PASSES_TD
#define QDQ_TARGET_PASSES_TD

include "mlir/Pass/PassBase.td"

def ExpandGPUMathPass : Pass<"qdq-expand-gpu-math", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Spells out the math that would need ROCm's device libraries";
  let description = [{
    Leaves only operations that LLVM compiles to instructions. `exp`, `log` and
    `sqrt` stay; the other functions, and all those of f64, become polynomials
    or identities. `erfc` of f64 is an error.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def LowerPackedIntegersPass
    : Pass<"qdq-lower-packed-integers", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Widens and narrows vectors of small integers a word at a time";
  let description = [{
    LLVM would take a vector of 4- or 2-bit integers apart through the stack.
    Here a mask and an OR put codes into the mantissas of f16 or f32 elements,
    and one subtraction removes both that offset and the zero point. Byte
    permutations pack the results of quantization. Every bit is kept.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::vector::VectorDialect"];
}

def SerializeHsacoPass : Pass<"qdq-serialize-hsaco", "::mlir::ModuleOp"> {
  let summary = "Compiles and links each gpu.module to an hsaco";
  let description = [{
    Requires modules in the LLVM and ROCDL dialects. Replaces each by a
    `gpu.binary` that holds a version 5 code object with no undefined symbol.
    LLVM and lld run in this process, so ROCm need not be installed.
  }];
  let options = [
    Option<"chip", "chip", "std::string", /*default=*/"",
           "The chip or target id to compile for, such as gfx942">];
  let dependentDialects = ["::mlir::ROCDL::ROCDLDialect"];
}

class HostPass<string name, string anchor> : Pass<name, anchor> {
  let options = [
    Option<"target", "target", "std::string", /*default=*/"\"cpu\"",
           "The instruction set to compile for, such as cpu:avx2">];
}

def ExpandHostOpsPass : HostPass<"qdq-expand-host-ops", "::mlir::func::FuncOp"> {
  let summary = "Spells out what LLVM would compute one lane at a time";
  let description = [{
    Packs and unpacks vectors of 4- and 2-bit integers with shifts, computes f16
    and bf16 in f32, and turns transcendental functions into polynomials. `erfc`
    of f64 is an error. An integer division that would trap divides by 1.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def SerializeHostPass : HostPass<"qdq-serialize-host", "::mlir::ModuleOp"> {
  let summary = "Compiles and links each nested module to a shared library";
  let description = [{
    Requires modules in the LLVM dialect, whose functions take their buffers, a
    workspace and a range of work items. Replaces each by a global that holds the
    library, in which every function takes its buffers as one array.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

#endif // QDQ_TARGET_PASSES_TD
