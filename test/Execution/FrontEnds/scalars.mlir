// Ops that kernels lack. The reference lowers these with upstream's passes.

// DEFINE: %{inputs} = --input=[-7,9223372036854775807,-9223372036854775808,12345678901234,3,-1] \
// DEFINE:   --input=[5,-1,-9223372036854775807,98765432109876,-4,-1] --verify=exact
// RUN: qdq-run %s --device=cpu %{inputs} | FileCheck %s
// RUN: qdq-run %s %gpu %{inputs} | FileCheck %s

!v = tensor<6xi64>
!w = tensor<6xi32>
!o = tensor<6xi48>

func.func @main(%a: !v, %b: !v) -> (!v, !v, !w, !w, tensor<6xi1>, !w, !w, !v, !v, tensor<6xf32>) {
  // CHECK: = [-1, -1, 4611686018427387903, 66099811, -1, 0]
  %low, %signed = arith.mulsi_extended %a, %b : !v
  %same, %unsigned = arith.mului_extended %a, %b : !v
  %a32 = arith.trunci %a : !v to !w
  %b32 = arith.trunci %b : !v to !w
  %low32, %signed32 = arith.mulsi_extended %a32, %b32 : !w
  %same32, %unsigned32 = arith.mului_extended %a32, %b32 : !w
  %sum, %carry = arith.addui_extended %a, %b : !v, tensor<6xi1>

  // CHECK: output_5: 6xi32 = [0, 0, 2, 2, 8, 1]
  %indexed = tensor.generate {
  ^bb0(%i: index):
    %two = index.constant 2
    %four = index.constant 4
    %half = index.divu %i, %two
    %power = index.shl %two, %half
    %rest = index.rems %i, %four
    %odd = index.and %i, %rest
    %early = index.cmp ult(%i, %two)
    %late = index.cmp sgt(%i, %four)
    %middle = index.sub %power, %two
    %more = index.maxs %middle, %i
    %first = index.floordivs %i, %two
    %wide = arith.cmpi eq, %i, %four : index
    %some = arith.select %wide, %power, %middle : index
    %most = arith.select %early, %first, %some : index
    %any = arith.select %late, %odd, %most : index
    %least = index.minu %any, %power
    %y = index.casts %least : index to i32
    tensor.yield %y : i32
  } : !w

  // CHECK-NEXT: = [2, 13, 24, 104, 114, 124]
  %mapped = tensor.generate {
  ^bb0(%i: index):
    %row, %column = affine.delinearize_index %i into (2, 3) : index, index
    %digits = affine.linearize_index [%row, %column] by (2, 10) : index
    %capped = affine.min affine_map<(i) -> (i + 2, 4)>(%i)
    %all = affine.max affine_map<(d, c) -> (d * 10 + c, 0)>(%digits, %capped)
    %y = arith.index_cast %all : index to i32
    tensor.yield %y : i32
  } : !w

  // Tensors of 48 bits wrap there, whatever they are stored in.
  %a48 = arith.trunci %a : !v to !o
  %b48 = arith.trunci %b : !v to !o
  %table = arith.constant dense<[-3, 140737488355327, 5, -140737488355328, 7, 1]> : !o
  %product = arith.muli %a48, %b48 : !o
  %wrapped = arith.addi %product, %table : !o
  %larger = arith.maxsi %wrapped, %b48 : !o
  %quotient = arith.divui %wrapped, %table : !o
  %signed48 = arith.extsi %larger : !o to !v
  %unsigned48 = arith.extui %quotient : !o to !v

  // CHECK: output_9: 6xf32 = [1, -4, 0.125, 896, 6, 0]
  %codes = arith.constant dense<[0.5, -1.0, 0.25, 448.0, 1.5, 0.0]> : tensor<6xf8E4M3FN>
  %exponents = arith.constant dense<[128, 129, 126, 128, 129, 127]> : tensor<6xi8>
  %nothing = arith.xori %a, %a : !v
  %bytes = arith.trunci %nothing : !v to tensor<6xi8>
  %given = arith.ori %bytes, %exponents : tensor<6xi8>
  %scales = arith.bitcast %given : tensor<6xi8> to tensor<6xf8E8M0FNU>
  %scaled = arith.scaling_extf %codes, %scales : tensor<6xf8E4M3FN>, tensor<6xf8E8M0FNU> to tensor<6xf32>

  return %signed, %unsigned, %signed32, %unsigned32, %carry, %indexed, %mapped, %signed48, %unsigned48, %scaled
      : !v, !v, !w, !w, tensor<6xi1>, !w, !w, !v, !v, tensor<6xf32>
}
// CHECK: the outputs agree with the reference
