find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

qdq_add_library(Import MLIR
  Builder.cpp
  CompileTimeValues.cpp
  Formulas.cpp
  Graph.cpp
  InputShapes.cpp
  Movement.cpp
  Node.cpp
  OnnxModel.cpp
  OperatorTable.cpp
  Operators/Attention.cpp
  Operators/Contraction.cpp
  Operators/Elementwise.cpp
  Operators/Indexing.cpp
  Operators/Normalization.cpp
  Operators/Quantization.cpp
  Operators/Recurrent.cpp
  Operators/Reduction.cpp
  Operators/Resize.cpp
  Operators/Shape.cpp
  Operators/Window.cpp
  Quantizers.cpp
  Scope.cpp
  TensorProto.cpp
  Term.cpp

  LINK
  QDQ::Dialect
  )
target_link_libraries(QDQImport PRIVATE onnx_proto)
