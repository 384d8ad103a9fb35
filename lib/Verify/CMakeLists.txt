qdq_add_library(Verify MLIR
  Reference/Lower.cpp
  Reference/Run.cpp
  Reference/Split.cpp
  Verify.cpp

  LINK
  QDQ::Compiler
  )
