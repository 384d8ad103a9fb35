//===- Irregular.td - Sorts, scans and scatters ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_IRREGULAR_IRREGULAR_TD
#define QDQ_DIALECT_IRREGULAR_IRREGULAR_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Irregular_Dialect : Dialect {
  let name = "irregular";
  let cppNamespace = "::qdq::irregular";
  let summary = "The tensor ops that linalg can only express in quadratic time";
  let description = [{
    Each tensor op has one fixed rank, to which reshapes bring any tensor. Its `outs`
    operand has the result's type, and only a scatter reads its elements.

    `--convert-qdq-to-linalg` lowers the ops to `scf` loops. The back ends have
    schedules for them.
  }];
}

def Irregular_Combiner : I32EnumAttr<"Combiner", "how two elements combine", [
    I32EnumAttrCase<"Replace", 0, "replace">,
    I32EnumAttrCase<"Add", 1, "add">,
    I32EnumAttrCase<"Multiply", 2, "mul">,
    I32EnumAttrCase<"Maximum", 3, "max">,
    I32EnumAttrCase<"Minimum", 4, "min">,
    I32EnumAttrCase<"UnsignedMaximum", 5, "umax">,
    I32EnumAttrCase<"UnsignedMinimum", 6, "umin">]> {
  let cppNamespace = "::qdq::irregular";
}

class Irregular_Tensor<list<Type> elements, list<int> ranks>
    : RankedTensorOf<elements, [HasAnyRankOfPred<ranks>],
                     !interleave(!foreach(rank, ranks, rank # "D"), "/") #
                         " tensor">;
class Irregular_Numbers<int rank>
    : Irregular_Tensor<[I1, I8, I16, I32, I64, F16, BF16, F32, F64], [rank]>;

class Irregular_Op<string mnemonic, list<Trait> traits = []>
    : Op<Irregular_Dialect, mnemonic, traits # [
          Pure, DestinationStyleOpInterface,
          DeclareOpInterfaceMethods<InferTypeOpInterface>]> {
  let results = (outs AnyRankedTensor:$result);
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
  // For `AllTypesMatch`, ODS would look for `init` at a fixed position.
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::inferReturnTypes(
        ::mlir::MLIRContext *, std::optional<::mlir::Location>,
        ::mlir::ValueRange operands, ::mlir::DictionaryAttr,
        ::mlir::OpaqueProperties, ::mlir::RegionRange,
        ::llvm::SmallVectorImpl<::mlir::Type> &types) {
      if (!operands.empty())
        types.push_back(operands.back().getType());
      return ::mlir::success(!operands.empty());
    }
  }];
  let hasVerifier = 1;
}

def Irregular_TopKOp : Irregular_Op<"top_k"> {
  let summary = "Gives the positions of each row's best elements, in order";
  let description = [{
    Takes `[rows, length]` to `[rows, k]`, so it sorts if `k` is `length`. `max`
    puts the largest first, and `min` the smallest. `umax` and `umin` read
    integers as unsigned. Equal elements keep their order. The two zeros are
    equal, and NaN is larger than any number.

    - `combiner`: it is one of those four, and unsigned only for integers.
    - `sizes`: `k` is at most `length`, which is below 2^31.

    Example:

        %best = irregular.top_k max ins(%logits : tensor<1x151936xf32>)
            outs(%empty : tensor<1x50xi64>)
  }];
  let arguments = (ins Irregular_Combiner:$combiner,
                       Irregular_Numbers<2>:$input,
                       Irregular_Tensor<[I64], [2]>:$init);
  let assemblyFormat = [{
    $combiner attr-dict `ins` `(` $input `:` type($input) `)`
    `outs` `(` $init `:` type($init) `)`
  }];
}

def Irregular_ScanOp : Irregular_Op<"scan", [
    AllElementTypesMatch<["input", "init"]>]> {
  let summary = "Gives running totals along the middle of three dimensions";
  let description = [{
    `result[a, i, b]` combines `input[a, j, b]` for each `j <= i`. If `reversed`,
    that is `j >= i`. If `exclusive`, `j` is never `i`. Floats of 16 bits are
    combined in f32. A CPU combines floats in order, and a GPU as a tree.

    - `combiner`: it is not `replace`, and unsigned only for integers.
    - `sizes`: the result has the shape of `input`.

    Example:

        %phase = irregular.scan add ins(%steps : tensor<1x600x9xf32>)
            outs(%empty : tensor<1x600x9xf32>)
  }];
  let arguments = (ins Irregular_Combiner:$combiner, UnitAttr:$exclusive,
                       UnitAttr:$reversed, Irregular_Numbers<3>:$input,
                       Irregular_Numbers<3>:$init);
  let assemblyFormat = [{
    $combiner (`exclusive` $exclusive^)? (`reversed` $reversed^)? attr-dict
    `ins` `(` $input `:` type($input) `)` `outs` `(` $init `:` type($init) `)`
  }];
}

