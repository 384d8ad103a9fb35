//===- Online.cpp - The plan.online schedule on a CPU ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Schedules/Online.h"

#include "Conversion/LinalgToCPU/Builder/Instructions.h"
#include "Conversion/LinalgToCPU/Schedules/CacheStream.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;
using Partial = OnlineSoftmax::Partial;

static Value multiplyAdd(CPUBuilder &builder, Value lhs, Value rhs, Value sum) {
  constexpr auto kFlags = arith::FastMathFlags::contract;
  Value product = arith::MulFOp::create(
      builder, builder.splat(lhs, getWidth(rhs)), rhs, kFlags);
  return arith::AddFOp::create(builder, sum, product, kFlags);
}

/// 2^x for x below 128, to 2 ulp. With no subnormal results and no overflow, it
/// takes half the instructions of `math.exp2`.
static Value getPowerOfTwo(CPUBuilder &builder, Value x) {
  constexpr int kBias = 127, kFractionBits = 23, kDegree = 6;
  auto get = [&](double number) {
    return builder.splat(arith::ConstantOp::create(
                             builder, builder.getF32FloatAttr(float(number))),
                         getWidth(x));
  };
  Value isTiny =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, x, get(-kBias));
  x = arith::SelectOp::create(builder, isTiny, get(-kBias), x);
  // The sum is rounded to an integer, whose low bits are the exponent of 2^n.
  Value magic = get(std::ldexp(1.5, kFractionBits) + kBias);
  Value shifted = arith::AddFOp::create(builder, x, magic);
  Value rest = arith::SubFOp::create(
      builder, x, arith::SubFOp::create(builder, shifted, magic));
  Value bits = arith::ShLIOp::create(
      builder, builder.bitcast(shifted, builder.getI32Type()),
      builder.splat(arith::ConstantIntOp::create(builder, kFractionBits, 32),
                    getWidth(x)));

  auto getTerm = [&](int k) {
    return get(std::pow(llvm::numbers::ln2, k) / std::tgamma(k + 1));
  };
  Value series = getTerm(kDegree);
  for (int k = kDegree; k-- > 0;)
    series = multiplyAdd(builder, series, rest, getTerm(k));
  return arith::MulFOp::create(builder, series,
                               builder.bitcast(bits, builder.getF32Type()));
}

static std::unique_ptr<OnlineSoftmax> createSoftmax(CPUBuilder &builder,
                                                    const Attention &attention,
                                                    const Index &head) {
  return std::make_unique<OnlineSoftmax>(
      builder, builder.getEvaluator(), attention, head,
      [&builder](Value x) { return getPowerOfTwo(builder, x); });
}

namespace {
/// One work item. Vectors lie along the keys for the scores, and along the
/// columns for the sums. For each block of keys, a strip of a few rows goes
/// through both products and the softmax between them, in the L1 cache. An
/// item may have several heads, which take turns on each block.
class OnlineEmitter {
public:
  OnlineEmitter(CPUBuilder &builder, const Attention &attention,
                plan::OnlineAttr schedule, int64_t rows, int64_t heads,
                const Index &firstHead, const Index &firstRow);
  void emit(const Index &split);

private:
  /// The keys from `first` on, of which `count` matter.
  struct Block {
    Index first, count;
  };

  /// Floats in the workspace.
  struct Buffer {
    Value memory;
    /// From one head's part to the next, or 0 if they use the same.
    int64_t stride = 0;
  };

  Buffer allocate(int64_t count, bool isForEachHead);
  Value load(Buffer buffer, const Index &position, int64_t width = 1) {
    return builder.load(buffer.memory, builder.getF32Type(),
                        turn * buffer.stride + position +
                            builder.getLane(width));
  }
  void store(Buffer buffer, Value value, const Index &position) {
    builder.store(buffer.memory, value,
                  turn * buffer.stride + position +
                      builder.getLane(getWidth(value)));
  }
  /// Emits `body` with `turn` and `softmax` set for each of the item's heads.
  void forEachHead(function_ref<void()> body);
  Value widen(Value value);
  /// How far `key` lies into `block`, from 0 to `block.count`.
  Index findInBlock(Value key, const Block &block);
  /// Rows past the end repeat the last one, and their results are dropped.
  Index locateRow(const Index &row) {
    return builder.clamp(firstRow + row, attention.rows);
  }
  /// So do the keys past the end of the block, where memory could hold NaN.
  Index locateKey(const Block &block, const Index &key);

