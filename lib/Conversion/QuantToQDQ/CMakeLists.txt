qdq_add_library(QuantToQDQ MLIR
  QDQToQuant.cpp
  QuantToQDQ.cpp

  LINK
  QDQ::Dialect
  )
