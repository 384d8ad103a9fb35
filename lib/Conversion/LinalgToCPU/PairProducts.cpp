//===- PairProducts.cpp - Multiplies widened bytes as pairs of words ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"
#include "Conversion/LinalgToCPU/Builder/Instructions.h"
#include "Dialect/Plan/Transforms/QuantizeMatcher.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_PAIRPRODUCTSPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
/// The product of two widened integers of up to 8 bits.
struct Term {
  static std::optional<Term> match(Value value);

  arith::MulIOp product;
  /// Before they are widened. The weights are on the right.
  Value lhs, rhs;
  bool isLhsUnsigned, isRhsUnsigned;
};

/// Rewrites `start + x0 * w0 + x1 * w1 + ...`, the taps of a window.
class SumRewriter {
public:
  SumRewriter(arith::AddIOp op, const Cpu &cpu);
  void rewrite();

private:
  using Registers = SmallVector<Value, 4>;

  bool fillsByteRegisters();
  Value addOneByOne(int64_t first);
  std::array<Value, 2> zip(Value lhs, Value rhs, int64_t bits);
  Registers interleave(ArrayRef<Value> taps, bool isUnsigned);
  Value addInterleaved(int64_t first);

  arith::AddIOp op;
  const Cpu &cpu;
  int64_t lanes;
  KernelBuilder b;
  /// Null if the sum starts with a product.
  Value start;
  SmallVector<Term> terms;
};
} // namespace

std::optional<Term> Term::match(Value value) {
  auto product = value.getDefiningOp<arith::MulIOp>();
  if (!product)
    return std::nullopt;
  SmallVector<Operation *, 2> casts;
  for (Value factor : product->getOperands()) {
    Operation *op = skipBroadcast(factor).getDefiningOp();
    if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op) ||
        getElementTypeOrSelf(op->getOperand(0)).getIntOrFloatBitWidth() > 8)
      return std::nullopt;
    casts.push_back(op);
  }
  return Term{product, casts[0]->getOperand(0), casts[1]->getOperand(0),
              isa<arith::ExtUIOp>(casts[0]), isa<arith::ExtUIOp>(casts[1])};
}

static bool addsTerm(Operation *op) {
  return isa_and_present<arith::AddIOp>(op) && Term::match(op->getOperand(1));
}

/// Whether the result of `op` is only the first part of a longer sum.
static bool isContinued(Operation *op) {
  return op->hasOneUse() && op->use_begin()->getOperandNumber() == 0 &&
         addsTerm(*op->user_begin()) &&
         op->user_begin()->getBlock() == op->getBlock();
}

SumRewriter::SumRewriter(arith::AddIOp op, const Cpu &cpu)
    : op(op), cpu(cpu), lanes(cpu.getLanes()),
      b(op.getLoc(), IntegerType::get(op.getContext(), 32)) {
  b.setInsertionPoint(op);
  Operation *sum = op;
  do {
    terms.push_back(*Term::match(sum->getOperand(1)));
    start = sum->getOperand(0);
    sum = start.getDefiningOp();
  } while (addsTerm(sum) && isContinued(sum));
  if (std::optional<Term> first = Term::match(start)) {
    terms.push_back(*first);
    start = nullptr;
  }
  std::reverse(terms.begin(), terms.end());
}

/// Whether there are several terms, all of whole registers of bytes alike.
bool SumRewriter::fillsByteRegisters() {
  Type bytes = VectorType::get({getWidth(op)}, b.getI8Type());
  return terms.size() > 1 && getWidth(op) % cpu.vectorBytes == 0 &&
         llvm::all_of(terms, [&](const Term &term) {
           return term.lhs.getType() == bytes && term.rhs.getType() == bytes &&
                  term.isLhsUnsigned == terms[0].isLhsUnsigned &&
                  term.isRhsUnsigned == terms[0].isRhsUnsigned;
         });
}

/// One register of sums: x * w -> dot(x, w & 0xffff). The mask can leave the
/// loop with the weights.
Value SumRewriter::addOneByOne(int64_t first) {
  auto slice = [&](Value value) { return b.slice(value, first, lanes); };
  Type type = VectorType::get({lanes}, b.getI32Type());
  Value sum = start ? slice(start) : b.getZero(type);
  Value mask = createScalarOrSplatConstant(b, b.getLoc(), type, UINT16_MAX);
  for (Term &term : terms) {
    Value lhs = b.bitcast(slice(term.product.getLhs()), b.getI16Type());
    Value rhs = arith::AndIOp::create(b, slice(term.product.getRhs()), mask);
    sum = multiplyAddWords(b, cpu, lhs, b.bitcast(rhs, b.getI16Type()), sum);
  }
  return sum;
}

