qdq_add_unittest(Contraction MLIR
  ContractionTest.cpp

  LINK
  QDQ::Emulator
  QDQ::Pipelines
  )
