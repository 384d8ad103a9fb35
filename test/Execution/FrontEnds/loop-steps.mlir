// A loop ends, though its counter would wrap or its step is not positive.

// DEFINE: %{run} = unset
// DEFINE: %{check} = %{run} --input=100 | grep -F '[94]' \
// DEFINE:   && not %{run} --input=0 2>&1 | grep "step of a loop is not positive" \
// DEFINE:   && not %{run} --input=-1 2>&1 | grep "step of a loop is not positive"
// REDEFINE: %{run} = qdq-run %s --device=reference
// RUN: %{check}
// RUN: qdq-compile %s --target=cpu -o %t
// REDEFINE: %{run} = qdq-run %t
// RUN: %{check}

func.func @main(%given: tensor<i8>) -> tensor<1xi8> {
  %first = arith.constant -3 : i8
  %end = arith.constant 127 : i8
  %zero = arith.constant dense<0> : tensor<1xi8>
  %step = tensor.extract %given[] : tensor<i8>
  %sum = scf.for %i = %first to %end step %step iter_args(%total = %zero) -> tensor<1xi8> : i8 {
    %term = tensor.splat %i : tensor<1xi8>
    %next = arith.addi %total, %term : tensor<1xi8>
    scf.yield %next : tensor<1xi8>
  }
  return %sum : tensor<1xi8>
}
