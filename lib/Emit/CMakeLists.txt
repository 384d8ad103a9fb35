qdq_add_library(Emit MLIR
  Evaluator.cpp
  Flags.cpp
  Irregular/Access.cpp
  Irregular/Keys.cpp
  Kernel.cpp
  KernelBuilder.cpp
  OnlineSoftmax.cpp
  RhsBatch.cpp
  Scatter.cpp
  WidenedSum.cpp

  LINK
  QDQ::Analysis
  )
