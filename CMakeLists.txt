cmake_minimum_required(VERSION 3.25)
project(QDQ VERSION 0.2.0 LANGUAGES C CXX
  DESCRIPTION "An MLIR dialect and compiler for quantized neural networks")

include(CMakeDependentOption)
option(QDQ_DIALECT_ONLY
  "Build only the dialect, its rewrites and the plugin: no protobuf, no lld" OFF)
cmake_dependent_option(QDQ_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL}
  "NOT QDQ_DIALECT_ONLY" OFF)
cmake_dependent_option(QDQ_BUILD_PYTHON "Build the Python package" OFF
  "NOT QDQ_DIALECT_ONLY" OFF)
option(QDQ_WERROR "Treat compiler warnings as errors" OFF)
option(QDQ_SANITIZE "Build with ASan, UBSan and libFuzzer's coverage" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_package(MLIR REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/mlir)

# Debian keeps libMLIR off the default library path.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

if(QDQ_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link
    -fno-sanitize=vptr -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
include(cmake/QDQLibraries.cmake)

add_subdirectory(include/QDQ)
add_subdirectory(lib)

if(NOT QDQ_DIALECT_ONLY)
  add_subdirectory(runtime)
  add_subdirectory(emulator)
  add_subdirectory(tools)
  add_subdirectory(bindings/onnxruntime)
endif()

if(QDQ_BUILD_PYTHON)
  add_subdirectory(bindings/python)
endif()

if(QDQ_BUILD_TESTS)
  add_subdirectory(fuzzers)
  add_subdirectory(unittests)
  add_subdirectory(test)
endif()

include(cmake/QDQInstall.cmake)
