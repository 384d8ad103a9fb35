find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_file(QDQ_LIT NAMES lit.py lit REQUIRED
  HINTS ${LLVM_TOOLS_BINARY_DIR}/../build/utils/lit ${LLVM_TOOLS_BINARY_DIR})

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
configure_file(Unit/lit.site.cfg.py.in Unit/lit.site.cfg.py @ONLY)

add_custom_target(check-qdq
  COMMAND Python3::Interpreter ${QDQ_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  COMMENT "Running QDQ's tests"
  USES_TERMINAL)
add_dependencies(check-qdq
  QDQC
  QDQPlugin
  qdq-compile
  qdq-opt
  qdq-run
  qdq-translate
  qdq-unittests
  )

add_subdirectory(Runtime)
