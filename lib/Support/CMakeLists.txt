qdq_add_library(Support HOT
  Cpu.cpp
  ElementType.cpp
  Files.cpp
  Tensor.cpp
  Text.cpp
  Version.cpp
  )
set_source_files_properties(Version.cpp PROPERTIES
  COMPILE_DEFINITIONS QDQ_VERSION="${PROJECT_VERSION}")
