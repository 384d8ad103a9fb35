//===- TensorTest.cpp - Tensors and .npy files ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"

#include "QDQ/Runtime/Npy.h"

#include <cmath>

using namespace qdq;
using namespace llvm;
using Bytes = std::vector<uint8_t>;

TEST(Tensor, PacksNarrowElementsLowBitsFirst) {
  Tensor nibbles = Tensor::fromDoubles({ElementType::I4, {3}}, {1, -2, 7});
  EXPECT_EQ(nibbles.getBytes().vec(), (Bytes{0xE1, 0x07}));
  EXPECT_EQ(nibbles.unpack(), (Bytes{1, 14, 7}));
  EXPECT_EQ(nibbles.getInteger(1), -2);

  Tensor pairs = Tensor::pack({ElementType::U2, {5}}, {0, 1, 2, 0xFF, 1});
  EXPECT_EQ(pairs.getBytes().vec(), (Bytes{0b11100100, 0b01}));
}

TEST(Tensor, ClearsSpareBits) {
  EXPECT_EQ(Tensor({ElementType::U4, {1}}, {0xF3}).getBytes().vec(), Bytes{3});
}

TEST(Tensor, RoundsToEvenAndSaturates) {
  EXPECT_EQ(toText(Tensor::fromDoubles({ElementType::I8, {5}},
                                       {0.5, 1.5, -300, INFINITY, NAN})),
            "5xi8 = [0, 2, -128, 127, 0]");
  EXPECT_EQ(toText(Tensor::fromDoubles({ElementType::F4E2M1FN, {4}},
                                       {2.5, -0.3, 100, -INFINITY})),
            "4xf4E2M1FN = [2, -0.5, 6, -6]");
}

TEST(Tensor, EveryNarrowCodeSurvivesADouble) {
  for (unsigned index = 0; index < kNumElementTypes; ++index) {
    auto type = ElementType(index);
    EXPECT_EQ(parseElementType(getName(type)), type);
    if (type == ElementType::Bool || getBitWidth(type) > 16)
      continue;
    for (uint64_t code = 0; code >> getBitWidth(type) == 0; ++code) {
      double value = decodeElement(type, code);
      if (std::isnan(value))
        continue;
      ASSERT_EQ(encodeElement(type, value), code) << getName(type).str();
    }
  }
}

TEST(Tensor, Prints) {
  Tensor matrix =
      Tensor::fromDoubles({ElementType::F32, {2, 2}}, {0.1, -0.0, NAN, 3e20});
  EXPECT_EQ(toText(matrix), "2x2xf32 = [[0.1, -0], [nan, 3e+20]]");
  EXPECT_EQ(toText(matrix, 3), "2x2xf32 = [[0.1, -0], [nan, ...]]");
  EXPECT_EQ(toText(Tensor({ElementType::Bool, {}})), "bool = false");
  EXPECT_EQ(toText(Tensor({ElementType::U8, {2, 0}})), "2x0xu8 = []");
}

TEST(TensorSpec, RefusesImpossibleShapes) {
  TensorSpec spec{ElementType::I8, {2, -1}};
  EXPECT_TRUE(failsWith(spec.verify(), "no negative dimension"));
  spec.shape = {INT64_MAX, INT64_MAX, 0};
  EXPECT_TRUE(failsWith(spec.verify(), "at most 64 GiB"));
  spec.shape.assign(kMaxRank + 1, 1);
  EXPECT_TRUE(failsWith(spec.verify(), "rank of at most 32"));
}

static std::string makeNpy(StringRef header, const Bytes &data) {
  return std::string("\x93NUMPY\x01\0", 8) + char(header.size()) + '\0' +
         header.str() + std::string(data.begin(), data.end());
}

TEST(Npy, ReadsAPython2Header) {
  std::string file =
      makeNpy("{'shape': (2L, 1L), \"descr\": '>i2', 'fortran_order': False}",
              {1, 0, 255, 254});
  EXPECT_EQ(toText(cantFail(readNpy(file))), "2x1xi16 = [[256], [-2]]");
}

TEST(Npy, ReadsRawBytesOnlyAsATypeThatNumPyLacks) {
  std::string file = makeNpy(
      "{'descr': '<V1', 'fortran_order': False, 'shape': (3,)}", {1, 15, 8});
  EXPECT_EQ(toText(cantFail(readNpy(file, ElementType::I4))),
            "3xi4 = [1, -1, -8]");
  for (ElementType type : {ElementType::I8, ElementType::BF16})
    EXPECT_TRUE(failsWith(readNpy(file, type).takeError(), "dtype is '<V1'"));
}

TEST(Npy, ChecksTheSizeBeforeAllocating) {
  std::string file = makeNpy(
      "{'descr': '<f4', 'fortran_order': False, 'shape': (10000000000,)}", {});
  EXPECT_TRUE(
      failsWith(readNpy(file).takeError(), "expected 40000000000 bytes"));
}

TEST(Npy, RefusesEveryTruncation) {
  Tensor tensor = Tensor::fromDoubles({ElementType::F16, {3}}, {1, 2, 3});
  std::string file;
  raw_string_ostream os(file);
  writeNpy(tensor, os);
  EXPECT_EQ(cantFail(readNpy(file)), tensor);
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_TRUE(errorToBool(readNpy(file.substr(0, size)).takeError())) << size;
}
