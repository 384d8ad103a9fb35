qdq_add_library(LinalgToCPU MLIR
  Builder/CPUBuilder.cpp
  Builder/Instructions.cpp
  Builder/LoopNest.cpp
  LinalgToCPU.cpp
  Matmul/Product.cpp
  Matmul/ScaledProduct.cpp
  Matmul/TileSizes.cpp
  PackWeights.cpp
  PairProducts.cpp
  PrepareAttention.cpp
  PrepareMatmuls.cpp
  Schedules/Blocked.cpp
  Schedules/Online.cpp
  Schedules/Pointwise.cpp
  Schedules/Rows.cpp
  Scores/BoundScores.cpp
  Scores/Masks.cpp
  Scores/Strips.cpp
  ShortenQuantize.cpp
  WidenLongSums.cpp

  LINK
  QDQ::Emit
  QDQ::PlanTransforms
  QDQ::Target
  )
