qdq_add_unittest(Runtime
  BundleTest.cpp
  InputsTest.cpp
  TensorTest.cpp
  ThreadPoolTest.cpp

  LINK
  QDQ::Runtime
  )
