add_subdirectory(Common)

foreach(tool qdq-compile qdq-opt qdq-run qdq-translate)
  add_subdirectory(${tool})
  add_executable(QDQ::${tool} ALIAS ${tool})
  install(TARGETS ${tool} EXPORT QDQStandalone)
endforeach()
