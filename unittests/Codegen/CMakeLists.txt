qdq_add_unittest(Codegen MLIR IndexTest.cpp LINK QDQ::Codegen)
