add_subdirectory(Support)
add_subdirectory(Runtime)
add_subdirectory(Pipelines)
