qdq_add_library(Transforms MLIR
  Builders.cpp
  Codes.cpp
  Explain.cpp
  FuseContractions.cpp
  FuseElementwise.cpp
  Grid.cpp
  GridGather.cpp
  GridMoves.cpp
  Matchers.cpp
  Movement.cpp
  Normalize.cpp
  NormalizeGenerics.cpp
  PassDetail.cpp
  Pipeline.cpp
  Propagate.cpp
  QuantizedView.cpp
  Strip.cpp

  LINK
  QDQ::Dialect
  )
