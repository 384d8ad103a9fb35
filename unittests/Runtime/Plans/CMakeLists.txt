set(kernels ${CMAKE_CURRENT_SOURCE_DIR}/kernels.c)
add_custom_command(OUTPUT kernels.hsaco kernels.so DEPENDS ${kernels}
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang -O2 ${kernels} -o kernels.hsaco
          --target=amdgcn-amd-amdhsa -mcpu=gfx942 -mcode-object-version=5 -nogpulib
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang -O2 ${kernels} -o kernels.so -shared -fPIC
  COMMENT "Compiling the kernels of the hand-written plans")

qdq_add_unittest(Plan
  BadPlanTest.cpp
  ControlFlowTest.cpp
  MemoryTest.cpp
  PlanTest.cpp
  SizesTest.cpp
  kernels.hsaco
  kernels.so

  LINK
  QDQ::Emulator
  )
target_compile_definitions(PlanTests PRIVATE QDQ_KERNELS="${CMAKE_CURRENT_BINARY_DIR}")
