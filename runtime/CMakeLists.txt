# These run between any two kernels, so they are optimized in every build type.
set(hot_sources
  Devices/Cpu.cpp
  Devices/Steering.cpp
  Devices/Stream.cpp
  Devices/ThreadPool.cpp
  Executor/AddressSpace.cpp
  Executor/BatchBuilder.cpp
  Executor/Executor.cpp
  Executor/PortAliases.cpp
  Executor/PortShapes.cpp
  Executor/Ports.cpp
  Executor/ValueTable.cpp
  )
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O2)

qdq_add_library(Runtime
  ${hot_sources}
  Bundle/Blob.cpp
  Bundle/BundleFolder.cpp
  Bundle/Format1.cpp
  Bundle/Limits.cpp
  Bundle/Pages.cpp
  Bundle/Parts.cpp
  Bundle/Plan.cpp
  Bundle/ReadPlan.cpp
  Bundle/ReplaceFolder.cpp
  Bundle/VerifyPlan.cpp
  Bundle/WritePlan.cpp
  Devices/Cores.cpp
  Devices/Emulator.cpp
  Devices/Hip.cpp
  Devices/Hip/Gpus.cpp
  Devices/Hip/Graph.cpp
  Devices/Hip/Isolation.cpp
  Devices/Hip/Library.cpp
  Devices/Hip/Stream.cpp
  Devices/OpenDevice.cpp
  Executor/Buffer.cpp
  Executor/LoadedModel.cpp
  Executor/Model.cpp
  Executor/Session.cpp
  Executor/Storage.cpp
  Profile/Print.cpp
  Profile/Profiler.cpp
  Tensors/Inputs.cpp
  Tensors/Npy.cpp

  LINK
  QDQ::Support
  ${CMAKE_DL_LIBS}
  )

qdq_add_library(Jobs INTERNAL
  Jobs/Cache.cpp
  Jobs/Compiled.cpp
  Jobs/Key.cpp
  Jobs/Options.cpp
  Jobs/RunJob.cpp

  LINK
  QDQ::Runtime
  )

add_subdirectory(CAPI)
