//===- GPUBuilder.cpp - Emits the threads and accesses of a GPU kernel ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/GPUBuilder.h"

#include "Conversion/LinalgToGPU/Builder/AddressSpace.h"
#include "Conversion/LinalgToGPU/Builder/Prefetch.h"
#include "Emit/Scatter.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace qdq;

constexpr int64_t kVectorBytes = kVectorBits / 8;
/// Buffer instructions have 12 bits for a constant offset.
constexpr int64_t kImmediateOffsets = 1 << 12;

const Chip *qdq::lookUpChip(Operation *op, StringRef targetId) {
  if (targetId.empty()) {
    emitError(op->getLoc(), "expected the option 'chip', as in =chip=gfx942");
    return nullptr;
  }
  llvm::Expected<const Chip &> chip = lookUpChip(targetId);
  if (chip)
    return &*chip;
  emitError(op->getLoc(), toString(chip.takeError()));
  return nullptr;
}

static MemRefType getBytesType(MLIRContext *context, int64_t size,
                               gpu::AddressSpace space) {
  return MemRefType::get({size}, IntegerType::get(context, 8), AffineMap(),
                         gpu::AddressSpaceAttr::get(context, space));
}

GPUBuilder::GPUBuilder(plan::KernelOp kernel, const Chip &chip,
                       const Variant &variant, unsigned indexBits)
    : KernelBuilder(UnknownLoc::get(kernel.getContext()),
                    IntegerType::get(kernel.getContext(), indexBits)),
      chip(chip), variant(variant), evaluator(*this),
      scatter(kernel.getScatter()),
      rootStage{analyzeStage(getSpace(), kernel.getRoot())} {
  SmallVector<Type> buffers;
  Extents bytes;
  for (Type type : llvm::concat<const Type>(kernel.getArgumentTypes(),
                                            kernel.getResultTypes())) {
    bytes.push_back(plan::getStorageBytes(type));
    buffers.push_back(getBytesType(getContext(), getNominalBytes(bytes.back()),
                                   gpu::AddressSpace::Global));
  }
  function = gpu::GPUFuncOp::create(*this, kernel.getLoc(), kernel.getName(),
                                    getFunctionType(buffers, {}));
  function.get()->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                          getUnitAttr());

  for (BlockArgument tensor : kernel.getArguments()) {
    unsigned number = tensor.getArgNumber();
    evaluator.bindBuffer(tensor, function->getArgument(number));
    function->setArgAttr(number, LLVM::LLVMDialect::getReadonlyAttrName(),
                         getUnitAttr());
  }
  // Inputs may coincide, but only what is written could tell.
  for (unsigned number : llvm::seq(function->getNumArguments())) {
    function->setArgAttr(number, LLVM::LLVMDialect::getNoAliasAttrName(),
                         getUnitAttr());
    setBytes(function->getArgument(number), bytes[number]);
  }
  llvm::append_range(
      results, function->getArguments().drop_front(kernel.getNumArguments()));

  setInsertionPointToStart(&function->front());
  setInsertionPoint(gpu::ReturnOp::create(*this));
}

void GPUBuilder::storeResult(Value value, const Index &position) {
  if (const Evaluator::Memory &memory = stage->memory; memory.buffer)
    return store(memory.buffer, value, memory.locate(position));
  if (scatter)
    return storeScattered(scatter, *this, evaluator, results.front(), value,
                          position);
  store(results.front(), value, position);
  if (rootObserver)
    rootObserver(
        splat(value, position.getLane() ? position.getLane()->getWidth() : 1));
}

