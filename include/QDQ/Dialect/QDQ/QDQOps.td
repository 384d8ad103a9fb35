//===- QDQOps.td - The ops of the qdq dialect -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_QDQOPS_TD
#define QDQ_DIALECT_QDQ_QDQOPS_TD

include "QDQ/Dialect/QDQ/QDQBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class QDQ_Op<string mnemonic, list<Trait> traits = []>
    : Op<QDQ_Dialect, mnemonic, !listconcat([Pure], traits)>;

class QDQ_QuantizationOp<string mnemonic>
    : QDQ_Op<mnemonic, [QDQ_QuantizationOpInterface]> {
  let hasVerifier = 1;
  let hasCanonicalizer = 1;
  let extraClassDeclaration = [{
    Parameters getParameters();
    ::mlir::Type getStorageType();
    ::mlir::FloatType getRealType();
  }];
}

def QDQ_QuantizeOp : QDQ_QuantizationOp<"quantize"> {
  let summary = "Maps real values to the nearest stored codes";
  let description = [{
    Computes `saturate(round(input / scale) + zero_point)`, where `round` takes
    ties to even. The quotient is rounded to the element type of `input` if
    `scale` has that type too, and to f32 otherwise. An absent zero point is
    zero. NaN gives the lowest integer code.

    For float storage it computes `input / scale + zero_point`, the sum in f32,
    and rounds that to the nearest code, ties to even. Values beyond the largest
    finite code saturate. With `saturate false` they become infinity instead, or
    NaN where the type has no infinity. f4E2M1FN has neither, and maps NaN to 6.
    A zero point of zero leaves the sign of a zero quotient alone.

    The parameters have one of three granularities:

    | Granularity | Attributes | Shape of `scale` | Element `i` uses |
    | --- | --- | --- | --- |
    | per-tensor | none | rank 0 | `scale[]` |
    | per-axis | `axis` | rank 1 | `scale[i[axis]]` |
    | blocked | `axis`, `block_size` | rank of `input` | `scale[i]`, with `i[axis]` divided by `block_size` |

    - `result-shape`: the result has the shape of `input`.
    - `float-signedness`: float storage is `signed`.
    - `axis-range`: `axis`, if present, names a dimension of `input`.
    - `block-axis`: `block_size` comes with an `axis`.
    - `block-size`: `block_size`, if present, is positive.
    - `scale-rank`: `scale` has the rank in the table.
    - `axis-size`: a per-axis `scale` has one element for each index of `axis`.
    - `block-count`: along `axis`, a blocked `scale` has one element for each
      block. The last block may be short.
    - `block-shape`: along other dimensions it has the size of `input`.
    - `zero-point-type`: `zero_point` has the storage type.
    - `zero-point-shape`: `zero_point` has the shape of `scale`.
    - `saturate-type`: only 8-bit float storage may have `saturate false`.

    Example:

    ```mlir
    %q = qdq.quantize unsigned %x scale %s zero_point %z axis 1 block_size 32
        : (tensor<8x64xf32>, tensor<8x2xf32>, tensor<8x2xi4>) -> tensor<8x64xi4>
    ```
  }];
  let arguments = (ins QDQ_Signedness:$signedness,
                       QDQ_RealTensor:$input,
                       QDQ_ScaleTensor:$scale,
                       Optional<AnyRankedTensor>:$zero_point,
                       OptionalAttr<I64Attr>:$axis,
                       OptionalAttr<I64Attr>:$block_size,
                       DefaultValuedOptionalAttr<BoolAttr, "true">:$saturate);
  let results = (outs QDQ_StorageTensor:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$storageType, "::mlir::Value":$input,
                   "const Parameters &":$parameters,
                   CArg<"bool", "true">:$saturate)>
  ];
  let assemblyFormat = [{
    $signedness $input `scale` $scale (`zero_point` $zero_point^)?
    (`axis` $axis^)? (`block_size` $block_size^)? (`saturate` $saturate^)?
    attr-dict `:` functional-type(operands, results)
  }];
}

def QDQ_DequantizeOp : QDQ_QuantizationOp<"dequantize"> {
  let summary = "Maps stored codes to the real values they stand for";
  let description = [{
    Computes `(input - zero_point) * scale` in f32 and rounds it to the result's
    element type. The subtraction does not wrap. An absent zero point is zero.

    The granularities and the rules are those of `qdq.quantize`, and:

    - `i32-storage`: i32 storage is `signed` and has no zero point.

    Example:

    ```mlir
    %y = qdq.dequantize unsigned %q scale %s axis 0
        : (tensor<8x64xi4>, tensor<8xf32>) -> tensor<8x64xf32>
    ```
  }];
  let arguments = (ins QDQ_Signedness:$signedness,
                       RankedTensorOf<[QDQ_Storage, I32]>:$input,
                       QDQ_ScaleTensor:$scale,
                       Optional<AnyRankedTensor>:$zero_point,
                       OptionalAttr<I64Attr>:$axis,
                       OptionalAttr<I64Attr>:$block_size);
  let results = (outs QDQ_RealTensor:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$realType, "::mlir::Value":$input,
                   "const Parameters &":$parameters)>
  ];
  let assemblyFormat = [{
    $signedness $input `scale` $scale (`zero_point` $zero_point^)?
    (`axis` $axis^)? (`block_size` $block_size^)?
    attr-dict `:` functional-type(operands, results)
  }];
}

