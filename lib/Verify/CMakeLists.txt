qdq_add_library(Verify MLIR
  Reference/Accumulators.cpp
  Reference/Bounds.cpp
  Reference/Decompose.cpp
  Reference/Lower.cpp
  Reference/Run.cpp
  Reference/Split.cpp
  Verify.cpp

  LINK
  QDQ::Compiler
  )
