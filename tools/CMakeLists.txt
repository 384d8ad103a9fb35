add_subdirectory(Common)
add_subdirectory(qdq-opt)
add_subdirectory(qdq-run)
add_subdirectory(qdq-translate)
