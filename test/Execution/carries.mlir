// LLVM uses the carry out of a 64-bit sum to saturate it or to compare it. That
// must stay right where an operand's high word is itself a sum.

// RUN: qdq-run %s %gpu --verify=exact --input=random:-9e18:9e18 --input=random:-9e18:9e18
// RUN: qdq-run %s %gpu(gfx1100) --verify=exact --input=random:-9e18:9e18 --input=random:-9e18:9e18
// RUN: qdq-run %s %gpu(gfx1201) --verify=exact --input=random:-9e18:9e18 --input=random:-9e18:9e18

!t = tensor<64xi64>
!b = tensor<64xi1>

func.func @main(%a: !t, %b: !t) -> (!t, !t, !t, !t) {
  %five = arith.constant dense<5> : !t
  %limit = arith.constant dense<-6> : !t
  %product = arith.muli %a, %b : !t
  %capped = arith.minui %product, %limit : !t
  %saturated = arith.addi %capped, %five : !t

  %square = arith.muli %a, %a : !t
  %mask = arith.constant dense<0xFFFFFFFF> : !t
  %small = arith.andi %b, %mask : !t
  %sum = arith.addi %square, %small : !t
  %wrapped = arith.cmpi ult, %sum, %square : !t
  %chosen = arith.select %wrapped, %a, %sum : !b, !t

  %shift = arith.constant dense<32> : !t
  %high = arith.shli %b, %shift : !t
  %difference = arith.subi %a, %high : !t
  %floored = arith.maxui %difference, %five : !t
  %lessened = arith.subi %floored, %five : !t

  %one = arith.constant dense<1> : !t
  %zero = arith.constant dense<0> : !t
  %other = arith.muli %b, %b : !t
  %next = arith.addi %other, %one : !t
  %isZero = arith.cmpi eq, %next, %zero : !t
  %counted = arith.select %isZero, %a, %next : !b, !t
  return %saturated, %chosen, %lessened, %counted : !t, !t, !t, !t
}
