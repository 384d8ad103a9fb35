qdq_add_unittest(Runtime
  BundleTest.cpp
  TensorTest.cpp

  LINK
  QDQ::Runtime
  )
