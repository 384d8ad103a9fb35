qdq_add_library(ToolSupport MLIR INTERNAL
  Output.cpp
  RewriteFlags.cpp
  Terminal.cpp
  Tool.cpp

  LINK
  QDQ::Driver
  QDQ::Pipelines
  )
target_include_directories(QDQToolSupport PUBLIC .)