def Irregular_ScatterOp : Irregular_Op<"scatter", [
    AllElementTypesMatch<["updates", "init"]>]> {
  let summary = "Combines updates into the places that indices name";
  let description = [{
    Starts from `init`. Then, for each `j` in turn, it combines `updates[a, j, b]`
    into `result[a, indices[a, j, b], b]`. Indices of rank 2 hold for every `b`.
    An index that is negative or past the end is skipped. `max` and `min` of
    floats give NaN if either is NaN.

    `order` changes no result, and spares a GPU a sort. Along `order[a, b, :]`
    lie all the `j`, with those of one index together and ascending. For indices
    of rank 2, its `b` is 0.

    - `combiner`: it is unsigned only for integers.
    - `sizes`: the operands agree on the sizes of `a`, `b` and `j`.

    Example:

        %sums = irregular.scatter add
            ins(%nodes, %messages : tensor<1x900xi64>, tensor<1x900x16xf32>)
            outs(%zeros : tensor<1x100x16xf32>)
  }];
  let arguments = (ins Irregular_Combiner:$combiner,
                       Irregular_Tensor<[I64], [2, 3]>:$indices,
                       Irregular_Numbers<3>:$updates,
                       Optional<Irregular_Tensor<[I64], [3]>>:$order,
                       Irregular_Numbers<3>:$init);
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
    /// Whether one index serves all of the last dimension.
    bool movesSlices() { return getIndices().getType().getRank() == 2; }
  }];
  let assemblyFormat = [{
    $combiner attr-dict
    `ins` `(` $indices `,` $updates `:` type($indices) `,` type($updates) `)`
    (`order` `(` $order^ `:` type($order) `)`)?
    `outs` `(` $init `:` type($init) `)`
  }];
}

def Irregular_SuppressOp : Irregular_Op<"suppress", [
    AttrSizedOperandSegments]> {
  let summary = "Keeps the best boxes that overlap no better one too much";
  let description = [{
    `boxes` is `[batch, length, 4]`: two lower coordinates, and then two upper
    ones. `scores` is `[batch, classes, length]`. For each class, the op takes the
    boxes whose scores exceed `min_score`, in the order of `irregular.top_k max`.
    It keeps one unless its intersection over union with a box that it has kept
    exceeds `max_overlap`. The result, `[batch, classes, k]`, has the positions of
    the first `k` that it keeps, and then -1.

    `order` changes no result, and spares a GPU a sort. It has the shape of
    `scores`, and holds the order of all the boxes.

    - `sizes`: the operands agree on those sizes, and `k` is at most `length`,
      which is below 2^31.

    Example:

        %kept = irregular.suppress
            ins(%boxes, %scores : tensor<1x8400x4xf32>, tensor<1x80x8400xf32>)
            max_overlap(%iou : tensor<f32>) min_score(%least : tensor<f32>)
            outs(%empty : tensor<1x80x100xi32>)
  }];
  let arguments = (ins Irregular_Tensor<[F32], [3]>:$boxes,
                       Irregular_Tensor<[F32], [3]>:$scores,
                       Irregular_Tensor<[F32], [0]>:$max_overlap,
                       Optional<Irregular_Tensor<[F32], [0]>>:$min_score,
                       Optional<Irregular_Tensor<[I64], [3]>>:$order,
                       Irregular_Tensor<[I32], [3]>:$init);
  let assemblyFormat = [{
    attr-dict `ins` `(` $boxes `,` $scores `:` type($boxes) `,` type($scores) `)`
    `max_overlap` `(` $max_overlap `:` type($max_overlap) `)`
    (`min_score` `(` $min_score^ `:` type($min_score) `)`)?
    (`order` `(` $order^ `:` type($order) `)`)?
    `outs` `(` $init `:` type($init) `)`
  }];
}

def Irregular_RunNumberOp : Op<Irregular_Dialect, "run_number", [Pure]> {
  let summary = "Gives the number of this run, which random operators start from";
  let description = [{
    The number is below 2^31.

    Example:

        %run = irregular.run_number
  }];
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

#endif // QDQ_DIALECT_IRREGULAR_IRREGULAR_TD
