//===- ChannelBlocks.cpp - The domain com.microsoft.nchwc -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// At its highest level, ONNX Runtime's optimizer puts images in blocks of
// channels. A tensor then says that it is [N, C, H, W], but its elements lie as
// [N, C / 8, H, W, 8]. The ordinary operators between these rely on that order,
// so each operator here takes its input out of blocks and puts its result back.
//
//===----------------------------------------------------------------------===//

#include "Import/OperatorTable.h"
#include "Import/Operators/Fused/ChannelBlockSize.h"
#include "Import/Operators/Fused/Products.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/TargetParser/Host.h"

namespace qdq::importer {

/// Where the model does not show it, this is what ONNX Runtime would use here.
static int64_t getBlockSize(Node &node) {
  static const bool hasAVX512 =
      llvm::sys::getHostCPUFeatures().lookup("avx512f");
  return node.getSize(kChannelBlockSize, hasAVX512 ? 16 : 8);
}

static bool expectWholeBlocks(Node &node, const Extent &channels) {
  int64_t size = getBlockSize(node);
  return node.builder.expectEqual(
      channels % size, 0, "expected whole blocks of {0} channels, but got {1}",
      size, channels);
}

static Term unblock(Node &node, Term x) {
  if (!expectWholeBlocks(node, x.getDim(1)))
    return x;
  int64_t size = getBlockSize(node);
  Term blocks = reshapeAxes(
      x, 1, 3, {x.getDim(1) / size, x.getDim(2), x.getDim(3), size});
  return reshape(moveAxis(blocks, 4, 2), x.getShape());
}

static Term block(Node &node, Term x) {
  if (node.hasFailed() || !expectWholeBlocks(node, x.getDim(1)))
    return x;
  int64_t size = getBlockSize(node);
  Term blocks = reshapeAxes(x, 1, 1, {x.getDim(1) / size, size});
  return reshape(moveAxis(blocks, 2, 4), x.getShape());
}

static Outputs importReorderInput(Node &node) {
  Term x = node.getFlag("channels_last") ? moveAxis(node[0], 3, 1) : node[0];
  Extent added = roundUp(x.getDim(1), getBlockSize(node)) - x.getDim(1);
  return block(node, pad(x, {0, 0, 0}, {added, 0, 0}, x.literal(0)));
}

static Outputs importReorderOutput(Node &node) {
  int64_t channels = node.getSize("channels");
  if (!node.builder.expectAtMost(channels, node[0].getDim(1),
                                 "expected at most {0} channels, but got {1}",
                                 node[0].getDim(1), channels))
    return {};
  if (!node.has(kChannelBlockSize))
    mlir::emitWarning(node.builder.getLoc())
        << "taking channels to be in blocks of " << getBlockSize(node)
        << ", as ONNX Runtime does on this processor; a model that it saved on "
           "another kind needs the attribute '"
        << kChannelBlockSize << "'";
  Term y = sliceAxis(unblock(node, node[0]), 1, 0, channels);
  return node.getFlag("channels_last") ? moveAxis(y, 1, 3) : y;
}

/// The weights lie as [filter block, channel block, y, x, channel, filter].
/// Where a group has fewer channels than a block, those are not blocked, and
/// nor is the input unless the convolution is depthwise.
static Outputs importConv(Node &node) {
  Term x = node[0], weight = node[1];
  int64_t size = getBlockSize(node);
  Extent filters = weight.getDim(0);
  int64_t channels =
      node.builder.expectNumber(weight.getDim(1), "the number of channels");
  bool hasBlocks = channels >= size;
  if (!expectWholeBlocks(node, filters) ||
      (hasBlocks && !expectWholeBlocks(node, channels)))
    return {};
  int64_t inner = hasBlocks ? size : 1;
  Term stored =
      reshape(weight, {filters / size, channels / inner, weight.getDim(2),
                       weight.getDim(3), inner, size});
  weight = reshape(transpose(stored, {0, 5, 1, 4, 2, 3}), weight.getShape());
  if (hasBlocks || (channels == 1 && filters == node.getSize("group", 1)))
    x = unblock(node, x);
  Term y = node.importAs("Conv", {x, weight, node[2]});
  Term addend = node[3] ? unblock(node, node[3]) : Term();
  return block(node, finishConvolution(node, y, addend));
}

static Outputs importPool(Node &node, StringRef name) {
  return block(node, node.importAs(name, unblock(node, node[0])));
}

static Outputs importUpsample(Node &node) {
  Numbers factors = node.getSizes("scales", 4, 1);
  Term x = unblock(node, node[0]);
  if (node.getChoice("mode", {"nearest", "linear"}) == "nearest") {
    node.getChoice("coordinate_transformation_mode", {"asymmetric"});
    return block(node, repeat(repeat(x, 2, factors[2]), 3, factors[3]));
  }
  Term scales = node.builder.integers(factors).to(ElementType::F32);
  if (!node.has("coordinate_transformation_mode"))
    return block(node, node.importAs("Upsample", {x, scales}));
  node.opset = 13;
  return block(node, node.importAs("Resize", {x, Term(), scales}));
}

ArrayRef<Operator> getChannelBlockOperators() {
  static constexpr Operator operators[] = {
      {"com.microsoft.nchwc.ReorderInput", "float[4]", importReorderInput},
      {"com.microsoft.nchwc.ReorderOutput", "float[4]", importReorderOutput},
      {"com.microsoft.nchwc.Conv", "float[4] float[4] float[1]? float[4]?",
       importConv},
      {"com.microsoft.nchwc.MaxPool", "float[4]",
       [](Node &node) { return importPool(node, "MaxPool"); }},
      {"com.microsoft.nchwc.AveragePool", "float[4]",
       [](Node &node) { return importPool(node, "AveragePool"); }},
      {"com.microsoft.nchwc.GlobalMaxPool", "float[4]",
       [](Node &node) { return importPool(node, "GlobalMaxPool"); }},
      {"com.microsoft.nchwc.GlobalAveragePool", "float[4]",
       [](Node &node) { return importPool(node, "GlobalAveragePool"); }},
      {"com.microsoft.nchwc.Upsample", "float[4]", importUpsample},
  };
  return operators;
}

} // namespace qdq::importer
