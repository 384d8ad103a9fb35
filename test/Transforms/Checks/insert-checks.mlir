// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-insert-checks \
// RUN:   --verify-diagnostics | FileCheck %s --implicit-check-not=cf.assert
// A second run adds nothing.
// RUN: qdq-opt %s --split-input-file --qdq-normalize --qdq-insert-checks --qdq-insert-checks \
// RUN:   --verify-diagnostics | FileCheck %s --implicit-check-not=cf.assert

// CHECK-LABEL: func @checks_each_index_once_and_clamps_the_read(
// CHECK-SAME:    %[[TABLE:.+]]: tensor<50x8xf32>, %[[IDS:.+]]: tensor<3xi64>
// CHECK:         %[[VALID:.+]] = linalg.generic {{.+}} ins(%[[IDS]] : tensor<3xi64>)
// CHECK:           arith.cmpi ult
// CHECK:         } -> tensor<3xi1>
// CHECK:         linalg.generic {{.+}} ins(%[[VALID]] : tensor<3xi1>) {
// CHECK:           cf.assert {{.+}} "an index is out of range for an axis of size 50"
// CHECK:           %[[ROW:.+]] = arith.minui
// CHECK:           tensor.extract %[[TABLE]][%[[ROW]],
func.func @checks_each_index_once_and_clamps_the_read(
    %table: tensor<50x8xf32>, %ids: tensor<3xi64>) -> tensor<3x8xf32> {
  %empty = tensor.empty() : tensor<3x8xf32>
  %rows = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<3xi64>) outs(%empty : tensor<3x8xf32>) {
  ^bb0(%id: i64, %out: f32):
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<50x8xf32>
    linalg.yield %element : f32
  } -> tensor<3x8xf32>
  return %rows : tensor<3x8xf32>
}

// -----

// CHECK-LABEL: func @checks_a_divisor(
// CHECK:         cf.assert {{.+}} "integer division by zero"
// CHECK:         %[[SAFE:.+]] = arith.maxui
// CHECK:         arith.remsi %{{.+}}, %[[SAFE]]
func.func @checks_a_divisor(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %rest = arith.remsi %a, %b : tensor<4xi32>
  return %rest : tensor<4xi32>
}

// -----

// CHECK-LABEL: func @ranges_prove_a_divisor(
// CHECK-NOT:     arith.maxui
func.func @ranges_prove_a_divisor(%a: tensor<4xi32>, %b: tensor<4xi8>) -> tensor<4xi32> {
  %one = arith.constant dense<1> : tensor<4xi32>
  %wide = arith.extui %b : tensor<4xi8> to tensor<4xi32>
  %next = arith.addi %wide, %one : tensor<4xi32>
  %ratio = arith.divsi %a, %next : tensor<4xi32>
  return %ratio : tensor<4xi32>
}

// -----

// 255 + 1 wraps to zero.
// CHECK-LABEL: func @ranges_allow_for_wrapping(
// CHECK:         cf.assert
func.func @ranges_allow_for_wrapping(%a: tensor<4xi8>, %b: tensor<4xi8>) -> tensor<4xi8> {
  %one = arith.constant dense<1> : tensor<4xi8>
  %next = arith.addi %b, %one : tensor<4xi8>
  %ratio = arith.divui %a, %next : tensor<4xi8>
  return %ratio : tensor<4xi8>
}

// -----

// The maximum of bytes is a byte. Their sum is not.
// CHECK-LABEL: func @ranges_follow_a_reduction(
// CHECK:         cf.assert {{.+}} of size 300"
func.func @ranges_follow_a_reduction(%x: tensor<9xi8>, %a: tensor<256xf32>, %b: tensor<300xf32>)
    -> (f32, f32) {
  %zero = arith.constant dense<0> : tensor<index>
  %max, %sum = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]}
      ins(%x : tensor<9xi8>) outs(%zero, %zero : tensor<index>, tensor<index>) {
  ^bb0(%byte: i8, %most: index, %total: index):
    %wide = arith.index_castui %byte : i8 to index
    %0 = arith.maxui %most, %wide : index
    %1 = arith.addi %total, %wide : index
    linalg.yield %0, %1 : index, index
  } -> (tensor<index>, tensor<index>)
  %i = tensor.extract %max[] : tensor<index>
  %j = tensor.extract %sum[] : tensor<index>
  %first = tensor.extract %a[%i] : tensor<256xf32>
  %second = tensor.extract %b[%j] : tensor<300xf32>
  return %first, %second : f32, f32
}

// -----

// CHECK-LABEL: func @ranges_follow_a_select(
// CHECK:         cf.assert {{.+}} of size 7"
func.func @ranges_follow_a_select(%i: index, %a: tensor<8xf32>, %b: tensor<7xf32>) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %fits = arith.cmpi ult, %i, %c8 : index
  %at = arith.select %fits, %i, %c0 : index
  %first = tensor.extract %a[%at] : tensor<8xf32>
  %second = tensor.extract %b[%at] : tensor<7xf32>
  return %first, %second : f32, f32
}

// -----

// CHECK-LABEL: func @constants_prove_that_a_select_discards_the_bad_read(
// CHECK:         arith.minui
func.func @constants_prove_that_a_select_discards_the_bad_read(%x: tensor<8xf32>)
    -> tensor<8xf32> {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %shifted = tensor.generate {
  ^bb0(%i: index):
    %before = arith.subi %i, %c1 : index
    %element = tensor.extract %x[%before] : tensor<8xf32>
    %has = arith.cmpi uge, %i, %c1 : index
    %chosen = arith.select %has, %element, %zero : f32
    tensor.yield %chosen : f32
  } : tensor<8xf32>
  return %shifted : tensor<8xf32>
}

// -----

func.func @constant_index_past_the_end(%x: tensor<8xf32>) -> tensor<9xf32> {
  // expected-error @below {{an index is out of range for an axis of size 8}}
  %longer = tensor.generate {
  ^bb0(%i: index):
    %element = tensor.extract %x[%i] : tensor<8xf32>
    tensor.yield %element : f32
  } : tensor<9xf32>
  return %longer : tensor<9xf32>
}

// -----

func.func @constant_divisor_of_zero(%a: tensor<3xi32>) -> tensor<3xi32> {
  %b = arith.constant dense<[1, 0, -1]> : tensor<3xi32>
  // expected-error @below {{integer division by zero}}
  %ratio = arith.divsi %a, %b : tensor<3xi32>
  return %ratio : tensor<3xi32>
}

// -----

func.func @constant_assertion() {
  %no = arith.constant false
  // expected-error @below {{never}}
  cf.assert %no, "never"
  return
}
