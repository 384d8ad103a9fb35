qdq_add_library(IrregularDialect MLIR
  IR/Irregular.cpp
  Transforms/Expr.cpp
  Transforms/Formulas.cpp
  Transforms/LowerToLoops.cpp
  )
