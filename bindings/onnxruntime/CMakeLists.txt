# ONNX Runtime's wheel has no headers, and scripts/common.sh fetches them.
find_path(QDQ_ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  HINTS ${PROJECT_SOURCE_DIR}/build/onnxruntime ENV CONDA_PREFIX
  PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session
                onnxruntime onnxruntime/core/session
  DOC "The folder of ONNX Runtime's headers, of version 1.24 or later")
set(api_version 0)
if(EXISTS ${QDQ_ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h)
  file(STRINGS ${QDQ_ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h api_version
    REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" api_version "${api_version}")
endif()
if(api_version LESS 24)
  message(NOTICE
    "The provider for ONNX Runtime is left out: found no headers of version "
    "1.24 or later. Set QDQ_ONNXRUNTIME_INCLUDE_DIR; see docs/Provider.md.")
  return()
endif()

add_library(QDQProvider MODULE
  Context.cpp
  Factory.cpp
  Graph.cpp
  Kernel.cpp
  Memory.cpp
  OnnxWriter.cpp
  Options.cpp
  Partition.cpp
  Planner.cpp
  Provider.cpp
  Support.cpp
  )
_qdq_configure_target(QDQProvider)
target_include_directories(QDQProvider SYSTEM PRIVATE ${QDQ_ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(QDQProvider PRIVATE QDQ_VERSION="${PROJECT_VERSION}")

# As libQDQ.so does, it has its own copy of the little of LLVM that it uses.
target_link_libraries(QDQProvider PRIVATE
  QDQ::C $<TARGET_FILE:LLVMSupport> $<TARGET_FILE:LLVMDemangle>)
# It stays loaded, since tensors may outlive its registration.
set(script ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(QDQProvider PRIVATE
  LINKER:--version-script=${script},--gc-sections,--as-needed,-z,nodelete
  $<$<NOT:$<BOOL:${QDQ_SANITIZE}>>:LINKER:--no-undefined>)
set_target_properties(QDQProvider PROPERTIES
  LINK_DEPENDS ${script} INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH OFF)
install(TARGETS QDQProvider LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