  void prepareRow(const Index &row);
  void stage(const Block &block);
  void multiplyByPanels(const Index &strip, const Block &block);
  void multiplyByKeys(const Block &block);
  void applyBody(const Index &row, const Index &start, const Block &block);
  void weighScores(const Index &row, const Index &start, const Block &block);
  void weighValues(const Index &strip, const Block &block);
  void finishRow(const Index &row, const Index &split);

  CPUBuilder &builder;
  const Attention &attention;
  plan::OnlineAttr schedule;
  Index firstHead, firstRow;
  /// Which of the item's heads is being computed.
  Index turn;
  std::unique_ptr<OnlineSoftmax> softmax;
  OnlineSoftmax::Share share;
  bool isStaged;
  int64_t lanes, rows, heads, stripRows, blockKeys, panelKeys;
  /// Padded to whole vectors.
  int64_t depth, columns;
  /// [row][depth], [panel][depth][key], [key][column], [row of a strip][key],
  /// [row][column], [row], and [row][lane].
  Buffer queries, keys, values, scores, sums, references, totals;
};
} // namespace

OnlineEmitter::OnlineEmitter(CPUBuilder &builder, const Attention &attention,
                             plan::OnlineAttr schedule, int64_t rows,
                             int64_t heads, const Index &firstHead,
                             const Index &firstRow)
    : builder(builder), attention(attention), schedule(schedule),
      firstHead(firstHead), firstRow(firstRow),
      softmax(createSoftmax(builder, attention, firstHead)),
      isStaged(rows > kMaxUnstagedRows), lanes(builder.getCpu().getLanes()),
      rows(rows), heads(heads), stripRows(isStaged ? kRegisterRows : rows),
      blockKeys(isStaged ? schedule.getTile()[1] : CacheStream::kBlockKeys),
      panelKeys(getRegisterVectors(builder.getCpu()) * lanes),
      depth(llvm::alignTo(attention.depth, lanes)),
      columns(llvm::alignTo(attention.columns, lanes)) {
  int64_t paddedRows = llvm::alignTo(rows, stripRows);
  queries = allocate(paddedRows * depth, /*isForEachHead=*/true);
  scores = allocate(stripRows * blockKeys, /*isForEachHead=*/false);
  sums = allocate(paddedRows * columns, /*isForEachHead=*/true);
  references = allocate(paddedRows, /*isForEachHead=*/true);
  totals = allocate(paddedRows * lanes, /*isForEachHead=*/true);
  if (isStaged) {
    keys = allocate(blockKeys * depth, /*isForEachHead=*/false);
    values = allocate(blockKeys * columns, /*isForEachHead=*/false);
  }
}

OnlineEmitter::Buffer OnlineEmitter::allocate(int64_t count,
                                              bool isForEachHead) {
  int64_t bytes = count * int64_t(sizeof(float));
  return isForEachHead ? Buffer{builder.allocate(heads * bytes), count}
                       : Buffer{builder.allocate(bytes)};
}

void OnlineEmitter::forEachHead(function_ref<void()> body) {
  builder.forEach(heads, [&](const Index &own) {
    turn = own;
    softmax = createSoftmax(builder, attention, firstHead + own);
    body();
  });
}

Value OnlineEmitter::widen(Value value) {
  Type type = getVectorType(builder.getF32Type(), getWidth(value));
  return value.getType() == type ? value
                                 : arith::ExtFOp::create(builder, type, value);
}

Index OnlineEmitter::findInBlock(Value key, const Block &block) {
  Value first = builder.materialize(block.first);
  Value distance = arith::SubIOp::create(
      builder, arith::MaxUIOp::create(builder, key, first), first);
  return builder.addVariable(
      arith::MinUIOp::create(builder, distance,
                             builder.materialize(block.count)),
      blockKeys + 1);
}

