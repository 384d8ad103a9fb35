find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

qdq_add_library(Target MLIR
  CompileAMDGPU.cpp
  CompileHost.cpp
  EmitObject.cpp
  ExpandGPUMath.cpp
  ExpandHostOps.cpp
  Expansions.cpp
  Link.cpp
  LinkHsaco.cpp
  LowerPackedIntegers.cpp
  MathFormulas.cpp
  SerializeHost.cpp
  SerializeHsaco.cpp
  SerializeKernels.cpp

  LINK
  QDQ::Support
  lldCommon
  lldELF
  )

# Link.cpp keeps lld from calling llvm::cl::ResetAllOptionOccurrences.
set(reset_flags _ZN4llvm2cl25ResetAllOptionOccurrencesEv)
set_source_files_properties(Link.cpp PROPERTIES
  COMPILE_DEFINITIONS QDQ_RESET_FLAGS_SYMBOL="${reset_flags}")
target_link_options(QDQTarget INTERFACE LINKER:--wrap=${reset_flags})
