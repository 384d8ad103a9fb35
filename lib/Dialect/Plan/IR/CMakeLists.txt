qdq_add_library(PlanDialect MLIR
  Plan.cpp
  Programs.cpp
  SizeOps.cpp
  SizeSyntax.cpp
  Target.cpp
  UpdateOps.cpp

  LINK
  QDQ::Support
  )
