//===- Programs.td - Branches and loops of a plan -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_PROGRAMS_TD
#define QDQ_DIALECT_PLAN_PROGRAMS_TD

include "QDQ/Dialect/Plan/PlanBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Plan_ProgramCall : OpInterface<"ProgramCall"> {
  let cppNamespace = "::qdq::plan";
  let description = [{
    An op that runs private functions of the plan, each of which nothing else
    calls. Its inputs and results are in memory. A function's own types may know
    more about their sizes than the op's do.

    A result may have sizes that only the functions find out. `measures` then
    has a list for each result: empty, or with a symbol for each such dimension
    and 0 for the others. The op sets those symbols, so only the ops after it may
    depend on them, and it keeps that result in a `plan.arena`.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"Where the results are. Empty until memory is planned.",
                    "::mlir::MutableOperandRange", "getDestinationsMutable">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getMeasuresAttr">,
    InterfaceMethod<"The offset from which the functions may use the arena.",
                    "::qdq::Extent", "getFrame">,
    InterfaceMethod<"", "void", "setFrameAttr", (ins "::mlir::Attribute":$frame)>
  ];
}

class Plan_ProgramCallOp<string mnemonic> : Op<Plan_Dialect, mnemonic, [
    AttrSizedOperandSegments, Plan_ProgramCall,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  dag memory = (ins Variadic<Plan_Tensor>:$inputs,
                    Variadic<Plan_Tensor>:$destinations,
                    DefaultValuedAttr<Plan_SizeFrom<0>, "0">:$frame,
                    OptionalAttr<ArrayAttr>:$measures);
  string memoryFormat = [{
    `(` $inputs `)` (`into` $destinations^ `:` type($destinations))? attr-dict
    `:` functional-type($inputs, $results)
  }];
  let results = (outs Variadic<Plan_Tensor>:$results);
  let hasVerifier = 1;
}

def Plan_IfOp : Plan_ProgramCallOp<"if"> {
  let summary = "Runs one of two functions";
  let description = [{
    Calls `when_true` unless `condition` is 0, and else `when_false`. Both take
    all the inputs. A condition that depends on data is a symbol that a
    `plan.read` has set.

    Example:

        %y = plan.if min(past, 1) then @decode else @prefill(%x)
            : (tensor<8xf32>) -> tensor<8xf32>
  }];
  let arguments = !con((ins Plan_Size:$condition, FlatSymbolRefAttr:$when_true,
                            FlatSymbolRefAttr:$when_false), memory);
  let assemblyFormat =
      "custom<Size>($condition) `then` $when_true `else` $when_false" # memoryFormat;
}

def Plan_LoopOp : Plan_ProgramCallOp<"loop"> {
  let summary = "Runs a function again and again on its own results";
  let description = [{
    Sets the symbol `counter` to 0, 1, 2 and so on, and calls `body` each time.
    The first inputs, one for each result, are carried: each call gets the
    results of the one before in their place. A result that is a `plan.reuse` of
    its argument is updated where it lies.

    The loop makes `count` calls. With no `count`, the last carried tensor is a
    `tensor<i64>` of 0 or 1, and the loop ends when that is 0. In `body`, a
    carried size that is measured as `n` is the symbol `n so far`.

    Example:

        %last = plan.loop step to sequence @cell(%first, %x)
            : (tensor<64xf32>, tensor<?x64xf32, #shape>) -> tensor<64xf32>
  }];
  let arguments = !con((ins Plan_Size:$counter, OptionalAttr<Plan_Size>:$count,
                            FlatSymbolRefAttr:$body), memory);
  let assemblyFormat =
      "custom<Size>($counter) (`to` custom<Size>($count)^)? $body" # memoryFormat;
}

def Plan_ArenaOp : Op<Plan_Dialect, "arena", [Pure]> {
  let summary = "Memory for one tensor, which grows as it is written";
  let description = [{
    The destination of a result that a `plan.if` or a `plan.loop` measures. Its
    size is not known in time to give it a place among other tensors.

    Example:

        %found = plan.arena : tensor<?xi64, #plan.shape<count>>
  }];
  let results = (outs Plan_Tensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

#endif // QDQ_DIALECT_PLAN_PROGRAMS_TD
