// RUN: qdq-opt %s --split-input-file --qdq-normalize | FileCheck %s

// CHECK-LABEL: func @named_op_becomes_a_generic(
// CHECK-SAME:    %[[A:[^:]+]]: tensor<?x3xf32>{{.*}}%[[B:[^:]+]]: tensor<3x2xf32>
// CHECK:         %[[ZEROS:.+]] = linalg.fill
// CHECK:         linalg.generic {{.+}} ins(%[[A]], %[[B]] : {{.+}} outs(%[[ZEROS]]
func.func @named_op_becomes_a_generic(
    %a: tensor<?x3xf32>, %b: tensor<3x2xf32>) -> tensor<?x2xf32> {
  %start = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %size = tensor.dim %a, %c0 : tensor<?x3xf32>
  %empty = tensor.empty(%size) : tensor<?x2xf32>
  %init = linalg.fill ins(%start : f32) outs(%empty : tensor<?x2xf32>)
      -> tensor<?x2xf32>
  %product = linalg.matmul ins(%a, %b : tensor<?x3xf32>, tensor<3x2xf32>)
      outs(%init : tensor<?x2xf32>) -> tensor<?x2xf32>
  return %product : tensor<?x2xf32>
}

// -----

// CHECK-LABEL: func @arithmetic_on_tensors_writes_into_an_empty(
// CHECK-SAME:    %[[A:[^:]+]]: tensor<?xf32>{{.*}}%[[B:[^:]+]]: tensor<?xf32>
// CHECK:         %[[EMPTY:.+]] = tensor.empty(
// CHECK:         linalg.generic {{.+}} ins(%[[A]], %[[B]] : {{.+}} outs(%[[EMPTY]]
func.func @arithmetic_on_tensors_writes_into_an_empty(
    %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %result = arith.addf %a, %b : tensor<?xf32>
  return %result : tensor<?xf32>
}

// -----

