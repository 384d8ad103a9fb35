//===- QDQBase.td - The qdq dialect and its types -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_QDQBASE_TD
#define QDQ_DIALECT_QDQ_QDQBASE_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def QDQ_Dialect : Dialect {
  let name = "qdq";
  let cppNamespace = "::qdq";
  let summary = "Quantization with ONNX's meaning";
  let description = [{
    The ops that move between real values and their stored codes, the
    contraction that computes on codes, and the update of a cache. Everything
    else in a network is upstream `linalg`, `tensor`, `arith` and `math`.

    Integers are signless, so an op that interprets one states its signedness.
    Function arguments and results state theirs with
    `qdq.signedness = "signed"` (the default) or `"unsigned"`, and may be given
    a name with `qdq.name = "text"`. On an argument, `qdq.dims = ["batch", ""]`
    names the dimensions, and those of one name have one size.

    Each rule has a label, which ends the error that reports it. A rule that a
    `?` dimension hides from the verifier is checked at run time.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::tensor::TensorDialect"];
  let hasConstantMaterializer = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    /// The attributes of function arguments and results.
    static constexpr ::llvm::StringLiteral nameAttrName = "qdq.name";
    static constexpr ::llvm::StringLiteral signednessAttrName =
        "qdq.signedness";
    /// On a contraction, the `accuracy_level` of ONNX's MatMulNBits.
    static constexpr ::llvm::StringLiteral accuracyLevelAttrName =
        "qdq.accuracy_level";
  }];
}

def QDQ_Signedness : I32EnumAttr<"Signedness", "how an integer is read", [
    I32EnumAttrCase<"Signed", 0, "signed">,
    I32EnumAttrCase<"Unsigned", 1, "unsigned">]> {
  let cppNamespace = "::qdq";
}

def QDQ_SubByte : AnyTypeOf<[I<2>, I<4>, F4E2M1FN], "i2, i4 or f4E2M1FN">;
def QDQ_Storage : AnyTypeOf<
    [QDQ_SubByte, I8, I16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ],
    "i2, i4, i8, i16, f4E2M1FN, f8E4M3FN, f8E4M3FNUZ, f8E5M2 or f8E5M2FNUZ">;
def QDQ_Real : AnyTypeOf<[F32, F16, BF16], "f32, f16 or bf16">;

def QDQ_StorageTensor : RankedTensorOf<[QDQ_Storage]>;
def QDQ_SubByteTensor : RankedTensorOf<[QDQ_SubByte]>;
def QDQ_ByteTensor : 1DTensorOf<[I8]>;
def QDQ_RealTensor : RankedTensorOf<[QDQ_Real]>;
def QDQ_ScaleTensor : RankedTensorOf<[QDQ_Real, F8E8M0FNU]>;

def QDQ_QuantizationOpInterface : OpInterface<"QuantizationOpInterface"> {
  let cppNamespace = "::qdq";
  let description = [{
    What `qdq.quantize` and `qdq.dequantize` have in common.
  }];
  let methods = [
    InterfaceMethod<"The tensor that is converted.",
      "::mlir::TypedValue<::mlir::RankedTensorType>", "getInput">,
    InterfaceMethod<"The mapping between codes and real values.",
      "::qdq::Parameters", "getParameters">,
    InterfaceMethod<"The element type of the codes.",
      "::mlir::Type", "getStorageType">,
    InterfaceMethod<"The element type of the real values.",
      "::mlir::FloatType", "getRealType">,
  ];
}

#endif // QDQ_DIALECT_QDQ_QDQBASE_TD