Index OnlineEmitter::locateKey(const Block &block, const Index &key) {
  Value last = builder.materialize(block.first + block.count - 1);
  return builder.addVariable(
      arith::MinUIOp::create(builder, builder.materialize(block.first + key),
                             last),
      attention.keys);
}

void OnlineEmitter::prepareRow(const Index &row) {
  Partial none = softmax->getEmpty(lanes);
  store(references, none.reference, row);
  store(totals, none.sums, row * lanes);
  builder.forEach(columns / lanes, [&](const Index &vector) {
    store(sums, none.sums, row * columns + vector * lanes);
  });
  Index own = locateRow(row);
  builder.forEach(depth / lanes, [&](const Index &vector) {
    Value query =
        softmax->readQuery(own, vector * lanes + builder.getLane(lanes));
    store(queries, widen(query), row * depth + vector * lanes);
  });
}

void OnlineEmitter::stage(const Block &block) {
  Index lane = builder.getLane(lanes);
  int64_t perPanel = panelKeys / lanes;
  Index squares = (block.count + (panelKeys - 1)) / panelKeys * perPanel;
  builder.forEach(squares, blockKeys / lanes, [&](const Index &square) {
    auto own = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) {
      return locateKey(block, square * lanes + i);
    });
    builder.forEach(depth / lanes, [&](const Index &vector) {
      SmallVector<Value> transposed =
          builder.interleave(llvm::map_to_vector(own, [&](const Index &key) {
            return widen(softmax->readKey(key, vector * lanes + lane));
          }));
      for (auto [i, run] : llvm::enumerate(transposed))
        store(keys, run,
              (square / perPanel * depth + vector * lanes + int64_t(i)) *
                      panelKeys +
                  square % perPanel * lanes);
    });
  });
  builder.forEach(block.count, blockKeys, [&](const Index &key) {
    Index own = builder.assumeBelow(block.first + key, attention.keys);
    builder.forEach(columns / lanes, [&](const Index &vector) {
      store(values, widen(softmax->readValue(own, vector * lanes + lane)),
            key * columns + vector * lanes);
    });
  });
}

void OnlineEmitter::multiplyByPanels(const Index &strip, const Block &block) {
  int64_t vectors = panelKeys / lanes;
  Index panels = (block.count + (panelKeys - 1)) / panelKeys;
  builder.forEach(panels, blockKeys / panelKeys, [&](const Index &panel) {
    SmallVector<Value> products(stripRows * vectors,
                                softmax->getEmpty(lanes).sums);
    products = builder.emitLoop(
        attention.depth, products, [&](const Index &d, ValueRange carried) {
          auto runs = llvm::map_to_vector(llvm::seq(vectors), [&](int64_t i) {
            return load(keys, (panel * depth + d) * panelKeys + i * lanes,
                        lanes);
          });
          SmallVector<Value> next;
          for (int64_t row : llvm::seq(stripRows)) {
            Value query = load(queries, (strip * stripRows + row) * depth + d);
            for (Value run : runs)
              next.push_back(
                  multiplyAdd(builder, query, run, carried[next.size()]));
          }
          return next;
        });
    for (auto [i, product] : llvm::enumerate(products))
      store(scores, product,
            panel * panelKeys + int64_t(i) / vectors * blockKeys +
                int64_t(i) % vectors * lanes);
  });
}

/// For few rows, a transposition would cost more than summing across lanes.
void OnlineEmitter::multiplyByKeys(const Block &block) {
  constexpr int64_t kMaxUnrolled = 16;
  CacheStream stream(attention.op.getKey(), heads);
  builder.forEach(block.count, blockKeys, [&](const Index &key) {
    Index own = builder.assumeBelow(block.first + key, attention.keys);
    stream.prefetch(builder, firstHead, block.first, turn * blockKeys + key,
                    /*parts=*/1);
    auto accumulate = [&](const Index &vector, ValueRange carried) {
      Value run =
          widen(softmax->readKey(own, vector * lanes + builder.getLane(lanes)));
      return llvm::map_to_vector(llvm::seq(rows), [&](int64_t row) {
        return multiplyAdd(builder,
                           load(queries, vector * lanes + row * depth, lanes),
                           run, carried[row]);
      });
    };
    SmallVector<Value> products(rows, softmax->getEmpty(lanes).sums);
    products =
        depth / lanes <= kMaxUnrolled
            ? CPUBuilder::emitUnrolled(depth / lanes, products, accumulate)
            : builder.emitLoop(depth / lanes, products, accumulate);
    for (auto [row, product] : llvm::enumerate(products))
      store(scores, softmax->getSum(product), key + int64_t(row) * blockKeys);
  });
}

