qdq_add_library(Driver MLIR INTERNAL
  CachedModule.cpp
  Driver.cpp
  Options.cpp
  Sources.cpp
  Winners.cpp
  Workspace.cpp

  LINK
  QDQ::Compiler
  QDQ::Jobs
  )
# The cache tells one build of the compiler from another by this.
target_link_options(QDQDriver INTERFACE LINKER:--build-id)

# libQDQ.so loads this from its own folder for a model that is not in the cache.
add_library(QDQCompilerModule MODULE Module.cpp)
_qdq_configure_target(QDQCompilerModule)
_qdq_use_mlir(QDQCompilerModule)
target_precompile_headers(QDQCompilerModule REUSE_FROM QDQPrecompiled)
target_link_libraries(QDQCompilerModule PRIVATE QDQ::Driver)
qdq_export_only_c_functions(QDQCompilerModule)
set_target_properties(QDQCompilerModule PROPERTIES OUTPUT_NAME QDQCompiler)
install(TARGETS QDQCompilerModule LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
