// Each result has two products of bytes, 2 * 5 and 2 * 5, but is not their dot product plus 6.

// DEFINE: %{inputs} = --input=2 --input=5 --input=6 --print-limit=1
// RUN: qdq-run %s %gpu(gfx90a) %{inputs} | FileCheck %s
// RUN: qdq-run %s %gpu(gfx942) %{inputs} | FileCheck %s
// RUN: qdq-run %s %gpu(gfx1100) %{inputs} | FileCheck %s
// CHECK: xi32 = [22,
// CHECK: xi32 = [14,
// CHECK: xi32 = [-748,

!bytes = tensor<65536x2xi8>
!words = tensor<65536xi32>
#even = affine_map<(i) -> (i, 0)>
#odd = affine_map<(i) -> (i, 1)>
#each = affine_map<(i) -> (i)>
#pairs = {indexing_maps = [#even, #odd, #even, #odd, #each, #each], iterator_types = ["parallel"]}

func.func private @multiply(%x: i8, %y: i8) -> i32 {
  %wideX = arith.extsi %x : i8 to i32
  %wideY = arith.extsi %y : i8 to i32
  %product = arith.muli %wideX, %wideY : i32
  return %product : i32
}

func.func @main(%a: !bytes, %b: !bytes, %c: !words) -> (!words, !words, !words) {
  %padding = arith.constant -128 : i32
  %empty = tensor.empty() : !words
  %0 = linalg.generic #pairs ins(%a, %a, %b, %b, %c : !bytes, !bytes, !bytes, !bytes, !words)
      outs(%empty : !words) {
  ^bb0(%a0: i8, %a1: i8, %b0: i8, %b1: i8, %z: i32, %unused: i32):
    %first = func.call @multiply(%a0, %b0) : (i8, i8) -> i32
    %second = func.call @multiply(%a1, %b1) : (i8, i8) -> i32
    %term = arith.xori %first, %z : i32
    %sum = arith.addi %second, %term : i32
    linalg.yield %sum : i32
  } -> !words
  %1 = linalg.generic #pairs ins(%a, %a, %b, %b, %c : !bytes, !bytes, !bytes, !bytes, !words)
      outs(%empty : !words) {
  ^bb0(%a0: i8, %a1: i8, %b0: i8, %b1: i8, %z: i32, %unused: i32):
    %first = func.call @multiply(%a0, %b0) : (i8, i8) -> i32
    %second = func.call @multiply(%a1, %b1) : (i8, i8) -> i32
    %term = arith.subi %first, %z : i32
    %sum = arith.addi %second, %term : i32
    linalg.yield %sum : i32
  } -> !words
  %2 = linalg.generic #pairs ins(%a, %a, %b, %b, %c : !bytes, !bytes, !bytes, !bytes, !words)
      outs(%empty : !words) {
  ^bb0(%a0: i8, %a1: i8, %b0: i8, %b1: i8, %z: i32, %unused: i32):
    %first = func.call @multiply(%a0, %b0) : (i8, i8) -> i32
    %second = func.call @multiply(%a1, %b1) : (i8, i8) -> i32
    %padded = arith.muli %z, %padding : i32
    %term = arith.addi %first, %padded : i32
    %sum = arith.addi %second, %term : i32
    linalg.yield %sum : i32
  } -> !words
  return %0, %1, %2 : !words, !words, !words
}
