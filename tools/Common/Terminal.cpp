//===- Terminal.cpp - All that a tool prints ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Terminal.h"

#include "QDQ/Pipelines/EntryFunction.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/WithColor.h"

#include <atomic>

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;
using llvm::WithColor;

namespace {
/// Escapes as JSON does, so that JSON keeps its meaning on the way through.
class EscapingStream final : public raw_ostream {
public:
  explicit EscapingStream(raw_ostream &os)
      : raw_ostream(/*unbuffered=*/true), os(os) {}

private:
  void write_impl(const char *data, size_t size) override;
  uint64_t current_pos() const override { return os.tell(); }

  raw_ostream &os;
};
} // namespace

/// The bytes of the control character that `text` starts with, if it does.
static size_t measureControl(StringRef text) {
  auto first = uint8_t(text.front());
  // UTF-8 spells U+0080 to U+009F as this byte and then their own.
  if (first == 0xc2)
    return text.size() > 1 && (text[1] & 0xe0) == 0x80 ? 2 : 0;
  return (first < ' ' && first != '\n' && first != '\t') || first == 0x7f;
}

void EscapingStream::write_impl(const char *data, size_t size) {
  std::string escaped;
  for (StringRef rest(data, size); !rest.empty();) {
    size_t length = measureControl(rest);
    if (length == 0)
      escaped += rest.front();
    else
      escaped += "\\u" + llvm::utohexstr(uint8_t(rest[length - 1]),
                                         /*LowerCase=*/true, /*Width=*/4);
    rest = rest.drop_front(std::max<size_t>(length, 1));
  }
  os << escaped;
}

raw_ostream &tool::out() {
  static EscapingStream stream(llvm::outs());
  ProgressLine::erase();
  return stream;
}

raw_ostream &tool::err() {
  static EscapingStream stream(llvm::errs());
  ProgressLine::erase();
  llvm::outs().flush();
  return stream;
}

/// Starts a message with its label, whose colors must not be escaped.
static raw_ostream &printLabel(DiagnosticSeverity severity) {
  raw_ostream &os = err();
  if (severity == DiagnosticSeverity::Error)
    WithColor::error();
  else if (severity == DiagnosticSeverity::Warning)
    WithColor::warning();
  else
    WithColor::note();
  return os;
}

void tool::printDiagnostic(const Diagnostic &diagnostic) {
  Location loc = diagnostic.getLocation();
  bool hasNodes = bool(loc->findInstanceOf<NameLoc>());
  if (!hasNodes && loc->findInstanceOf<FileLineColLoc>())
    err() << describeLocation(loc) << ": ";
  raw_ostream &os = printLabel(diagnostic.getSeverity());
  if (hasNodes)
    os << describeLocation(loc) << ": ";
  os << diagnostic << '\n';
  for (const Diagnostic &attached : diagnostic.getNotes())
    printDiagnostic(attached);
}

LogicalResult tool::fail(const Twine &message) {
  printLabel(DiagnosticSeverity::Error) << message << '\n';
  return failure();
}

LogicalResult tool::report(llvm::Error error) {
  return error ? fail(toString(std::move(error))) : success();
}

void tool::note(const Twine &message) {
  printLabel(DiagnosticSeverity::Note) << message << '\n';
}

void tool::warn(const Twine &message) {
  printLabel(DiagnosticSeverity::Warning) << message << '\n';
}

/// There is one terminal, whichever line is using it.
static std::atomic<bool> isProgressShown;
static constexpr StringLiteral kEraseLine = "\r\x1B[K";

void ProgressLine::show(const Twine &text) {
  std::lock_guard lock(mutex);
  if (Clock::now() < next || !llvm::errs().is_displayed())
    return;
  next = Clock::now() + std::chrono::milliseconds(100);
  unsigned columns = llvm::sys::Process::StandardErrColumns();
  llvm::errs() << kEraseLine;
  EscapingStream(llvm::errs())
      << text.str().substr(0, columns ? columns - 1 : 79);
  isProgressShown = true;
}

void ProgressLine::erase() {
  if (isProgressShown.exchange(false))
    llvm::errs() << kEraseLine;
}
