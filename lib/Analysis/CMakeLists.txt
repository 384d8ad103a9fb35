qdq_add_library(Analysis MLIR
  Attention.cpp
  Group.cpp
  GrowingSymbols.cpp
  Index.cpp
  Matmul.cpp
  OpSemantics.cpp
  Picks.cpp

  LINK
  QDQ::Dialect
  QDQ::PlanDialect
  )
