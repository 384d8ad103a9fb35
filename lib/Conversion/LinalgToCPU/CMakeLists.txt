qdq_add_library(LinalgToCPU MLIR
  Blocked.cpp
  Blocking.cpp
  CPUBuilder.cpp
  LinalgToCPU.cpp
  LoopNest.cpp
  PackWeights.cpp
  PadChannels.cpp
  Pointwise.cpp
  PrepareMatmuls.cpp
  Product.cpp
  Rows.cpp
  ScaledProduct.cpp

  LINK
  QDQ::Codegen
  QDQ::Support
  )
