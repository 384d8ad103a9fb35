qdq_add_unittest(Dialect MLIR
  InterpreterTest.cpp
  OpsTest.cpp

  LINK
  QDQ::QDQToLinalg
  )
