//===- Array.cpp - Strided views of memory --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interpreter/Array.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace qdq::interpreter;

static int64_t getProduct(ArrayRef<int64_t> shape) {
  return is_contained(shape, 0) ? 0 : product_of(shape);
}

Array Array::borrow(const void *data, unsigned elementSize,
                    ArrayRef<int64_t> shape) {
  Array array;
  array.data = static_cast<uint8_t *>(const_cast<void *>(data));
  array.elementSize = elementSize;
  array.shape.assign(shape);
  array.strides.resize(shape.size());
  int64_t stride = !is_contained(shape, 0);
  for (size_t dim = shape.size(); dim-- > 0; stride *= shape[dim])
    array.strides[dim] = stride;
  return array;
}

Array Array::adopt(std::vector<uint8_t> bytes, unsigned elementSize,
                   ArrayRef<int64_t> shape) {
  auto storage = std::make_shared<std::vector<uint8_t>>(std::move(bytes));
  Array array = borrow(storage->data(), elementSize, shape);
  array.storage = std::move(storage);
  return array;
}

Array Array::allocate(unsigned elementSize, ArrayRef<int64_t> shape) {
  return adopt(std::vector<uint8_t>(getProduct(shape) * elementSize),
               elementSize, shape);
}

int64_t Array::getNumElements() const { return getProduct(shape); }

uint64_t Array::getFirst() const {
  uint64_t bits = 0;
  std::memcpy(&bits, data + offset * elementSize, elementSize);
  return bits;
}

Array Array::splat(ArrayRef<int64_t> newShape) const {
  Array view = *this;
  view.shape.assign(newShape);
  view.strides.assign(newShape.size(), 0);
  return view;
}

Array Array::slice(unsigned dim, int64_t start, int64_t size,
                   int64_t step) const {
  Array view = *this;
  view.shape[dim] = size;
  if (size > 0)
    view.offset += start * strides[dim];
  if (size > 1)
    view.strides[dim] *= step;
  return view;
}

Array Array::split(unsigned dim, int64_t inner) const {
  Array view = *this;
  view.shape[dim] = inner;
  view.shape.insert(view.shape.begin() + dim, shape[dim] / inner);
  view.strides.insert(view.strides.begin() + dim, strides[dim] * inner);
  return view;
}

Array Array::reshape(ArrayRef<int64_t> newShape) const {
  Array view = splat(newShape);
  if (getNumElements() == 0)
    return view;
  // As in NumPy, old dimensions merge without a copy if each one's stride is
  // the size times the stride of the next. So 2x3 with strides (3, 1) is 6 with
  // stride 1, but with strides (1, 2) it must be copied. `run` counts the
  // merged elements that no new dimension has taken yet.
  size_t source = shape.size();
  int64_t run = 1, stride = 0;
  for (size_t dim = newShape.size(); dim-- > 0;) {
    while (run % newShape[dim] != 0) {
      --source;
      if (run == 1)
        stride = strides[source];
      else if (shape[source] != 1 && strides[source] != stride * run)
        return clone().reshape(newShape);
      run *= shape[source];
    }
    view.strides[dim] = stride;
    stride *= newShape[dim];
    run /= newShape[dim];
  }
  return view;
}

Array Array::clone() const {
  Array copy = allocate(elementSize, shape);
  copy.assign(*this);
  return copy;
}

std::vector<uint8_t> Array::takeBytes() && {
  bool isWhole = storage.use_count() == 1 && offset == 0 &&
                 int64_t(storage->size()) == getNumElements() * elementSize;
  int64_t stride = 1;
  for (size_t dim = shape.size(); isWhole && dim-- > 0; stride *= shape[dim])
    isWhole = shape[dim] == 1 || strides[dim] == stride;
  return std::move(isWhole ? *storage : *clone().storage);
}

