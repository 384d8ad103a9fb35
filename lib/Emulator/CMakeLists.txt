qdq_add_library(Emulator HOT
  Addressing.cpp
  Atomics.cpp
  CodeObject.cpp
  Comparisons.cpp
  Control.cpp
  Conversions.cpp
  CrossLane.cpp
  Emulator.cpp
  FloatOperations.cpp
  IntegerOperations.cpp
  Machine.cpp
  Matrix.cpp
  Memory.cpp
  MemoryInstructions.cpp
  Numbers.cpp
  Operations.cpp
  Processor.cpp
  Profile.cpp
  Profiler.cpp
  Program.cpp
  Scalar.cpp
  Statement.cpp
  VectorDecoder.cpp
  VectorInstruction.cpp
  Wave.cpp
  Workgroup.cpp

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
