qdq_add_library(Dialect MLIR
  IR/AttentionOps.cpp
  IR/DestinationOps.cpp
  IR/QDQDialect.cpp
  IR/QDQOps.cpp
  IR/Reshape.cpp
  IR/Scalars.cpp
  IR/SizeRules.cpp
  IR/Tensors.cpp
  IR/Verifiers.cpp
  Transforms/Canonicalize.cpp
  Transforms/Clamp.cpp
  Transforms/FoldCasts.cpp
  Transforms/Numerics.cpp
  Transforms/RoundingModes.cpp
  Transforms/Sizes.cpp
  Transforms/Specialize.cpp

  LINK
  QDQ::IrregularDialect
  QDQ::Support
  )
