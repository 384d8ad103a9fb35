//===- ScalarCode.cpp - Scalar code, run a tile at a time -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Floats are computed in f64 and then rounded to their type. For + - * / and
// sqrt that is the correctly rounded result, because f64 has more than twice
// the digits of f32.

#include "Interpreter/ScalarCode.h"

#include "Interpreter/FloatFormat.h"

#include "llvm/ADT/StringMap.h"

#include <cmath>

using namespace llvm;
using namespace qdq;
using namespace qdq::interpreter;

/// Few enough that a body's registers, and the lines of a strided load, stay in
/// the cache.
constexpr int64_t kLanes = 256;

static unsigned getValueBits(ElementType type) {
  return type == ElementType::Bool ? 1 : getBitWidth(type);
}

static uint64_t getMask(ElementType type) {
  return maskTrailingOnes<uint64_t>(getValueBits(type));
}

//===----------------------------------------------------------------------===//
// Operations
//===----------------------------------------------------------------------===//

namespace {
using U = uint64_t;
using S = int64_t;
using F = double;

struct Operation {
  /// How lanes are prepared for the kernel. A float op's integer operand is
  /// read as signed.
  enum class Domain { Unsigned, Signed, Float } domain;
  bool givesFloat;
  void (*kernel)(U *result, const U *a, const U *b, const U *c, U mask,
                 int64_t count);
};
} // namespace

/// The operation that applies `function`, a lambda on `T`s, to each lane.
template <typename T, typename Function>
static Operation on(Function function) {
  static const auto call = [function](U a, U b, U c) {
    if constexpr (std::is_invocable_v<Function, T>)
      return function(bit_cast<T>(a));
    else if constexpr (std::is_invocable_v<Function, T, T>)
      return function(bit_cast<T>(a), bit_cast<T>(b));
    else
      return function(bit_cast<T>(a), bit_cast<T>(b), bit_cast<T>(c));
  };
  constexpr bool givesFloat = std::is_floating_point_v<decltype(call(0, 0, 0))>;
  auto kernel = [](U *__restrict result, const U *a, const U *b, const U *c,
                   U mask, int64_t count) {
    for (int64_t lane = 0; lane < count; ++lane) {
      auto value = call(a[lane], b[lane], c[lane]);
      if constexpr (givesFloat)
        result[lane] = bit_cast<U>(F(value));
      else
        result[lane] = U(value) & mask;
    }
  };
  return {std::is_same_v<T, F>   ? Operation::Domain::Float
          : std::is_same_v<T, S> ? Operation::Domain::Signed
                                 : Operation::Domain::Unsigned,
          givesFloat, kernel};
}

// What is undefined in `arith` may be computed and then not selected, so it
// gives some value here and never traps.
static S divide(S a, S b) { return b == 0 ? 0 : b == -1 ? S(-U(a)) : a / b; }
static S remainderOf(S a, S b) { return b == 0 || b == -1 ? 0 : a % b; }

static U raise(S base, S exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  U result = 1, square = base;
  for (U bits = exponent; bits; bits >>= 1, square *= square)
    result *= bits & 1 ? square : 1;
  return result;
}

/// The lesser of two numbers, with -0 below +0.
static F getLesser(F a, F b) {
  return a < b || (a == b && std::signbit(a)) ? a : b;
}
static F getGreater(F a, F b) { return -getLesser(-a, -b); }

