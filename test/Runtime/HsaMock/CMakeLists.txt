add_library(qdq-hsa-mock MODULE EXCLUDE_FROM_ALL
  Agents.cpp
  Kernels.cpp
  Memory.cpp
  Queues.cpp
  Signals.cpp
  Unused.cpp
  )
_qdq_configure_target(qdq-hsa-mock)
target_include_directories(qdq-hsa-mock SYSTEM PRIVATE ${rocm}/include)
target_link_libraries(qdq-hsa-mock PRIVATE QDQ::Emulator)
target_link_options(qdq-hsa-mock PRIVATE LINKER:-soname,libhsa-runtime64.so.1
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)

add_custom_target(qdq-real-hip-tests)
add_dependencies(qdq-real-hip-tests
  PlanTests QDQC qdq-compile qdq-hsa-mock qdq-run)
