add_subdirectory(Support)
add_subdirectory(Dialect/QDQ)
add_subdirectory(Runtime)
add_subdirectory(Pipelines)
