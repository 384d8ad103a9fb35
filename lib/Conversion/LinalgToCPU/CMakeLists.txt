qdq_add_library(LinalgToCPU MLIR
  Blocked.cpp
  Blocking.cpp
  CPUBuilder.cpp
  Instructions.cpp
  LinalgToCPU.cpp
  LoopNest.cpp
  PackWeights.cpp
  PairProducts.cpp
  Pointwise.cpp
  PrepareMatmuls.cpp
  Product.cpp
  Rows.cpp
  ScaledProduct.cpp
  ScaledWeights.cpp
  ShortenQuantize.cpp

  LINK
  QDQ::Emit
  QDQ::PlanTransforms
  QDQ::Target
  )
