//===- DestinationOps.td - The ops that write into a destination ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_DESTINATIONOPS_TD
#define QDQ_DIALECT_QDQ_DESTINATIONOPS_TD

include "QDQ/Dialect/QDQ/QDQOps.td"

// An op of QDQOps.td with one more operand, which comes last.
class QDQ_DestinationOp<string plain> : QDQ_Op<plain # "_into", [
    DestinationStyleOpInterface, AllTypesMatch<["destination", "result"]>]> {
  let summary = "`qdq." # plain # "` in destination style";
  let results = (outs AnyRankedTensor:$result);
  let hasVerifier = 1;

  code destinationDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getDestinationMutable();
    }
  }];
  let extraClassDeclaration = destinationDeclaration;
}

class QDQ_QuantizationIntoOp<string plain> : QDQ_DestinationOp<plain> {
  let extraClassDeclaration = destinationDeclaration # [{
    Parameters getParameters() {
      return {getSignedness(), getScale(), getZeroPoint(), getAxis(),
              getBlockSize()};
    }
  }];
}

def QDQ_QuantizeIntoOp : QDQ_QuantizationIntoOp<"quantize"> {
  let description = [{
    Gives what `qdq.quantize` gives, under the same rules. The result has the
    shape of `destination` and bufferizes to its memory, which is never read.

    Example:

    ```mlir
    %q = qdq.quantize_into signed %x scale %s outs(%slice)
        : (tensor<8x64xf32>, tensor<f32>, tensor<8x64xi8>) -> tensor<8x64xi8>
    ```
  }];
  let arguments = !con(QDQ_QuantizeOp.arguments,
                       (ins QDQ_StorageTensor:$destination));
  let assemblyFormat = [{
    $signedness $input `scale` $scale (`zero_point` $zero_point^)?
    (`axis` $axis^)? (`block_size` $block_size^)? (`saturate` $saturate^)?
    `outs` `(` $destination `)` attr-dict `:` functional-type(operands, results)
  }];
}

def QDQ_DequantizeIntoOp : QDQ_QuantizationIntoOp<"dequantize"> {
  let description = [{
    Is to `qdq.dequantize` as `qdq.quantize_into` is to `qdq.quantize`.

    Example:

    ```mlir
    %y = qdq.dequantize_into unsigned %q scale %s axis 0 outs(%slice)
        : (tensor<8x64xi4>, tensor<8xf32>, tensor<8x64xf32>) -> tensor<8x64xf32>
    ```
  }];
  let arguments = !con(QDQ_DequantizeOp.arguments,
                       (ins QDQ_RealTensor:$destination));
  let assemblyFormat = [{
    $signedness $input `scale` $scale (`zero_point` $zero_point^)?
    (`axis` $axis^)? (`block_size` $block_size^)?
    `outs` `(` $destination `)` attr-dict `:` functional-type(operands, results)
  }];
}

defvar QDQ_PackingIntoFormat = [{
  $input `outs` `(` $destination `)` attr-dict
  `:` type($input) `->` type($result)
}];

def QDQ_PackIntoOp : QDQ_DestinationOp<"pack"> {
  let description = [{
    Is to `qdq.pack` as `qdq.quantize_into` is to `qdq.quantize`.

    Example:

    ```mlir
    %bytes = qdq.pack_into %q outs(%slice) : tensor<3x5xi4> -> tensor<8xi8>
    ```
  }];
  let arguments = (ins QDQ_SubByteTensor:$input, QDQ_ByteTensor:$destination);
  let assemblyFormat = QDQ_PackingIntoFormat;
}

def QDQ_UnpackIntoOp : QDQ_DestinationOp<"unpack"> {
  let description = [{
    Is to `qdq.unpack` as `qdq.quantize_into` is to `qdq.quantize`. The
    destination gives the sizes.

    Example:

    ```mlir
    %q = qdq.unpack_into %bytes outs(%slice) : tensor<?xi8> -> tensor<?x5xi4>
    ```
  }];
  let arguments = (ins QDQ_ByteTensor:$input, QDQ_SubByteTensor:$destination);
  let assemblyFormat = QDQ_PackingIntoFormat;
}

#endif // QDQ_DIALECT_QDQ_DESTINATIONOPS_TD
