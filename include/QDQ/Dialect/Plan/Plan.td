//===- Plan.td - Kernels, buffers and launches ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_PLAN_TD
#define QDQ_DIALECT_PLAN_PLAN_TD

include "QDQ/Dialect/Plan/PlanBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

class Plan_Op<string mnemonic, list<Trait> traits = []>
    : Op<Plan_Dialect, mnemonic, traits>;

def Plan_SizeOp : Plan_Op<"size", [Pure]> {
  let summary = "Gives a symbolic size as a value";
  let description = [{
    Example:

        %rows = plan.size batch * sequence
  }];
  let arguments = (ins Plan_Size:$value);
  let results = (outs Index:$result);
  let assemblyFormat = "custom<Size>($value) attr-dict";
}

def Plan_RequireOp : Plan_Op<"require", [MemoryEffects<[MemWrite]>]> {
  let summary = "Refuses a run, before it starts, in which a size is negative";
  let description = [{
    Example:

        plan.require past - window, "the window is longer than the cache"
  }];
  let arguments = (ins Plan_Size:$slack, StrAttr:$message);
  let assemblyFormat = "custom<Size>($slack) `,` $message attr-dict";
}

def Plan_ReadOp : Plan_Op<"read", [MemoryEffects<[MemWrite]>]> {
  let summary = "Waits for a tensor, and sets a symbol to its one element";
  let description = [{
    Only the ops after it may depend on the symbol, apart from `plan.require`. A
    value outside the symbol's bounds fails the run.

    Example:

        plan.read %longest as live : tensor<i64>
  }];
  let arguments = (ins StaticShapeTensorOf<[I32, I64]>:$source,
                       Plan_Size:$symbol);
  let assemblyFormat =
      "$source `as` custom<Size>($symbol) attr-dict `:` type($source)";
  let hasVerifier = 1;
}

// Gives its operand unchanged, and says where that is kept.
class Plan_PlacementOp<string mnemonic, list<Trait> traits = []>
    : Plan_Op<mnemonic, traits # [Pure, AllTypesMatch<["source", "result"]>]> {
  let arguments = (ins Plan_Tensor:$source);
  let results = (outs Plan_Tensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
}

def Plan_MaterializeOp : Plan_PlacementOp<"materialize"> {
  let summary = "Gives a copy of a tensor that is written to memory";
  let description = [{
    The result is the root of a kernel, so its readers load it and never inline
    what computes it.

    Example:

        %stored = plan.materialize %padded : tensor<1x8x9x4xi8>
  }];
}

def Plan_StageOp : Plan_PlacementOp<"stage", [HasParent<"KernelOp">]> {
  let summary = "Gives a copy of a tensor that a workgroup holds in LDS";
  let description = [{
    Ends a stage of a kernel with the `plan.chained` schedule.

    Example:

        %held = plan.stage %scores : tensor<12x128x128xf32>
  }];
}

def Plan_DequantizeOp : Plan_Op<"dequantize", [
    Pure, SameOperandsAndResultShape,
    AllTypesMatch<["zero_points", "scales", "result"]>]> {
  let summary = "Dequantizes weights whose parameters are the same in blocks";
  let description = [{
    Computes `(codes - zero_points) * scales` for each element, from unsigned
    codes. The zero points and the scales must each be the same throughout every
    run of `block_size` elements along the last dimension, so a matmul may scale
    a block's sum in place of each weight.

    Example:

        %w = plan.dequantize %codes, %zero_points, %scales block_size 32
            : tensor<1x64x128xi4> -> tensor<1x64x128xf32>
  }];
  let arguments = (ins StaticShapeTensorOf<[AnySignlessInteger]>:$codes,
                       StaticShapeTensorOf<[F32]>:$zero_points,
                       StaticShapeTensorOf<[F32]>:$scales,
                       ConfinedAttr<I64Attr, [IntPositive]>:$block_size);
  let results = (outs StaticShapeTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $codes `,` $zero_points `,` $scales `block_size` $block_size attr-dict
    `:` type($codes) `->` type($result)
  }];
}

//===----------------------------------------------------------------------===//
// Updates in place
//===----------------------------------------------------------------------===//

