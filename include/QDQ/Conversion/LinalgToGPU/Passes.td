//===- Passes.td - Kernels for AMD GPUs -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_PASSES_TD
#define QDQ_CONVERSION_LINALGTOGPU_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar chipOption =
    Option<"chip", "chip", "std::string", /*default=*/"",
           "The chip or target id to compile for, such as gfx942">;

class ChipPass<string name, string anchor> : Pass<name, anchor> {
  let options = [chipOption];
}

def PrepareGPUMatmulsPass
    : ChipPass<"plan-prepare-gpu-matmuls", "::mlir::func::FuncOp"> {
  let summary = "Fits each matmul to the chip's matrix unit";
  let description = [{
    Requires `--plan-form-matmuls`. Converts the operands, exactly, to a type
    that the matrix unit takes: it widens what the chip lacks, splits 16-bit
    integers into bytes, and rebiases unsigned ones where the unit is signed.
    It then picks a `plan.tiled` schedule by a cost model, unless the matmul has
    a `plan.schedule` attribute, and lays the weights out in fragment order.
    With a symbolic size it picks a few `plan.variants`, which share the weights.

    A matmul that the unit cannot compute is left as a plain reduction.

    A float matmul whose `qdq.accuracy_level` is 4, and whose weights are integer
    codes, gets a `plan.streamed` schedule under which its kernel quantizes the
    activations to int8. That is lossy.
  }];
  let options = [
    chipOption,
    Option<"int8Activations", "int8-activations", "bool", /*default=*/"false",
           "Treat every matmul as if its qdq.accuracy_level were 4">];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def PrepareGPUAttentionPass
    : ChipPass<"plan-prepare-gpu-attention", "::mlir::func::FuncOp"> {
  let summary = "Gives each attention a `plan.online` schedule for the chip";
  let description = [{
    Picks the tile by a cost model, unless the op has a `plan.schedule` attribute.
    Where the tiles alone would leave compute units idle and the keys are many, it
    splits the keys. With symbolic sizes it picks two `plan.variants`.
  }];
  let dependentDialects = ["::qdq::plan::PlanDialect"];
}

def PrepareGPUIrregularPass
    : Pass<"plan-prepare-gpu-irregular", "::mlir::func::FuncOp"> {
  let summary = "Spreads scatters and suppression over many workgroups";
  let description = [{
    Requires resolved sizes. Gives each `irregular.suppress` an `order` from a
    sort. So it does for a scatter with many updates whose order matters, such as
    a float sum. One that replaces needs no sort: an integer scatter finds the last
    update of each element, and a gather reads that. No result changes.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def ScheduleGPUIrregularPass
    : ChipPass<"plan-schedule-gpu-irregular", "::mlir::ModuleOp"> {
  let summary = "Gives each sort, scan and scatter a schedule and a workspace";
  let description = [{
    Requires kernels that are not yet shared, and have no checks yet. The kernel
    of an `irregular` op gets a `plan.rows` schedule unless it has one, and the
    memory in which its launches leave results for each other.
  }];
  let dependentDialects = ["::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def FuseCacheUpdatesPass
    : Pass<"plan-fuse-cache-updates", "::mlir::ModuleOp"> {
  let summary = "Has attention write the new rows of the caches that it reads";
  let description = [{
    Merges into an attention's kernel each elementwise kernel that writes
    its keys or values, with any rotary embedding or quantization. Where one tile
    covers all the rows of a key head, each workgroup writes the rows that it is
    about to read. Otherwise one launch for all the caches comes first.
  }];
  let dependentDialects = ["::qdq::plan::PlanDialect"];
}

def ChainGPUKernelsPass
    : ChipPass<"plan-chain-gpu-kernels", "::mlir::ModuleOp"> {
  let summary = "Fuses attention with quantized probabilities into one kernel";
  let description = [{
    Merges the kernels from one matmul of activations to the next when each
    needs only its own rows of the others' results. Those results, each a
    `plan.stage`, never reach global memory. Masks, quantization and the row sums
    for a zero point come along as they are. Rows that are too long for LDS go
    through it a block of columns at a time.
  }];
  let dependentDialects = ["::qdq::plan::PlanDialect"];
}

def FuseGPUPartialsPass
    : ChipPass<"plan-fuse-gpu-partials", "::mlir::ModuleOp"> {
  let summary = "Has the kernel that writes a tensor start its reductions too";
  let description = [{
    `--plan-split-reductions` reduces a whole tensor, as for the range of dynamic
    quantization, through a kernel of partial results. This pass moves that work
    into the tensor's producer as `plan.partials`, so that the tensor is not read
    for it. The readers finish up to 256 rows of partial results by themselves,
    and a small kernel stays to finish more. A kernel gets the partial results of
    one reduction op. A float sum changes its order, which is still fixed.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def StreamGPUMatmulsPass
    : ChipPass<"plan-stream-gpu-matmuls", "::mlir::ModuleOp"> {
  let summary = "Has each matmul of few rows compute its own activations";
  let description = [{
    Requires kernels that are not yet shared. A matmul with constant weights and up
    to 8 rows takes in the kernels that only feed it, such as a norm or an
    activation, where every workgroup can repeat them in less time than their
    launch takes. It gets a `plan.streamed` schedule, as does one with nothing to
    take in that is better off as dot products.

    If the number of rows is symbolic, that kernel is a second one, and guards on
    the dispatches choose between it and those that it replaces.
  }];
  let dependentDialects = ["::qdq::plan::PlanDialect"];
}

def SelectGPUSchedulesPass
    : ChipPass<"plan-select-gpu-schedules", "::mlir::ModuleOp"> {
  let summary = "Gives a schedule to each kernel that has none";
  let dependentDialects = ["::qdq::plan::PlanDialect"];
}

def ConvertLinalgToGPUPass
    : ChipPass<"convert-linalg-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Emits each kernel as its schedule says";
  let description = [{
    Replaces the `plan.kernel` ops by the functions of one `gpu.module`, and
    each `plan.dispatch` by a `plan.launch`. A kernel without a schedule gets the
    one that `--plan-select-gpu-schedules` would give it.

    Each variant of a schedule gets a function and a launch, whose grid is 0 at the
    sizes that it does not serve. Where a tensor can outgrow 32-bit indices, the
    pass adds a 64-bit variant. If the module has a matmul and the symbols have no
    bounds, it adds a `plan.require` instead.
  }];
  let dependentDialects = ["::mlir::amdgpu::AMDGPUDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::gpu::GPUDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::ROCDL::ROCDLDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // QDQ_CONVERSION_LINALGTOGPU_PASSES_TD
