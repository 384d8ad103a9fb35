qdq_add_executable(qdq-run MLIR
  CompiledSizes.cpp
  Device.cpp
  InputFlags.cpp
  OutputFolder.cpp
  qdq-run.cpp

  LINK
  QDQ::Emulator
  QDQ::ToolSupport
  )
