qdq_add_executable(qdq-opt MLIR qdq-opt.cpp LINK QDQ::ToolSupport)
