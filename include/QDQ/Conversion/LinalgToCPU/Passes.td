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

def PadChannelsPass : CPUPass<"plan-pad-channels", "::mlir::func::FuncOp"> {
  let summary = "Pads the channels of integer convolutions to whole words";
  let description = [{
    Runs before `--plan-form-matmuls`. An instruction multiplies 32 bits of
    consecutive channels at a time, so both operands of a convolution over, say,
    three channels get a fourth one of zeros.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect"];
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
    `plan.schedule` attribute, and lays the weights out in panels.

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

#endif // QDQ_CONVERSION_LINALGTOCPU_PASSES_TD
