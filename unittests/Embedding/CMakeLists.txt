qdq_add_unittest(Embedding MLIR HostProcessTest.cpp LINK QDQ::Pipelines)
