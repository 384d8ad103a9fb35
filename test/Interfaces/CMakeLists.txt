qdq_add_executable(qdq-mlir-c-test Inputs/mlir-c.c)
# The archive alone: its target would bring a second, static copy of MLIR.
target_link_libraries(qdq-mlir-c-test PRIVATE $<TARGET_FILE:MLIRCAPIIR> QDQ::Pipelines)
add_dependencies(check-qdq qdq-mlir-c-test)
