qdq_add_library(QDQToLinalg MLIR
  Contract.cpp
  ExpandNarrowFloats.cpp
  Pack.cpp
  QDQToLinalg.cpp

  LINK
  QDQ::Dialect
  )
