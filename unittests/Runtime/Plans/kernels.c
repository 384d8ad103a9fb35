//===- kernels.c - Kernels for the hand-written plans ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Each kernel has three parameters, and a body for one item `i`: a workgroup of
// one thread on a GPU, and a work item on a CPU.

#ifdef __AMDGCN__
#define ENTRY(name, A, B, C)                                                   \
  __attribute__((amdgpu_kernel, visibility("protected"))) void name(A a, B b,  \
                                                                    C c) {     \
    name##Item(__builtin_amdgcn_workgroup_id_x(), a, b, c);                    \
  }
#else
#define ENTRY(name, A, B, C)                                                   \
  void name(const long *words, void *workspace, long begin, long end) {        \
    for (long i = begin; i < end; ++i)                                         \
      name##Item(i, (A)words[0], (B)words[1], (C)words[2]);                    \
  }
#endif

#define KERNEL(name, A, a, B, b, C, c)                                         \
  static void name##Item(long i, A a, B b, C c);                               \
  ENTRY(name, A, B, C)                                                         \
  static void name##Item(long i, A a, B b, C c)

KERNEL(add, const int *, x, int, k, int *, y) { y[i] = x[i] + k; }

KERNEL(halve, const int *, x, signed char, times, int *, y) {
  y[i] = x[i] >> times;
}

KERNEL(sum, const int *, a, const int *, b, int *, y) { y[i] = a[i] + b[i]; }

KERNEL(iota, long, first, short, step, int *, y) { y[i] = first + i * step; }

/// Copies `x`. Its two checks are for negative elements and for zeros.
KERNEL(check, const int *, x, int *, status, int *, y) {
  if (x[i] <= 0)
    status[x[i] == 0] = 1;
  y[i] = x[i];
}

/// Writes the number of positive elements, and then those elements.
KERNEL(select, const int *, x, int, size, int *, y) {
  int count = 0;
  for (int j = 0; j < size; ++j)
    if (x[j] > 0)
      y[++count] = x[j];
  y[0] = count;
}
