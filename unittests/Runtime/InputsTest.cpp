//===- InputsTest.cpp - Tensors from text and from other types ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Tensors/Inputs.h"

#include "TestSupport.h"

using namespace qdq;

TEST(Inputs, ParsesAnIndentedList) {
  Tensor tensor = llvm::cantFail(
      parseTensor("[\n\t[1, 2],\r\n\t[3, 4]\n]\n", ElementType::I8));
  EXPECT_EQ(toText(tensor), "2x2xi8 = [[1, 2], [3, 4]]");
}

TEST(Inputs, RefusesAFloatJustPastA64BitInteger) {
  auto convert = [](double value, ElementType type) {
    return convertTensor(Tensor::fromDoubles({ElementType::F64, {1}}, value),
                         type);
  };
  EXPECT_TRUE(
      failsWith(convert(0x1p63, ElementType::I64).takeError(), "cannot hold"));
  EXPECT_TRUE(
      failsWith(convert(0x1p64, ElementType::U64).takeError(), "cannot hold"));
  EXPECT_EQ(llvm::cantFail(convert(-0x1p63, ElementType::I64)).getInteger(0),
            INT64_MIN);
}
