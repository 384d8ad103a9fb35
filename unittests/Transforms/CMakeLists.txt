qdq_add_unittest(Transforms MLIR
  PropertyTest.cpp
  RandomGraph.cpp

  LINK
  QDQ::Emulator
  QDQ::Pipelines
  )
target_compile_definitions(TransformsTests PRIVATE
  QDQ_LIT_CASES="${PROJECT_SOURCE_DIR}/test/Transforms")
