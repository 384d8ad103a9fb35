qdq_add_library(LinalgToGPU MLIR
  Chain.cpp
  Chained.cpp
  ChainKernels.cpp
  Fragments.cpp
  GPUBuilder.cpp
  LinalgToGPU.cpp
  PackWeights.cpp
  Pointwise.cpp
  Prefetch.cpp
  PrepareMatmuls.cpp
  Rows.cpp
  SelectTiling.cpp
  Source.cpp
  Tiled.cpp
  Tiling.cpp

  LINK
  QDQ::Codegen
  QDQ::Support
  )
