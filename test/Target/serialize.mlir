// RUN: split-file %s %t
// RUN: qdq-opt %t/host.mlir --split-input-file --qdq-serialize-host | FileCheck %t/host.mlir
// RUN: qdq-opt %t/gpu.mlir --split-input-file --qdq-serialize-hsaco=chip=gfx942 \
// RUN:   | FileCheck %t/gpu.mlir

//--- host.mlir
// CHECK: llvm.mlir.global external constant @reads_a_global("\7FELF
module {
  module @reads_a_global {
    llvm.mlir.global internal constant @table(7 : i32) : i32
    llvm.func @kernel(%out: !llvm.ptr, %workspace: !llvm.ptr, %begin: i64, %end: i64) {
      %table = llvm.mlir.addressof @table : !llvm.ptr
      %value = llvm.load %table : !llvm.ptr -> i32
      llvm.store %value, %out : i32, !llvm.ptr
      llvm.return
    }
  }
}

// -----

// CHECK: llvm.mlir.global external constant @calls_a_kernel("\7FELF
module {
  module @calls_a_kernel {
    llvm.func @inner(%out: !llvm.ptr, %workspace: !llvm.ptr, %begin: i64, %end: i64) {
      llvm.store %end, %out : i64, !llvm.ptr
      llvm.return
    }
    llvm.func @outer(%out: !llvm.ptr, %workspace: !llvm.ptr, %begin: i64, %end: i64) {
      llvm.call @inner(%out, %workspace, %begin, %end) : (!llvm.ptr, !llvm.ptr, i64, i64) -> ()
      llvm.return
    }
  }
}

//--- gpu.mlir
// CHECK: gpu.binary @calls_a_function {{.+}} bin = "\7FELF
gpu.module @calls_a_function {
  llvm.func internal @helper() {
    llvm.return
  }
  llvm.func @kernel() attributes {rocdl.kernel} {
    llvm.call @helper() : () -> ()
    llvm.return
  }
}

// -----

// CHECK: gpu.binary @has_an_unused_function {{.+}} bin = "\7FELF
gpu.module @has_an_unused_function {
  llvm.func internal @helper() {
    llvm.return
  }
  llvm.func @kernel() attributes {rocdl.kernel} {
    llvm.return
  }
}
