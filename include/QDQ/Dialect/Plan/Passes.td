//===- Passes.td - From linalg to a plan of kernels -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_PASSES_TD
#define QDQ_DIALECT_PLAN_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar targetOption =
    Option<"target", "target", "std::string", /*default=*/"",
           "The chip or CPU whose costs to go by, such as gfx942 or cpu:avx2">;

def FormChecksPass : Pass<"plan-form-checks", "::mlir::func::FuncOp"> {
  let summary = "Turns assertions into `plan.check` ops";
  let description = [{
    Requires assertions as `--qdq-insert-checks` leaves them. Of several on one
    condition, only the first is kept, so after `--cse` the layers of a model
    share one check of their common input.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def FormProgramsPass : Pass<"plan-form-programs", "::mlir::ModuleOp"> {
  let summary = "Turns `scf` branches and loops into functions of the plan";
  let description = [{
    Requires the normal form. Each region of an `scf.if`, `scf.for` or
    `scf.while` becomes a private function, which a `plan.if` or a `plan.loop`
    calls. The sizes of these functions and of their callers are resolved, as by
    `--plan-resolve-sizes`. What a region requires of them is checked only when
    it runs.

    Functions pass only tensors. A region gets its own copy of the scalars,
    constants, views and dequantizes that it uses, so that they still fuse into
    its kernels. A slice that a loop inserts into a tensor that it carries is
    written in place.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def ResolveSizesPass : Pass<"plan-resolve-sizes", "::mlir::func::FuncOp"> {
  let summary = "Finds each `?` as a polynomial over the arguments' sizes";
  let description = [{
    Requires the normal form, in which each size is computed from `tensor.dim`
    and constants. Each `?` of an argument is a symbol, which `qdq.dims` may
    name. Guarantees that every tensor with a `?` has a `plan.shape`, and that
    every size is a constant or a `plan.size`.

    What the ops require of their sizes, and each `cf.assert` that compares two
    sizes, is used to eliminate symbols and to narrow their bounds. What is left
    becomes `plan.require`.

    A size may also be computed from a `tensor.extract` of a `tensor<i64>`, or
    from an integer that a `cf.assert` holds to at most 2^31 - 1, unsigned. That
    becomes a symbol, which a `plan.read` sets. Any other size that depends on
    data is read where an op needs it. An offset, a stride or a padding that does
    needs no wait: its op becomes a gather.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def UpdateInPlacePass : Pass<"plan-update-in-place", "::mlir::func::FuncOp"> {
  let summary = "Lets kernels write new rows into the caches that they are given";
  let description = [{
    Requires resolved sizes. Guarantees that no `qdq.update_cache` is left: each
    becomes a `plan.scatter`, into a `plan.reuse` of its argument if nothing else
    reads that. Under `clears_tail`, the ops that read the result see zeros in
    the tail, whatever memory holds there.

    A state that a `tensor.concat` appends to becomes the same. A state that can
    grow has its axis moved to the front, in the function's type too, so that
    the new rows lie after the old ones in memory.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def MergeMatmulsPass : Pass<"plan-merge-matmuls", "::mlir::func::FuncOp"> {
  let summary = "Makes one matmul of those that read the same activations";
  let description = [{
    Requires the normal form with resolved sizes, after CSE. Matmuls whose
    constant weights are quantized alike, such as attention's Q, K and V, become
    slices of one. Codes, scales and zero points are concatenated as they are, and
    so are the biases and whatever else all their epilogues do. No result changes.

    The rest of an epilogue then needs a kernel of its own. Matmuls with such a
    rest are merged only on a GPU, if they may have few rows, and if that adds no
    launch. Very many readers of one row stay apart, so that the layers which they
    condition can share kernels.
  }];
  let options = [targetOption];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def FormMatmulsPass : Pass<"plan-form-matmuls", "::mlir::func::FuncOp"> {
  let summary = "Brings matmuls and convolutions to one form";
  let description = [{
    Requires the normal form with resolved sizes. Rewrites each contraction, but
    for dot products and depthwise convolutions, to
    `out[batch, m, n] += lhs[batch, m, k] * rhs[batch, n, k]` between views,
    with any weights on the right. A convolution's `lhs` is im2col, which is
    never stored. Sums narrower than 32 bits are widened.
  }];
  let options = [
    targetOption,
    Option<"accessBits", "access-bits", "int64_t", /*default=*/"0",
           "Store a padded copy of a convolution's input where that alone "
           "lets K be read this many bits at a time; 0 asks the target">];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def RaiseAttentionPass : Pass<"plan-raise-attention", "::mlir::func::FuncOp"> {
  let summary = "Finds attention where a model spells it out";
  let description = [{
    Requires `--plan-form-matmuls`. Rewrites `softmax(f(q k^T)) v` in floats to
    `qdq.attention`, where `f` is elementwise and nothing else reads the scores.
    Keys and values that are repeated for a group of heads are shared instead, and
    a constant mask that hides all but a band becomes `behind` and `ahead`.

    Reassociating: the division moves after the second matmul.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect", "::qdq::QDQDialect",
                           "::qdq::plan::PlanDialect"];
}

def SplitReductionsPass
    : Pass<"plan-split-reductions", "::mlir::func::FuncOp"> {
  let summary = "Computes long reductions with few results in two steps";
  let description = [{
    One kernel writes partial results, and the consumers combine them. A
    reduction with independent accumulators, such as the range of dynamic
    quantization, becomes one reduction for each, whose partial results share a
    tensor and a pass over the input.
  }];
  let options = [targetOption];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def HoistWeightsPass : Pass<"plan-hoist-weights", "::mlir::func::FuncOp"> {
  let summary = "Marks the constants to compute at compile time";
  let description = [{
    Wraps in `plan.weight` the last value of each constant subgraph that is no
    larger than its sources. Transposes, sums and products of scales are thus
    computed once, while broadcasts and the dequantization of weights are left
    to the kernels. A lone scale or zero point that is only a factor is a weight
    too, so that layers which differ in it share a kernel.
  }];
  let dependentDialects = ["::qdq::plan::PlanDialect"];
}

def GroupKernelsPass : Pass<"plan-group-kernels", "::mlir::ModuleOp"> {
  let summary = "Outlines each function's ops into kernels";
  let description = [{
    Requires hoisted weights. Leaves only weights, checks and dispatches in each
    function. An op is inlined into its consumers when recomputing it costs less
    than storing it, widest elements first, so kernels end at quantized tensors.
    Each stored tensor gets the innermost dimension along which it is read.
  }];
  let options = [targetOption];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def AttachChecksPass : Pass<"plan-attach-checks", "::mlir::ModuleOp"> {
  let summary = "Moves each `plan.check` into a kernel that runs anyway";
  let description = [{
    Requires kernels that are not yet shared. A check becomes a `plan.flag` in a
    kernel that reads the same data, or else in the next that runs, and gets a
    `plan.status`. The kernel that computed its condition moves along, and so
    costs no launch, unless it has a matmul or a long reduction.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::tensor::TensorDialect",
                           "::qdq::plan::PlanDialect"];
}

def ShareKernelsPass : Pass<"plan-share-kernels", "::mlir::ModuleOp"> {
  let summary = "Dispatches identical kernels by one name, to compile them once";
}

def PlanMemoryPass : Pass<"plan-memory", "::mlir::func::FuncOp"> {
  let summary = "Gives each dispatch an output or a range of the scratch arena";
  let description = [{
    A range is reused once the last kernel that reads it has finished. Tensors of
    symbolic size follow the others, in slots whose offsets are sums of sizes.
  }];
  let dependentDialects = ["::qdq::plan::PlanDialect"];
}

def ShortenQuantizePass : Pass<"plan-shorten-quantize"> {
  let summary = "Quantizes to the same codes in about half the instructions";
  let description = [{
    Works on the scalars and vectors of emitted kernels, after CSE. Adding
    1.5 * 2^23 replaces rounding and conversion. A multiplication by the
    reciprocal and two fused multiply-adds give the correctly rounded quotient,
    where the scale is a constant or divides at least four elements.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // QDQ_DIALECT_PLAN_PASSES_TD
