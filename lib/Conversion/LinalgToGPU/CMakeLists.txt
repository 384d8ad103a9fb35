qdq_add_library(LinalgToGPU MLIR
  Builder/CrossLane.cpp
  Builder/GPUBuilder.cpp
  Builder/Prefetch.cpp
  FuseAttention.cpp
  FusePartials.cpp
  LinalgToGPU.cpp
  Matmul/Fragments.cpp
  Matmul/LighterSchedules.cpp
  Matmul/OperandSource.cpp
  Matmul/SelectTiling.cpp
  Matmul/TileLayout.cpp
  PackWeights.cpp
  PrepareMatmuls.cpp
  Schedules/Chained.cpp
  Schedules/Partials.cpp
  Schedules/Pointwise.cpp
  Schedules/RowStages.cpp
  Schedules/Rows.cpp
  Schedules/Tiled.cpp

  LINK
  QDQ::Emit
  QDQ::PlanTransforms
  QDQ::Target
  )