/// Copies in tiles that have the dimensions from `firstInner` on, which are
/// close together in `target`, and then those that are closest in `source`.
static void copyTiles(const Array &target, const Array &source,
                      unsigned firstInner) {
  constexpr int64_t kLanes = 2048;
  SmallVector<unsigned> dims;
  for (unsigned dim = target.shape.size(); dim-- > 0;)
    dims.push_back(dim);
  llvm::sort(dims.end() - firstInner, dims.end(),
             [&](unsigned lhs, unsigned rhs) {
               return std::pair(std::abs(source.strides[lhs]), rhs) <
                      std::pair(std::abs(source.strides[rhs]), lhs);
             });

  withElementType(target.elementSize, [&](auto element) {
    using T = decltype(element);
    forEachTile({target, source}, dims, kLanes,
                [&](int64_t count, ArrayRef<Lanes> lanes) {
                  constexpr int64_t kSize = sizeof(T);
                  uint8_t *to = target.data + lanes[0].base * kSize;
                  const uint8_t *from = source.data + lanes[1].base * kSize;
                  if (lanes[0].isContiguous && lanes[1].isContiguous) {
                    std::memcpy(to, from, count * kSize);
                    return;
                  }
                  const int64_t *toOffsets = lanes[0].offsets.data();
                  const int64_t *fromOffsets = lanes[1].offsets.data();
                  for (int64_t lane = 0; lane < count; ++lane)
                    storeElement(to, toOffsets[lane],
                                 loadElement<T>(from, fromOffsets[lane]));
                });
  });
}

void Array::assign(const Array &source) const {
  if (getNumElements() == 0)
    return;
  // A tile should use whole cache lines on both sides, so it takes no more of
  // the target's inner dimensions than fill one.
  constexpr int64_t kLine = 64;
  int64_t run = elementSize;
  for (unsigned dim = shape.size(); dim-- > 0; run *= shape[dim]) {
    int64_t inner = divideCeil(kLine, run);
    if (shape[dim] <= inner)
      continue;
    copyTiles(split(dim, inner), source.split(dim, inner), dim + 1);
    int64_t rest = shape[dim] % inner, start = shape[dim] - rest;
    return copyTiles(slice(dim, start, rest), source.slice(dim, start, rest),
                     dim);
  }
  copyTiles(*this, source, 0);
}

void qdq::interpreter::forEachTile(
    ArrayRef<Array> arrays, ArrayRef<unsigned> laneDims, int64_t maxLanes,
    function_ref<void(int64_t, ArrayRef<Lanes>)> visit) {
  ArrayRef<int64_t> shape = arrays.front().shape;
  if (is_contained(shape, 0))
    return;

  struct Loop {
    unsigned dim;
    int64_t step;
    int64_t index = 0;
  };
  SmallVector<Loop> loops; // The first is the innermost.
  for (unsigned dim = shape.size(); dim-- > 0;)
    if (!is_contained(laneDims, dim))
      loops.push_back({dim, 1});

  // A tile has whole dimensions and then part of one, so a tile at the edge is
  // a prefix of a full one and the same offsets serve it.
  SmallVector<Lanes> lanes;
  for (const Array &array : arrays)
    lanes.push_back({array.offset, {0}, true});
  int64_t wholeLanes = 1;
  std::optional<size_t> cut;
  for (unsigned dim : laneDims) {
    int64_t size = cut ? 1 : std::min(shape[dim], maxLanes / wholeLanes);
    for (auto [array, tile] : zip(arrays, lanes)) {
      for (int64_t lane = wholeLanes; lane < wholeLanes * size; ++lane) {
        tile.offsets.push_back(tile.offsets[lane - wholeLanes] +
                               array.strides[dim]);
        tile.isContiguous &= tile.offsets.back() == lane;
      }
    }
    if (size == shape[dim]) {
      wholeLanes *= size;
      continue;
    }
    if (!cut)
      cut = loops.size();
    loops.push_back({dim, size});
  }

  auto advance = [&] {
    for (Loop &loop : loops) {
      bool wraps = loop.index + loop.step >= shape[loop.dim];
      int64_t distance = wraps ? -loop.index : loop.step;
      loop.index += distance;
      for (size_t index = 0; index < arrays.size(); ++index)
        lanes[index].base += distance * arrays[index].strides[loop.dim];
      if (!wraps)
        return true;
    }
    return false;
  };
  do {
    int64_t count = wholeLanes;
    if (cut) {
      const Loop &loop = loops[*cut];
      count *= std::min(loop.step, shape[loop.dim] - loop.index);
    }
    visit(count, lanes);
  } while (advance());
}
