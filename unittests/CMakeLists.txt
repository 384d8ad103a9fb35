find_package(GTest REQUIRED)

add_custom_target(qdq-unittests)

# qdq_add_unittest(<name> <source>... [MLIR] [LINK <library>...])
#
# lit finds the executable by its suffix and runs each of its tests.
function(qdq_add_unittest name)
  qdq_add_executable(${name}Tests ${ARGN})
  target_link_libraries(${name}Tests PRIVATE GTest::gtest_main)
  set_target_properties(${name}Tests PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unittests/bin)
  add_dependencies(qdq-unittests ${name}Tests)
endfunction()

add_subdirectory(Runtime)
add_subdirectory(Dialect/QDQ)
add_subdirectory(Compiler)
add_subdirectory(Verify)
add_subdirectory(Analysis)
add_subdirectory(Embedding)
add_subdirectory(Support)
add_subdirectory(Transforms)
