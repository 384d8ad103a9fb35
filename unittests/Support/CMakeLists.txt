qdq_add_unittest(Support ExtentTest.cpp LINK QDQ::Support)
