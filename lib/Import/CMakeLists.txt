find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

qdq_add_library(Import MLIR
  Build/Activations.cpp
  Build/AlikeValues.cpp
  Build/Arithmetic.cpp
  Build/Broadcast.cpp
  Build/Builder.cpp
  Build/Formulas.cpp
  Build/Irregular.cpp
  Build/Movement.cpp
  Build/Quantizers.cpp
  Build/Sizes.cpp
  Build/Symbols.cpp
  Checks.cpp
  Function.cpp
  Graph.cpp
  InputShapes.cpp
  Model/Edits.cpp
  Model/Files.cpp
  Node.cpp
  OnnxModel.cpp
  OperatorTable.cpp
  Operators/Attention/CacheFormat.cpp
  Operators/Attention/GroupQuery.cpp
  Operators/Attention/MultiHead.cpp
  Operators/Attention/Rotary.cpp
  Operators/Attention/Standard.cpp
  Operators/Attention/Steps.cpp
  Operators/BlockQuantization.cpp
  Operators/Contraction.cpp
  Operators/Elementwise.cpp
  Operators/Indexing.cpp
  Operators/Loss.cpp
  Operators/Normalization.cpp
  Operators/Quantization.cpp
  Operators/Rearrange.cpp
  Operators/Recurrent.cpp
  Operators/Reduction.cpp
  Operators/Resize.cpp
  Operators/Shape.cpp
  Operators/Signal/Fourier.cpp
  Operators/Signal/Signal.cpp
  Operators/Sizes/Range.cpp
  Operators/Sizes/Selection.cpp
  Operators/Sizes/Slicing.cpp
  Operators/Vision/GridSample.cpp
  Operators/Vision/Patches.cpp
  Operators/Vision/RoiAlign.cpp
  Operators/Window.cpp
  Scope.cpp
  Survey.cpp
  TensorProto.cpp
  Values/CompileTimeValues.cpp
  Values/DataSizes.cpp
  Values/ShapeArithmetic.cpp
  Values/ShapeTensors.cpp

  LINK
  QDQ::Dialect
  )
target_link_libraries(QDQImport PRIVATE onnx_proto)
