qdq_add_executable(qdq-translate MLIR qdq-translate.cpp LINK QDQ::ToolSupport)
