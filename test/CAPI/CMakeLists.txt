# The runtime once more, under ThreadSanitizer, which does not mix with the others.
include(CheckLinkerFlag)
check_linker_flag(CXX -fsanitize=thread QDQ_HAVE_THREAD_SANITIZER)
if(QDQ_SANITIZE OR NOT QDQ_HAVE_THREAD_SANITIZER)
  return()
endif()

qdq_add_executable(qdq-sessions-tsan Inputs/sessions.c LINK QDQ::Support ${CMAKE_DL_LIBS})
foreach(library QDQRuntime QDQC)
  get_target_property(folder ${library} SOURCE_DIR)
  get_target_property(sources ${library} SOURCES)
  # It loads bundles, and compiles none.
  list(REMOVE_ITEM sources Bundle.cpp Job.cpp Survey.cpp)
  list(TRANSFORM sources PREPEND ${folder}/)
  target_sources(qdq-sessions-tsan PRIVATE ${sources})
endforeach()
target_compile_options(qdq-sessions-tsan PRIVATE -fsanitize=thread)
target_link_options(qdq-sessions-tsan PRIVATE -fsanitize=thread)
add_dependencies(check-qdq qdq-sessions-tsan)