def QDQ_ChooseParametersOp : QDQ_Op<"choose_parameters"> {
  let summary = "Chooses the per-tensor parameters that cover a tensor";
  let description = [{
    The parameters of ONNX's DynamicQuantizeLinear. With `lo` and `hi` the least
    and greatest of zero and the elements of `input` that are not NaN, and
    `qmin` and `qmax` the extreme codes of the zero point's type, it computes in
    f32:

    ```
    scale      = hi == lo ? 1 : (hi - lo) / (qmax - qmin)
    zero_point = saturate(round(qmin - lo / scale))
    ```

    Example:

    ```mlir
    %s, %z = qdq.choose_parameters unsigned %x
        : (tensor<8x64xf32>) -> (tensor<f32>, tensor<i8>)
    ```
  }];
  let arguments = (ins QDQ_Signedness:$signedness, QDQ_RealTensor:$input);
  let results = (outs 0DTensorOf<[F32]>:$scale,
                      0DTensorOf<[I<2>, I<4>, I8, I16]>:$zero_point);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$storageType, "::mlir::Value":$input,
                   "Signedness":$signedness)>
  ];
  let assemblyFormat = [{
    $signedness $input attr-dict `:` functional-type(operands, results)
  }];
  let hasCanonicalizer = 1;
}

def QDQ_PackOp : QDQ_Op<"pack"> {
  let summary = "Packs 4- or 2-bit elements into bytes";
  let description = [{
    Flattens `input` in row-major order and fills each byte from its low bits
    up, so a row may start in the middle of a byte. Spare bits are zero.

    - `byte-count`: there are as many bytes as the elements need, and no more.

    Example:

    ```mlir
    %bytes = qdq.pack %q : tensor<3x5xi4> -> tensor<8xi8>
    ```
  }];
  let arguments = (ins QDQ_SubByteTensor:$input);
  let results = (outs QDQ_ByteTensor:$result);
  let builders = [OpBuilder<(ins "::mlir::Value":$input)>];
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
  let hasCanonicalizer = 1;
  let hasFolder = 1;
}

