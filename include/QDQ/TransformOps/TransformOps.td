//===- TransformOps.td - QDQ's ops of the transform dialect ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMOPS_TRANSFORMOPS_TD
#define QDQ_TRANSFORMOPS_TRANSFORMOPS_TD

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class QDQ_TransformOp<string mnemonic, list<Trait> traits>
    : Op<Transform_Dialect, mnemonic, traits> {
  let cppNamespace = "::qdq::transform_ops";
}

class QDQ_PatternsOp<string name, string what>
    : QDQ_TransformOp<"apply_patterns.qdq." # name,
                      [DeclareOpInterfaceMethods<PatternDescriptorOpInterface>]> {
  let summary = what;
  let assemblyFormat = "attr-dict";
}

def NormalizeOp : QDQ_PatternsOp<"normalize",
    "The patterns of `--qdq-normalize`, whose normal form the next four expect">;
def FuseContractionsOp : QDQ_PatternsOp<"fuse_contractions",
    "The patterns of `--qdq-fuse-contractions`">;
def SinkDequantizeOp : QDQ_PatternsOp<"sink_dequantize",
    "The first half of `--qdq-propagate`">;
def HoistQuantizeOp : QDQ_PatternsOp<"hoist_quantize",
    "The second half of `--qdq-propagate`, to apply apart from the first">;
def FuseElementwiseOp : QDQ_PatternsOp<"fuse_elementwise",
    "The patterns of `--qdq-fuse-elementwise`">;
def AddDestinationsOp : QDQ_PatternsOp<"add_destinations",
    "Turns `qdq.quantize` into `qdq.quantize_into` a `tensor.empty`, and so on">;
def DropDestinationsOp : QDQ_PatternsOp<"drop_destinations",
    "Turns `qdq.quantize_into` into `qdq.quantize`, and so on">;
def ToLinalgOp : QDQ_PatternsOp<"to_linalg",
    "The patterns of `--convert-qdq-to-linalg`, which leave narrow floats">;
def ExpandNarrowFloatsOp : QDQ_PatternsOp<"expand_narrow_floats",
    "The patterns of `--qdq-expand-narrow-floats`">;

def FuseConsumerOp : QDQ_TransformOp<"qdq.fuse_consumer", [
    DeclareOpInterfaceMethods<TransformOpInterface>,
    FunctionalStyleTransformOpTrait, MemoryEffectsOpInterface,
    ReportTrackingListenerFailuresOpTrait]> {
  let summary = "Moves an op into the tiled loop whose result it reads";
  let description = [{
    Each handle has one op, and is consumed. `loop` is an `scf.forall`, or the
    outermost of a perfect nest of `scf.for`. Each trip must write a part of the
    result of its own, so no loop may be over a reduction. The consumer may be any
    op that can be tiled. A qdq op that has no destination first gets one.

    The results are the consumer's tile and the new loop. It is a silenceable
    failure if no tile of the consumer reads just what a trip writes.

    Example:

    ```mlir
    %tile, %fused = transform.qdq.fuse_consumer %quantize into %forall
        : (!transform.any_op, !transform.any_op)
        -> (!transform.any_op, !transform.any_op)
    ```
  }];
  let arguments = (ins TransformHandleTypeInterface:$consumer,
                       TransformHandleTypeInterface:$loop);
  let results = (outs TransformHandleTypeInterface:$tiled,
                      TransformHandleTypeInterface:$new_loop);
  let assemblyFormat = [{
    $consumer `into` $loop attr-dict `:` functional-type(operands, results)
  }];
}

def SetScheduleOp : QDQ_TransformOp<"qdq.set_schedule", [
    DeclareOpInterfaceMethods<TransformOpInterface>,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Chooses the schedule of contractions, or of a plan's kernels";
  let description = [{
    The schedule is an attribute of the `plan` dialect, or a parameter that holds
    one for all the ops or one for each.

    In a graph, it goes on a `qdq.contract` or a linalg contraction or
    convolution, and the weights are then packed to suit it. In a plan, it goes
    on a `plan.kernel`. Any other op is a silenceable failure. Whether the target
    can run the schedule is checked when it is compiled.

    Example:

    ```mlir
    transform.qdq.set_schedule
        #plan.tiled<tile = [64, 64, 64], waves = [2, 2, 1], depth = 16>
        on %matmul : !transform.any_op
    transform.qdq.set_schedule param %choice on %kernel
        : !transform.any_op, !transform.any_param
    ```
  }];
  let arguments = (ins TransformHandleTypeInterface:$target,
                       OptionalAttr<AnyAttr>:$schedule,
                       Optional<TransformParamTypeInterface>:$parameter);
  let assemblyFormat = [{
    (`param` $parameter^)? ($schedule^)? `on` $target attr-dict
    `:` type($target) (`,` type($parameter)^)?
  }];
  let hasVerifier = 1;
}

#endif // QDQ_TRANSFORMOPS_TRANSFORMOPS_TD