def Plan_ScatterOp : Plan_Op<"scatter", [
    Pure, AllTypesMatch<["destination", "result"]>,
    AllElementTypesMatch<["rows", "result"]>, AllRanksMatch<["rows", "result"]>]> {
  let summary = "Writes rows into the memory of another tensor";
  let description = [{
    As `qdq.update_cache`, where dimension `batch_axis` chooses among `starts`.
    With no `starts`, the rows are the last ones.

    The op ends the kernel that computes `rows`, which stay that kernel's root.
    So the work follows the rows, however large the destination is.

    Example:

        %present = plan.scatter %keys into %past at %starts : tensor<2xi64>
            axis 2 : tensor<2x8x1x64xf16> -> tensor<2x8x512x64xf16>
  }];
  let arguments = (ins Plan_Tensor:$rows, Plan_Tensor:$destination,
                       Optional<Plan_TensorOf<[I64]>>:$starts, I64Attr:$axis,
                       DefaultValuedAttr<I64Attr, "0">:$batch_axis,
                       UnitAttr:$wraps);
  let results = (outs Plan_Tensor:$result);
  let assemblyFormat = [{
    $rows `into` $destination (`at` $starts^ `:` type($starts))? `axis` $axis
    (`wraps` $wraps^)? attr-dict `:` type($rows) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Plan_ReuseOp : Plan_Op<"reuse", [
    Pure, OptionalTypesMatchWith<"the copy has the result's type", "result",
                                 "copy", "$_self">,
    AllElementTypesMatch<["argument", "result"]>,
    AllRanksMatch<["argument", "result"]>]> {
  let summary = "Gives an argument's memory, to become one of the results";
  let description = [{
    With no `copy`, the result is the argument itself, and zeros where it is
    longer along dimension 0. `outer_axis` says that the model's own tensors have
    that dimension at another place: `[length, batch, head, depth]` with an
    `outer_axis` of 2 stands for `[batch, head, length, depth]`.

    With a `copy`, the result is that, unless the caller has given the argument
    and the function's result one buffer. The copy is then never computed.

    Example:

        %cache = plan.reuse %past else %copy
            : tensor<2x8x512x64xf16> -> tensor<2x8x512x64xf16>
  }];
  let arguments = (ins Plan_Tensor:$argument, Optional<Plan_Tensor>:$copy,
                       DefaultValuedAttr<I64Attr, "0">:$outer_axis);
  let results = (outs Plan_Tensor:$result);
  let assemblyFormat = [{
    $argument (`else` $copy^)? attr-dict `:` type($argument) `->` type($result)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

def Plan_KernelOp : Plan_Op<"kernel", [
    FunctionOpInterface, IsolatedFromAbove]> {
  let summary = "Tensor ops that run as one launch";
  let description = [{
    Only the arguments and the results are in memory. The first result is the
    kernel's root, or a `plan.scatter` of it. `plan.return` lists the
    others. A back end chooses the `schedule` unless it is given.

    Example:

        plan.kernel @pointwise_0(%x: tensor<64xf32>) -> tensor<64xi8>
            attributes {schedule = #plan.pointwise<width = 4, threads = 64>} {
          ...
          plan.return %q : tensor<64xi8>
        }
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<Plan_AnySchedule>:$schedule,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "::llvm::StringRef":$name,
                                 "::mlir::FunctionType":$type)>];
  let extraClassDeclaration = [{
    ::mlir::Region *getCallableRegion() { return &getRegion(); }
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() {
      return getFunctionType().getInputs();
    }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() {
      return getFunctionType().getResults();
    }
    /// The value whose elements the kernel computes and writes.
    ::mlir::Value getRoot();
    /// The op that puts the root into a larger tensor, if there is one.
    ScatterOp getScatter();
    /// The op that gives the second result, if there is one.
    PartialsOp getPartials();
  }];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Plan_PartialsOp : Plan_Op<"partials", [
    Pure, SameOperandsAndResultElementType, HasParent<"KernelOp">]> {
  let summary = "Gives each workgroup's share of some reductions of the root";
  let description = [{
    Each operand reduces all of the kernel's root to one element, starting from
    its combiner's neutral element. Row `w` of the result holds those reductions
    of the elements that workgroup `w` writes, so a reader finishes them by
    reducing each column.

    Example:

        %ranges = plan.partials %min, %max
            : (tensor<f32>, tensor<f32>) -> tensor<96x2xf32>
  }];
  let arguments = (ins Variadic<0DTensorOf<[AnyType]>>:$reductions);
  let results = (outs AllOfType<[Plan_Tensor, 2DTensorOf<[AnyType]>],
                                "matrix of static or symbolic shape",
                                "::mlir::RankedTensorType">:$result);
  let assemblyFormat = [{
    $reductions attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Plan_StatusWord
    : AllOfType<[0DTensorOf<[I32]>], "tensor<i32>", "::mlir::RankedTensorType">,
      BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI32Type())">;

def Plan_ReturnOp : Plan_Op<"return", [
    Pure, Terminator, ReturnLike, AttrSizedOperandSegments,
    HasParent<"KernelOp">]> {
  let summary = "Gives a kernel's results";
  let description = [{
    | Operand | Comes from | Is |
    | --- | --- | --- |
    | `value` | Any op | The root |
    | `partials` | `plan.partials` | Each workgroup's share of reductions of the root |
    | `workspace` | `tensor.empty` | Memory in which one launch of the kernel leaves results for the next |
    | `updates` | `plan.scatter` | Caches that attention writes before it reads them |
    | `flags` | `plan.flag` | Words for the checks |
  }];
  let arguments = (ins Plan_Tensor:$value,
                       Optional<Plan_Tensor>:$partials,
                       Optional<Plan_Tensor>:$workspace,
                       Variadic<Plan_Tensor>:$updates,
                       Variadic<Plan_StatusWord>:$flags);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$value, "::mlir::Value":$partials), [{
      build($_builder, $_state, value, partials, ::mlir::Value(),
            ::mlir::ValueRange(), ::mlir::ValueRange());
    }]>];
  let assemblyFormat = [{
    $value (`,` $partials^)?
    (`workspace` `(` $workspace^ `:` type($workspace) `)`)?
    (`updates` `(` $updates^ `:` type($updates) `)`)?
    (`flags` `(` $flags^ `)`)? attr-dict
    `:` type($value) (`,` type($partials)^)?
  }];
}

// Not pure: once memory is planned, destinations overlap and the order matters.
class Plan_CallOp<string mnemonic> : Plan_Op<mnemonic, [
    AttrSizedOperandSegments, DeclareOpInterfaceMethods<SymbolUserOpInterface>,
    RangedTypesMatchWith<"each result has the type of its destination",
                         "results", "destinations", "$_self">]> {
  let results = (outs Variadic<Plan_Tensor>:$results);
}

def Plan_DispatchOp : Plan_CallOp<"dispatch"> {
  let summary = "Runs a `plan.kernel`";
  let description = [{
    Each result is written to its destination, which is a `tensor.empty` until
    memory is planned, or else the tensor that the kernel scatters into. The
    location names the nodes that the kernel computes.

    `guard` is 1 or 0. Where it is 0, nothing runs and each result is its
    destination. So two dispatches, of which the second writes into the result of
    the first, can serve different sizes.

    Example:

        %q = plan.dispatch @pointwise_0(%x) into %buffer
            : (tensor<64xf32>) -> tensor<64xi8>
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<Plan_Tensor>:$destinations,
                       Variadic<Plan_Tensor>:$inputs,
                       DefaultValuedAttr<Plan_Size, "1">:$guard);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` `into` $destinations attr-dict
    `:` functional-type($inputs, $results)
  }];
}

def Plan_LaunchOp : Plan_CallOp<"launch"> {
  let summary = "Runs a compiled kernel on a grid of workgroups";
  let description = [{
    `container` is a `gpu.module` or a `gpu.binary`. Its function `kernel` takes
    a pointer to each input and then one to each destination, and then each of
    `sizes` as an integer of `size_bits` bits. If `grid` turns
    out to be 0, nothing runs. A GPU counts the threads along each axis in 32 bits,
    so a larger launch has `grid_y` rows of `grid` workgroups. `multiply_adds` is
    the matrix unit's work without padding, for profiles to compare against.

    With a `table`, the last argument points to those sizes, as integers of the
    same width. With `open_grid`, workgroups past `grid` do nothing. Both let a
    launch that was recorded for one token serve the next.

    On a CPU, `container` is a module or a global that holds a shared library,
    `grid` counts work items, and each thread needs `workspace` bytes of its own.

    Example:

        %q = plan.launch @kernels "pointwise_0" grid 1 block 64 (%x) into %buffer
            : (tensor<64xf32>) -> tensor<64xi8>
  }];
  let arguments = (ins FlatSymbolRefAttr:$container, StrAttr:$kernel,
                       Plan_SizeFrom<1>:$grid,
                       ConfinedAttr<I64Attr, [IntPositive]>:$block,
                       Variadic<Plan_Tensor>:$destinations,
                       Variadic<Plan_Tensor>:$inputs,
                       DefaultValuedAttr<Plan_Size, "0">:$multiply_adds,
                       DefaultValuedAttr<Plan_Size, "0">:$workspace,
                       OptionalAttr<TypedArrayAttrBase<Plan_Size, "sizes">>:$sizes,
                       DefaultValuedAttr<I64Attr, "64">:$size_bits,
                       OptionalAttr<Plan_Size>:$grid_y,
                       OptionalAttr<TypedArrayAttrBase<Plan_Size, "sizes">>:$table,
                       UnitAttr:$open_grid);
  let assemblyFormat = [{
    $container $kernel `grid` custom<Size>($grid)
    `block` $block ` ` `(` $inputs `)`
    `into` $destinations attr-dict `:` functional-type($inputs, $results)
  }];
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

def Plan_WeightOp : Plan_Op<"weight", [
    Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "Holds a tensor that is computed at compile time";
  let description = [{
    `value` depends on constants alone. It is evaluated when the bundle is
    written, so no transposed or packed copy of a weight is ever held in the IR.
    A `packed` weight is already in the order in which its kernel reads it.
  }];
  let arguments = (ins AnyStaticShapeTensor:$value, UnitAttr:$packed);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat =
      "(`packed` $packed^)? $value attr-dict `:` type($result)";
}

def Plan_ScratchOp : Plan_Op<"scratch", [Pure]> {
  let summary = "Names the bytes from `offset` on in the scratch arena";
  let arguments = (ins Plan_SizeFrom<0>:$offset);
  let results = (outs Plan_Tensor:$result);
  let assemblyFormat = "`at` custom<Size>($offset) attr-dict `:` type($result)";
}

def Plan_OutputOp : Plan_Op<"output", [Pure]> {
  let summary = "Names the caller's buffer for the function's result `index`";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$index);
  let results = (outs Plan_Tensor:$result);
  let assemblyFormat = "$index attr-dict `:` type($result)";
}

//===----------------------------------------------------------------------===//
// Run-time checks
//===----------------------------------------------------------------------===//

def Plan_Condition : Plan_TensorOf<[I1]>;

def Plan_CheckOp : Plan_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Makes the run fail unless every element is true";
  let description = [{
    The error is `message`, after the node that the location names. The run goes
    on to its end, so no kernel may rely on a check to stay in bounds.
    `--plan-attach-checks` moves each check into a kernel.

    Example:

        plan.check %isNonzero, "integer division by zero" : tensor<64xi1>
  }];
  let arguments = (ins Plan_Condition:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def Plan_FlagOp : Plan_Op<"flag", [Pure, HasParent<"KernelOp">]> {
  let summary = "Gives a word that is set if any element is false";
  let description = [{
    The kernel returns the word, whose destination is a `plan.status`. After the
    root, its threads share the elements of `condition`, and each that finds a
    false one stores 1. Otherwise the word is not written.

    Example:

        %word = plan.flag %isNonzero : tensor<64xi1>
        plan.return %quotient flags(%word) : tensor<64xi32>
  }];
  let arguments = (ins Plan_Condition:$condition);
  let results = (outs Plan_StatusWord:$result);
  let assemblyFormat = "$condition attr-dict `:` type($condition)";
}

def Plan_StatusOp : Plan_Op<"status", [Pure]> {
  let summary = "Names word `index` of the session's status area";
  let description = [{
    The words are zero when a run starts. If this is the first that is set when
    it ends, the run fails with `message`, after the node that the location
    names.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$index,
                       StrAttr:$message);
  let results = (outs Plan_StatusWord:$result);
  let assemblyFormat = "$index `,` $message attr-dict";
}

#endif // QDQ_DIALECT_PLAN_PLAN_TD
