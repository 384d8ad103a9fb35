qdq_add_library(Pipelines MLIR
  AvoidSpills.cpp
  Compile.cpp
  CPUPipeline.cpp
  EntryFunction.cpp
  ExportPlan.cpp
  GPUPipeline.cpp
  ModelFile.cpp
  PlanPipeline.cpp
  Reference/Lower.cpp
  Reference/Run.cpp
  Reference/Split.cpp
  Registration.cpp
  Report.cpp
  Slabs.cpp
  Verify.cpp

  LINK
  QDQ::Dialect
  QDQ::Import
  QDQ::LinalgToCPU
  QDQ::LinalgToGPU
  QDQ::QDQToLinalg
  QDQ::QuantToQDQ
  QDQ::Runtime
  QDQ::Target
  QDQ::Transforms
  )
