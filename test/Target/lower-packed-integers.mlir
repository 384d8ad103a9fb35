// RUN: qdq-opt %s --qdq-lower-packed-integers --canonicalize --cse | FileCheck %s

gpu.module @kernels {
  // 0x000f000f and 0x00f000f0 pick the codes, and 1024 and 64 are the bases.
  // CHECK-LABEL: func @nibbles_to_f16(
  // CHECK-DAG:     arith.constant 983055 : i32
  // CHECK-DAG:     arith.constant 15728880 : i32
  // CHECK-DAG:     arith.constant -1.024000e+03 : f16
  // CHECK-DAG:     arith.constant -6.400000e+01 : f16
  // CHECK-NOT:     xi4>
  // CHECK-COUNT-4: arith.ori
  // CHECK:         %[[SUM:.+]] = arith.addf {{.+}} : vector<8xf16>
  // CHECK-NEXT:    return %[[SUM]]
  gpu.func @nibbles_to_f16(%word: vector<1xi32>, %zero: i8) -> vector<8xf16> {
    %codes = vector.bitcast %word : vector<1xi32> to vector<8xi4>
    %reals = arith.uitofp %codes : vector<8xi4> to vector<8xf16>
    %real = arith.uitofp %zero : i8 to f16
    %zeros = vector.broadcast %real : f16 to vector<8xf16>
    %0 = arith.subf %reals, %zeros : vector<8xf16>
    gpu.return %0 : vector<8xf16>
  }

  // CHECK-LABEL: func @keeps_subtracting_any_other_value(
  // CHECK:         %[[REALS:.+]] = arith.addf
  // CHECK:         arith.subf %[[REALS]], %arg1
  gpu.func @keeps_subtracting_any_other_value(%word: vector<1xi32>, %mean: vector<8xf16>)
      -> vector<8xf16> {
    %codes = vector.bitcast %word : vector<1xi32> to vector<8xi4>
    %reals = arith.uitofp %codes : vector<8xi4> to vector<8xf16>
    %0 = arith.subf %reals, %mean : vector<8xf16>
    gpu.return %0 : vector<8xf16>
  }

  // CHECK-LABEL: func @gathers_a_column_of_bytes(
  // CHECK-COUNT-3: llvm.amdgcn.perm
  gpu.func @gathers_a_column_of_bytes(%a: vector<4xi8>, %b: vector<4xi8>) -> vector<4xi8> {
    %0 = vector.extract %a[3] : i8 from vector<4xi8>
    %1 = vector.extract %b[3] : i8 from vector<4xi8>
    %2 = vector.from_elements %0, %1, %1, %0 : vector<4xi8>
    gpu.return %2 : vector<4xi8>
  }

  // CHECK-LABEL: func @packs_bytes(
  // CHECK-COUNT-3: llvm.amdgcn.perm
  // CHECK-NOT:     arith.trunci
  gpu.func @packs_bytes(%words: vector<4xi32>) -> vector<4xi8> {
    %0 = arith.trunci %words : vector<4xi32> to vector<4xi8>
    gpu.return %0 : vector<4xi8>
  }
}
