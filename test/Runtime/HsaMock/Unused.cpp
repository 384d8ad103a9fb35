//===- Unused.cpp - What HIP links, but QDQ never makes it call -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Mock.h"

// The label names the symbol, so these need not match HSA's declarations.
#define UNUSED(name)                                                           \
  void unused_##name() __asm__(#name);                                         \
  void unused_##name() { qdq::mock::fail("no imitation of " #name); }

// NOLINTBEGIN(readability-identifier-naming)
UNUSED(hsa_amd_image_create)
UNUSED(hsa_amd_interop_map_buffer)
UNUSED(hsa_amd_interop_unmap_buffer)
UNUSED(hsa_amd_ipc_memory_attach)
UNUSED(hsa_amd_ipc_memory_create)
UNUSED(hsa_amd_ipc_memory_detach)
UNUSED(hsa_amd_memory_async_copy_rect)
UNUSED(hsa_amd_queue_cu_set_mask)
UNUSED(hsa_amd_queue_set_priority)
UNUSED(hsa_amd_signal_value_pointer)
UNUSED(hsa_amd_svm_attributes_get)
UNUSED(hsa_amd_svm_attributes_set)
UNUSED(hsa_amd_svm_prefetch_async)
UNUSED(hsa_amd_vmem_address_free)
UNUSED(hsa_amd_vmem_address_reserve)
UNUSED(hsa_amd_vmem_export_shareable_handle)
UNUSED(hsa_amd_vmem_get_access)
UNUSED(hsa_amd_vmem_handle_create)
UNUSED(hsa_amd_vmem_handle_release)
UNUSED(hsa_amd_vmem_import_shareable_handle)
UNUSED(hsa_amd_vmem_map)
UNUSED(hsa_amd_vmem_set_access)
UNUSED(hsa_amd_vmem_unmap)
UNUSED(hsa_executable_agent_global_variable_define)
UNUSED(hsa_ext_image_create)
UNUSED(hsa_ext_image_create_with_layout)
UNUSED(hsa_ext_image_data_get_info)
UNUSED(hsa_ext_image_destroy)
UNUSED(hsa_ext_image_export)
UNUSED(hsa_ext_image_import)
UNUSED(hsa_ext_sampler_create)
UNUSED(hsa_ext_sampler_destroy)
UNUSED(hsa_memory_deregister)
UNUSED(hsa_memory_register)
UNUSED(hsa_status_string)
// NOLINTEND(readability-identifier-naming)