def QDQ_UnpackOp : QDQ_Op<"unpack"> {
  let summary = "Reads bytes as 4- or 2-bit elements";
  let description = [{
    The inverse of `qdq.pack`; spare bits are ignored. The unpack of a constant
    never folds, so packed weights stay packed.

    - `byte-count`: there are as many bytes as the elements need, and no more.
    - `dynamic-sizes`: `sizes` has one value for each `?` of the result.

    Example:

    ```mlir
    %q = qdq.unpack %bytes sizes(%rows) : tensor<?xi8> -> tensor<?x5xi4>
    ```
  }];
  let arguments = (ins QDQ_ByteTensor:$input, Variadic<Index>:$sizes);
  let results = (outs QDQ_SubByteTensor:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$input), [{
      build($_builder, $_state, type, input, ::mlir::ValueRange());
    }]>
  ];
  let assemblyFormat = [{
    $input (`sizes` `(` $sizes^ `)`)? attr-dict
    `:` type($input) `->` type($result)
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

def QDQ_ContractOp : QDQ_Op<"contract", [
    AttrSizedOperandSegments, DestinationStyleOpInterface]> {
  let summary = "Sums products of codes: matmul, batch matmul or convolution";
  let description = [{
    At every point of a loop nest, computes

    ```
    accumulator += (lhs - lhs_zero_point) * (rhs - rhs_zero_point)
    ```

    in the accumulator's element type, where integers wrap and floats may be
    summed in any order. As in `linalg.generic`, `indexing_maps` take the loops
    to the indices of `lhs`, `rhs` and `accumulator`. The loops that index the
    accumulator are parallel, and the others are reduced. A zero point has rank
    0, or has a `map` of its own. A convolution's input is padded beforehand,
    with its zero point.

    - `map-count`: there are three indexing maps.
    - `map-domain`: all maps have the same loops, and no symbols.
    - `map-rank`: a map has one result for each dimension of its operand.
    - `operand-map`: an index of `lhs` or `rhs` is a sum of loops times positive
      constants, plus a constant that is not negative.
    - `accumulator-map`: the accumulator is indexed by distinct loops.
    - `zero-point-map`: a zero point is indexed by distinct parallel loops.
      There is no map without a zero point.
    - `loop-bound`: each loop is, on its own, an index of `lhs`, `rhs` or
      `accumulator`. That dimension is its size.
    - `loop-size`: the dimensions that one loop indexes have the same size.
    - `window-bounds`: every other index stays within its dimension.
    - `element-types`: integer operands accumulate in i32 or i64, and float
      operands in f32.
    - `float-signedness`: float storage is `signed`.
    - `float-zero-point`: float operands have no zero point.
    - `zero-point-type`: a zero point has its operand's element type.

    Example:

    ```mlir
    %c = qdq.contract unsigned %a zero_point %za,
                      signed %b zero_point %zb map affine_map<(m, n, k) -> (n)>
        outs(%zeros) indexing_maps [affine_map<(m, n, k) -> (m, k)>,
                                    affine_map<(m, n, k) -> (k, n)>,
                                    affine_map<(m, n, k) -> (m, n)>]
        : (tensor<4x64xi8>, tensor<i8>, tensor<64x8xi8>, tensor<8xi8>,
           tensor<4x8xi32>) -> tensor<4x8xi32>
    ```
  }];
  let arguments = (ins QDQ_Signedness:$lhs_signedness,
                       QDQ_StorageTensor:$lhs,
                       Optional<AnyRankedTensor>:$lhs_zero_point,
                       OptionalAttr<AffineMapAttr>:$lhs_zero_point_map,
                       QDQ_Signedness:$rhs_signedness,
                       QDQ_StorageTensor:$rhs,
                       Optional<AnyRankedTensor>:$rhs_zero_point,
                       OptionalAttr<AffineMapAttr>:$rhs_zero_point_map,
                       RankedTensorOf<[I32, I64, F32]>:$accumulator,
                       AffineMapArrayAttr:$indexing_maps);
  let results = (outs AnyRankedTensor:$result);
  let builders = [
    OpBuilder<(ins "const Factor &":$lhs, "const Factor &":$rhs,
                   "::mlir::Value":$accumulator,
                   "::mlir::AffineMap":$accumulatorMap)>
  ];
  let assemblyFormat = [{
    $lhs_signedness $lhs (`zero_point` $lhs_zero_point^)?
    (`map` $lhs_zero_point_map^)? `,`
    $rhs_signedness $rhs (`zero_point` $rhs_zero_point^)?
    (`map` $rhs_zero_point_map^)?
    `outs` `(` $accumulator `)` `indexing_maps` $indexing_maps
    attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let hasCanonicalizer = 1;
  let extraClassDeclaration = [{
    Factor getLhsFactor();
    Factor getRhsFactor();
    ::mlir::AffineMap getAccumulatorMap();

    /// Each tensor with its map: lhs, rhs, accumulator, then the zero points.
    ::llvm::SmallVector<IndexedOperand, 5> getIndexedOperands();

    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getAccumulatorMutable();
    }
  }];
}

def QDQ_UpdateCacheOp : QDQ_Op<"update_cache", [
    DestinationStyleOpInterface, AllTypesMatch<["cache", "result"]>,
    AllElementTypesMatch<["cache", "rows"]>, AllRanksMatch<["cache", "rows"]>]> {
  let summary = "Writes new rows into each sequence of a cache";
  let description = [{
    Dimension 0 is the batch. With `axis` as the second index, this gives `cache`
    after

    ```
    cache[b, starts[b] + i, ...] = rows[b, i, ...]
    ```

    A start is unsigned. If the rows would pass the end, they are the last ones
    instead; or with `wraps`, positions are taken modulo the cache's length.

    With `clears_tail`, the positions after the new rows become zeros. A bundle
    that [updates the cache in place](Embedding.md#caches) leaves those as they
    are.

    - `axis-range`: `axis` is at least 1 and less than the rank.
    - `rows-shape`: `rows` has the cache's size in every other dimension.
    - `rows-fit`: along `axis`, `rows` is no longer than the cache.
    - `starts-size`: there is one start for each sequence.
    - `tail-wraps`: a cache that wraps has no tail to clear.

    Example:

    ```mlir
    %present = qdq.update_cache %past with %keys at %lengths axis 2
        : tensor<2x8x512x64xf16>, tensor<2x8x1x64xf16>, tensor<2xi64>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$cache, AnyRankedTensor:$rows,
                       1DTensorOf<[I64]>:$starts, I64Attr:$axis,
                       UnitAttr:$wraps, UnitAttr:$clears_tail);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $cache `with` $rows `at` $starts `axis` $axis (`wraps` $wraps^)?
    (`clears_tail` $clears_tail^)? attr-dict
    `:` type($cache) `,` type($rows) `,` type($starts)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The function's argument that `cache` is, perhaps with zeros appended
    /// along `axis`; or else null.
    ::mlir::BlockArgument getCacheArgument();

    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getCacheMutable();
    }
  }];
}

#endif // QDQ_DIALECT_QDQ_QDQOPS_TD
