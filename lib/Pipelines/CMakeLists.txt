qdq_add_library(Pipelines MLIR
  EntryFunction.cpp
  ModelFile.cpp
  Reference/Lower.cpp
  Reference/Run.cpp
  Reference/Split.cpp
  Registration.cpp
  Verify.cpp

  LINK
  QDQ::Dialect
  QDQ::Import
  QDQ::QDQToLinalg
  QDQ::QuantToQDQ
  QDQ::Runtime
  QDQ::Transforms
  )
