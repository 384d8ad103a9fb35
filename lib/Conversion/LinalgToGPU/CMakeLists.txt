qdq_add_library(LinalgToGPU MLIR
  Chain.cpp
  Chained.cpp
  ChainKernels.cpp
  CrossLane.cpp
  Fragments.cpp
  FusePartials.cpp
  GPUBuilder.cpp
  LighterSchedules.cpp
  LinalgToGPU.cpp
  PackWeights.cpp
  Partials.cpp
  Pointwise.cpp
  Prefetch.cpp
  PrepareMatmuls.cpp
  Rows.cpp
  SelectTiling.cpp
  Source.cpp
  Tiled.cpp
  Tiling.cpp

  LINK
  QDQ::Emit
  QDQ::PlanTransforms
  QDQ::Target
  )
