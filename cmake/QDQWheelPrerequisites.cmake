# pip runs this before CMake looks for a compiler, so that its user hears of all
# that is missing at once, and of what to install.

block()
  set(missing)
  # Looks for a file that the Debian `package` provides.
  macro(expect package what kind)
    unset(found)
    cmake_language(CALL find_${kind} found ${ARGN} NO_CACHE)
    if(NOT found)
      list(APPEND missing "${what} (${package})")
    endif()
  endmacro()

  set(in_llvm PATHS /usr/lib/llvm-22 ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH
    PATH_SUFFIXES bin lib lib64 NO_DEFAULT_PATH)
  set(in_system PATHS /usr /usr/local ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH
    PATH_SUFFIXES include)
  separate_arguments(compiler UNIX_COMMAND "$ENV{CXX}")
  list(GET compiler 0 compiler)

  expect(clang-22 "the compiler ${compiler}" program ${compiler})
  expect(lld-22 "the linker lld 22" program ld.lld ${in_llvm})
  expect(llvm-22-dev "LLVM 22" file libLLVMCore.a ${in_llvm})
  expect(libmlir-22-dev "MLIR 22" file libMLIRIR.a ${in_llvm})
  expect(mlir-22-tools "mlir-tblgen 22" program mlir-tblgen ${in_llvm})
  expect(liblld-22-dev "lld 22's libraries" file liblldELF.a ${in_llvm})
  expect(libonnx-dev "ONNX's headers" file onnx/onnx_pb.h ${in_system})
  expect(libprotobuf-dev "protobuf's headers" file google/protobuf/message.h ${in_system})
  expect(zlib1g-dev "zlib's headers" file zlib.h ${in_system})
  expect(libzstd-dev "zstd's headers" file zstd.h ${in_system})
  expect(python3-dev "Python's headers" file Python.h PATHS ${Python_INCLUDE_DIR})

  if(missing)
    list(JOIN missing "\n  " lines)
    list(TRANSFORM missing REPLACE ".*\\((.*)\\)" "\\1")
    list(JOIN missing " " packages)
    message(FATAL_ERROR
      "QDQ is built from source, and needs what this machine lacks:\n  ${lines}\n"
      "On Debian 12, with the suite bookworm-security among apt's sources, run:\n"
      "  sudo apt-get install ${packages}\n"
      "Elsewhere, set CMAKE_PREFIX_PATH to LLVM 22's prefix, and CC and CXX to its Clang.")
  endif()
endblock()
