// RUN: qdq-opt %s --int-range-optimizations | FileCheck %s

// Each bound is reached, so a comparison with it is decided and one just inside it is not.

#maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]

// Products are from -8 * 15 to 7 * 15, and 10 of them add to 5.
// CHECK-LABEL: func @sum_of_products(
// CHECK:         %[[TRUE:.+]] = arith.constant dense<true>
// CHECK:         return %[[TRUE]], %[[TRUE]], %{{[0-9]+}}, %{{[0-9]+}} :
func.func @sum_of_products(%a: tensor<2x10xi4>, %b: tensor<10xi4>)
    -> (tensor<2xi1>, tensor<2xi1>, tensor<2xi1>, tensor<2xi1>) {
  %five = arith.constant 5 : i32
  %empty = tensor.empty() : tensor<2xi32>
  %start = linalg.fill ins(%five : i32) outs(%empty : tensor<2xi32>) -> tensor<2xi32>
  %sum = qdq.contract signed %a, unsigned %b outs(%start) indexing_maps #maps
      : (tensor<2x10xi4>, tensor<10xi4>, tensor<2xi32>) -> tensor<2xi32>
  %low = arith.constant dense<-1195> : tensor<2xi32>
  %high = arith.constant dense<1055> : tensor<2xi32>
  %0 = arith.cmpi sge, %sum, %low : tensor<2xi32>
  %1 = arith.cmpi sle, %sum, %high : tensor<2xi32>
  %2 = arith.cmpi sgt, %sum, %low : tensor<2xi32>
  %3 = arith.cmpi slt, %sum, %high : tensor<2xi32>
  return %0, %1, %2, %3 : tensor<2xi1>, tensor<2xi1>, tensor<2xi1>, tensor<2xi1>
}

// Codes less their zero point are from -200 to 55.
// CHECK-LABEL: func @zero_point(
// CHECK:         %[[TRUE:.+]] = arith.constant dense<true>
// CHECK:         return %[[TRUE]], %{{[0-9]+}} :
func.func @zero_point(%a: tensor<2x3xi8>) -> (tensor<2xi1>, tensor<2xi1>) {
  %z = arith.constant dense<200> : tensor<i8>
  %b = arith.constant dense<2> : tensor<3xi8>
  %zeros = arith.constant dense<0> : tensor<2xi32>
  %sum = qdq.contract unsigned %a zero_point %z, signed %b outs(%zeros) indexing_maps #maps
      : (tensor<2x3xi8>, tensor<i8>, tensor<3xi8>, tensor<2xi32>) -> tensor<2xi32>
  %high = arith.constant dense<330> : tensor<2xi32>
  %0 = arith.cmpi sle, %sum, %high : tensor<2xi32>
  %1 = arith.cmpi slt, %sum, %high : tensor<2xi32>
  return %0, %1 : tensor<2xi1>, tensor<2xi1>
}

// CHECK-LABEL:   func @sums_that_may_wrap(
// CHECK-COUNT-2:   arith.cmpi
func.func @sums_that_may_wrap(%a: tensor<2x40000xi8>, %b: tensor<40000xi8>, %c: tensor<2x?xi8>,
                              %d: tensor<?xi8>) -> (tensor<2xi1>, tensor<2xi1>) {
  %zeros = arith.constant dense<0> : tensor<2xi32>
  %long = qdq.contract unsigned %a, unsigned %b outs(%zeros) indexing_maps #maps
      : (tensor<2x40000xi8>, tensor<40000xi8>, tensor<2xi32>) -> tensor<2xi32>
  %any = qdq.contract unsigned %c, unsigned %d outs(%zeros) indexing_maps #maps
      : (tensor<2x?xi8>, tensor<?xi8>, tensor<2xi32>) -> tensor<2xi32>
  %0 = arith.cmpi sge, %long, %zeros : tensor<2xi32>
  %1 = arith.cmpi sge, %any, %zeros : tensor<2xi32>
  return %0, %1 : tensor<2xi1>, tensor<2xi1>
}

// CHECK-LABEL: func @bytes(
// CHECK:         %[[TRUE:.+]] = arith.constant dense<true>
// CHECK:         return %[[TRUE]], %{{[0-9]+}} :
func.func @bytes(%bytes: tensor<2xi8>) -> (tensor<2xi1>, tensor<2xi1>) {
  %mask = arith.constant dense<3> : tensor<2xi8>
  %small = arith.minui %bytes, %mask : tensor<2xi8>
  %q = qdq.unpack %small : tensor<2xi8> -> tensor<3xi4>
  %packed = qdq.pack %q : tensor<3xi4> -> tensor<2xi8>
  %high = arith.constant dense<0x33> : tensor<2xi8>
  %0 = arith.cmpi ule, %packed, %high : tensor<2xi8>
  %1 = arith.cmpi ult, %packed, %high : tensor<2xi8>
  return %0, %1 : tensor<2xi1>, tensor<2xi1>
}

// CHECK-LABEL: func @packed_floats(
// CHECK:         arith.cmpi
func.func @packed_floats(%x: tensor<4xf4E2M1FN>, %choice: i1) -> tensor<2xi1> {
  %zeros = arith.constant dense<0> : tensor<2xi8>
  %bytes = qdq.pack %x : tensor<4xf4E2M1FN> -> tensor<2xi8>
  %either = arith.select %choice, %bytes, %zeros : tensor<2xi8>
  %0 = arith.cmpi eq, %either, %zeros : tensor<2xi8>
  return %0 : tensor<2xi1>
}

// CHECK-LABEL: func @constant_of_dynamic_shape(
// CHECK:         qdq.unpack
func.func @constant_of_dynamic_shape(%n: index) -> tensor<?xi4> {
  %zeros = arith.constant dense<0> : tensor<2xi8>
  %q = qdq.unpack %zeros sizes(%n) : tensor<2xi8> -> tensor<?xi4>
  return %q : tensor<?xi4>
}

// CHECK-LABEL: func @cache(
// CHECK:         %[[TRUE:.+]] = arith.constant dense<true>
// CHECK:         return %[[TRUE]], %{{[0-9]+}} :
func.func @cache(%at: tensor<1xi64>) -> (tensor<1x4xi1>, tensor<1x4xi1>) {
  %cache = arith.constant dense<3> : tensor<1x4xi8>
  %rows = arith.constant dense<9> : tensor<1x1xi8>
  %kept = qdq.update_cache %cache with %rows at %at axis 1
      : tensor<1x4xi8>, tensor<1x1xi8>, tensor<1xi64>
  %cleared = qdq.update_cache %cache with %rows at %at axis 1 clears_tail
      : tensor<1x4xi8>, tensor<1x1xi8>, tensor<1xi64>
  %0 = arith.cmpi sge, %kept, %cache : tensor<1x4xi8>
  %1 = arith.cmpi sge, %cleared, %cache : tensor<1x4xi8>
  return %0, %1 : tensor<1x4xi1>, tensor<1x4xi1>
}
