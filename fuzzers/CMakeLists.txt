# qdq_add_fuzzer(<name> <source>... [MLIR] [LINK <library>...])
#
# Declares qdq-<name>-fuzzer. Without QDQ_SANITIZE it does not fuzz, but replays
# the files that it is given.
function(qdq_add_fuzzer name)
  set(target qdq-${name}-fuzzer)
  if(QDQ_SANITIZE)
    qdq_add_executable(${target} ${ARGN})
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    qdq_add_executable(${target} Replay.cpp ${ARGN})
  endif()
endfunction()

qdq_add_fuzzer(bundle BundleFuzzer.cpp LINK QDQ::Runtime)
qdq_add_fuzzer(npy NpyFuzzer.cpp LINK QDQ::Runtime)

find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
qdq_add_fuzzer(onnx OnnxFuzzer.cpp MLIR LINK QDQ::Import onnx_proto)
