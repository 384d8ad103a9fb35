add_library(QDQPlugin MODULE Plugin.cpp)
_qdq_configure_target(QDQPlugin)
_qdq_use_mlir(QDQPlugin)
target_compile_definitions(QDQPlugin PRIVATE QDQ_VERSION="${PROJECT_VERSION}")
# CMake's export macro would make the flags differ from the precompiled header's.
set_target_properties(QDQPlugin PROPERTIES DEFINE_SYMBOL "")
target_precompile_headers(QDQPlugin REUSE_FROM QDQPrecompiled)
target_link_libraries(QDQPlugin PRIVATE QDQ::MlirC)
install(TARGETS QDQPlugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
