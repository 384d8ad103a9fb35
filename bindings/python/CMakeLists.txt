# The package `qdq`. With build/python on PYTHONPATH it uses the build's own
# libraries and tools; wheel/ links those that the wheel carries instead.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3.1 REQUIRED CONFIG)

set(package ${PROJECT_BINARY_DIR}/python/qdq)
file(GLOB python_files CONFIGURE_DEPENDS qdq/*.py qdq/*.pyi qdq/py.typed)

file(MAKE_DIRECTORY ${package})
foreach(path IN LISTS python_files CMAKE_RUNTIME_OUTPUT_DIRECTORY CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

nanobind_add_module(QDQPythonModule NB_DOMAIN qdq NB_SUPPRESS_WARNINGS NOMINSIZE
  native/Buffers.cpp
  native/Bundles.cpp
  native/Devices.cpp
  native/Models.cpp
  native/Module.cpp
  )
_qdq_configure_target(QDQPythonModule)
target_link_libraries(QDQPythonModule PRIVATE QDQ::C)
target_compile_definitions(QDQPythonModule PRIVATE QDQ_VERSION="${PROJECT_VERSION}")
set_target_properties(QDQPythonModule PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/lib INSTALL_RPATH_USE_LINK_PATH OFF)

add_custom_target(qdq-python)
add_dependencies(qdq-python QDQPythonModule qdq-compile qdq-opt qdq-run qdq-translate)

add_subdirectory(wheel)