const GPUBuilder::Thread &GPUBuilder::launch(const Extent &workgroups,
                                             int64_t threads) {
  numWorkgroups = workgroups;
  grid = {workgroups, 1};
  // With 32-bit indices, no buffer has 2^31 bytes or elements. So one axis is
  // enough if there are no more threads than those.
  auto hasFewThreads = [&] {
    return isa<plan::PointwiseAttr>(variant.schedule) ||
           llvm::any_of(function->getArguments(), [&](Value buffer) {
             return isa<MemRefType>(buffer.getType()) &&
                    isAtMost((workgroups - 1) * threads, getBytes(buffer));
           });
  };
  int64_t maxWorkgroups = std::min<int64_t>(UINT32_MAX / threads, INT32_MAX);
  if (workgroups.getMax() > maxWorkgroups &&
      !(hasNarrowIndices() && hasFewThreads())) {
    grid[1] = maximum(divideCeil(workgroups, maxWorkgroups), 1);
    grid[0] = divideCeil(workgroups, grid[1]);
  }
  auto getSizes = [&](int64_t x, int64_t y) {
    return getDenseI32ArrayAttr({int32_t(x), int32_t(y), 1});
  };
  if (workgroups.isNumber())
    function->setKnownGridSizeAttr(
        getSizes(grid[0].getNumber(), grid[1].getNumber()));
  function->setKnownBlockSizeAttr(getSizes(threads, 1));

  auto getId = [&](gpu::Dimension axis) {
    return addVariable(gpu::BlockIdOp::create(*this, axis),
                       grid[unsigned(axis)], /*isUniform=*/true);
  };
  thread.workgroup = getId(gpu::Dimension::x);
  // The few past the end do the last one's work again, with the same results.
  if (grid[1] != 1)
    thread.workgroup = clamp(
        getId(gpu::Dimension::y) * grid[0] + thread.workgroup, workgroups);
  Value id = arith::IndexCastUIOp::create(
      *this, getI32Type(), gpu::ThreadIdOp::create(*this, gpu::Dimension::x));
  int64_t waveSize = std::min(chip.getWaveSize(), threads);
  Value size = arith::ConstantIntOp::create(*this, waveSize, 32);
  // LLVM cannot see by itself that a wave's lanes agree on the quotient.
  Value wave = ROCDL::ReadfirstlaneOp::create(
      *this, getI32Type(), arith::DivUIOp::create(*this, id, size));
  thread.wave = addVariable(wave, threads / waveSize, /*isUniform=*/true);
  thread.lane = addVariable(arith::RemUIOp::create(*this, id, size), waveSize);
  thread.id = thread.wave * waveSize + thread.lane;
  return thread;
}

SmallVector<Value> GPUBuilder::emitUnlessZero(const Extent &size,
                                              ValueRange otherwise,
                                              Branch body) {
  if (isAtMost(size, 0))
    return otherwise;
  return emitWhere(*isWithin(Index(), size), otherwise, body);
}