static const StringMap<Operation> &getOperations() {
  auto order = [](auto a, auto b) {
    return a < b ? 0 : a == b ? 1 : a > b ? 2 : 3;
  };
  static const Operation keepBits = on<U>([](U a) { return a; });
  static const Operation keepSigned = on<S>([](S a) { return a; });
  static const Operation keepFloat = on<F>([](F a) { return a; });
  // A suffix, as in `arith.sitofp.f32`, limits an entry to that result type.
  static const StringMap<Operation> operations = {
      {"order.signed", on<S>(order)},
      {"order.unsigned", on<U>(order)},
      {"order.float", on<F>(order)},
      {"arith.select", on<U>([](U a, U b, U c) { return a ? b : c; })},

      {"arith.bitcast", keepBits},
      {"arith.extui", keepBits},
      {"arith.trunci", keepBits},
      {"arith.index_castui", keepBits},
      {"arith.extsi", keepSigned},
      {"arith.index_cast", keepSigned},
      {"arith.extf", keepFloat},
      {"arith.truncf", keepFloat},
      {"arith.sitofp", on<S>([](S a) { return F(a); })},
      {"arith.sitofp.f32", on<S>([](S a) { return float(a); })},
      {"arith.uitofp", on<U>([](U a) { return F(a); })},
      {"arith.uitofp.f32", on<U>([](U a) { return float(a); })},
      {"arith.fptosi",
       on<F>([](F a) { return a >= -0x1p63 && a < 0x1p63 ? S(a) : 0; })},
      {"arith.fptoui",
       on<F>([](F a) { return a >= 0 && a < 0x1p64 ? U(a) : 0; })},

      {"arith.addi", on<U>([](U a, U b) { return a + b; })},
      {"arith.subi", on<U>([](U a, U b) { return a - b; })},
      {"arith.muli", on<U>([](U a, U b) { return a * b; })},
      {"arith.andi", on<U>([](U a, U b) { return a & b; })},
      {"arith.ori", on<U>([](U a, U b) { return a | b; })},
      {"arith.xori", on<U>([](U a, U b) { return a ^ b; })},
      {"arith.shli", on<U>([](U a, U b) { return a << (b & 63); })},
      {"arith.shrui", on<U>([](U a, U b) { return a >> (b & 63); })},
      {"arith.shrsi", on<S>([](S a, S b) { return a >> (b & 63); })},
      {"arith.minui", on<U>([](U a, U b) { return std::min(a, b); })},
      {"arith.maxui", on<U>([](U a, U b) { return std::max(a, b); })},
      {"arith.minsi", on<S>([](S a, S b) { return std::min(a, b); })},
      {"arith.maxsi", on<S>([](S a, S b) { return std::max(a, b); })},
      {"arith.divui", on<U>([](U a, U b) { return b ? a / b : 0; })},
      {"arith.remui", on<U>([](U a, U b) { return b ? a % b : 0; })},
      {"arith.ceildivui",
       on<U>([](U a, U b) { return b ? divideCeil(a, b) : 0; })},
      {"arith.divsi", on<S>([](S a, S b) { return divide(a, b); })},
      {"arith.remsi", on<S>([](S a, S b) { return remainderOf(a, b); })},
      {"arith.floordivsi", on<S>([](S a, S b) {
         return divide(a, b) - (remainderOf(a, b) != 0 && (a < 0) != (b < 0));
       })},
      {"arith.ceildivsi", on<S>([](S a, S b) {
         return divide(a, b) + (remainderOf(a, b) != 0 && (a < 0) == (b < 0));
       })},
      {"math.absi", on<S>([](S a) { return a < 0 ? -U(a) : U(a); })},
      {"math.ctlz", on<U>([](U a, U bits) { return bits - bit_width(a); })},
      {"math.cttz",
       on<U>([](U a, U bits) { return a ? countr_zero(a) : bits; })},
      {"math.ctpop", on<U>([](U a) { return popcount(a); })},
      {"math.ipowi", on<S>([](S a, S b) { return raise(a, b); })},

      {"arith.addf", on<F>([](F a, F b) { return a + b; })},
      {"arith.subf", on<F>([](F a, F b) { return a - b; })},
      {"arith.mulf", on<F>([](F a, F b) { return a * b; })},
      {"arith.divf", on<F>([](F a, F b) { return a / b; })},
      {"arith.remf", on<F>([](F a, F b) { return std::fmod(a, b); })},
      {"arith.negf", on<F>([](F a) { return -a; })},
      {"arith.minimumf",
       on<F>([](F a, F b) { return std::isnan(a) ? a : getLesser(a, b); })},
      {"arith.maximumf",
       on<F>([](F a, F b) { return std::isnan(a) ? a : getGreater(a, b); })},
      {"arith.minnumf",
       on<F>([](F a, F b) { return std::isnan(b) ? a : getLesser(a, b); })},
      {"arith.maxnumf",
       on<F>([](F a, F b) { return std::isnan(b) ? a : getGreater(a, b); })},
      {"math.fma", on<F>([](F a, F b, F c) { return std::fma(a, b, c); })},
      {"math.fma.f32", on<F>([](F a, F b, F c) { return std::fmaf(a, b, c); })},
      {"math.absf", on<F>([](F a) { return std::fabs(a); })},
      {"math.copysign", on<F>([](F a, F b) { return std::copysign(a, b); })},
      {"math.floor", on<F>([](F a) { return std::floor(a); })},
      {"math.ceil", on<F>([](F a) { return std::ceil(a); })},
      {"math.trunc", on<F>([](F a) { return std::trunc(a); })},
      {"math.round", on<F>([](F a) { return std::round(a); })},
      {"math.roundeven", on<F>([](F a) { return std::rint(a); })},
      {"math.isnan", on<F>([](F a) { return std::isnan(a); })},
      {"math.isinf", on<F>([](F a) { return std::isinf(a); })},
      {"math.isfinite", on<F>([](F a) { return std::isfinite(a); })},
      {"math.isnormal", on<F>([](F a, F least) {
         return std::isfinite(a) && std::fabs(a) >= least;
       })},
      {"math.clampf", on<F>([](F a, F low, F high) {
         return std::isnan(a) ? a : getGreater(getLesser(a, high), low);
       })},
      {"math.cbrt", on<F>([](F a) { return std::cbrt(a); })},
      {"math.sqrt", on<F>([](F a) { return std::sqrt(a); })},
      {"math.rsqrt", on<F>([](F a) { return 1 / std::sqrt(a); })},
      {"math.powf", on<F>([](F a, F b) { return std::pow(a, b); })},
      {"math.fpowi",
       on<F>([](F a, F b) { return std::pow(a, bit_cast<S>(b)); })},
      {"math.exp", on<F>([](F a) { return std::exp(a); })},
      {"math.exp2", on<F>([](F a) { return std::exp2(a); })},
      {"math.expm1", on<F>([](F a) { return std::expm1(a); })},
      {"math.log", on<F>([](F a) { return std::log(a); })},
      {"math.log2", on<F>([](F a) { return std::log2(a); })},
      {"math.log10", on<F>([](F a) { return std::log10(a); })},
      {"math.log1p", on<F>([](F a) { return std::log1p(a); })},
      {"math.erf", on<F>([](F a) { return std::erf(a); })},
      {"math.erfc", on<F>([](F a) { return std::erfc(a); })},
      {"math.sin", on<F>([](F a) { return std::sin(a); })},
      {"math.cos", on<F>([](F a) { return std::cos(a); })},
      {"math.tan", on<F>([](F a) { return std::tan(a); })},
      {"math.asin", on<F>([](F a) { return std::asin(a); })},
      {"math.acos", on<F>([](F a) { return std::acos(a); })},
      {"math.atan", on<F>([](F a) { return std::atan(a); })},
      {"math.atan2", on<F>([](F a, F b) { return std::atan2(a, b); })},
      {"math.sinh", on<F>([](F a) { return std::sinh(a); })},
      {"math.cosh", on<F>([](F a) { return std::cosh(a); })},
      {"math.tanh", on<F>([](F a) { return std::tanh(a); })},
      {"math.asinh", on<F>([](F a) { return std::asinh(a); })},
      {"math.acosh", on<F>([](F a) { return std::acosh(a); })},
      {"math.atanh", on<F>([](F a) { return std::atanh(a); })},
  };
  return operations;
}

