//===- Launcher.c - A tool of the wheel -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The tools share one copy of LLVM in libQDQCompiler.so, which exports the
// `main` of each under another name.

// NOLINTNEXTLINE(readability-identifier-naming)
int QDQ_TOOL_MAIN(int argc, char **argv);

int main(int argc, char **argv) { return QDQ_TOOL_MAIN(argc, argv); }
