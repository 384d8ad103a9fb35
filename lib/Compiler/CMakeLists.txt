qdq_add_library(Compiler MLIR
  AvoidSpills.cpp
  CPUPipeline.cpp
  Compile.cpp
  EntryFunction.cpp
  ExportPlan.cpp
  GPUPipeline.cpp
  ModelFile.cpp
  PlanPipeline.cpp
  Registration.cpp
  Report.cpp
  Slabs.cpp
  States.cpp
  ValueTable.cpp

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
