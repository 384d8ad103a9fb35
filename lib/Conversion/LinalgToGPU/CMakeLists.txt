qdq_add_library(LinalgToGPU MLIR
  GPUBuilder.cpp
  LinalgToGPU.cpp
  PackWeights.cpp
  Pointwise.cpp
  Prefetch.cpp
  PrepareMatmuls.cpp
  Rows.cpp
  SelectTiling.cpp
  Tiled.cpp
  Tiling.cpp

  LINK
  QDQ::Codegen
  QDQ::Support
  )
