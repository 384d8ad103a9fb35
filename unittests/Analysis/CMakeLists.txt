qdq_add_unittest(Analysis MLIR IndexTest.cpp LINK QDQ::Analysis)
