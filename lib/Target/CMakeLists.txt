find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

qdq_add_library(Target MLIR
  Chip.cpp
  Costs.cpp
  Cpu.cpp
  LLVM/AvoidMiscompiles.cpp
  LLVM/CompileAMDGPU.cpp
  LLVM/CompileHost.cpp
  LLVM/EmitObject.cpp
  LLVM/KeepLoadsInFlight.cpp
  LLVM/Link.cpp
  LLVM/LinkHsaco.cpp
  LLVM/SerializeHost.cpp
  LLVM/SerializeHsaco.cpp
  LLVM/SerializeKernels.cpp
  Lowering/ExpandGPUMath.cpp
  Lowering/ExpandHostOps.cpp
  Lowering/Expansions.cpp
  Lowering/LowerPackedIntegers.cpp
  Lowering/MathFormulas.cpp

  LINK
  QDQ::Support
  lldCommon
  lldELF
  )

# Link.cpp keeps lld from calling llvm::cl::ResetAllOptionOccurrences.
set(reset_flags _ZN4llvm2cl25ResetAllOptionOccurrencesEv)
set_source_files_properties(LLVM/Link.cpp PROPERTIES
  COMPILE_DEFINITIONS QDQ_RESET_FLAGS_SYMBOL="${reset_flags}")
target_link_options(QDQTarget INTERFACE LINKER:--wrap=${reset_flags})
