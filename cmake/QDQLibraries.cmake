# The functions that declare QDQ's libraries, tools and generated sources.

# Every TableGen output; targets that use MLIR wait for it.
add_custom_target(qdq-headers)

function(_qdq_configure_target target)
  # An installed target gets LLVM's headers from QDQConfig.cmake instead.
  target_include_directories(${target} SYSTEM PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include;${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS}>")
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR})
  # Contraction into fused multiply-adds would change emulated and folded bits.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
    -ffp-contract=off $<$<BOOL:${QDQ_WERROR}>:-Werror>)
endfunction()

# MLIR's headers take nine tenths of a file's compile time, so they are
# precompiled once and shared.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(QDQPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
_qdq_configure_target(QDQPrecompiled)
target_precompile_headers(QDQPrecompiled PRIVATE
  ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)

function(_qdq_use_mlir target)
  add_dependencies(${target} qdq-headers)
  target_link_libraries(${target} PUBLIC MLIR)
endfunction()

# qdq_add_library(<name> <source>... [MLIR] [HOT] [INTERNAL] [LINK <library>...])
#
# Declares QDQ<name>, also known as QDQ::<name>. MLIR links MLIR and uses the
# precompiled header. HOT optimizes the library in every build type, for code
# whose speed the tests depend on. An INTERNAL library is not installed.
function(qdq_add_library name)
  cmake_parse_arguments(arg "MLIR;HOT;INTERNAL" "" "LINK" ${ARGN})
  set(target QDQ${name})
  add_library(${target} STATIC ${arg_UNPARSED_ARGUMENTS})
  add_library(QDQ::${name} ALIAS ${target})
  _qdq_configure_target(${target})
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_link_libraries(${target} PUBLIC ${arg_LINK} LLVM)
  set_property(GLOBAL APPEND PROPERTY QDQ_LIBRARIES ${target})
  if(NOT arg_INTERNAL)
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS ${target} EXPORT QDQTargets)
    set_property(GLOBAL APPEND PROPERTY QDQ_INSTALLED_LIBRARIES ${name})
  endif()
  if(arg_MLIR)
    _qdq_use_mlir(${target})
  endif()
  if(arg_HOT)
    target_compile_options(${target} PRIVATE -O2)
  elseif(arg_MLIR)
    target_precompile_headers(${target} REUSE_FROM QDQPrecompiled)
  endif()
endfunction()

# qdq_add_executable(<name> <source>... [MLIR] [LINK <library>...])
function(qdq_add_executable name)
  cmake_parse_arguments(arg "MLIR" "" "LINK" ${ARGN})
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  _qdq_configure_target(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK} LLVM)
  if(arg_MLIR)
    _qdq_use_mlir(${name})
    # The precompiled header is built as PIC, and Clang will not mix it with PIE.
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${name} PRIVATE -fPIC)
    target_precompile_headers(${name} REUSE_FROM QDQPrecompiled)
  endif()
endfunction()

# qdq_export_only_c_functions(<target>)
#
# Hides all of a shared library but its qdqXxx functions, and drops the code that
# those do not reach.
function(qdq_export_only_c_functions target)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Exports.map)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${script},--gc-sections,--as-needed)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# qdq_tablegen(<input.td> <output> <mlir-tblgen flag>...)
function(qdq_tablegen input output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${path}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${includes}
            -I${PROJECT_SOURCE_DIR}/include --write-if-changed -d ${path}.d
            ${CMAKE_CURRENT_SOURCE_DIR}/${input} -o ${path}
    DEPENDS ${input}
    DEPFILE ${path}.d
    COMMENT "Generating ${output}")
  file(RELATIVE_PATH name ${PROJECT_BINARY_DIR} ${path})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(qdq_${name} DEPENDS ${path})
  add_dependencies(qdq-headers qdq_${name})
endfunction()
