// An integer matmul that sums in i64 runs on the matrix unit however long K is.
// 70,001 products of -128 and 255 are below -2^31.

// REQUIRES: emulator
// DEFINE: %{chip} =
// DEFINE: %{run} = qdq-run %t --verify=exact --verify-against=%s
// DEFINE: %{test} = qdq-compile %s --target=%{chip} -o %t \
// DEFINE:   && %{run} --dim=k=70001 --input=-128 --input=-1 | FileCheck %s --check-prefix=SUM \
// DEFINE:   && %{run} --dim=k=33000 --input=random:0:127 --input=random \
// DEFINE:   && %{run} --dim=k=5 --input=random --input=random --profile=json \
// DEFINE:     | FileCheck %s --check-prefix=UNIT
// REDEFINE: %{chip} = gfx942
// RUN: %{test}
// REDEFINE: %{chip} = gfx1100
// RUN: %{test}

// A fixed K may be cut into parts.
// RUN: qdq-run %s %gpu --verify=exact --dim=k=98304 --input=random:-128:-120 --input=random:-9:-1

// SUM:  -2284832640
// UNIT: "matrix":{{ ?[1-9]}}
func.func @main(%x: tensor<3x?xi8> {qdq.dims = ["", "k"]},
                %w: tensor<18x?xi8> {qdq.dims = ["", "k"]}) -> tensor<3x18xi64> {
  %zeros = arith.constant dense<0> : tensor<3x18xi64>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<3x?xi8>, tensor<18x?xi8>) outs(%zeros : tensor<3x18xi64>) {
  ^bb0(%a: i8, %b: i8, %sum: i64):
    %signed = arith.extsi %a : i8 to i64
    %unsigned = arith.extui %b : i8 to i64
    %product = arith.muli %signed, %unsigned : i64
    %next = arith.addi %sum, %product : i64
    linalg.yield %next : i64
  } -> tensor<3x18xi64>
  return %y : tensor<3x18xi64>
}
