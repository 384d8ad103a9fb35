add_subdirectory(qdq-opt)