SmallVector<Value> GPUBuilder::emitWhere(Value condition, ValueRange otherwise,
                                         Branch body) {
  if (!condition)
    return body();
  auto branch = scf::IfOp::create(*this, otherwise.getTypes(), condition,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(*this, body());
  setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(*this, otherwise);
  return branch.getResults();
}

Value GPUBuilder::allocateVariable(int64_t bytes) {
  return function->addPrivateAttribution(
      getBytesType(getContext(), bytes, gpu::AddressSpace::Private), getLoc());
}

Value GPUBuilder::allocateLDS(int64_t bytes, Reuse reuse) {
  Value *found = llvm::find_if(freeLDS, [&](Value memory) {
    int64_t size = cast<MemRefType>(memory.getType()).getNumElements();
    return reuse == Reuse::SameSize ? size == bytes : size >= bytes;
  });
  if (found != freeLDS.end()) {
    takenLDS.push_back(*found);
    freeLDS.erase(found);
    return takenLDS.back();
  }

  takenLDS.push_back(function->addWorkgroupAttribution(
      getBytesType(getContext(), bytes, gpu::AddressSpace::Workgroup),
      getLoc()));
  function->setWorkgroupAttributionAttr(
      function->getNumWorkgroupAttributions() - 1,
      LLVM::LLVMDialect::getAlignAttrName(), getI64IntegerAttr(kVectorBytes));
  return takenLDS.back();
}

void GPUBuilder::emitWithOwnLDS(function_ref<void()> body) {
  size_t before = takenLDS.size();
  body();
  if (takenLDS.size() > before)
    synchronize();
  while (takenLDS.size() > before)
    freeLDS.push_back(takenLDS.pop_back_val());
}

void GPUBuilder::synchronize() {
  bool isRedundant = getInsertionPoint() != getInsertionBlock()->begin() &&
                     isa<amdgpu::LDSBarrierOp>(*std::prev(getInsertionPoint()));
  // Unlike gpu.barrier, this leaves global loads in flight.
  if (!isRedundant)
    amdgpu::LDSBarrierOp::create(*this);
}

void GPUBuilder::pin(Value value) {
  LLVM::InlineAsmOp::create(*this, TypeRange(), value, "", "v",
                            /*has_side_effects=*/true, /*is_align_stack=*/false,
                            LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
                            /*operand_attrs=*/nullptr);
}

gpu::GPUFuncOp GPUBuilder::takeFunction() {
  // Only now, since this erases values that the evaluator remembers.
  applyPrefetches(*function);
  return function.release();
}

/// A buffer instruction adds a vector register, a scalar register and a
/// constant, so a loop can step through memory on the scalar unit alone.
std::optional<GPUBuilder::BufferOffsets>
GPUBuilder::getBufferOffsets(Value buffer, const Index &address, int64_t size) {
  Index perLane = address.filter(
      [](const Index::Term &term) { return !term.atom->isUniform; });
  // An address that the whole wave shares is a job for a scalar load.
  if (!isGlobal(buffer) || !hasNarrowIndices() || perLane.isConstant() ||
      address.getDivisor() % std::min<int64_t>(size, 4) != 0)
    return std::nullopt;

  int64_t constant = std::max<int64_t>(address.getOffset().getOffset(), 0);
  perLane = perLane + constant % kImmediateOffsets;
  if (!isNonNegative(perLane.getMin()) ||
      !isNonNegative((address - perLane).getMin()))
    perLane = address;
  return BufferOffsets{materialize(perLane), materialize(address - perLane)};
}

Value GPUBuilder::loadBytes(Value buffer, const Index &address, int64_t size) {
  if (size > kVectorBytes) {
    Value low = loadBytes(buffer, address, size / 2);
    return concat({low, loadBytes(buffer, address + size / 2, size / 2)});
  }

  auto type = VectorType::get({size}, getI8Type());
  std::optional<BufferOffsets> offsets =
      getBufferOffsets(buffer, address, size);
  Value bytes = offsets ? amdgpu::RawBufferLoadOp::create(
                              *this, type, buffer, offsets->perLane,
                              /*boundsCheck=*/true, /*indexOffset=*/nullptr,
                              offsets->perWave)
                        : KernelBuilder::loadBytes(buffer, address, size);
  // A loop carries a load over as the first cast that follows it. LLVM would
  // unpack a vector of bytes as soon as it is loaded, and so wait for it.
  int64_t wordBytes = std::min<int64_t>(size, 4);
  Value words = vector::BitCastOp::create(
      *this, VectorType::get({size / wordBytes}, getIntegerType(8 * wordBytes)),
      bytes);
  return vector::BitCastOp::create(*this, type, words);
}

void GPUBuilder::storeBytes(Value buffer, const Index &address, Value bytes) {
  int64_t size = getWidth(bytes);
  if (size > kVectorBytes) {
    for (int64_t offset = 0; offset < size; offset += kVectorBytes)
      storeBytes(buffer, address + offset, slice(bytes, offset, kVectorBytes));
    return;
  }
  std::optional<BufferOffsets> offsets =
      getBufferOffsets(buffer, address, size);
  if (!offsets)
    return KernelBuilder::storeBytes(buffer, address, bytes);
  amdgpu::RawBufferStoreOp::create(*this, bytes, buffer, offsets->perLane,
                                   /*boundsCheck=*/true,
                                   /*indexOffset=*/nullptr, offsets->perWave);
}
