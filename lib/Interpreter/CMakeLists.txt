# The inner loops, which need no MLIR.
qdq_add_library(InterpreterLoops HOT
  Array.cpp
  FloatFormat.cpp
  ScalarCode.cpp

  LINK
  QDQ::Support
  )

# The dialect's folders call the interpreter, and the interpreter evaluates the
# dialect's ops, so the two link as one library.
target_sources(QDQDialect PRIVATE
  ElementLoops.cpp
  EvaluateIrregular.cpp
  EvaluateOp.cpp
  Interpreter.cpp
  )
target_link_libraries(QDQDialect PUBLIC QDQ::InterpreterLoops)
