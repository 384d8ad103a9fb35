qdq_add_library(Support HOT
  ElementType.cpp
  Extent.cpp
  ExtentBounds.cpp
  Files.cpp
  Host.cpp
  ModelPaths.cpp
  SizeFacts.cpp
  Table.cpp
  Tensor.cpp
  Text.cpp
  Version.cpp
  )
set_source_files_properties(Version.cpp PROPERTIES
  COMPILE_DEFINITIONS QDQ_VERSION="${PROJECT_VERSION}")
