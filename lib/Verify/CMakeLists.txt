qdq_add_library(Verify MLIR
  Compare.cpp
  Int8Product.cpp
  Jumps.cpp
  Layers.cpp
  Overflow.cpp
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