/// The scores of `row` lie from `start` on.
void OnlineEmitter::applyBody(const Index &row, const Index &start,
                              const Block &block) {
  auto apply = [&](const Index &offset, int64_t width) {
    Index first = builder.assumeBelow((block.first + offset) / width,
                                      attention.keys / width) *
                  width;
    store(scores,
          softmax->getScores(load(scores, start + offset, width), row,
                             first + builder.getLane(width)),
          start + offset);
  };
  // An input may end with the last key.
  Index vectors = block.count / lanes;
  if (!isLess(attention.keys, lanes))
    builder.forEach(vectors, blockKeys / lanes,
                    [&](const Index &vector) { apply(vector * lanes, lanes); });
  builder.forEach(block.count % lanes, lanes, [&](const Index &key) {
    apply(builder.assumeBelow(vectors * lanes + key, blockKeys), 1);
  });
}

/// Turns the scores of `row`, from `start` on, into weights.
void OnlineEmitter::weighScores(const Index &row, const Index &start,
                                const Block &block) {
  Index own = locateRow(row);
  if (softmax->hasBody())
    applyBody(own, start, block);
  Index vectors = (block.count + (lanes - 1)) / lanes;
  auto hide = [&](const Index &first, const Index &end) {
    builder.forEach(end - first, blockKeys, [&](const Index &key) {
      store(scores, softmax->getFloat(-std::numeric_limits<double>::infinity()),
            start + builder.assumeBelow(first + key, blockKeys));
    });
  };
  OnlineSoftmax::Keys visible = softmax->getVisibleKeys(own);
  if (attention.op.getBehind())
    hide(0, findInBlock(visible.first, block));
  hide(findInBlock(visible.end, block), vectors * lanes);

  auto fold = [&](Value initial,
                  function_ref<Value(Value, Value, const Index &)> combine) {
    return builder
        .emitLoop(vectors, blockKeys / lanes, initial,
                  [&](const Index &vector, ValueRange carried) {
                    Index position = start + vector * lanes;
                    return SmallVector<Value>{combine(
                        carried[0], load(scores, position, lanes), position)};
                  })
        .front();
  };
  Value old = load(references, row);
  Value greatest = softmax->getGreatestLane(fold(
      builder.splat(old, lanes), [&](Value most, Value run, const Index &) {
        return softmax->getGreatest({most, run});
      }));
  builder.emitIf(softmax->isTooLow(old, greatest), [&] {
    Value moved = softmax->moveReference(old, greatest);
    Value weight = builder.splat(softmax->weigh(old, moved), lanes);
    auto rescale = [&](Buffer buffer, const Index &position) {
      store(
          buffer,
          arith::MulFOp::create(builder, load(buffer, position, lanes), weight),
          position);
    };
    store(references, moved, row);
    rescale(totals, row * lanes);
    builder.forEach(columns / lanes, [&](const Index &vector) {
      rescale(sums, row * columns + vector * lanes);
    });
  });

  Value reference = load(references, row);
  Value total = fold(load(totals, row * lanes, lanes),
                     [&](Value total, Value run, const Index &position) {
                       Value weights = softmax->weigh(run, reference);
                       store(scores, weights, position);
                       return arith::AddFOp::create(builder, total, weights);
                     });
  store(totals, total, row * lanes);
}

