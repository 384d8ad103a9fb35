qdq_add_unittest(Verify MLIR VerifyTest.cpp LINK QDQ::Verify)
