// However a contraction is spelled, it is right, and reaches the matrix unit on its codes.

// RUN: qdq-run %s %gpu --verify --report=table | FileCheck %s --implicit-check-not="off the matrix unit"
// RUN: qdq-run %s --device=cpu --verify --report=table | FileCheck %s --implicit-check-not="off the matrix unit"

#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (k, n)>
#n = affine_map<(m, n, k) -> (n)>
#c = affine_map<(m, n, k) -> (m, n)>
#plain = {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
#columns = {indexing_maps = [#a, #b, #n, #c], iterator_types = ["parallel", "parallel", "reduction"]}
!a = tensor<16x32xi8>
!b = tensor<32x16xi8>
!af = tensor<16x32xf32>
!bf = tensor<32x16xf32>
!i = tensor<16x16xi32>
!f = tensor<16x16xf32>

func.func private @dequantize(%q: !a) -> !af {
  %scale = arith.constant dense<0.25> : tensor<f32>
  %x = qdq.dequantize unsigned %q scale %scale : (!a, tensor<f32>) -> !af
  return %x : !af
}

func.func @main(%a: !a, %b: !b, %x: !af, %zero: tensor<i8>, %zeros: tensor<16xi8>, %far: tensor<2xi32>,
                %scales: tensor<16xf32>, %image: tensor<1x6x6x8xi8>, %filter: tensor<3x3x8x16xi8>,
                %h: tensor<16x32xf16>, %e: tensor<16x32xf8E4M3FN>, %halves: tensor<16xf16>)
    -> (!i, !i, !i, !i, !f, !f, !f, !f, !f, !f, !f, tensor<1x4x4x16xf32>, tensor<1x4x4x16xi32>, !f, tensor<16x16xf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %i0 = arith.constant dense<0> : !i
  %f0 = arith.constant dense<0.0> : !f
  %byte = tensor.extract %zero[] : tensor<i8>
  %z = arith.extsi %byte : i8 to i32
  %u = tensor.extract %far[%c0] : tensor<2xi32>
  %v = tensor.extract %far[%c1] : tensor<2xi32>
  %five = arith.constant 5 : i32

  // CHECK-DAG: i8 x i8 -> i32 {{.*}}zero point at run time
  %0 = linalg.quantized_matmul ins(%a, %b, %z, %five : !a, !b, i32, i32) outs(%i0 : !i) -> !i
      loc("zero point at run time")
  // CHECK-DAG: i8 x i8 -> i32 {{.*}}offsets of 32 bits
  %1 = linalg.quantized_matmul ins(%a, %b, %u, %v : !a, !b, i32, i32) outs(%0 : !i) -> !i
      loc("offsets of 32 bits")

  // CHECK-DAG: u8 x i8 -> i32 {{.*}}product in 16 bits
  %2 = linalg.generic #plain ins(%a, %b : !a, !b) outs(%i0 : !i) {
  ^bb0(%p: i8, %q: i8, %sum: i32):
    %l = arith.extui %p : i8 to i16
    %r = arith.extsi %q : i8 to i16
    %product = arith.muli %l, %r : i16
    %wide = arith.extsi %product : i16 to i32
    %next = arith.addi %wide, %sum : i32
    linalg.yield %next : i32
  } -> !i loc("product in 16 bits")

  // CHECK-DAG: u8 x i8 -> i32 {{.*}}widened beforehand
  %aw = arith.extui %a : !a to tensor<16x32xi32>
  %minus = arith.constant dense<-128> : tensor<16x32xi32>
  %ac = arith.addi %aw, %minus : tensor<16x32xi32>
  %bw = arith.extsi %b : !b to tensor<32x16xi32>
  %3 = linalg.matmul ins(%ac, %bw : tensor<16x32xi32>, tensor<32x16xi32>) outs(%i0 : !i) -> !i
      loc("widened beforehand")

  // CHECK-DAG: u8 x u8 -> i32 {{.*}}bytes into floats
  %4 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : !a, !b) outs(%f0 : !f) -> !f
      loc("bytes into floats")
  // CHECK-DAG: f32 x f32 (from i8) -> f32 {{.*}}floats by bytes
  %5 = linalg.matmul ins(%x, %b : !af, !b) outs(%f0 : !f) -> !f loc("floats by bytes")

  // CHECK-DAG: f32 x f32 -> f32 {{.*}}fused multiply-add
  %xt = tensor.empty() : !bf
  %y = linalg.transpose ins(%x : !af) outs(%xt : !bf) permutation = [1, 0]
  %6 = linalg.generic #plain ins(%x, %y : !af, !bf) outs(%4 : !f) {
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %next = math.fma %p, %q, %sum : f32
    linalg.yield %next : f32
  } -> !f loc("fused multiply-add")

  // CHECK-DAG: u8 x i8 -> i32 {{.*}}callee and arith
  %ad = call @dequantize(%a) : (!a) -> !af
  %eb = tensor.empty() : !b
  %allZeros = linalg.broadcast ins(%zeros : tensor<16xi8>) outs(%eb : !b) dimensions = [0]
  %allScales = linalg.broadcast ins(%scales : tensor<16xf32>) outs(%xt : !bf) dimensions = [0]
  %bf = arith.sitofp %b : !b to !bf
  %zf = arith.sitofp %allZeros : !b to !bf
  %centered = arith.subf %bf, %zf : !bf
  %bd = arith.mulf %allScales, %centered : !bf
  %7 = linalg.matmul ins(%ad, %bd : !af, !bf) outs(%f0 : !f) -> !f loc("callee and arith")

  // CHECK-DAG: u8 x u8 -> i32 {{.*}}broadcast parameters
  %be = qdq.dequantize unsigned %b scale %allScales zero_point %allZeros axis 0 block_size 1
      : (!b, !bf, !b) -> !bf
  %8 = linalg.matmul ins(%ad, %be : !af, !bf) outs(%f0 : !f) -> !f loc("broadcast parameters")

  // CHECK-DAG: i8 x i8 -> i32 {{.*}}scale inside the sum
  %9 = linalg.generic #columns ins(%a, %b, %scales : !a, !b, tensor<16xf32>) outs(%f0 : !f) {
  ^bb0(%p: i8, %q: i8, %scale: f32, %sum: f32):
    %l = arith.sitofp %p : i8 to f32
    %r = arith.sitofp %q : i8 to f32
    %product = arith.mulf %l, %r : f32
    %scaled = arith.mulf %product, %scale : f32
    %next = arith.addf %sum, %scaled : f32
    linalg.yield %next : f32
  } -> !f loc("scale inside the sum")

  // CHECK-DAG: f16 x f16 -> f32 {{.*}}halves widened beforehand
  %hw = arith.extf %h : tensor<16x32xf16> to !af
  %10 = linalg.matmul indexing_maps = [#a, affine_map<(m, n, k) -> (n, k)>, #c]
      ins(%hw, %hw : !af, !af) outs(%f0 : !f) -> !f loc("halves widened beforehand")

  // CHECK-DAG: i8 x i8 -> i32 {{.*}}convolution into floats
  %cf = arith.constant dense<0.0> : tensor<1x4x4x16xf32>
  %11 = linalg.conv_2d_nhwc_hwcf ins(%image, %filter : tensor<1x6x6x8xi8>, tensor<3x3x8x16xi8>)
      outs(%cf : tensor<1x4x4x16xf32>) -> tensor<1x4x4x16xf32> loc("convolution into floats")
  // CHECK-DAG: i8 x i8 -> i32 {{.*}}convolution with offsets
  %ci = arith.constant dense<0> : tensor<1x4x4x16xi32>
  %12 = linalg.conv_2d_nhwc_hwcf_q ins(%image, %filter, %z, %v : tensor<1x6x6x8xi8>, tensor<3x3x8x16xi8>, i32, i32)
      outs(%ci : tensor<1x4x4x16xi32>) -> tensor<1x4x4x16xi32> loc("convolution with offsets")

  // CHECK-DAG: f8E4M3FN x f8E4M3FN -> f32 {{.*}}fp8 in arith
  %eh = tensor.empty() : tensor<16x32xf16>
  %spread = linalg.broadcast ins(%halves : tensor<16xf16>) outs(%eh : tensor<16x32xf16>) dimensions = [1]
  %rowScales = arith.extf %spread : tensor<16x32xf16> to !af
  %ew = arith.extf %e : tensor<16x32xf8E4M3FN> to !af
  %ed = arith.mulf %ew, %rowScales : !af
  %13 = linalg.matmul indexing_maps = [#a, affine_map<(m, n, k) -> (n, k)>, #c]
      ins(%ed, %ew : !af, !af) outs(%f0 : !f) -> !f loc("fp8 in arith")

  // CHECK-DAG: f16 x f16 -> f32 {{.*}}narrowed in the body
  %h0 = arith.constant dense<0.0> : tensor<16x16xf16>
  %14 = linalg.matmul ins(%x, %y : !af, !bf) outs(%h0 : tensor<16x16xf16>) -> tensor<16x16xf16>
      loc("narrowed in the body")

  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14
      : !i, !i, !i, !i, !f, !f, !f, !f, !f, !f, !f, tensor<1x4x4x16xf32>, tensor<1x4x4x16xi32>,
        !f, tensor<16x16xf16>
}
// CHECK: the outputs agree with the reference
