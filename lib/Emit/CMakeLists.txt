qdq_add_library(Emit MLIR
  Evaluator.cpp
  Kernel.cpp
  KernelBuilder.cpp

  LINK
  QDQ::Analysis
  )
