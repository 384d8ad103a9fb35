# One stand-in for each layout of HIP's device properties. Both take the name
# that the runtime tries first, so that they win over an installed ROCm.
foreach(rocm 5 6)
  set(target qdq-hip-stand-in-${rocm})
  add_library(${target} MODULE Inputs/HipStandIn.cpp)
  _qdq_configure_target(${target})
  target_compile_definitions(${target} PRIVATE QDQ_STAND_IN_ROCM=${rocm})
  target_link_libraries(${target} PRIVATE QDQ::Emulator)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME amdhip64 SUFFIX .so.7
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand-in-${rocm})
  add_dependencies(check-qdq ${target})
  # Like HIP's, its functions name the structs that QDQ passes as bytes.
  target_compile_options(${target} PRIVATE $<$<BOOL:${QDQ_SANITIZE}>:-fno-sanitize=function>)
endforeach()

# scripts/test-hip.sh installs the real HIP here, with HSA's headers.
set(rocm ${PROJECT_BINARY_DIR}/rocm)
if(EXISTS ${rocm}/include/hsa/hsa.h)
  add_subdirectory(HsaMock)
endif()
