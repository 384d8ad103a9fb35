// RUN: qdq-opt %s --verify-diagnostics --convert-qdq-to-quant

func.func @main(%x: tensor<3xf16>, %unsized: tensor<?xf16>, %t: tensor<f16>, %z: tensor<i8>) {
  %s = arith.constant dense<1.0> : tensor<f16>
  %negative = arith.constant dense<-1.0> : tensor<f16>
  %precise = arith.constant dense<0.1> : tensor<f32>
  %blocks = arith.constant dense<1.0> : tensor<2xf16>
  // expected-error @+1 {{expected integer storage, but got 'f8E5M2'}}
  %0 = qdq.quantize signed %x scale %s : (tensor<3xf16>, tensor<f16>) -> tensor<3xf8E5M2>
  // expected-error @+1 {{expected a constant scale, but got one that is known only at run time}}
  %1 = qdq.quantize signed %x scale %t : (tensor<3xf16>, tensor<f16>) -> tensor<3xi8>
  // expected-error @+1 {{expected a constant zero point}}
  %2 = qdq.quantize signed %x scale %s zero_point %z
      : (tensor<3xf16>, tensor<f16>, tensor<i8>) -> tensor<3xi8>
  // expected-error @+1 {{expected the scale to be a positive 'f16', but got -1}}
  %3 = qdq.quantize signed %x scale %negative : (tensor<3xf16>, tensor<f16>) -> tensor<3xi8>
  // expected-error @+1 {{expected the scale to be a positive 'f16', but got 1.0}}
  %4 = qdq.quantize signed %x scale %precise : (tensor<3xf16>, tensor<f32>) -> tensor<3xi8>
  // expected-error @+1 {{expected a whole number of blocks of 2, but got 3 elements}}
  %5 = qdq.quantize signed %x scale %blocks axis 0 block_size 2
      : (tensor<3xf16>, tensor<2xf16>) -> tensor<3xi8>
  // expected-error @+1 {{expected blocks of a static shape that is not empty, but got 'tensor<?xf16>'}}
  %6 = qdq.quantize signed %unsized scale %blocks axis 0 block_size 2
      : (tensor<?xf16>, tensor<2xf16>) -> tensor<?xi8>
  return
}