bool ScalarCode::hasOperation(StringRef name) {
  return getOperations().contains(name);
}

template <typename Function>
Register ScalarCode::map(Register value, ElementType type, Function function) {
  Register result = createRegister(type);
  steps.emplace_back([=](int64_t count, ArrayRef<Lanes>) {
    std::transform(value.lanes, value.lanes + count, result.lanes, function);
  });
  return result;
}

Register ScalarCode::signExtend(Register value) {
  if (getValueBits(value.type) == 64)
    return value;
  U sign = U(1) << (getValueBits(value.type) - 1);
  return map(value, ElementType::I64,
             [sign](U bits) { return (bits ^ sign) - sign; });
}

Register ScalarCode::toDouble(Register value) {
  if (value.type == ElementType::F64)
    return value;
  if (value.type == ElementType::F32)
    return map(value, ElementType::F64, [](U bits) {
      return bit_cast<U>(F(bit_cast<float>(uint32_t(bits))));
    });
  FloatFormat format(getFloatSemantics(value.type));
  return map(value, ElementType::F64,
             [format](U bits) { return bit_cast<U>(format.decode(bits)); });
}

Register ScalarCode::fromDouble(Register value, ElementType type) {
  if (type == ElementType::F64)
    return value;
  if (type == ElementType::F32)
    return map(value, type, [](U bits) {
      return bit_cast<uint32_t>(float(bit_cast<F>(bits)));
    });
  FloatFormat format(getFloatSemantics(type));
  return map(value, type,
             [format](U bits) { return format.encode(bit_cast<F>(bits)); });
}

