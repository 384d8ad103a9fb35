// Frozen, as is version-1.mlirbc: every release must read and run both.
func.func @main(%x: tensor<2x3xf32> {qdq.name = "x"})
    -> (tensor<2x2xf32>, tensor<3xi8> {qdq.signedness = "unsigned"}, tensor<2x3xf8E5M2>) {
  %s, %z = qdq.choose_parameters unsigned %x : (tensor<2x3xf32>) -> (tensor<f32>, tensor<i8>)
  %a = qdq.quantize unsigned %x scale %s zero_point %z
      : (tensor<2x3xf32>, tensor<f32>, tensor<i8>) -> tensor<2x3xi8>
  %bytes = arith.constant dense<[0x21, 0x43, 0x65]> : tensor<3xi8>
  %w = qdq.unpack %bytes : tensor<3xi8> -> tensor<3x2xi4>
  %zw = arith.constant dense<[1, 0]> : tensor<2xi4>
  %zeros = arith.constant dense<0> : tensor<2x2xi32>
  %sum = qdq.contract unsigned %a zero_point %z,
                      signed %w zero_point %zw map affine_map<(m, n, k) -> (n)>
      outs(%zeros) indexing_maps [affine_map<(m, n, k) -> (m, k)>,
                                  affine_map<(m, n, k) -> (k, n)>,
                                  affine_map<(m, n, k) -> (m, n)>]
      : (tensor<2x3xi8>, tensor<i8>, tensor<3x2xi4>, tensor<2xi4>, tensor<2x2xi32>)
      -> tensor<2x2xi32>
  %columns = arith.constant dense<[0.5, 2.0]> : tensor<2xf32>
  %y = qdq.dequantize signed %sum scale %columns axis 1
      : (tensor<2x2xi32>, tensor<2xf32>) -> tensor<2x2xf32>

  %blocks = arith.constant dense<[[1.0, 2.0], [16.0, 32.0]]> : tensor<2x2xf32>
  %nibbles = qdq.quantize unsigned %x scale %blocks axis 1 block_size 2
      : (tensor<2x3xf32>, tensor<2x2xf32>) -> tensor<2x3xi4>
  %packed = qdq.pack %nibbles : tensor<2x3xi4> -> tensor<3xi8>

  %tiny = arith.constant dense<0.0009765625> : tensor<f32>
  %floats = qdq.quantize signed %x scale %tiny saturate false
      : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf8E5M2>
  return %y, %packed, %floats : tensor<2x2xf32>, tensor<3xi8>, tensor<2x3xf8E5M2>
}
