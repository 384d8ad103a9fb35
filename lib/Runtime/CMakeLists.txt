qdq_add_library(Runtime
  Bundle.cpp
  Device.cpp

  LINK
  QDQ::Support
  )