Register ScalarCode::apply(StringRef name, ArrayRef<Register> operands,
                           ElementType type) {
  auto found = getOperations().find((name + "." + getName(type)).str());
  Operation operation =
      found != getOperations().end() ? found->second : getOperations().at(name);

  SmallVector<const U *, 3> inputs;
  for (Register operand : operands) {
    if (operation.domain != Operation::Domain::Unsigned)
      operand = isFloat(operand.type) ? toDouble(operand) : signExtend(operand);
    inputs.push_back(operand.lanes);
  }
  // These also need a fact about their operand's type.
  if (name == "math.ctlz" || name == "math.cttz")
    inputs.push_back(constant(getValueBits(type), ElementType::I64).lanes);
  if (name == "math.isnormal") {
    F least =
        APFloat::getSmallestNormalized(getFloatSemantics(operands[0].type))
            .convertToDouble();
    inputs.push_back(constant(bit_cast<U>(least), ElementType::F64).lanes);
  }
  inputs.resize(3, inputs.front());
  Register result =
      createRegister(operation.givesFloat ? ElementType::F64 : type);
  steps.emplace_back([=, mask = getMask(type)](int64_t count, ArrayRef<Lanes>) {
    operation.kernel(result.lanes, inputs[0], inputs[1], inputs[2], mask,
                     count);
  });
  return operation.givesFloat ? fromDouble(result, type) : result;
}

