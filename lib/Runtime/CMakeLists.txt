qdq_add_library(Runtime
  Bundle.cpp
  BundleFolder.cpp
  Device.cpp
  Hip.cpp
  Inputs.cpp
  Npy.cpp
  PlanJson.cpp

  LINK
  QDQ::Support
  ${CMAKE_DL_LIBS}
  )
