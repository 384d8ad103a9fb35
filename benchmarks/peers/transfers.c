// What IREE leaves to HIP's hipMemset and hipMemcpy. The benchmark does not
// count these launches.

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define INDEX                                                                  \
  (__builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x())

KERNEL transfer_fill(char *target, unsigned size, unsigned pattern) {
  if (INDEX < size)
    target[INDEX] = pattern >> INDEX % 4 * 8;
}

KERNEL transfer_copy(const char *source, char *target, unsigned size) {
  if (INDEX < size)
    target[INDEX] = source[INDEX];
}
