//===- Operations.h - What vector ALU instructions compute ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An operation is a function of one lane's values. Everything around it, such
// as narrow types, modifiers, SDWA, DPP, packing and dual issue, belongs to
// VectorInstruction, so that it works for every operation.

#ifndef QDQ_EMULATOR_INSTRUCTIONS_VECTOR_OPERATIONS_H
#define QDQ_EMULATOR_INSTRUCTIONS_VECTOR_OPERATIONS_H

#include "emulator/Decode/Numbers.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"

namespace qdq::emulator {

constexpr unsigned kMaxSources = 5;

/// Takes an array of lanes for each source. A lane holds a 64-bit type as it
/// is, any other integer extended to 32 bits, and any other float as an f32.
using LaneFunction = void (*)(void *result, const void *const *sources,
                              unsigned numLanes);

/// A lambda over one lane, turned into a LaneFunction.
struct Lifted {
  template <typename F>
  Lifted(F lambda) : Lifted(lambda, &F::operator()) {}

  LaneFunction function;
  unsigned arity;

private:
  template <typename F, typename Result, typename... Sources>
  Lifted(F lambda, Result (F::*)(Sources...) const)
      : function(lift<Result, Sources...>(
            lambda, std::index_sequence_for<Sources...>())),
        arity(sizeof...(Sources)) {}

  template <typename Result, typename... Sources, typename F, size_t... Indices>
  static LaneFunction lift(F lambda, std::index_sequence<Indices...>) {
    // C++17 cannot default-construct a lambda, so the function keeps a copy.
    static const F compute = lambda;
    return [](void *result, const void *const *sources, unsigned numLanes) {
      vectorize([=]() QDQ_INLINE {
        const void *rows[] = {sources[Indices]...};
        forEachLane(numLanes, [&](size_t lane) QDQ_INLINE {
          using Stored =
              std::conditional_t<sizeof(Result) < 4, uint32_t, Result>;
          static_cast<Stored *>(result)[lane] =
              compute(static_cast<const Sources *>(rows[Indices])[lane]...);
        });
      });
    };
  }
};

struct Operation {
  enum class Shape {
    Plain,
    /// Converts two values, and packs the results side by side.
    Pack,
    /// Converts two values that are packed side by side.
    Unpack,
    /// The first two operands hold two sources each.
    Dot,
  };

  Operation &setShape(Shape value) {
    shape = value;
    return *this;
  }
  Operation &setSaturating(Lifted lifted) {
    saturating = lifted.function;
    return *this;
  }
  Operation &setFlag(Lifted lifted) {
    flag = lifted.function;
    return *this;
  }

  LaneFunction function = nullptr;
  /// What an integer operation computes under `clamp`.
  LaneFunction saturating = nullptr;
  /// A second result, one bit for each lane, such as a carry.
  LaneFunction flag = nullptr;
  Type result;
  /// A source that the text leaves out is implicit: VCC if it is a mask, as in
  /// `v_cndmask`, and otherwise the destination, as in `v_fmac`.
  llvm::SmallVector<Type, kMaxSources> sources;
  /// The last source, if it is part of the opcode.
  std::optional<uint32_t> immediate;
  Shape shape = Shape::Plain;
  bool keepsDenormals = false;
};

class OperationTable {
public:
  /// `names` are mnemonics without `v_`, `_nc` or `_num`, apart by spaces.
  /// `types` are the result's and then the sources'; the last repeats.
  Operation &add(llvm::StringRef names, llvm::ArrayRef<Type> types,
                 Lifted lifted);

  static const Operation *find(llvm::StringRef name);

private:
  llvm::StringMap<Operation *> byName;
  std::vector<std::unique_ptr<Operation>> operations;
};

void addComparisons(OperationTable &table);
void addConversions(OperationTable &table);
void addFloatOperations(OperationTable &table);
void addIntegerOperations(OperationTable &table);

/// The nearest value of `T` to an integer.
template <typename T>
QDQ_INLINE inline T saturate(int64_t value) {
  return std::clamp<int64_t>(value, std::numeric_limits<T>::min(),
                             std::numeric_limits<T>::max());
}

/// `value` * 2^`exponent`, rounded once.
QDQ_INLINE inline float scaleByPowerOfTwo(float value, int32_t exponent) {
  uint64_t biased = std::min(std::max(exponent, -400), 400) + 1023;
  return value * llvm::bit_cast<double>(biased << 52);
}

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_INSTRUCTIONS_VECTOR_OPERATIONS_H
