qdq_add_library(PlanDialect MLIR
  Plan.cpp
  SizeOps.cpp
  SizeSyntax.cpp

  LINK
  QDQ::Support
  )
