// RUN: qdq-run %s --device=reference --input=[1] --input=[-128,7] --input=[-1,2] \
// RUN:   | FileCheck %s
// CHECK:      output_0: 2xi8 = [-128, 3]
// CHECK-NEXT: output_1: i8 = 7

// RUN: not qdq-run %s --device=reference --input=[1] --input=[1,2] --input=[1,0] 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DIVIDE
// DIVIDE: error: 'ratio': integer division by zero

// RUN: not qdq-run %s --device=reference --input=[2] --input=[1,2] --input=[1,1] 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BOUNDS
// BOUNDS: error: 'pick': an index is out of range for an axis of size 2

// RUN: not qdq-run %s --device=reference --input=[-1] --input=[1,2] --input=[1,1] 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ASSERT
// ASSERT: error: 'guard': the position is negative

func.func @main(%position: tensor<i64>, %a: tensor<2xi8>, %b: tensor<2xi8>)
    -> (tensor<2xi8>, tensor<i8>) {
  %wide = tensor.extract %position[] : tensor<i64>
  %zero = arith.constant 0 : i64
  %valid = arith.cmpi sge, %wide, %zero : i64
  cf.assert %valid, "the position is negative" loc("guard")

  %ratio = func.call @divide(%a, %b) : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8> loc(unknown)
  %index = arith.index_cast %wide : i64 to index
  %element = tensor.extract %a[%index] : tensor<2xi8>
  %picked = tensor.from_elements %element : tensor<i8> loc("pick")
  return %ratio, %picked : tensor<2xi8>, tensor<i8>
}

func.func private @divide(%a: tensor<2xi8>, %b: tensor<2xi8>) -> tensor<2xi8> {
  %ratio = arith.divsi %a, %b : tensor<2xi8> loc("ratio")
  return %ratio : tensor<2xi8>
}
