qdq_add_library(Pipelines MLIR
  Registration.cpp

  LINK
  QDQ::Dialect
  QDQ::QDQToLinalg
  )
