qdq_add_library(Runtime
  Bundle.cpp
  BundleFolder.cpp
  Device.cpp
  Npy.cpp
  PlanJson.cpp

  LINK
  QDQ::Support
  )
