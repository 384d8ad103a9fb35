//===- VectorInstruction.cpp - Executes vector ALU instructions -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/Vector/VectorInstruction.h"

using namespace llvm;

namespace qdq::emulator {
namespace {
/// Room for a value in each lane.
union alignas(32) Values {
  uint32_t narrow[kMaxLanes];
  uint64_t wide[kMaxLanes];
};

/// Moves values between registers and the form that operations work on.
class Datapath {
public:
  Datapath(Wave &wave, const Permutation *dpp)
      : wave(wave), dpp(dpp), numLanes(wave.numLanes), exec(wave.getExec()),
        written(exec) {}

  QDQ_INLINE const void *read(const Source &source, bool keepsDenormals,
                              Values &buffer);
  QDQ_INLINE void write(const Destination &destination, Values &values);

private:
  /// Replaces each lane of `values` by a function of it.
  template <typename T, typename F>
  QDQ_INLINE void update(T *values, F f) {
    forEachLane(numLanes,
                [=](size_t i) QDQ_INLINE { values[i] = f(values[i]); });
  }
  template <typename Bits>
  QDQ_INLINE void applySigns(const Source &source, Bits sign, Bits *values) {
    Bits cleared = source.absolute ? sign : 0;
    Bits flipped = source.negate ? sign : 0;
    if (cleared | flipped)
      update(values, [=](Bits x) { return (x & ~cleared) ^ flipped; });
  }
  template <typename Float, typename Bits>
  QDQ_INLINE void scaleAndClamp(const Destination &destination, Bits *values) {
    if (Float scale = destination.scale; scale != 1)
      update(values, [=](Bits x) {
        return bit_cast<Bits>(bit_cast<Float>(x) * scale);
      });
    if (destination.clamp)
      update(values, [](Bits bits) {
        auto x = bit_cast<Float>(bits);
        return bit_cast<Bits>(x > 1 ? 1 : x > 0 ? x : 0);
      });
  }

  QDQ_INLINE const uint32_t *readVector(const Source &source, unsigned offset,
                                        uint32_t *buffer);
  QDQ_INLINE void readWide(const Source &source, uint64_t *values);
  QDQ_INLINE void writeWide(const Destination &destination, uint64_t *values);
  QDQ_INLINE void writeMask(unsigned reg, const uint32_t *values);
  QDQ_INLINE void encodeFloats(Type type, uint32_t *values);

