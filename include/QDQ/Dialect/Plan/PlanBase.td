//===- PlanBase.td - The dialect, its sizes and its schedules -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_PLANBASE_TD
#define QDQ_DIALECT_PLAN_PLANBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::qdq::plan";
  let summary = "Kernels, the buffers between them, and their launches";
  let description = [{
    A plan is a function whose tensors are all in memory, row-major, with 4-
    and 2-bit elements packed. Its ops run in the order in which they stand.

    Before kernels are emitted, a user may put these attributes on linalg and
    tensor ops.

    | Attribute | Says |
    | --- | --- |
    | `plan.schedule` | The schedule of a matmul or of attention |
    | `plan.stored` | The result is written to memory, and not inlined |
    | `plan.quantizes_lhs` | A float matmul may quantize its activations |

    On a function's result, `plan.state = N` says that a session keeps it as
    argument `N` of the next run.
  }];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

def Plan_ExtentAttr : AttrDef<Plan_Dialect, "Extent"> {
  let mnemonic = "extent";
  let summary = "A size that is known only at run time";
  let description = [{
    A sum of products of numbers, symbols, `floordiv(a, b)`, `min(a, b)` and
    `max(a, b)`. A symbol is a name, followed by its least and its greatest value
    unless those are 0 and 2^31 - 1.

    Example:

        #plan.extent<384 * batch * sequence[1, 512] + 16>
  }];
  let parameters = (ins "::qdq::Extent":$value);
  let assemblyFormat = "`<` custom<Extent>($value) `>`";
}

// The attribute owns a vector, since extents have destructors.
def Plan_ExtentsParameter : AttrOrTypeParameter<"::qdq::Extents", "extents",
                                                "::llvm::ArrayRef<::qdq::Extent>">;

def Plan_ShapeAttr : AttrDef<Plan_Dialect, "Shape"> {
  let mnemonic = "shape";
  let summary = "The size of each dimension of a tensor with `?`";
  let description = [{
    Stands as the encoding of the tensor's type.

    Example:

        tensor<?x384xf32, #plan.shape<batch * sequence, 384>>
  }];
  let parameters = (ins Plan_ExtentsParameter:$extents);
  let assemblyFormat = "`<` custom<Extents>($extents) `>`";
}

def Plan_Size : Attr<CPred<"::qdq::plan::isSize($_self)">,
                     "64-bit integer or plan.extent"> {
  let storageType = "::mlir::Attribute";
  let returnType = "::qdq::Extent";
  let convertFromStorage = "::qdq::plan::getExtent($_self)";
  let constBuilderCall = "::qdq::plan::getSizeAttr($_builder.getContext(), $0)";
}

