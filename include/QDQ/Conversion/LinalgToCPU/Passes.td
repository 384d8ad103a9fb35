//===- Passes.td - Kernels for CPUs ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_PASSES_TD
#define QDQ_CONVERSION_LINALGTOCPU_PASSES_TD

include "mlir/Pass/PassBase.td"

class CPUPass<string name, string anchor, list<Option> more = []>
    : Pass<name, anchor> {
  let options = [
    Option<"target", "target", "std::string", /*default=*/"\"cpu\"",
           "The instruction set to compile for, such as cpu:avx2">] # more;
}

def PrepareCPUMatmulsPass
    : CPUPass<"plan-prepare-cpu-matmuls", "::mlir::func::FuncOp", [
        Option<"int8Activations", "int8-activations", "bool",
               /*default=*/"false",
               "Treat every matmul as if its qdq.accuracy_level were 4">]> {
  let summary = "Fits each matmul to the CPU's vector instructions";
  let description = [{
    Requires `--plan-form-matmuls`. Converts the operands, exactly, to f32, to an
    unsigned and a signed byte, or to 16-bit integers. It then picks a
    `plan.blocked` schedule by a cost model, unless the matmul has a
    `plan.schedule` attribute, and lays the weights out in panels. For integers
    it reads the weights, to choose among the exact
    [algorithms](CPU.md#algorithms-for-integers).

    Weights that are dequantized stay packed. Their scales may be applied to
    partial sums, in f32, which is reassociating. If the matmul's
    `qdq.accuracy_level` is 4, its kernel also quantizes the activations to int8,
    block by block, which is lossy.

    Any other matmul, such as one of f64, is left as a plain reduction.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def BoundScoresPass : Pass<"plan-bound-scores", "::mlir::ModuleOp"> {
  let summary = "Keeps the memory of attention linear in its length";
  let description = [{
    Requires `--plan-raise-attention`, and acts where a tensor with an element for
    each query and key may pass 2^24 elements. A mask or a bias of that size is
    computed again by each attention that reads it. Attention that is not one op
    becomes a `plan.loop` over strips of queries.

    Exact, but that a float sum's order may follow the strip's size.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def PrepareCPUAttentionPass
    : CPUPass<"plan-prepare-cpu-attention", "::mlir::func::FuncOp"> {
  let summary = "Gives each attention a `plan.online` schedule for the CPU";
  let description = [{
    Leaves an op that has a `plan.schedule` attribute as it is. With few heads and
    queries it splits the keys, so that many threads have work.
  }];
  let dependentDialects = ["::qdq::plan::PlanDialect"];
}

def WidenLongSumsPass : Pass<"plan-widen-long-sums", "::mlir::func::FuncOp"> {
  let summary = "Accumulates long f32 sums in f64";
  let description = [{
    Requires `--plan-prepare-cpu-matmuls`, whose matmuls it leaves alone. Any
    other f32 sum of more than 8,192 terms accumulates in f64 and is rounded
    once, since a CPU has too few lanes to keep its error small by splitting it.

    Reassociating: the sum rounds less.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect"];
}

def SelectCPUSchedulesPass
    : CPUPass<"plan-select-cpu-schedules", "::mlir::ModuleOp"> {
  let summary = "Gives a schedule to each kernel that has none";
  let dependentDialects = ["::qdq::plan::PlanDialect"];
}

def ConvertLinalgToCPUPass
    : CPUPass<"convert-linalg-to-cpu", "::mlir::ModuleOp"> {
  let summary = "Emits each kernel as its schedule says";
  let description = [{
    Replaces the `plan.kernel` ops by the functions of one nested module, and
    each `plan.dispatch` by a `plan.launch`. A function takes its inputs, its
    result, a thread's workspace, and the range of work items to compute. No
    item's result depends on the range that it is in.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def ShortenCPUQuantizePass
    : CPUPass<"plan-shorten-cpu-quantize", "::mlir::func::FuncOp"> {
  let summary = "Rounds and saturates to the same codes in fewer instructions";
  let description = [{
    Works on the vectors of emitted kernels, after CSE. On x86, one conversion
    rounds, and saturating packs clamp and narrow. Elsewhere, and for a
    dequantize in the same kernel, adding 1.5 * 2^23 rounds. A division by a constant
    becomes a product and a fused multiply-add, if those round alike next to
    every tie.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::vector::VectorDialect"];
}

def PairProductsPass : CPUPass<"plan-pair-products", "::mlir::func::FuncOp"> {
  let summary = "Multiplies widened bytes with x86's 16-bit dot products";
  let description = [{
    Works on the vectors of emitted kernels, such as a depthwise convolution's.
    With one operand's upper 16 bits cleared, `vpdpwssd` or `vpmaddwd` gives the
    32-bit product for less than `vpmulld` costs. Where the terms of a sum fill
    registers of bytes, they are interleaved, so that one instruction takes two of
    them, or four with `vpdpbusd`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // QDQ_CONVERSION_LINALGTOCPU_PASSES_TD
