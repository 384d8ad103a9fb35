# The one shared library, so that a C program needs no C++ linker.
add_library(QDQC SHARED Runtime.cpp)
add_library(QDQ::C ALIAS QDQC)
_qdq_configure_target(QDQC)
target_link_libraries(QDQC PRIVATE QDQ::Emulator)
target_link_options(QDQC PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_target_properties(QDQC PROPERTIES
  OUTPUT_NAME QDQ EXPORT_NAME C
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
install(TARGETS QDQC EXPORT QDQStandalone)
