qdq_add_library(Transforms MLIR
  Builders.cpp
  Checks/CheckSlices.cpp
  Checks/Guards.cpp
  Checks/InsertChecks.cpp
  Checks/Ranges.cpp
  CropPads.cpp
  Explain.cpp
  FuseContractions.cpp
  FuseElementwise.cpp
  Grid/Codes.cpp
  Grid/Grid.cpp
  Grid/GridGather.cpp
  Grid/GridMoves.cpp
  Grid/Movement.cpp
  Grid/QuantizedView.cpp
  Matchers.cpp
  Normalize/Generics.cpp
  Normalize/Normalize.cpp
  PassDetail.cpp
  Pipeline.cpp
  Propagate.cpp
  Strip.cpp

  LINK
  QDQ::Dialect
  )
