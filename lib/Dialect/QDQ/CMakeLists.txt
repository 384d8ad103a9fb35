# The interpreter's inner loops, which need no MLIR.
qdq_add_library(InterpreterLoops HOT
  FloatFormat.cpp
  Interpreter/Array.cpp
  Interpreter/Program.cpp

  LINK
  QDQ::Support
  )

qdq_add_library(Dialect MLIR
  Canonicalize.cpp
  Clamp.cpp
  Interpreter/Evaluator.cpp
  Interpreter/Interpreter.cpp
  Interpreter/LoopNest.cpp
  Numerics.cpp
  QDQDialect.cpp
  QDQOps.cpp
  Reshape.cpp
  Scalars.cpp
  SizeRules.cpp
  Specialize.cpp
  Tensors.cpp
  Verifiers.cpp

  LINK
  QDQ::InterpreterLoops
  QDQ::Support
  )
