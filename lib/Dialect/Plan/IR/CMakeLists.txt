qdq_add_library(PlanDialect MLIR Plan.cpp)
