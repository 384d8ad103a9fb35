qdq_add_library(Emulator HOT
  Decode/DecodedText.cpp
  Decode/Numbers.cpp
  Decode/Processor.cpp
  Decode/Statement.cpp
  Instructions/Control.cpp
  Instructions/InstructionSet.cpp
  Instructions/Memory/Addressing.cpp
  Instructions/Memory/Atomics.cpp
  Instructions/Memory/MemoryInstructions.cpp
  Instructions/Scalar.cpp
  Instructions/Vector/Comparisons.cpp
  Instructions/Vector/Conversions.cpp
  Instructions/Vector/CrossLane.cpp
  Instructions/Vector/FloatOperations.cpp
  Instructions/Vector/IntegerOperations.cpp
  Instructions/Vector/Matrix.cpp
  Instructions/Vector/Operations.cpp
  Instructions/Vector/VectorDecoder.cpp
  Instructions/Vector/VectorInstruction.cpp
  Instructions/Wave.cpp
  Machine/CodeObject.cpp
  Machine/Device.cpp
  Machine/Driver.cpp
  Machine/Machine.cpp
  Machine/Workgroup.cpp
  Profile/LoadWatch.cpp
  Profile/MainLoop.cpp
  Profile/Profile.cpp
  Profile/Profiler.cpp
  State/LaunchState.cpp
  State/Memory.cpp

  LINK
  QDQ::Runtime
  )

# Registers are read as integers and as floats, and no code looks at errno or at
# floating-point exceptions. Saying so lets the loops over lanes vectorize.
target_compile_options(QDQEmulator PRIVATE
  -fno-strict-aliasing -fno-math-errno -fno-trapping-math)
# Some of those loops call the C library, and are expected to stay scalar.
target_compile_options(QDQEmulator PRIVATE
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

# libQDQ.so loads this from its own folder when a model needs the emulator, so
# that only then does a process get LLVM's disassembler and the rest of libLLVM.
add_library(QDQEmulatorModule MODULE Machine/Module.cpp)
_qdq_configure_target(QDQEmulatorModule)
target_link_libraries(QDQEmulatorModule PRIVATE QDQ::Emulator)
qdq_export_only_c_functions(QDQEmulatorModule)
set_target_properties(QDQEmulatorModule PROPERTIES OUTPUT_NAME QDQ-emulator)
install(TARGETS QDQEmulatorModule LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
