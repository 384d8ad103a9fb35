qdq_add_unittest(Checks MLIR
  ChecksTest.cpp

  LINK
  QDQ::Emulator
  QDQ::Pipelines
  )

qdq_add_unittest(Contraction MLIR
  ContractionTest.cpp

  LINK
  QDQ::Emulator
  QDQ::Pipelines
  )

qdq_add_unittest(Slabs MLIR SlabsTest.cpp LINK QDQ::Pipelines)