void OnlineEmitter::weighValues(const Index &strip, const Block &block) {
  // Each vector takes a register for each row, and one for the values.
  int64_t all = columns / lanes;
  auto widest = int64_t(llvm::bit_floor<uint64_t>(std::clamp<int64_t>(
      (builder.getCpu().vectorRegisters - 1) / (stripRows + 1), 1, all)));
  int64_t panels = llvm::divideCeil(all, widest);
  CacheStream stream(attention.op.getValue(), heads);
  auto emitPanel = [&](const Index &panel, int64_t vectors) {
    Index first = panel * widest * lanes;
    auto locate = [&](int64_t i) {
      return (strip * stripRows + i / vectors) * columns + first +
             i % vectors * lanes;
    };
    auto accumulate = [&](const Index &key, ValueRange carried) {
      if (!isStaged)
        stream.prefetch(builder, firstHead, block.first,
                        (turn * panels + panel) * blockKeys + key, panels);
      auto runs = llvm::map_to_vector(llvm::seq(vectors), [&](int64_t i) {
        Index column = first + i * lanes;
        return isStaged
                   ? load(values, key * columns + column, lanes)
                   : widen(softmax->readValue(
                         builder.assumeBelow(block.first + key, attention.keys),
                         column + builder.getLane(lanes)));
      });
      SmallVector<Value> next;
      for (int64_t row : llvm::seq(stripRows)) {
        Value weight = load(scores, key + row * blockKeys);
        for (Value run : runs)
          next.push_back(
              multiplyAdd(builder, weight, run, carried[next.size()]));
      }
      return next;
    };
    // A block is summed by itself, so that rounding errors grow slowly.
    SmallVector<Value> own(stripRows * vectors, softmax->getEmpty(lanes).sums);
    own = builder.emitLoop(block.count, blockKeys, own, accumulate);
    for (auto [i, sum] : llvm::enumerate(own))
      store(sums,
            arith::AddFOp::create(builder, load(sums, locate(i), lanes), sum),
            locate(i));
  };
  builder.forEach(all / widest,
                  [&](const Index &panel) { emitPanel(panel, widest); });
  if (all % widest != 0)
    emitPanel(all / widest, all % widest);
}

void OnlineEmitter::finishRow(const Index &row, const Index &split) {
  Index own = builder.assumeBelow(firstRow + row, attention.rows);
  Value reference = load(references, row);
  Value total = softmax->getSum(load(totals, row * lanes, lanes));
  auto forEachVector =
      [&](function_ref<void(const Index &, const Partial &)> visit) {
        constexpr int64_t kUnrolled = 4;
        builder.forEachVector(
            attention.columns, 2 * lanes,
            [&](const Index &first, int64_t width) {
              visit(
                  first + builder.getLane(width),
                  {reference, total, load(sums, row * columns + first, width)});
            },
            kUnrolled);
      };
  Extent splits = schedule.getSplits();
  if (splits.getMin() == 1)
    builder.emitIf(*builder.isWithin(splits - 1, 1), [&] {
      forEachVector([&](const Index &at, const Partial &partial) {
        auto [value, position] =
            softmax->finish(builder.getGroup(), own, at, partial);
        builder.storeResult(value, position);
      });
    });
  if (splits.getMax() > 1)
    builder.emitIf(*builder.isWithin(Index(), splits - 1), [&] {
      forEachVector([&](const Index &at, const Partial &partial) {
        softmax->store(builder.getResultBuffers()[1],
                       softmax->locateRecord(own, split, splits), at, partial,
                       share.busySplits);
      });
    });
}