Register ScalarCode::truncate(Register value, ElementType type,
                              RoundingMode mode) {
  auto round = [&format = getFloatSemantics(type), mode](U bits) {
    return bit_cast<U>(roundToFormat(bit_cast<F>(bits), format, mode));
  };
  return fromDouble(map(toDouble(value), ElementType::F64, round), type);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Register ScalarCode::createRegister(ElementType type) {
  return {registers.emplace_back(kLanes).data(), type};
}

Register ScalarCode::constant(uint64_t bits, ElementType type) {
  Register result = createRegister(type);
  std::fill_n(result.lanes, kLanes, bits & getMask(type));
  return result;
}

Register ScalarCode::index(unsigned loop) {
  // The position in an array that moves only along `loop`.
  size_t slot = arrays.size();
  arrays.emplace_back(Array().splat(loops)).strides[loop] = 1;
  Register result = createRegister(ElementType::I64);
  steps.emplace_back([=](int64_t count, ArrayRef<Lanes> lanes) {
    std::transform(
        lanes[slot].offsets.begin(), lanes[slot].offsets.begin() + count,
        result.lanes,
        [base = lanes[slot].base](S offset) { return base + offset; });
  });
  return result;
}

Register ScalarCode::load(const Array &array, ElementType type) {
  size_t slot = arrays.size();
  arrays.push_back(array);
  Register result = createRegister(type);
  withElementType(array.elementSize, [&](auto element) {
    using T = decltype(element);
    steps.emplace_back([=, data = array.data, mask = T(getMask(type))](
                           int64_t count, ArrayRef<Lanes> lanes) {
      const uint8_t *from = data + lanes[slot].base * S(sizeof(T));
      const S *offsets = lanes[slot].offsets.data();
      U *__restrict to = result.lanes;
      T keep = mask;
      if (lanes[slot].isContiguous)
        for (S lane = 0; lane < count; ++lane)
          to[lane] = loadElement<T>(from, lane) & keep;
      else
        for (S lane = 0; lane < count; ++lane)
          to[lane] = loadElement<T>(from, offsets[lane]) & keep;
    });
  });
  return result;
}

/// Whether two iterations may reach the same element other than by a stride of
/// 0, as (0, 1) and (1, 0) do where the index is `i + j`.
static bool mayOverlap(const Array &array) {
  SmallVector<std::pair<S, S>> moves;
  for (auto [stride, size] : zip_equal(array.strides, array.shape))
    if (stride != 0 && size > 1)
      moves.emplace_back(std::abs(stride), size);
  llvm::sort(moves);
  S reach = 0;
  for (auto [stride, size] : moves) {
    if (stride <= reach)
      return true;
    reach += stride * (size - 1);
  }
  return false;
}

void ScalarCode::store(Register value, const Array &array) {
  size_t slot = arrays.size();
  arrays.push_back(array);
  bool overlaps = mayOverlap(array);
  for (auto [loop, stride] : enumerate(array.strides))
    if (stride == 0 || overlaps)
      sequentialLoops.push_back(loop);
  withElementType(array.elementSize, [&](auto element) {
    using T = decltype(element);
    steps.emplace_back(
        [=, data = array.data](int64_t count, ArrayRef<Lanes> lanes) {
          uint8_t *__restrict to = data + lanes[slot].base * S(sizeof(T));
          const S *offsets = lanes[slot].offsets.data();
          const U *from = value.lanes;
          if (lanes[slot].isContiguous)
            for (S lane = 0; lane < count; ++lane)
              storeElement<T>(to, lane, from[lane]);
          else
            for (S lane = 0; lane < count; ++lane)
              storeElement<T>(to, offsets[lane], from[lane]);
        });
  });
}

Register ScalarCode::extract(const Array &table, ArrayRef<Register> indices,
                             ElementType type) {
  Register result = createRegister(type);
  steps.emplace_back([this, table, result, indices = to_vector(indices)](
                         int64_t count, ArrayRef<Lanes>) {
    U *__restrict lanes = result.lanes;
    std::fill_n(lanes, count, table.offset);
    for (auto [dim, index] : enumerate(indices)) {
      const U *values = index.lanes;
      U size = table.shape[dim], stride = table.strides[dim];
      for (S lane = 0; lane < count; ++lane) {
        if (values[lane] >= size) {
          failure =
              ("expected an index below " + Twine(size) + " in dimension " +
               Twine(dim) + ", but got " + Twine(S(values[lane])))
                  .str();
          return;
        }
        lanes[lane] += values[lane] * stride;
      }
    }
    withElementType(table.elementSize, [&](auto element) {
      U mask = getMask(result.type);
      for (S lane = 0; lane < count; ++lane)
        lanes[lane] =
            loadElement<decltype(element)>(table.data, lanes[lane]) & mask;
    });
  });
  return result;
}

Error ScalarCode::run() {
  SmallVector<unsigned> laneLoops;
  for (unsigned loop = loops.size(); loop-- > 0;)
    if (!is_contained(sequentialLoops, loop))
      laneLoops.push_back(loop);
  forEachTile(arrays, laneLoops, kLanes,
              [&](int64_t count, ArrayRef<Lanes> lanes) {
                for (const Step &step : steps)
                  if (failure.empty())
                    step(count, lanes);
              });
  return failure.empty() ? Error::success() : createStringError(failure);
}
