qdq_add_library(Runtime
  Bundle/Bundle.cpp
  Bundle/BundleFolder.cpp
  Bundle/PlanJson.cpp
  Bundle/ReplaceFolder.cpp
  Devices/Cpu.cpp
  Devices/Hip.cpp
  Devices/HipGpus.cpp
  Devices/HipIsolation.cpp
  Devices/HipLibrary.cpp
  Devices/ThreadPool.cpp
  Executor/Device.cpp
  Tensors/Inputs.cpp
  Tensors/Npy.cpp

  LINK
  QDQ::Support
  ${CMAKE_DL_LIBS}
  )
# These run between any two kernels, so they are timed in every build type.
set_source_files_properties(Devices/Cpu.cpp Devices/ThreadPool.cpp
  PROPERTIES COMPILE_OPTIONS -O2)

add_subdirectory(CAPI)
