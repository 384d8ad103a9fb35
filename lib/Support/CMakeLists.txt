qdq_add_library(Support HOT
  Chip.cpp
  ElementType.cpp
  Files.cpp
  Tensor.cpp
  )