// CHECK-LABEL: func @init_that_is_read_becomes_an_input(
// CHECK-SAME:    %[[A:[^:]+]]: tensor<4xf32>{{.*}}%[[B:[^:]+]]: tensor<4xf32>
// CHECK:         %[[EMPTY:.+]] = tensor.empty(
// CHECK:         linalg.generic {{.+}} ins(%[[A]], %[[B]] : {{.+}} outs(%[[EMPTY]]
func.func @init_that_is_read_becomes_an_input(
    %a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %sum = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>,
                       affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%a : tensor<4xf32>) outs(%b : tensor<4xf32>) {
  ^bb0(%u: f32, %out: f32):
    %next = arith.addf %u, %out : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %sum : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @init_that_is_only_partly_written_is_read(
// CHECK-SAME:    %[[B:[^:]+]]: tensor<2x2xf32>
// CHECK:         ins(%[[B]]
// CHECK:         arith.select
func.func @init_that_is_only_partly_written_is_read(
    %a: tensor<2xf32>, %b: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %diagonal = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>,
                       affine_map<(i) -> (i, i)>],
      iterator_types = ["parallel"]}
      ins(%a : tensor<2xf32>) outs(%b : tensor<2x2xf32>) {
  ^bb0(%u: f32, %out: f32):
    linalg.yield %u : f32
  } -> tensor<2x2xf32>
  return %diagonal : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @softmax_is_spelled_out(
// CHECK-NOT:     linalg.softmax
// CHECK:         math.exp
// CHECK:         arith.divf
func.func @softmax_is_spelled_out(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %empty = tensor.empty() : tensor<2x4xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<2x4xf32>)
      outs(%empty : tensor<2x4xf32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: func @pack_and_unpack_are_reshapes_and_transposes(
// CHECK-NOT:     linalg.pack
// CHECK:         tensor.expand_shape
// CHECK-NOT:     linalg.unpack
// CHECK:         tensor.collapse_shape
func.func @pack_and_unpack_are_reshapes_and_transposes(
    %x: tensor<4x2xf32>) -> tensor<2x4xf32> {
  %empty = tensor.empty() : tensor<2x2x2xf32>
  %wide = tensor.empty() : tensor<2x4xf32>
  %tiles = linalg.pack %x inner_dims_pos = [0] inner_tiles = [2] into %empty
      : tensor<4x2xf32> -> tensor<2x2x2xf32>
  %y = linalg.unpack %tiles inner_dims_pos = [1] inner_tiles = [2] into %wide
      : tensor<2x2x2xf32> -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: func @splat_becomes_a_fill(
// CHECK:         linalg.fill
func.func @splat_becomes_a_fill(%x: tensor<f32>) -> tensor<4xf32> {
  %first = tensor.extract %x[] : tensor<f32>
  %y = tensor.splat %first : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @broadcast_scalar_becomes_a_fill(
// CHECK:         linalg.fill
// CHECK-NOT:     linalg.generic
func.func @broadcast_scalar_becomes_a_fill(%x: tensor<f32>) -> tensor<4xf32> {
  %first = tensor.extract %x[] : tensor<f32>
  %empty = tensor.empty() : tensor<4xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i) -> ()>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%first : f32) outs(%empty : tensor<4xf32>) {
  ^bb0(%u: f32, %out: f32):
    linalg.yield %u : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @generate_becomes_a_generic(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<8xf32>
// CHECK:         linalg.index 0
// CHECK-NOT:     affine.apply
// CHECK:         tensor.extract %[[X]]
func.func @generate_becomes_a_generic(%x: tensor<8xf32>) -> tensor<4xf32> {
  %y = tensor.generate {
  ^bb0(%i: index):
    %odd = affine.apply affine_map<(i) -> (2 * i + 1)>(%i)
    %element = tensor.extract %x[%odd] : tensor<8xf32>
    tensor.yield %element : f32
  } : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @from_elements_selects(
// CHECK:         linalg.generic
// CHECK-COUNT-3: arith.select
func.func @from_elements_selects(%x: tensor<f32>) -> tensor<2x2xf32> {
  %first = tensor.extract %x[] : tensor<f32>
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  %y = tensor.from_elements %one, %first, %two, %one : tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @insert_slice_selects(
// CHECK-SAME:    %[[PART:[^:]+]]: tensor<2xf32>{{.*}}%[[WHOLE:[^:]+]]: tensor<3x6xf32>
// CHECK:         linalg.generic {{.+}} ins(%[[WHOLE]] :
// CHECK:         tensor.extract %[[PART]]
func.func @insert_slice_selects(
    %part: tensor<2xf32>, %whole: tensor<3x6xf32>) -> tensor<3x6xf32> {
  %y = tensor.insert_slice %part into %whole[1, 1] [1, 2] [1, 3]
      : tensor<2xf32> into tensor<3x6xf32>
  return %y : tensor<3x6xf32>
}

// -----

// CHECK-LABEL: func @insert_slice_that_may_be_empty_reads_a_spare_element(
// CHECK:         %[[PADDED:.+]] = tensor.pad %{{.+}} low[0] high[1]
// CHECK:         tensor.extract %[[PADDED]]
func.func @insert_slice_that_may_be_empty_reads_a_spare_element(
    %part: tensor<?xf32>, %whole: tensor<6xf32>) -> tensor<6xf32> {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %part, %c0 : tensor<?xf32>
  %y = tensor.insert_slice %part into %whole[1] [%size] [1]
      : tensor<?xf32> into tensor<6xf32>
  return %y : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @static_reshape(
// CHECK:         tensor.collapse_shape
// CHECK:         tensor.expand_shape
func.func @static_reshape(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %shape = arith.constant dense<[3, 2]> : tensor<2xi64>
  %y = tensor.reshape %x(%shape) : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: func @dynamic_reshape_stays(
// CHECK:         tensor.reshape
func.func @dynamic_reshape_stays(
    %x: tensor<2x3xf32>, %shape: tensor<2xi64>) -> tensor<?x?xf32> {
  %y = tensor.reshape %x(%shape) : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func @map_that_divides_becomes_an_extract(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<3xf32>
// CHECK:         linalg.index 0
// CHECK:         tensor.extract %[[X]]
func.func @map_that_divides_becomes_an_extract(%x: tensor<3xf32>) -> tensor<6xf32> {
  %empty = tensor.empty() : tensor<6xf32>
  %doubled = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i floordiv 2)>,
                       affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<3xf32>) outs(%empty : tensor<6xf32>) {
  ^bb0(%u: f32, %out: f32):
    linalg.yield %u : f32
  } -> tensor<6xf32>
  return %doubled : tensor<6xf32>
}

// -----

// CHECK-LABEL: func @broadcast_moves_into_the_map(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<2x3xf32>{{.*}}%[[B:[^:]+]]: tensor<3xf32>
// CHECK:         linalg.generic {{.+}} ins(%[[X]], %[[B]] :
// CHECK-NOT:     linalg.generic
func.func @broadcast_moves_into_the_map(
    %x: tensor<2x3xf32>, %b: tensor<3xf32>) -> tensor<2x3xf32> {
  %empty = tensor.empty() : tensor<2x3xf32>
  %copies = linalg.broadcast ins(%b : tensor<3xf32>)
      outs(%empty : tensor<2x3xf32>) dimensions = [0]
  %result = arith.addf %x, %copies : tensor<2x3xf32>
  return %result : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @transpose_stays_an_op(
// CHECK-COUNT-2: linalg.generic
func.func @transpose_stays_an_op(
    %x: tensor<2x3xf32>, %b: tensor<3x2xf32>) -> tensor<2x3xf32> {
  %empty = tensor.empty() : tensor<2x3xf32>
  %transposed = linalg.transpose ins(%b : tensor<3x2xf32>)
      outs(%empty : tensor<2x3xf32>) permutation = [1, 0]
  %result = arith.addf %x, %transposed : tensor<2x3xf32>
  return %result : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: func @bias_leaves_the_contraction(
// CHECK-SAME:    %[[BIAS:[^:]+]]: tensor<2x2xf32>
// CHECK:         %[[ZEROS:.+]] = linalg.fill
// CHECK:         %[[SUMS:.+]] = linalg.generic {{.+}} outs(%[[ZEROS]]
// CHECK:         linalg.generic {{.+}} ins(%[[SUMS]], %[[BIAS]] :
func.func @bias_leaves_the_contraction(
    %a: tensor<2x3xf32>, %b: tensor<3x2xf32>, %bias: tensor<2x2xf32>)
    -> tensor<2x2xf32> {
  %product = linalg.matmul ins(%a, %b : tensor<2x3xf32>, tensor<3x2xf32>)
      outs(%bias : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: func @constant_start_of_a_maximum_becomes_a_fill(
// CHECK:         %[[START:.+]] = arith.constant 2.5
// CHECK:         linalg.fill ins(%[[START]]
// CHECK:         linalg.generic
// CHECK-NOT:     linalg.generic
func.func @constant_start_of_a_maximum_becomes_a_fill(
    %x: tensor<2x3xf32>) -> tensor<2xf32> {
  %init = arith.constant dense<0.25> : tensor<2xf32>
  %reduced = linalg.reduce { arith.maximumf } ins(%x : tensor<2x3xf32>)
      outs(%init : tensor<2xf32>) dimensions = [1]
  return %reduced : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @reduction_that_does_not_commute_stays(
// CHECK-SAME:    %[[START:[^:]+]]: tensor<2xf32>
// CHECK:         outs(%[[START]]
func.func @reduction_that_does_not_commute_stays(
    %x: tensor<2x3xf32>, %start: tensor<2xf32>) -> tensor<2xf32> {
  %rest = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i, k)>,
                       affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<2x3xf32>) outs(%start : tensor<2xf32>) {
  ^bb0(%u: f32, %out: f32):
    %next = arith.subf %out, %u : f32
    linalg.yield %next : f32
  } -> tensor<2xf32>
  return %rest : tensor<2xf32>
}

// -----

// CHECK-LABEL: func @f16_accumulates_in_f32(
// CHECK-COUNT-2: arith.extf
// CHECK:         arith.mulf {{.+}} : f32
// CHECK:         arith.addf {{.+}} : f32
// CHECK:         arith.truncf
func.func @f16_accumulates_in_f32(
    %a: tensor<2x3xf16>, %b: tensor<3x2xf16>) -> tensor<2x2xf16> {
  %init = arith.constant dense<0.0> : tensor<2x2xf16>
  %product = linalg.matmul ins(%a, %b : tensor<2x3xf16>, tensor<3x2xf16>)
      outs(%init : tensor<2x2xf16>) -> tensor<2x2xf16>
  return %product : tensor<2x2xf16>
}

// -----

// CHECK-LABEL: func @f16_maximum_stays_narrow(
// CHECK-NOT:     arith.extf
// CHECK:         arith.maximumf {{.+}} : f16
func.func @f16_maximum_stays_narrow(%x: tensor<2x3xf16>) -> tensor<2xf16> {
  %init = arith.constant dense<-4.0> : tensor<2xf16>
  %reduced = linalg.reduce { arith.maximumf } ins(%x : tensor<2x3xf16>)
      outs(%init : tensor<2xf16>) dimensions = [1]
  return %reduced : tensor<2xf16>
}

// -----

// CHECK-LABEL: func @quantized_matmul_becomes_a_contract(
// CHECK-SAME:    %[[A:[^:]+]]: tensor<2x3xi8>{{.*}}%[[B:[^:]+]]: tensor<3x2xi8>
// CHECK:         qdq.contract signed %[[A]] zero_point %{{.+}}, signed %[[B]] zero_point
func.func @quantized_matmul_becomes_a_contract(
    %a: tensor<2x3xi8>, %b: tensor<3x2xi8>) -> tensor<2x2xi32> {
  %za = arith.constant 7 : i32
  %zb = arith.constant -5 : i32
  %zeros = arith.constant dense<0> : tensor<2x2xi32>
  %y = linalg.quantized_matmul
      ins(%a, %b, %za, %zb : tensor<2x3xi8>, tensor<3x2xi8>, i32, i32)
      outs(%zeros : tensor<2x2xi32>) -> tensor<2x2xi32>
  return %y : tensor<2x2xi32>
}

// -----

// CHECK-LABEL: func @zero_point_that_is_no_code(
// CHECK-SAME:    %[[A:[^:]+]]: tensor<2x3xi8>{{.*}}%[[B:[^:]+]]: tensor<3x2xi8>
// CHECK:         %[[PRODUCT:.+]] = qdq.contract signed %[[A]], signed %[[B]] zero_point
// CHECK:         %[[SUMS:.+]] = linalg.generic {{.+}} ins(%[[B]],
// CHECK:         linalg.generic {{.+}} ins(%[[PRODUCT]], %{{.+}}, %[[SUMS]] :
func.func @zero_point_that_is_no_code(
    %a: tensor<2x3xi8>, %b: tensor<3x2xi8>) -> tensor<2x2xi32> {
  %za = arith.constant 128 : i32
  %zb = arith.constant -5 : i32
  %zeros = arith.constant dense<0> : tensor<2x2xi32>
  %y = linalg.quantized_matmul
      ins(%a, %b, %za, %zb : tensor<2x3xi8>, tensor<3x2xi8>, i32, i32)
      outs(%zeros : tensor<2x2xi32>) -> tensor<2x2xi32>
  return %y : tensor<2x2xi32>
}

// -----

// CHECK-LABEL: func @size_comes_from_the_argument(
// CHECK-SAME:    %[[Q:[^:]+]]: tensor<?x2xi8>
// CHECK:         %[[SIZE:.+]] = tensor.dim %[[Q]]
// CHECK-NEXT:    tensor.empty(%[[SIZE]])
func.func @size_comes_from_the_argument(%q: tensor<?x2xi8>) -> tensor<?x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %real = qdq.dequantize signed %q scale %s
      : (tensor<?x2xi8>, tensor<f32>) -> tensor<?x2xf32>
  %filler = arith.constant 0.0 : f32
  %padded = tensor.pad %real low[0, 1] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %filler : f32
  } : tensor<?x2xf32> to tensor<?x3xf32>
  %result = math.exp %padded : tensor<?x3xf32>
  %start = arith.constant 1.0 : f32
  %c0 = arith.constant 0 : index
  %size = tensor.dim %result, %c0 : tensor<?x3xf32>
  %empty = tensor.empty(%size) : tensor<?x3xf32>
  %init = linalg.fill ins(%start : f32) outs(%empty : tensor<?x3xf32>)
      -> tensor<?x3xf32>
  return %init : tensor<?x3xf32>
}

// -----

// CHECK-LABEL: func @insert_slice_of_nothing(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<4xf32>
// CHECK-NEXT:    return %[[X]]
func.func @insert_slice_of_nothing(%x: tensor<4xf32>, %none: tensor<0xf32>)
    -> tensor<4xf32> {
  %y = tensor.insert_slice %none into %x[1] [0] [1] : tensor<0xf32> into tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// CHECK-LABEL: func @shape_from_elements_stays(
// CHECK:         tensor.from_elements
func.func @shape_from_elements_stays(%x: tensor<?xf32>, %rows: index)
    -> tensor<?x?xf32> {
  %shape = tensor.from_elements %rows, %rows : tensor<2xindex>
  %y = tensor.reshape %x(%shape) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func @softmax_of_buffers_stays(
// CHECK:         linalg.softmax
func.func @softmax_of_buffers_stays(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.softmax dimension(0) ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}

// -----

// CHECK-LABEL: func @f16_sum_accumulates_in_f32(
// CHECK:         arith.addf %{{.+}} : f32
// CHECK:         arith.truncf
func.func @f16_sum_accumulates_in_f32(%x: tensor<4xf16>) -> tensor<f16> {
  %zero = arith.constant dense<0.0> : tensor<f16>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<4xf16>) outs(%zero : tensor<f16>)
      dimensions = [0]
  return %sum : tensor<f16>
}

// -----

// CHECK-LABEL: func @zero_point_that_is_given_at_run_time(
// CHECK:         qdq.contract signed %{{.+}} zero_point %{{.+}}, signed %{{.+}} zero_point
func.func @zero_point_that_is_given_at_run_time(
    %a: tensor<2x3xi8>, %b: tensor<3x2xi8>, %given: tensor<i8>) -> tensor<2x2xi32> {
  %code = tensor.extract %given[] : tensor<i8>
  %z = arith.extsi %code : i8 to i32
  %zeros = arith.constant dense<0> : tensor<2x2xi32>
  %y = linalg.quantized_matmul ins(%a, %b, %z, %z : tensor<2x3xi8>, tensor<3x2xi8>, i32, i32)
      outs(%zeros : tensor<2x2xi32>) -> tensor<2x2xi32>
  return %y : tensor<2x2xi32>
}

// -----

// CHECK-LABEL: func @zero_point_of_operands_that_are_no_codes(
// CHECK-NOT:     qdq.contract
func.func @zero_point_of_operands_that_are_no_codes(
    %a: tensor<2x3xi32>, %b: tensor<3x2xi32>) -> tensor<2x2xi64> {
  %z = arith.constant 3 : i32
  %zeros = arith.constant dense<0> : tensor<2x2xi64>
  %y = linalg.quantized_matmul ins(%a, %b, %z, %z : tensor<2x3xi32>, tensor<3x2xi32>, i32, i32)
      outs(%zeros : tensor<2x2xi64>) -> tensor<2x2xi64>
  return %y : tensor<2x2xi64>
}

// -----

// CHECK-LABEL: func @integer_matmul_with_no_zero_point_stays(
// CHECK-NOT:     qdq.contract
func.func @integer_matmul_with_no_zero_point_stays(
    %a: tensor<2x3xi8>, %b: tensor<3x2xi8>) -> tensor<2x2xi32> {
  %zeros = arith.constant dense<0> : tensor<2x2xi32>
  %y = linalg.matmul ins(%a, %b : tensor<2x3xi8>, tensor<3x2xi8>)
      outs(%zeros : tensor<2x2xi32>) -> tensor<2x2xi32>
  return %y : tensor<2x2xi32>
}
