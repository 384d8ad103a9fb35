qdq_add_library(Transforms MLIR
  Explain.cpp
  FuseContractions.cpp
  FuseElementwise.cpp
  Grid.cpp
  GridGather.cpp
  GridMoves.cpp
  Movement.cpp
  Normalize.cpp
  NormalizeGenerics.cpp
  Pipeline.cpp
  Propagate.cpp
  QuantizedView.cpp
  Strip.cpp
  Utils.cpp

  LINK
  QDQ::Dialect
  )
