qdq_add_library(MlirC MLIR
  Dialects.cpp

  LINK
  QDQ::QuantToQDQ
  QDQ::TransformOps
  )
