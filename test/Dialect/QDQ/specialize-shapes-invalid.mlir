// RUN: qdq-opt %s --split-input-file --verify-diagnostics --qdq-specialize-shapes=shapes=3

func.func private @opaque(tensor<3xf32>) -> tensor<?xf32>

func.func @size_from_a_call(%x: tensor<3xf32>) -> tensor<?xf32> {
  // expected-error @+1 {{expected the arguments' shapes to determine the result's, but got 'tensor<?xf32>'}}
  %0 = call @opaque(%x) : (tensor<3xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @negative_size(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %rest = arith.subi %size, %c5 : index
  // expected-error @+1 {{expected no negative size, but got -2}}
  %0 = tensor.empty(%rest) : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @wrong_cast(%x: tensor<?xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{are cast incompatible}}
  %0 = tensor.cast %x : tensor<?xf32> to tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @slice_past_the_end(%x: tensor<?xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{runs out-of-bounds}}
  %0 = tensor.extract_slice %x[0] [4] [1] : tensor<?xf32> to tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @cast_to_another_rank(%x: tensor<*xf32>) -> tensor<?x?xf32> {
  // expected-error @+1 {{expected rank 2, but got 1}}
  %0 = tensor.cast %x : tensor<*xf32> to tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
