qdq_add_library(Analysis MLIR
  Group.cpp
  GrowingSymbols.cpp
  Index.cpp
  Matmul.cpp
  OpSemantics.cpp

  LINK
  QDQ::PlanDialect
  )
