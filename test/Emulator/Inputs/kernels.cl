#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()

static void synchronize(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// Stores each thread's place. The sizes come from hidden arguments and from the
// dispatch packet.
kernel void locate(global uint *out) {
  uint x = GROUP * __builtin_amdgcn_workgroup_size_x() + LANE;
  uint y =
      __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() +
      __builtin_amdgcn_workitem_id_y();
  uint z =
      __builtin_amdgcn_workgroup_id_z() * __builtin_amdgcn_workgroup_size_z() +
      __builtin_amdgcn_workitem_id_z();
  out[(z * __builtin_amdgcn_grid_size_y() + y) *
          __builtin_amdgcn_grid_size_x() +
      x] = x | y << 8 | z << 16;
}

// The host passes the offset of dynamic LDS as `shared`.
kernel void reverse(global const int *in, global int *out, local int *shared,
                    short count, long addend) {
  shared[LANE] = in[LANE];
  synchronize();
  out[LANE] = shared[count - 1 - LANE] + (addend >> 32);
}

constant int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

__attribute__((noinline)) static void extend(int *series, int n) {
  series[n] = series[n - 1] + series[n - 2];
}

__attribute__((noinline)) static int fibonacci(int n) {
  int series[20] = {0, 1};
  for (int i = 2; i <= n; ++i)
    extend(series, i);
  return series[n];
}

kernel void call(global int *out) {
  out[LANE] = fibonacci(primes[LANE % 5]);
}

kernel void copy(global const int *in, global int *out) {
  out[LANE] = in[LANE];
}

kernel void clear(global float *sum) { *sum = 0; }

kernel void accumulate(global const float *in, global float *sum) {
  __atomic_fetch_add(sum, in[GROUP], __ATOMIC_RELAXED);
}
