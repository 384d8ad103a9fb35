// RUN: qdq-opt %s --plan-shorten-quantize --canonicalize | FileCheck %s

// Execution/exact-quantize.py runs the numbers.

// CHECK-LABEL: func @constant_scale(
// CHECK-NOT:     arith.divf
// CHECK-COUNT-2: math.fma
// CHECK-NOT:     arith.fptosi
// CHECK:         arith.bitcast
func.func @constant_scale(%x: vector<4xf32>) -> vector<4xi8> {
  %scale = arith.constant dense<0.1> : vector<4xf32>
  %zero = arith.constant dense<3.0> : vector<4xf32>
  %low = arith.constant dense<-128.0> : vector<4xf32>
  %high = arith.constant dense<127.0> : vector<4xf32>
  %0 = arith.divf %x, %scale : vector<4xf32>
  %1 = math.roundeven %0 : vector<4xf32>
  %2 = arith.addf %1, %zero : vector<4xf32>
  %3 = arith.maxnumf %2, %low : vector<4xf32>
  %4 = arith.minnumf %3, %high : vector<4xf32>
  %5 = arith.fptosi %4 : vector<4xf32> to vector<4xi32>
  %6 = arith.trunci %5 : vector<4xi32> to vector<4xi8>
  return %6 : vector<4xi8>
}

// CHECK-LABEL: func @shared_scale(
// CHECK:         arith.divf {{.+}} : f32
// CHECK-NOT:     arith.divf
// CHECK-COUNT-2: math.fma
func.func @shared_scale(%x: vector<4xf32>, %one: f32, %code: vector<4xi8>) -> vector<4xi8> {
  %scale = vector.broadcast %one : f32 to vector<4xf32>
  %zero = arith.sitofp %code : vector<4xi8> to vector<4xf32>
  %low = arith.constant dense<-128.0> : vector<4xf32>
  %high = arith.constant dense<127.0> : vector<4xf32>
  %0 = arith.divf %x, %scale : vector<4xf32>
  %1 = math.roundeven %0 : vector<4xf32>
  %2 = arith.addf %1, %zero : vector<4xf32>
  %3 = arith.maxnumf %2, %low : vector<4xf32>
  %4 = arith.minnumf %3, %high : vector<4xf32>
  %5 = arith.fptosi %4 : vector<4xf32> to vector<4xi32>
  %6 = arith.trunci %5 : vector<4xi32> to vector<4xi8>
  return %6 : vector<4xi8>
}

// CHECK-LABEL: func @divides_by_a_scale_for_each_element(
// CHECK:         arith.divf %arg0, %arg1
// CHECK-NOT:     math.roundeven
func.func @divides_by_a_scale_for_each_element(%x: vector<4xf32>, %scale: vector<4xf32>)
    -> vector<4xi8> {
  %zero = arith.constant dense<3.0> : vector<4xf32>
  %low = arith.constant dense<-128.0> : vector<4xf32>
  %high = arith.constant dense<127.0> : vector<4xf32>
  %0 = arith.divf %x, %scale : vector<4xf32>
  %1 = math.roundeven %0 : vector<4xf32>
  %2 = arith.addf %1, %zero : vector<4xf32>
  %3 = arith.maxnumf %2, %low : vector<4xf32>
  %4 = arith.minnumf %3, %high : vector<4xf32>
  %5 = arith.fptosi %4 : vector<4xf32> to vector<4xi32>
  %6 = arith.trunci %5 : vector<4xi32> to vector<4xi8>
  return %6 : vector<4xi8>
}

// CHECK-LABEL: func @keeps_an_addend_that_may_be_fractional(
// CHECK:         math.roundeven
// CHECK:         arith.fptosi
func.func @keeps_an_addend_that_may_be_fractional(%x: vector<4xf32>, %zero: vector<4xf32>)
    -> vector<4xi8> {
  %scale = arith.constant dense<0.1> : vector<4xf32>
  %low = arith.constant dense<-128.0> : vector<4xf32>
  %high = arith.constant dense<127.0> : vector<4xf32>
  %0 = arith.divf %x, %scale : vector<4xf32>
  %1 = math.roundeven %0 : vector<4xf32>
  %2 = arith.addf %1, %zero : vector<4xf32>
  %3 = arith.maxnumf %2, %low : vector<4xf32>
  %4 = arith.minnumf %3, %high : vector<4xf32>
  %5 = arith.fptosi %4 : vector<4xf32> to vector<4xi32>
  %6 = arith.trunci %5 : vector<4xi32> to vector<4xi8>
  return %6 : vector<4xi8>
}
