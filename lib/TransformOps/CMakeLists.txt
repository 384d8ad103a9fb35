qdq_add_library(TransformOps MLIR
  TransformOps.cpp

  LINK
  QDQ::Interfaces
  QDQ::PlanDialect
  QDQ::Transforms
  )
