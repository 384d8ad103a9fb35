qdq_add_unittest(Runtime
  BundleTest.cpp
  CoresTest.cpp
  InputsTest.cpp
  TensorTest.cpp
  ThreadPoolTest.cpp

  LINK
  QDQ::Runtime
  )

add_subdirectory(Plans)
