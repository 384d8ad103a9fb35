// RUN: qdq-opt %s --split-input-file --verify-diagnostics | qdq-opt --split-input-file | FileCheck %s

func.func private @same(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// CHECK: plan.if min(n, 1) then @same else @same(%{{.+}}) into %{{.+}} : tensor<4xf32> {frame = 256 : i64}
// CHECK: plan.loop i[0, 5] to 5 @same(
func.func @round_trip(%x: tensor<4xf32>) -> tensor<4xf32> {
  %place = plan.scratch at 0 : tensor<4xf32>
  %y = plan.if min(n, 1) then @same else @same(%x) into %place : tensor<4xf32> {frame = 256}
      : (tensor<4xf32>) -> tensor<4xf32>
  %z = plan.loop i[0, 5] to 5 @same(%y) : (tensor<4xf32>) -> tensor<4xf32>
  return %z : tensor<4xf32>
}

// -----

func.func @public_callee() {
  // expected-error @+1 {{expected @public_callee to be a private function of one block}}
  plan.if n then @public_callee else @public_callee() : () -> ()
  return
}

// -----

func.func private @nothing() {
  return
}

func.func @callee_of_another_type(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected @nothing to take its inputs and give its results}}
  plan.loop i to 3 @nothing(%x) : (tensor<4xf32>) -> ()
  return
}

// -----

func.func @counter_is_no_symbol() {
  // expected-error @+1 {{expected the counter to be a symbol from 0, but got i + 1}}
  plan.loop i + 1 to 3 @body() : () -> ()
  return
}

// -----

func.func @result_with_no_init(%x: tensor<4xi8>) {
  // expected-error @+1 {{expected an input like each result}}
  %y = plan.loop i to 3 @body(%x) : (tensor<4xi8>) -> tensor<4xf32>
  return
}

// -----

func.func @never_ends(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected a count, or a last result of 'tensor<i64>'}}
  %y = plan.loop i @body(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @destination_of_another_type(%x: tensor<2xf32>) {
  // expected-error @+1 {{expected destinations of the results' types}}
  %y = plan.if n then @a else @b() into %x : tensor<2xf32> : () -> tensor<4xf32>
  return
}

// -----

func.func @measures_no_symbol(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected measures to have a list for each result, with a symbol or 0 for each dimension}}
  %y = plan.loop i[0, 5] to 5 @body(%x) {measures = [[4]]} : (tensor<4xf32>) -> tensor<4xf32>
  return
}
