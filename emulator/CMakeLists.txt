qdq_add_library(Emulator HOT
  Decode/CodeObject.cpp
  Decode/DecodedText.cpp
  Decode/Numbers.cpp
  Decode/Processor.cpp
  Decode/Statement.cpp
  Instructions/Addressing.cpp
  Instructions/Atomics.cpp
  Instructions/Comparisons.cpp
  Instructions/Control.cpp
  Instructions/Conversions.cpp
  Instructions/CrossLane.cpp
  Instructions/FloatOperations.cpp
  Instructions/IntegerOperations.cpp
  Instructions/Matrix.cpp
  Instructions/MemoryInstructions.cpp
  Instructions/Operations.cpp
  Instructions/Scalar.cpp
  Instructions/VectorDecoder.cpp
  Instructions/VectorInstruction.cpp
  Machine/Emulator.cpp
  Machine/Machine.cpp
  Machine/Memory.cpp
  Machine/Wave.cpp
  Machine/Workgroup.cpp
  Profile/Profile.cpp
  Profile/Profiler.cpp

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
