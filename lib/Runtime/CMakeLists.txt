qdq_add_library(Runtime
  Bundle.cpp
  BundleFolder.cpp
  Cpu.cpp
  Device.cpp
  Hip.cpp
  Inputs.cpp
  Npy.cpp
  PlanJson.cpp
  ThreadPool.cpp

  LINK
  QDQ::Support
  ${CMAKE_DL_LIBS}
  )
# These run between any two kernels, so they are timed in every build type.
set_source_files_properties(Cpu.cpp ThreadPool.cpp PROPERTIES COMPILE_OPTIONS -O2)
