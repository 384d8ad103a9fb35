qdq_add_library(Interfaces MLIR
  AttentionAxes.cpp
  Bufferization.cpp
  IntegerRanges.cpp
  Interfaces.cpp
  Shapes.cpp
  Sharding.cpp
  Tiling/Attention.cpp
  Tiling/Cache.cpp
  Tiling/ChooseParameters.cpp
  Tiling/Contract.cpp
  Tiling/Packing.cpp
  Tiling/PartialReduction.cpp
  Tiling/Quantization.cpp
  Tiling/Tile.cpp
  Tiling/Tiler.cpp

  LINK
  QDQ::QDQToLinalg
  )
