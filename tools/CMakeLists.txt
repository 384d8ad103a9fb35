add_subdirectory(Common)

foreach(tool qdq-compile qdq-opt qdq-run qdq-translate)
  add_subdirectory(${tool})
  install(TARGETS ${tool})
endforeach()