/// Alternates the elements of two registers, as x86 does it in one instruction:
/// the first result takes the low half of each 128 bits, and the second the
/// high half.
std::array<Value, 2> SumRewriter::zip(Value lhs, Value rhs, int64_t bits) {
  lhs = b.bitcast(lhs, b.getIntegerType(bits));
  rhs = b.bitcast(rhs, b.getIntegerType(bits));
  int64_t width = getWidth(lhs), part = 128 / bits;
  auto take = [&](int64_t half) -> Value {
    auto mask = llvm::map_to_vector(llvm::seq(width), [&](int64_t i) {
      return i / part * part + (half * part + i % part) / 2 + i % 2 * width;
    });
    return vector::ShuffleOp::create(b, lhs, rhs, mask);
  };
  return {take(0), take(1)};
}

/// Gives each channel a lane, which holds its four `taps` as bytes, or its two
/// as words. Register `r` has the channels 4r to 4r + 3 of each 16.
SumRewriter::Registers SumRewriter::interleave(ArrayRef<Value> taps,
                                               bool isUnsigned) {
  Registers registers;
  std::array<Value, 2> pairs = zip(taps[0], taps[1], 8);
  if (taps.size() == 4) {
    for (auto [low, high] : llvm::zip_equal(pairs, zip(taps[2], taps[3], 8)))
      for (Value quads : zip(low, high, 16))
        registers.push_back(b.bitcast(quads, b.getI8Type()));
    return registers;
  }
  for (Value bytes : pairs) {
    for (Value zipped :
         zip(bytes, isUnsigned ? b.getZero(bytes.getType()) : bytes, 8)) {
      Value words = b.bitcast(zipped, b.getI16Type());
      registers.push_back(
          isUnsigned
              ? words
              : arith::ShRSIOp::create(b, words,
                                       createScalarOrSplatConstant(
                                           b, b.getLoc(), words.getType(), 8)));
    }
  }
  return registers;
}

/// Four registers of sums, with several terms in each instruction.
Value SumRewriter::addInterleaved(int64_t first) {
  bool isLhsUnsigned = terms[0].isLhsUnsigned,
       isRhsUnsigned = terms[0].isRhsUnsigned;
  bool takesBytes = cpu.accumulatesBytes() && isLhsUnsigned != isRhsUnsigned;
  Value zeros = b.getZero(VectorType::get({cpu.vectorBytes}, b.getI8Type()));
  Registers sums(4, b.getZero(VectorType::get({lanes}, b.getI32Type())));
  for (ArrayRef<Term> rest = terms; !rest.empty();) {
    Registers xs(takesBytes ? 4 : 2, zeros), ws = xs;
    for (auto [x, w, term] : llvm::zip(xs, ws, rest)) {
      x = b.slice(term.lhs, first, cpu.vectorBytes);
      w = b.slice(term.rhs, first, cpu.vectorBytes);
    }
    rest = rest.drop_front(std::min(xs.size(), rest.size()));
    xs = interleave(xs, isLhsUnsigned);
    ws = interleave(ws, isRhsUnsigned);
    if (takesBytes && !isLhsUnsigned)
      std::swap(xs, ws);
    for (auto [x, w, sum] : llvm::zip_equal(xs, ws, sums))
      sum =
          (takesBytes ? multiplyAddBytes : multiplyAddWords)(b, cpu, x, w, sum);
  }

  Value all = b.concat(sums);
  auto order = llvm::map_to_vector(llvm::seq(4 * lanes), [&](int64_t channel) {
    return channel % 16 / 4 * lanes + channel / 16 * 4 + channel % 4;
  });
  all = vector::ShuffleOp::create(b, all, all, order);
  if (start)
    all = arith::AddIOp::create(b, b.slice(start, first, 4 * lanes), all);
  return all;
}

void SumRewriter::rewrite() {
  bool interleaves = fillsByteRegisters();
  SmallVector<Value> pieces;
  for (int64_t first = 0; first < getWidth(op);
       first += getWidth(pieces.back()))
    pieces.push_back(interleaves ? addInterleaved(first) : addOneByOne(first));
  op.replaceAllUsesWith(b.concat(pieces));
}

namespace {
struct PairProductsPass : qdq::impl::PairProductsPassBase<PairProductsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void PairProductsPass::runOnOperation() {
  const Cpu *cpu = lookUpCpu(getOperation(), target);
  if (!cpu)
    return signalPassFailure();
  if (!cpu->wordDot)
    return;
  getOperation()->walk([&](arith::AddIOp op) {
    if (getElementTypeOrSelf(op.getType()).isInteger(32) &&
        getWidth(op) % cpu->getLanes() == 0 && addsTerm(op) && !isContinued(op))
      SumRewriter(op, *cpu).rewrite();
  });
}
