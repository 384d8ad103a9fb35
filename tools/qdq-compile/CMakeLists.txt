qdq_add_executable(qdq-compile MLIR qdq-compile.cpp LINK QDQ::ToolSupport)
