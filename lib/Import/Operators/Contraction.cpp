//===- Contraction.cpp - Matrix products ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

/// numpy's `matmul`, where a vector is a matrix of one row on the left and of
/// one column on the right, and that axis is then dropped.
static Term multiply(Term a, Term b,
                     llvm::function_ref<Term(const Nest &)> compute) {
  Term lhs = a.getRank() == 1 ? reshapeAxes(a, 0, 0, {1}) : a;
  Term y = compute(getMatmulNest(lhs, alignWith(b, 0, 2)));
  if (a.getRank() == 1)
    y = reshapeAxes(y, y.getRank() - 2, 1, {});
  return b.getRank() == 1 ? reshapeAxes(y, y.getRank() - 1, 1, {}) : y;
}

static Outputs importMatMul(Node &node) {
  return multiply(node[0], node[1], contract).to(node[0].getType());
}

static Outputs importFusedMatMul(Node &node) {
  auto orient = [&](Term x, StringRef batchFlag, StringRef flag) {
    int64_t rank = x.getRank();
    // [row, batch..., column] -> [batch..., row, column]
    if (node.getFlag(batchFlag) &&
        node.expect(rank >= 3, "expected rank 3 or more with {0}, but got {1}",
                    batchFlag, rank))
      x = moveAxis(x, 0, rank - 2);
    return node.getFlag(flag) && rank > 1 ? moveAxis(x, rank - 1, rank - 2) : x;
  };
  Term a = orient(node[0], "transBatchA", "transA");
  Term b = orient(node[1], "transBatchB", "transB");
  return (multiply(a, b, contract) * node.getFloat("alpha", 1)).to(a.getType());
}

static Outputs importMatMulInteger(Node &node) {
  expectZeroPointType(node[2], node[0].getType());
  expectZeroPointType(node[3], node[1].getType());
  // A vector of zero points for A runs along its rows.
  Term lhsZeroPoint = node[2] ? alignWith(node[2], 0, 2) : Term();
  return multiply(node[0], node[1], [&](const Nest &nest) {
    return contractCodes(nest, lhsZeroPoint, node[3]);
  });
}

static Outputs importGemm(Node &node) {
  Term a = node[0], c = node[2];
  double alpha = node.getFloat("alpha", 1), beta = node.getFloat("beta", 1);
  bool transposeA = node.getFlag("transA") && a.getRank() > 1;
  if (!node.expect(a.isFloat() ||
                       (alpha == std::trunc(alpha) && beta == std::trunc(beta)),
                   "expected whole numbers as alpha and beta for integers"))
    return {};
  Term rows = a.getRank() == 1 ? reshapeAxes(a, 0, 0, {1}) : a;
  Term y = contract(
      getMatmulNest(rows, node[1], transposeA, node.getFlag("transB")));
  if (alpha != 1)
    y = y * alpha;
  y = y.to(a.getType());
  if (c && beta != 0) {
    Shape shape(y.getShape());
    y = y + (beta == 1 ? c : c * beta);
    node.builder.expectShape(y, shape, "the sum with C");
  }
  return a.getRank() == 1 ? reshape(y, y.getNumElements()) : y;
}

//===----------------------------------------------------------------------===//
// Einsum
//===----------------------------------------------------------------------===//

/// Gives a label to each axis, where the ellipsis stands for `numAxes` of them.
/// Those get the characters just below 'A', counted from the last axis, so that
/// they line up as in broadcasting. With 2 axes, "...ij" becomes "?@ij".
static std::string expandEllipsis(StringRef term, int64_t numAxes) {
  auto [before, after] = term.split("...");
  std::string labels = before.str();
  if (before != term)
    for (int64_t distance = numAxes; distance > 0; --distance)
      labels += char('A' - distance);
  return labels + after.str();
}

static Outputs importEinsum(Node &node) {
  std::string equation = node.getString("equation").str();
  llvm::erase(equation, ' ');
  auto [left, right] = StringRef(equation).split("->");
  SmallVector<StringRef> terms;
  left.split(terms, ',');
  auto isTerm = [](StringRef term) {
    auto [before, after] = term.split("...");
    return llvm::all_of(before, llvm::isAlpha) &&
           llvm::all_of(after, llvm::isAlpha);
  };
  auto expectFit = [&](bool condition) {
    return node.expect(condition, "equation '{0}' does not fit the inputs",
                       equation);
  };
  if (!expectFit(terms.size() == node.getInputs().size() && isTerm(right) &&
                 llvm::all_of(terms, isTerm)))
    return {};

  SmallVector<std::string> inputs;
  std::map<char, Extent> sizes;
  int64_t numBatchAxes = 0;
  for (auto [term, x] : llvm::zip_equal(terms, node.getInputs())) {
    int64_t numAxes = x.getRank() - llvm::count_if(term, llvm::isAlpha);
    numBatchAxes = std::max(numBatchAxes, numAxes);
    inputs.push_back(expandEllipsis(term, numAxes));
    if (!expectFit(int64_t(inputs.back().size()) == x.getRank()))
      return {};
    for (auto [label, size] : llvm::zip_equal(inputs.back(), x.getShape()))
      if (size != 1 || !sizes.count(label))
        sizes[label] = size;
  }

  bool isImplicit = left == equation;
  std::string order = expandEllipsis(isImplicit ? "..." : right, numBatchAxes);
  for (const auto &[label, size] : sizes)
    if (isImplicit && llvm::isAlpha(label) && left.count(label) == 1)
      order += label;
  Nest nest;
  for (const auto &[label, size] : sizes)
    if (!llvm::is_contained(order, label)) {
      nest.reduced.push_back(order.size());
      order += label;
    }
  if (!expectFit(order.size() == sizes.size()))
    return {};
  for (char label : order)
    nest.bounds.push_back(sizes[label]);

  for (auto [labels, x] : llvm::zip_equal(inputs, node.getInputs())) {
    Shape kept;
    Indices indices;
    for (auto [label, size] : llvm::zip_equal(labels, x.getShape())) {
      if (size != sizes[label] &&
          (size == 1 ||
           !node.builder.expectEqual(size, sizes[label],
                                     "equation '{0}' does not fit the inputs",
                                     equation)))
        continue;
      kept.push_back(size);
      indices.push_back(node.builder.getAffineDimExpr(order.find(label)));
    }
    nest.inputs.push_back({reshape(x, kept), indices});
  }
  auto product = [](Terms e) {
    Term result = e.front().widen();
    for (Term factor : e.drop_front())
      result = result * factor.widen();
    return result;
  };
  Term y = nest.reduced.empty()
               ? node.builder.generate(nest, product)
               : reduce(nest, kSum, node[0].getWideType(), product);
  return y.to(node[0].getType());
}

ArrayRef<Operator> getContractionOperators() {
  static constexpr Operator operators[] = {
      {"MatMul", "number[1+] number[1+]", importMatMul},
      {"MatMulInteger", "byte[1+] byte[1+] byte? byte?", importMatMulInteger},
      {"Gemm", "number[1+] number[2] number?", importGemm},
      {"com.microsoft.FusedMatMul", "float[1+] float[1+]", importFusedMatMul},
      {"com.microsoft.TransposeMatMul", "float[1+] float[1+]",
       importFusedMatMul},
      {"Einsum", "number*", importEinsum},
  };
  return operators;
}

} // namespace qdq::importer
