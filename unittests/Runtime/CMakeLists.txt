qdq_add_unittest(Runtime
  BundleTest.cpp
  TensorTest.cpp
  ThreadPoolTest.cpp

  LINK
  QDQ::Runtime
  )
