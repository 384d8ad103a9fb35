# A shared library, so that a C program needs no C++ linker.
add_library(QDQC SHARED
  Buffer.cpp
  Bundle.cpp
  Device.cpp
  Job.cpp
  Model.cpp
  Session.cpp
  Support.cpp
  Survey.cpp
  )
add_library(QDQ::C ALIAS QDQC)
_qdq_configure_target(QDQC)
set_source_files_properties(Session.cpp PROPERTIES COMPILE_OPTIONS -O2)

# It has its own copy of the little of LLVM that it uses. The archives are named
# as files, because their targets would bring the shared LLVM and Z3 along.
foreach(archive QDQJobs QDQRuntime QDQSupport LLVMTargetParser LLVMSupport LLVMDemangle)
  target_link_libraries(QDQC PRIVATE $<TARGET_FILE:${archive}>)
endforeach()
target_link_libraries(QDQC PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(QDQC QDQJobs QDQCompilerModule QDQEmulatorModule)
qdq_export_only_c_functions(QDQC)
# A sanitizer's functions come from the executable.
target_link_options(QDQC PRIVATE $<$<NOT:$<BOOL:${QDQ_SANITIZE}>>:LINKER:--no-undefined>)

set_target_properties(QDQC PROPERTIES
  OUTPUT_NAME QDQ EXPORT_NAME C
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
install(TARGETS QDQC EXPORT QDQStandalone)
