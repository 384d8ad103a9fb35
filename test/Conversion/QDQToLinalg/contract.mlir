// RUN: qdq-opt %s --convert-qdq-to-linalg | FileCheck %s --implicit-check-not=linalg.generic

#mk = affine_map<(m, n, k) -> (m, k)>
#kn = affine_map<(m, n, k) -> (k, n)>
#mn = affine_map<(m, n, k) -> (m, n)>

// CHECK-LABEL: func @plain_product(
// CHECK-NEXT:    linalg.generic {{.+}} ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1 : {{.+}}) outs(%arg2
// CHECK:           arith.extui
// CHECK-NEXT:      arith.extsi
// CHECK-NEXT:      arith.muli
// CHECK-NEXT:      arith.addi
func.func @plain_product(%a: tensor<2x5xi8>, %b: tensor<5x3xi4>, %c: tensor<2x3xi32>)
    -> tensor<2x3xi32> {
  %0 = qdq.contract unsigned %a, signed %b outs(%c) indexing_maps [#mk, #kn, #mn]
      : (tensor<2x5xi8>, tensor<5x3xi4>, tensor<2x3xi32>) -> tensor<2x3xi32>
  return %0 : tensor<2x3xi32>
}

// CHECK-LABEL: func @sums_only_the_other_side(
// CHECK:         %[[PRODUCT:.+]] = linalg.generic {{.+}} ins(%arg0, %arg2 :
// CHECK:         %[[SUM:.+]] = linalg.generic {{.+}} ins(%arg2 : {{.+}} tensor<3xi32>)
// CHECK:         %[[TERM:.+]] = linalg.generic {{.+}} ins(%[[SUM]], %arg1 :
// CHECK:         linalg.generic {{.+}} ins(%[[PRODUCT]], %[[TERM]] :
func.func @sums_only_the_other_side(%a: tensor<2x5xi8>, %z: tensor<i8>, %b: tensor<5x3xi8>,
                                    %c: tensor<2x3xi32>) -> tensor<2x3xi32> {
  %0 = qdq.contract unsigned %a zero_point %z, signed %b outs(%c) indexing_maps [#mk, #kn, #mn]
      : (tensor<2x5xi8>, tensor<i8>, tensor<5x3xi8>, tensor<2x3xi32>) -> tensor<2x3xi32>
  return %0 : tensor<2x3xi32>
}

// CHECK-LABEL: func @gathers_constant_terms_on_the_weights(
// CHECK:         %[[W:.+]] = arith.constant dense<-125>
// CHECK:         %[[Z:.+]] = arith.constant dense<7>
// CHECK:         %[[PRODUCT:.+]] = linalg.generic {{.+}} ins(%[[W]], %arg0 :
// CHECK:         %[[SUM:.+]] = linalg.generic {{.+}} ins(%[[W]] :
// CHECK:         %[[CENTERED:.+]] = linalg.generic {{.+}} ins(%[[SUM]], %[[Z]] :
// CHECK:         %[[CONSTANT:.+]] = linalg.generic {{.+}} ins(%[[CENTERED]], %[[Z]] :
// CHECK:         %[[VARIABLE:.+]] = linalg.generic {{.+}} ins(%arg0 :
// CHECK:         linalg.generic {{.+}} ins(%[[PRODUCT]], %[[CONSTANT]], %[[VARIABLE]], %[[Z]] :
func.func @gathers_constant_terms_on_the_weights(%x: tensor<5x3xi8>, %c: tensor<2x3xi32>)
    -> tensor<2x3xi32> {
  %w = arith.constant dense<-125> : tensor<2x5xi8>
  %z = arith.constant dense<7> : tensor<i8>
  %0 = qdq.contract signed %w zero_point %z, signed %x zero_point %z
      outs(%c) indexing_maps [#mk, #kn, #mn]
      : (tensor<2x5xi8>, tensor<i8>, tensor<5x3xi8>, tensor<i8>, tensor<2x3xi32>) -> tensor<2x3xi32>
  return %0 : tensor<2x3xi32>
}

// CHECK-LABEL: func @folds_a_zero_point_into_weights_that_fit(
// CHECK:         %[[W:.+]] = linalg.generic
// CHECK:           %[[Z:.+]] = arith.constant 60 : i8
// CHECK:           arith.subi %{{.+}}, %[[Z]]
// CHECK:         %[[PRODUCT:.+]] = linalg.generic {{.+}} ins(%arg0, %[[W]] :
// CHECK:           arith.extui
// CHECK-NEXT:      arith.extsi
// CHECK:         return %[[PRODUCT]]
func.func @folds_a_zero_point_into_weights_that_fit(%x: tensor<2x2xi8>, %c: tensor<2x1xi32>)
    -> tensor<2x1xi32> {
  %w = arith.constant dense<[[0], [187]]> : tensor<2x1xi8>
  %z = arith.constant dense<60> : tensor<i8>
  %0 = qdq.contract unsigned %x, unsigned %w zero_point %z outs(%c) indexing_maps [#mk, #kn, #mn]
      : (tensor<2x2xi8>, tensor<2x1xi8>, tensor<i8>, tensor<2x1xi32>) -> tensor<2x1xi32>
  return %0 : tensor<2x1xi32>
}

// CHECK-LABEL: func @makes_other_weights_signed(
// CHECK:         %[[W:.+]] = linalg.generic
// CHECK:           arith.constant -128 : i8
// CHECK:         %[[Z:.+]] = linalg.generic
// CHECK:         %[[PRODUCT:.+]] = linalg.generic {{.+}} ins(%arg0, %[[W]] :
// CHECK:         %[[SUM:.+]] = linalg.generic {{.+}} ins(%arg0 :
// CHECK:         linalg.generic {{.+}} ins(%[[PRODUCT]], %[[SUM]], %[[Z]] :
func.func @makes_other_weights_signed(%x: tensor<2x2xi8>, %c: tensor<2x1xi32>) -> tensor<2x1xi32> {
  %w = arith.constant dense<[[0], [188]]> : tensor<2x1xi8>
  %z = arith.constant dense<60> : tensor<i8>
  %0 = qdq.contract unsigned %x, unsigned %w zero_point %z outs(%c) indexing_maps [#mk, #kn, #mn]
      : (tensor<2x2xi8>, tensor<2x1xi8>, tensor<i8>, tensor<2x1xi32>) -> tensor<2x1xi32>
  return %0 : tensor<2x1xi32>
}

// CHECK-LABEL: func @sums_channels_before_a_window(
// CHECK:         %[[PRODUCT:.+]] = linalg.generic {{.+}} ins(%arg0, %arg1 :
// CHECK:         %[[PIXELS:.+]] = linalg.generic {{.+}} ins(%arg0 : {{.+}} tensor<8xi32>)
// CHECK:         %[[SUM:.+]] = linalg.generic {{.+}} ins(%[[PIXELS]], %{{.+}} : tensor<8xi32>, tensor<3xi32>)
// CHECK:         linalg.generic {{.+}} ins(%[[PRODUCT]], %[[SUM]], %arg2 :
func.func @sums_channels_before_a_window(%x: tensor<4x8xi8>, %w: tensor<4x3xi8>, %z: tensor<i8>,
                                         %c: tensor<6xi32>) -> tensor<6xi32> {
  %0 = qdq.contract unsigned %x, signed %w zero_point %z outs(%c)
      indexing_maps [affine_map<(i, c, k) -> (c, i + k)>, affine_map<(i, c, k) -> (c, k)>,
                     affine_map<(i, c, k) -> (i)>]
      : (tensor<4x8xi8>, tensor<4x3xi8>, tensor<i8>, tensor<6xi32>) -> tensor<6xi32>
  return %0 : tensor<6xi32>
}

// CHECK-LABEL: func @checks_dynamic_sizes(
// CHECK:         cf.assert {{.+}} expected dimension 0 of rhs to match dimension 0 of accumulator [loop-size]"
// CHECK:         cf.assert {{.+}} expected dimension 0 of lhs to exceed the last index [window-bounds]"
// CHECK:         linalg.generic
func.func @checks_dynamic_sizes(%x: tensor<?xi8>, %w: tensor<?x3xi8>, %c: tensor<2x?xi32>)
    -> tensor<2x?xi32> {
  %0 = qdq.contract signed %x, signed %w outs(%c)
      indexing_maps [affine_map<(m, n, k) -> (n + k)>, #mk, #mn]
      : (tensor<?xi8>, tensor<?x3xi8>, tensor<2x?xi32>) -> tensor<2x?xi32>
  return %0 : tensor<2x?xi32>
}
