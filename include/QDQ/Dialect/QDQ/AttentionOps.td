//===- AttentionOps.td - Attention as one op ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_ATTENTIONOPS_TD
#define QDQ_DIALECT_QDQ_ATTENTIONOPS_TD

include "QDQ/Dialect/QDQ/QDQBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def QDQ_Heads : AllOfType<
    [RankedTensorOf<[F16, BF16, F32, F64]>, 4DTensorOf<[AnyType]>],
    "4D tensor of f16, bf16, f32 or f64", "::mlir::RankedTensorType">;

def QDQ_AttentionOp : Op<QDQ_Dialect, "attention", [
    Pure, AttrSizedOperandSegments, DestinationStyleOpInterface,
    IsolatedFromAbove, AllTypesMatch<["init", "result"]>,
    AllElementTypesMatch<["query", "key"]>,
    AllElementTypesMatch<["value", "result"]>]> {
  let summary = "Weighs values by the softmax of queries times keys";
  let description = [{
    | Operand | Shape |
    | --- | --- |
    | `query` | [batch, heads, queries, depth] |
    | `key` | [batch, key heads, keys, depth] |
    | `value` | [batch, key heads, keys, columns] |
    | `lengths`, `starts` | [batch] |
    | `sinks` | [heads] |
    | `inputs` | [batch, heads, queries, keys], of which any may be 1 |
    | `init`, whose elements are not read | [batch, heads, queries, columns] |

    Each run of `heads / key heads` heads shares a key head. For each query, in f32
    or else in the f64 of `query`:

    ```
    score[n] = body(scale * dot(query, key[n]), inputs[n]...)
    result   = sum(exp(score[n]) * value[n]) / (sum(exp(score[n])) + exp(sink))
    ```

    The sums run over the visible keys, in any order. The weights may be rounded to
    the type of `value`, before or after the division. An empty body gives the score
    as it is.

    Query `m` stands at position `p = starts + m`, or with `lengths` at no more
    than `lengths - 1`. It sees the keys from `p - behind` to `p + ahead` that are
    below `lengths`. So `ahead 0` is a causal mask. Keys and values from `lengths`
    on may hold anything. Other hidden values may be skipped or multiplied by zero.

    A query with no visible score above minus infinity, and no sink, gives NaN, or
    zeros with `allows_empty` or if there are no keys at all.
    With `zeroes_nan`, any query whose weights are NaN gives
    zeros.

    - `head-groups`: the numbers of heads are static, and that of `key` divides that
      of `query`.
    - `operand-shape`: the shapes are those of the table.
    - `sink-type`: `sinks` has the type of the scores.
    - `body-arguments`: the body takes a score, and an element of each of `inputs`.
    - `body-ops`: the body has only scalar ops of `arith` and `math`, and yields a
      score.

    Example:

    ```mlir
    %y = qdq.attention %q, %k, %v scale 0.125 lengths(%live) starts(%past) ahead 0
        ins(%bias) outs(%init)
        : (tensor<2x8x1x64xf16>, tensor<2x2x512x64xf16>, tensor<2x2x512x64xf16>,
           tensor<2xi64>, tensor<2xi64>, tensor<1x8x1x512xf32>,
           tensor<2x8x1x64xf16>) -> tensor<2x8x1x64xf16> {
    ^bb0(%score: f32, %b: f32):
      %sum = arith.addf %score, %b : f32
      qdq.yield %sum : f32
    }
    ```
  }];
  defvar Reach = OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative,
                                                     IntMaxValue<2147483647>]>>;
  let arguments = (ins QDQ_Heads:$query, QDQ_Heads:$key, QDQ_Heads:$value,
                       Optional<1DTensorOf<[I64]>>:$lengths,
                       Optional<1DTensorOf<[I64]>>:$starts,
                       Optional<1DTensorOf<[F32, F64]>>:$sinks,
                       Variadic<4DTensorOf<[AnyType]>>:$inputs, QDQ_Heads:$init,
                       F64Attr:$scale, Reach:$behind, Reach:$ahead,
                       UnitAttr:$allows_empty, UnitAttr:$zeroes_nan);
  let results = (outs QDQ_Heads:$result);
  let regions = (region MaxSizedRegion<1>:$body);
  let assemblyFormat = [{
    $query `,` $key `,` $value `scale` $scale
    (`lengths` `(` $lengths^ `)`)? (`starts` `(` $starts^ `)`)?
    (`behind` $behind^)? (`ahead` $ahead^)? (`sinks` `(` $sinks^ `)`)?
    (`allows_empty` $allows_empty^)? (`zeroes_nan` $zeroes_nan^)?
    (`ins` `(` $inputs^ `)`)? `outs` `(` $init `)` attr-dict
    `:` functional-type(operands, results) ($body^)?
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// f32, or f64 for queries of that type.
    ::mlir::FloatType getScoreType();
    /// The heads that share a key head.
    int64_t getGroupSize();
    /// Whether the back ends can compute it as it is: it has keys, heads of fixed
    /// sizes, and one element type, which is not f64.
    bool hasKernel();

    ::mlir::MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
}

def QDQ_YieldOp : Op<QDQ_Dialect, "yield", [
    Pure, Terminator, ReturnLike, HasParent<"AttentionOp">]> {
  let summary = "Gives the score that the body of `qdq.attention` computes";
  let arguments = (ins AnyFloat:$score);
  let assemblyFormat = "$score attr-dict `:` type($score)";
}

#endif // QDQ_DIALECT_QDQ_ATTENTIONOPS_TD
