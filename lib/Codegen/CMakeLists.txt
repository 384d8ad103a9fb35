qdq_add_library(Codegen MLIR
  Evaluator.cpp
  FormMatmuls.cpp
  Group.cpp
  GroupKernels.cpp
  Index.cpp
  Indexing.cpp
  Kernel.cpp
  KernelBuilder.cpp
  Layout.cpp
  Matmul.cpp
  MatmulLegalizer.cpp
  Partition.cpp
  PlanMemory.cpp
  ShareKernels.cpp
  ShortenQuantize.cpp
  SplitReductions.cpp
  Quantize.cpp
  TensorBuilder.cpp
  Weights.cpp

  LINK
  QDQ::PlanDialect
  )
