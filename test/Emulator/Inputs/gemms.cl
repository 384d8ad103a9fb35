// Each kernel computes a 16x16 tile of c = a * transpose(b), where a row has
// `words` words of codes or of 16-bit floats.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half half2 __attribute__((ext_vector_type(2)));
typedef short short2 __attribute__((ext_vector_type(2)));
typedef int int4 __attribute__((ext_vector_type(4)));
typedef float float4 __attribute__((ext_vector_type(4)));

#define X __builtin_amdgcn_workitem_id_x()
#define Y __builtin_amdgcn_workitem_id_y()
#define ROW (16 * __builtin_amdgcn_workgroup_id_y())
#define COLUMN (16 * __builtin_amdgcn_workgroup_id_x())
#define COLUMNS __builtin_amdgcn_grid_size_x()

static void synchronize(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// In a block of 16x16, each thread has one result.
#define BY_DOTS(name, Word, Sum)                                               \
  kernel void name(global const Word *a, global const Word *b, global Sum *c,  \
                   int words) {                                                \
    local Word left[16][16], right[16][17];                                    \
    Sum sum = 0;                                                               \
    for (int first = 0; first < words; first += 16) {                          \
      left[Y][X] = a[(ROW + Y) * words + first + X];                           \
      right[Y][X] = b[(COLUMN + Y) * words + first + X];                       \
      synchronize();                                                           \
      for (int k = 0; k < 16; ++k)                                             \
        sum = __builtin_amdgcn_##name(left[Y][k], right[X][k], sum, false);    \
      synchronize();                                                           \
    }                                                                          \
    c[(ROW + Y) * COLUMNS + COLUMN + X] = sum;                                 \
  }

BY_DOTS(sdot4, int, int)
BY_DOTS(udot4, uint, uint)
BY_DOTS(sdot8, int, int)
BY_DOTS(fdot2, half2, float)

// A block of 16x4 is one wave.
#define BY_MFMA(name, Word, Sum)                                               \
  kernel void name(global const Word *a, global const Word *b, global Sum *c,  \
                   int words) {                                                \
    Sum##4 sums = 0;                                                           \
    for (int k = Y; k < words; k += 4)                                         \
      sums = __builtin_amdgcn_##name(a[(ROW + X) * words + k],                 \
                                     b[(COLUMN + X) * words + k], sums, 0, 0,  \
                                     0);                                       \
    for (int i = 0; i < 4; ++i)                                                \
      c[(ROW + 4 * Y + i) * COLUMNS + COLUMN + X] = sums[i];                   \
  }

#ifdef __gfx908__
BY_MFMA(mfma_i32_16x16x16i8, int, int)
BY_MFMA(mfma_f32_16x16x8bf16, short2, float)
#endif