void OnlineEmitter::emit(const Index &split) {
  share = softmax->shareKeys(firstRow, rows, split, schedule.getSplits(),
                             blockKeys);
  // LLVM may otherwise repeat the division behind this in the innermost loops.
  if (schedule.getSplits() != 1)
    share.keys.first = makeOpaque(builder, builder.getCpu(), share.keys.first);
  Index liveRows = builder.clamp(Index(attention.rows) - firstRow, rows + 1);
  if (isMultipleOf(attention.rows, rows))
    liveRows = rows;
  int64_t mostStrips = llvm::divideCeil(rows, stripRows);
  Index strips = mostStrips == 1 ? 1 : (liveRows + (stripRows - 1)) / stripRows;
  forEachHead([&] {
    builder.forEach(strips * stripRows, mostStrips * stripRows,
                    [&](const Index &row) { prepareRow(row); });
  });

  Index start = softmax->getFirstKey(share.keys);
  auto emitStrip = [&](const Index &strip, const Block &block) {
    // Under a causal mask, the first strips see only the front of the block.
    Index last = locateRow(strip * stripRows + stripRows - 1);
    Block seen{block.first,
               findInBlock(softmax->getVisibleKeys(last).end, block)};
    if (isStaged)
      multiplyByPanels(strip, seen);
    else
      multiplyByKeys(seen);
    builder.forEach(stripRows, [&](const Index &row) {
      weighScores(strip * stripRows + row, row * blockKeys, seen);
    });
    weighValues(strip, seen);
  };
  auto emitBlock = [&](const Index &number, ValueRange) {
    Block block{start + number * blockKeys, blockKeys};
    block.count = findInBlock(share.keys.end, block);
    forEachHead([&] {
      if (isStaged)
        stage(block);
      builder.forEach(strips, mostStrips,
                      [&](const Index &strip) { emitStrip(strip, block); });
    });
    return SmallVector<Value>();
  };
  builder.emitLoop(softmax->countBlocks(share.keys, blockKeys),
                   divideCeil(attention.keys, blockKeys), {}, emitBlock);
  forEachHead([&] {
    builder.forEach(liveRows, rows,
                    [&](const Index &row) { finishRow(row, split); });
  });
}

void qdq::emitOnline(CPUBuilder &builder, const Attention &attention,
                     plan::OnlineAttr schedule, int64_t rows) {
  int64_t heads = rows > kMaxUnstagedRows
                      ? 1
                      : CacheStream::countAdjacentHeads(attention.op.getKey());
  Extents items = {schedule.getSplits(), attention.heads / heads,
                   divideCeil(attention.rows, rows)};
  // Any item is worth handing to another thread.
  constexpr double kCyclesPerItem = 1e4;
  Extent count = getProduct(items);
  builder.emitParallelLoop(
      count, kCyclesPerItem * double(count.estimate()),
      [&](const Index &item, Value) {
        Indices at = delinearize(item, items);
        // Under a causal mask, later tiles see more keys. In the order 0, 9, 1,
        // 8 and so on, any run of items takes about as long as another.
        if (attention.op.getAhead() && items[2] != 1) {
          Value front = builder.materialize(at[2] / 2);
          Value back = builder.materialize(Index(items[2] - 1) - at[2] / 2);
          at[2] = builder.addVariable(
              builder.select(*builder.isWithin(at[2] % 2, 1), front, back),
              items[2]);
        }
        for (auto [index, extent] : llvm::zip_equal(at, items))
          index = builder.addVariable(builder.materialize(index), extent);
        OnlineEmitter(builder, attention, schedule, rows, heads, at[1] * heads,
                      at[2] * rows)
            .emit(at[0]);
      });
}

void qdq::emitCombine(CPUBuilder &builder, const Attention &attention,
                      plan::OnlineAttr schedule) {
  Extent splits = schedule.getSplits(),
         count = attention.heads * attention.rows;
  Value workspace = builder.getResultBuffers()[1];
  auto emitRow = [&](const Index &item, Value) {
    Index row = item % attention.rows;
    std::unique_ptr<OnlineSoftmax> softmax =
        createSoftmax(builder, attention, item / attention.rows);
    Index busy = softmax->loadBusySplits(
        workspace, softmax->locateRecord(row, 0, splits), splits);
    builder.forEachVector(
        attention.columns, 4 * builder.getCpu().getLanes(),
        [&](const Index &first, int64_t width) {
          Index columns = first + builder.getLane(width);
          Partial all =
              softmax->mergeAll(busy, splits, width, [&](const Index &split) {
                return softmax->load(workspace,
                                     softmax->locateRecord(row, split, splits),
                                     columns);
              });
          auto [value, position] =
              softmax->finish(builder.getGroup(), row, columns, all);
          builder.storeResult(value, position);
        });
  };
  builder.emitParallelLoop(
      count, double((count * splits).estimate() * attention.columns), emitRow);
}