  Wave &wave;
  const Permutation *dpp;
  unsigned numLanes;
  LaneMask exec;
  /// DPP may turn off more lanes than EXEC does.
  LaneMask written;
};
} // namespace

inline const uint32_t *Datapath::readVector(const Source &source,
                                            unsigned offset, uint32_t *buffer) {
  const uint32_t *row = wave.getVector(source.vector + offset).lanes;
  if (!source.isPermuted)
    return row;
  written = dpp->apply(row, buffer, exec, numLanes);
  return buffer;
}

inline void Datapath::readWide(const Source &source, uint64_t *values) {
  if (source.vector) {
    Row buffers[2];
    const uint32_t *low = readVector(source, 0, buffers[0].lanes);
    const uint32_t *high = readVector(source, 1, buffers[1].lanes);
    forEachLane(numLanes,
                [=](size_t i) { values[i] = Make_64(high[i], low[i]); });
  } else {
    uint64_t value = wave.read(source.scalar);
    forEachLane(numLanes, [=](size_t i) { values[i] = value; });
  }
  applySigns(source, uint64_t(1) << 63, values);
}

inline const void *Datapath::read(const Source &source, bool keepsDenormals,
                                  Values &buffer) {
  uint32_t *values = buffer.narrow;
  Type type = source.type;
  if (type == Type::Mask) {
    expandMask(wave.read(source.scalar), numLanes, values);
    return values;
  }
  if (type == Type::LaneIndex) {
    forEachLane(numLanes, [=](size_t i) { values[i] = i; });
    return values;
  }
  if (getWidth(type) == 64) {
    readWide(source, buffer.wide);
    return buffer.wide;
  }

  const uint32_t *row = values;
  if (source.vector) {
    row = readVector(source, 0, values);
  } else {
    uint32_t value = wave.read(source.scalar);
    forEachLane(numLanes, [=](size_t i) { values[i] = value; });
  }
  bool flushes = type == Type::F32 && wave.flushesInputs() && !keepsDenormals;
  if (source.field.width == 32 && !source.absolute && !source.negate &&
      !flushes)
    return row;

  unsigned right = 32 - source.field.width, left = right - source.field.shift;
  uint32_t mask = !source.signExtend  ? ~0U >> right
                  : type == Type::U16 ? 0xffff
                                      : ~0U;
  forEachLane(numLanes, [=](size_t i) {
    values[i] = static_cast<int32_t>(row[i] << left) >> right & mask;
  });
  decodeFloats(type, numLanes, values);
  applySigns(source, type == Type::U16 ? 1U << 15 : 1U << 31, values);
  if (flushes)
    update(values,
           [](uint32_t x) { return asBits(flushDenormal(asFloat(x))); });
  return values;
}

inline void Datapath::writeWide(const Destination &destination,
                                uint64_t *values) {
  scaleAndClamp<double>(destination, values);
  Row halves[2];
  forEachLane(numLanes, [&](size_t i) {
    halves[0][i] = Lo_32(values[i]);
    halves[1][i] = Hi_32(values[i]);
  });
  for (unsigned half = 0; half < 2; ++half)
    copyLanes(halves[half].lanes, written, numLanes,
              wave.getVector(destination.reg + half).lanes);
}

inline void Datapath::writeMask(unsigned reg, const uint32_t *values) {
  LaneMask mask = 0;
  for (unsigned first = 0; first < numLanes; first += 32) {
    uint32_t half = 0;
    forEachLane(32,
                [&](uint32_t i) { half |= values[first + size_t(i)] << i; });
    mask |= LaneMask(half) << first;
  }
  wave.writeMask(reg, mask & written);
}

inline void Datapath::encodeFloats(Type type, uint32_t *values) {
  bool saturates = wave.saturatesNarrowFloats();
  if (type == Type::F16) {
    update(values, [=](uint32_t x) QDQ_INLINE {
      uint32_t half = encodeF16(asFloat(x));
      bool overflows = (half & 0x7fff) == 0x7c00 && std::isfinite(asFloat(x));
      return half - (saturates & overflows);
    });
  } else if (type == Type::BF16) {
    update(values, [](uint32_t x) { return encodeBF16(asFloat(x)); });
  } else if (isTinyFloat(type)) {
    for (unsigned lane : LanesOf{written})
      values[lane] = encodeTinyFloat(asFloat(values[lane]), type, saturates);
  } else if (wave.flushesResults()) {
    update(values,
           [](uint32_t x) { return asBits(flushDenormal(asFloat(x))); });
  }
}

inline void Datapath::write(const Destination &destination, Values &buffer) {
  uint32_t *values = buffer.narrow;
  if (destination.type == Type::Mask) {
    if (destination.reg != kDiscard)
      writeMask(destination.reg, values);
    return;
  }
  if (getWidth(destination.type) == 64)
    return writeWide(destination, buffer.wide);
  if (isFloat(destination.type)) {
    scaleAndClamp<float>(destination, values);
    encodeFloats(destination.type, values);
  }

  bool isScalar = destination.reg < kFirstVector;
  if (destination.field.width != 32 || getWidth(destination.type) != 32) {
    using Fill = Destination::Fill;
    unsigned shift = destination.field.shift;
    unsigned unused = 32 - std::min<unsigned>(destination.field.width,
                                              getWidth(destination.type));
    uint32_t kept = destination.fill == Fill::Preserve
                        ? ~(~0U >> (32 - destination.field.width) << shift)
                        : 0;
    uint32_t mask = destination.fill == Fill::SignExtend ? ~0U : ~0U >> unused;
    auto insert = [=](uint32_t value, uint32_t old) QDQ_INLINE {
      uint32_t extended = static_cast<int32_t>(value << unused) >> unused;
      return (extended & mask) << shift | (old & kept);
    };
    if (isScalar) {
      values[0] = insert(values[0], wave.scalars[destination.reg]);
    } else {
      const uint32_t *old = wave.getVector(destination.reg).lanes;
      forEachLane(numLanes,
                  [=](size_t i) { values[i] = insert(values[i], old[i]); });
    }
  }
  if (isScalar)
    wave.scalars[destination.reg] = values[0];
  else
    copyLanes(values, written, numLanes, wave.getVector(destination.reg).lanes);
}

void VectorInstruction::run(Wave &wave, ArrayRef<Step> resolved) const {
  vectorize([&]() QDQ_INLINE {
    Datapath datapath(wave, dpp ? &*dpp : nullptr);
    Values buffers[kMaxSources], results[2];
    Values *result = results;
    for (const Step &step : resolved) {
      const void *sources[kMaxSources];
      for (size_t i = 0; i < step.sources.size(); ++i)
        sources[i] =
            datapath.read(step.sources[i], step.keepsDenormals, buffers[i]);
      step.function(result++, sources, wave.numLanes);
    }
    result = results;
    for (const Step &step : resolved)
      datapath.write(step.destination, *result++);
  });
}

void VectorInstruction::execute(Wave &wave) const {
  unsigned indexed = indexedOperands | wave.indexedOperands;
  if (LLVM_LIKELY(indexed == 0) || kind != InstructionClass::Vector)
    return run(wave, steps);

  uint64_t index = wave.scalars[kM0] & (indexedOperands ? UINT32_MAX : 0xff);
  auto addIndex = [&](uint16_t &reg, Type type, unsigned operand) {
    if (reg < kFirstVector || !(indexed >> operand & 1))
      return;
    if (reg % 256 + index + (getWidth(type) == 64) >= 256)
      return wave.fail("indexes past the last vector register");
    reg += index;
    wave.checkReady(reg);
  };
  SmallVector<Step, 2> resolved(steps.begin(), steps.end());
  for (Step &step : resolved) {
    for (unsigned i = 0; i < step.sources.size() && i < 3; ++i)
      addIndex(step.sources[i].vector, step.sources[i].type, i);
    addIndex(step.destination.reg, step.destination.type, 3);
  }
  run(wave, resolved);
}

} // namespace qdq::emulator