class Plan_SizeFrom<int least> : ConfinedAttr<Plan_Size, [
    AttrConstraint<CPred<"::qdq::plan::getExtent($_self).getMax() >= " # least>,
                   "whose minimum value is " # least>]>;

class Plan_TensorOf<list<Type> elements> : RankedTensorOf<
    elements, [CPred<"::qdq::plan::hasExtents($_self)">],
    "statically or symbolically shaped tensor">;
def Plan_Tensor : Plan_TensorOf<[AnyType]>;

//===----------------------------------------------------------------------===//
// Schedules
//===----------------------------------------------------------------------===//

class Plan_Schedule<string name, string keyword> : AttrDef<Plan_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Plan_PointwiseAttr : Plan_Schedule<"Pointwise", "pointwise"> {
  let summary = "Each thread computes `width` consecutive results";
  let description = [{
    Reductions, such as a pooling window, become a loop inside the thread.
    A workgroup has `threads` threads. A thread may take `repeats` such vectors,
    `stride` results apart, and then reads only once what they have in common.
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$threads,
                        DefaultValuedParameter<"int64_t", "1">:$repeats,
                        DefaultValuedParameter<"int64_t", "0">:$stride);
}

def Plan_RowsAttr : Plan_Schedule<"Rows", "rows"> {
  let summary = "`threads` threads reduce a row together, then write it";
  let description = [{
    A thread takes up to `width` consecutive elements at a time, and a workgroup
    takes `rows` rows. With one reduction, a row's threads may take `repeats`
    rows side by side, and then read only once what those have in common.
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$threads, "int64_t":$rows,
                        DefaultValuedParameter<"int64_t", "1">:$repeats);
}

def Plan_TiledAttr : Plan_Schedule<"Tiled", "tiled"> {
  let summary = "A workgroup computes one tile of a matmul on the matrix unit";
  let description = [{
    `tile` is the [M, N, K] that a workgroup covers in one trip of its main
    loop, and `waves` is how many waves share each of the three. A lane reads
    `depth` consecutive elements of K at a time.

    An operand that several waves need goes through LDS; the others go straight
    to registers. The skinny schedule, for few rows, is the case in which the
    waves share only K.

    `given` says that the user chose the schedule. The matmul then joins no chain,
    and keeps its schedule even if that spills.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$tile,
                        ArrayRefParameter<"int64_t">:$waves, "int64_t":$depth,
                        DefaultValuedParameter<"bool", "false">:$given);
  let assemblyFormat = [{
    `<` `tile` `=` `[` $tile `]` `,` `waves` `=` `[` $waves `]` `,`
    `depth` `=` $depth (`,` `given` `=` $given^)? `>`
  }];
}

def Plan_StreamedAttr : Plan_Schedule<"Streamed", "streamed"> {
  let summary = "A workgroup prepares a matmul's activations as the weights arrive";
  let description = [{
    `tile` is the [M, N, K] that a workgroup covers in one trip of its main
    loop, and `waves` is how many waves share N and K. A lane reads `depth`
    consecutive weights at a time, straight into registers.

    The left operand goes through LDS, and the workgroup computes it on the way.
    So it may be a norm, with reductions along its rows, and it may be quantized
    there to int8. With `dots`, each lane sums products of its own on the vector
    unit, and no row is padding. Otherwise the matrix unit multiplies.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$tile,
                        ArrayRefParameter<"int64_t">:$waves, "int64_t":$depth,
                        DefaultValuedParameter<"bool", "false">:$dots);
  let assemblyFormat = [{
    `<` `tile` `=` `[` $tile `]` `,` `waves` `=` `[` $waves `]` `,`
    `depth` `=` $depth (`,` `dots` `=` $dots^)? `>`
  }];
}

def Plan_ChainedAttr : Plan_Schedule<"Chained", "chained"> {
  let summary = "A workgroup takes `rows` rows through several stages";
  let description = [{
    The result of each `plan.stage` is held in LDS. Each matmul has a
    `plan.tiled` schedule of its own, with `threads` threads.

    If `columns` is given, LDS holds only so many columns of the long rows between
    the matmuls. The workgroup then goes along those rows once for each of their
    reductions and once for the last matmul, and computes them anew each time.
    Otherwise their length needs a bound, which a variant's limit may give.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$threads,
                        DefaultValuedParameter<"int64_t", "0">:$columns);
}

def Plan_OnlineAttr : Plan_Schedule<"Online", "online"> {
  let summary = "Attention goes along its keys once, with an online softmax";
  let description = [{
    The rows of a key head are its queries, each with all the heads of its group.
    A workgroup, or a CPU's work item, takes `tile` = [rows, keys, columns]: so many
    rows and columns of the result, and so many keys in each trip of its main loop.
    It visits only the keys that one of its rows can see. `waves` is how many waves
    share each of the three, and is all ones on a CPU.

    `splits` workgroups share the visible keys of a tile. If it is more than 1, they
    write to the kernel's workspace, and a second launch combines their results.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$tile,
                        ArrayRefParameter<"int64_t">:$waves,
                        "::qdq::Extent":$splits);
  let assemblyFormat = [{
    `<` `tile` `=` `[` $tile `]` `,` `waves` `=` `[` $waves `]` `,`
    `splits` `=` custom<Extent>($splits) `>`
  }];
}

def Plan_VectorizedAttr : Plan_Schedule<"Vectorized", "vectorized"> {
  let summary = "A CPU core computes up to `width` elements at a time";
  let description = [{
    The vectors lie along the reduced rows, if the kernel has such, and otherwise
    along the dimension that is contiguous in memory.
  }];
  let parameters = (ins "int64_t":$width);
}

def Plan_BlockedAttr : Plan_Schedule<"Blocked", "blocked"> {
  let summary = "A CPU core computes a matmul one register tile at a time";
  let description = [{
    `tile` is the [M, N] of the sums that stay in registers. A work item is
    `rows` rows by one tile's columns, and takes `depth` elements of K at a time
    through all its tiles, so that they find the right operand in cache. A depth of
    0 stands for all of a symbolic K.

    An `algorithm` saves multiplications of integers, and gives the same sums.
    [The CPU's page](CPU.md#kernels) lists them.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$tile, "int64_t":$rows,
                        "int64_t":$depth,
                        OptionalParameter<"::mlir::StringAttr">:$algorithm);
  let assemblyFormat = [{
    `<` `tile` `=` `[` $tile `]` `,` `rows` `=` $rows `,` `depth` `=` $depth
    (`,` `algorithm` `=` $algorithm^)? `>`
  }];
}

def Plan_VariantsAttr : Plan_Schedule<"Variants", "variants"> {
  let summary = "A size chooses one of several GPU schedules at run time";
  let description = [{
    A run takes the first schedule whose limit `size` does not exceed. The last
    schedule has no limit. Each is compiled to a function of its own, and all read
    the same weights. In a chain, each matmul has variants with the kernel's limits.

    Example:

        #plan.variants<size = batch * sequence, limits = [16], schedules = [
            #plan.tiled<tile = [16, 16, 256], waves = [1, 1, 4], depth = 16>,
            #plan.tiled<tile = [128, 128, 64], waves = [2, 2, 1], depth = 16>]>
  }];
  let parameters = (ins "::qdq::Extent":$size,
                        ArrayRefParameter<"int64_t">:$limits,
                        ArrayRefParameter<"::mlir::Attribute">:$schedules);
  let assemblyFormat = [{
    `<` `size` `=` custom<Extent>($size) `,` `limits` `=` `[` $limits `]` `,`
    `schedules` `=` `[` $schedules `]` `>`
  }];
}

def Plan_AnySchedule
    : AnyAttrOf<[Plan_PointwiseAttr, Plan_RowsAttr, Plan_TiledAttr,
                 Plan_StreamedAttr, Plan_ChainedAttr, Plan_OnlineAttr,
                 Plan_VectorizedAttr, Plan_BlockedAttr, Plan_VariantsAttr]>;

#endif // QDQ_DIALECT_PLAN_PLANBASE_TD
