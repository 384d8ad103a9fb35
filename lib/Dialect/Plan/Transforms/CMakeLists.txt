qdq_add_library(PlanTransforms MLIR
  Attention/RaiseAttention.cpp
  Attention/ScoreTrace.cpp
  Checks/AttachChecks.cpp
  Checks/FormChecks.cpp
  FormMatmuls.cpp
  GroupKernels.cpp
  Layout.cpp
  MatmulLegalizer.cpp
  Partition.cpp
  PlanMemory.cpp
  QuantizeMatcher.cpp
  ShareKernels.cpp
  ShortenQuantize.cpp
  Sizes/ResolveSizes.cpp
  Sizes/SizeInference.cpp
  SplitReductions.cpp
  TensorBuilder.cpp
  UpdateInPlace.cpp
  Weights.cpp

  LINK
  QDQ::Analysis
  QDQ::Dialect
  QDQ::Target
  )
