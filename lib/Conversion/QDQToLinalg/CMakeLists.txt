qdq_add_library(QDQToLinalg MLIR
  Attention.cpp
  Contract.cpp
  ExpandNarrowFloats.cpp
  Lowering.cpp
  Pack.cpp
  QDQToLinalg.cpp
  Quantize.cpp
  UpdateCache.cpp

  LINK
  QDQ::Dialect
  )
