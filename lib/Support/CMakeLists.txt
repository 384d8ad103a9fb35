qdq_add_library(Support HOT
  ElementType.cpp
  Tensor.cpp
  )
