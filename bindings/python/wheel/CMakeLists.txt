# What makes the wheel self-contained. This compiles almost nothing: it links the
# build's objects once more, against LLVM's archives and not its shared library.

set(staging ${CMAKE_CURRENT_BINARY_DIR})
set(in_wheel COMPONENT Python EXCLUDE_FROM_ALL)
set(wheel_targets QDQPythonModule QDQC)

# The archives are named as files, because their targets would bring the shared
# libraries along. lld takes from them what it needs, in any order.
find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
get_property(our_archives GLOBAL PROPERTY QDQ_LIBRARIES)
get_property(mlir_archives GLOBAL PROPERTY MLIR_ALL_LIBS)
set(archives)
foreach(library IN LISTS our_archives mlir_archives LLVM_AVAILABLE_LIBS ITEMS lldELF lldCommon)
  if(TARGET ${library} AND NOT library MATCHES "^Polly")
    get_target_property(type ${library} TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      list(APPEND archives $<TARGET_FILE:${library}>)
    endif()
  endif()
endforeach()

# Every Debian has these two, since its package manager needs them.
find_package(ZLIB REQUIRED)
find_library(QDQ_ZSTD zstd REQUIRED)

# Puts `target` in the wheel's `folder`, from where it finds the libraries.
macro(add_to_wheel target name folder)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} EXCLUDE_FROM_ALL ON
    LIBRARY_OUTPUT_DIRECTORY ${staging}/${folder} RUNTIME_OUTPUT_DIRECTORY ${staging}/${folder}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH OFF)
  target_link_options(${target} PRIVATE -fuse-ld=lld LINKER:--strip-all)
  install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION qdq/${folder} ${in_wheel})
  list(APPEND wheel_targets ${target})
endmacro()

macro(add_static_module target name)
  add_library(${target} SHARED ${ARGN})
  add_to_wheel(${target} ${name} lib)
  add_dependencies(${target} ${our_archives})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${target} PRIVATE ${archives} ZLIB::ZLIB ${QDQ_ZSTD} ${CMAKE_DL_LIBS})
  qdq_export_only_c_functions(${target})
  # The compile cache tells versions apart by the build id.
  target_link_options(${target} PRIVATE LINKER:--no-undefined,--build-id)
endmacro()

# It takes only LLVM's disassembler, so a bundle runs on it without the compiler.
add_static_module(QDQWheelEmulator QDQ-emulator $<TARGET_OBJECTS:QDQEmulatorModule>)

# lld registers every back end of LLVM. Defining the functions that do so keeps
# those out that QDQ has no use for.
set(stubs)
foreach(backend IN LISTS LLVM_TARGETS_TO_BUILD)
  if(NOT backend MATCHES "^(AMDGPU|${LLVM_NATIVE_ARCH})$")
    foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
      string(APPEND stubs "void LLVMInitialize${backend}${part}(void) {}\n")
    endforeach()
  endif()
endforeach()
file(CONFIGURE OUTPUT UnusedBackEnds.c CONTENT "${stubs}")

add_static_module(QDQWheelCompiler QDQCompiler
  $<TARGET_OBJECTS:QDQCompilerModule> NoPolly.cpp ${staging}/UnusedBackEnds.c)
_qdq_configure_target(QDQWheelCompiler)
target_link_options(QDQWheelCompiler PRIVATE $<TARGET_PROPERTY:QDQTarget,INTERFACE_LINK_OPTIONS>)

# Debian has no archive of ONNX, and that of protobuf cannot go into a shared
# library. So the wheel carries the two as they are, with their licences.
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
target_link_libraries(QDQWheelCompiler PRIVATE onnx_proto protobuf::libprotobuf)
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:onnx_proto>
    RESOLVED_DEPENDENCIES_VAR needed PRE_INCLUDE_REGEXES "protobuf|absl|utf8_" PRE_EXCLUDE_REGEXES .)
  foreach(path IN LISTS needed ITEMS $<TARGET_SONAME_FILE:onnx_proto>)
    cmake_path(GET path FILENAME name)
    file(REAL_PATH ${path} path)
    file(INSTALL ${path} DESTINATION ${CMAKE_INSTALL_PREFIX}/qdq/lib RENAME ${name})
  endforeach()
  ]] ${in_wheel})
foreach(package libonnx-dev libprotobuf-dev llvm-${LLVM_VERSION_MAJOR}-dev)
  install(FILES /usr/share/doc/${package}/copyright
    DESTINATION qdq/licenses RENAME ${package} OPTIONAL ${in_wheel})
endforeach()

# The compiler's library holds the tools too, each with its `main` renamed.
foreach(name Compile Opt Run Translate)
  string(TOLOWER qdq-${name} tool)
  add_custom_command(OUTPUT ${tool}.o DEPENDS ${tool} $<TARGET_OBJECTS:${tool}>
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/ld.lld --relocatable $<TARGET_OBJECTS:${tool}> -o ${tool}.o
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-objcopy --redefine-sym main=qdq${name}Main ${tool}.o
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(QDQWheelCompiler PRIVATE ${staging}/${tool}.o)

  add_executable(wheel-${tool} Launcher.c)
  add_to_wheel(wheel-${tool} ${tool} bin)
  target_compile_definitions(wheel-${tool} PRIVATE QDQ_TOOL_MAIN=qdq${name}Main)
  target_link_libraries(wheel-${tool} PRIVATE QDQWheelCompiler)
endforeach()

# A wheel holds no symbolic links, so each library goes by the name that is asked for.
install(FILES ${python_files} $<TARGET_FILE:QDQPythonModule> DESTINATION qdq ${in_wheel})
install(PROGRAMS $<TARGET_FILE:QDQC> RENAME $<TARGET_SONAME_FILE_NAME:QDQC>
  DESTINATION qdq/lib ${in_wheel})
if(TARGET QDQProvider)
  install(TARGETS QDQProvider LIBRARY DESTINATION qdq/lib ${in_wheel})
  list(APPEND wheel_targets QDQProvider)
endif()

# pip builds this target, and installs the component Python.
add_custom_target(qdq-wheel-files)
add_dependencies(qdq-wheel-files ${wheel_targets})

# The same wheel from a build that exists, in build/dist.
set(dist ${PROJECT_BINARY_DIR}/dist)
add_custom_command(OUTPUT wheel.stamp
  DEPENDS ${wheel_targets} ${python_files} ${PROJECT_SOURCE_DIR}/pyproject.toml
  COMMAND ${CMAKE_COMMAND} -E rm -rf contents ${dist}
  COMMAND ${CMAKE_COMMAND} --install ${staging} --component Python --prefix contents
  COMMAND ${CMAKE_COMMAND} -E env SKBUILD_WHEEL_CMAKE=false SKBUILD_WHEEL_PLATLIB=true
          SKBUILD_WHEEL_PACKAGES=${staging}/contents/qdq SKBUILD_SDIST_INCLUSION_MODE=manual
          ${Python_EXECUTABLE} -m pip wheel --quiet --disable-pip-version-check --no-deps
          --no-build-isolation --wheel-dir ${dist} ${PROJECT_SOURCE_DIR}
  COMMAND ${CMAKE_COMMAND} -E rm -rf contents
  COMMAND ${CMAKE_COMMAND} -E touch wheel.stamp
  COMMENT "Packing the wheel" VERBATIM)
add_custom_target(wheel DEPENDS wheel.stamp)
