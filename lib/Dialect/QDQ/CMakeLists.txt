qdq_add_library(Dialect MLIR
  Canonicalize.cpp
  QDQDialect.cpp
  QDQOps.cpp
  Tensors.cpp
  Verifiers.cpp

  LINK
  QDQ::Support
  )
