find_file(QDQ_LIT NAMES lit.py lit REQUIRED
  HINTS ${LLVM_TOOLS_BINARY_DIR}/../build/utils/lit ${LLVM_TOOLS_BINARY_DIR})

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
configure_file(Unit/lit.site.cfg.py.in Unit/lit.site.cfg.py @ONLY)

# scripts/test.sh makes .venv, with the packages that the tests need. That may
# happen after this is configured.
add_custom_target(check-qdq
  COMMAND ${CMAKE_COMMAND} -E env
          --modify PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/.venv/bin
          python3 ${QDQ_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  COMMENT "Running QDQ's tests"
  USES_TERMINAL)
add_dependencies(check-qdq
  QDQC
  QDQPlugin
  qdq-bundle-fuzzer
  qdq-compile
  qdq-npy-fuzzer
  qdq-onnx-fuzzer
  qdq-opt
  qdq-run
  qdq-translate
  qdq-unittests
  )

if(QDQ_BUILD_PYTHON)
  add_dependencies(check-qdq qdq-python wheel)
endif()
if(TARGET QDQProvider)
  add_dependencies(check-qdq QDQProvider)
endif()

add_subdirectory(CAPI)
add_subdirectory(Interfaces)
add_subdirectory(Runtime)
