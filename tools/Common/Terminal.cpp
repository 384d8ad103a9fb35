//===- Terminal.cpp - All that a tool prints ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Terminal.h"

#include "Driver/Workspace.h"
#include "runtime/Jobs/RunJob.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/WithColor.h"

#include <condition_variable>
#include <thread>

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

/// It has a thread of its own, so that it also appears during one long step.
class ProgressLine {
public:
  static ProgressLine &get() {
    static ProgressLine line;
    return line;
  }
  ~ProgressLine();

  /// An empty text erases the line at once.
  void set(const Twine &next);

private:
  void draw();

  /// This also makes the stream outlive the line.
  const bool isWanted = llvm::errs().is_displayed();
  std::mutex mutex;
  std::condition_variable ending;
  bool hasEnded = false;
  std::string text, drawn;
  std::thread thread;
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

ProgressLine::~ProgressLine() {
  set("");
  if (!thread.joinable())
    return;
  {
    std::lock_guard lock(mutex);
    hasEnded = true;
  }
  ending.notify_one();
  thread.join();
}

void ProgressLine::set(const Twine &next) {
  using namespace std::chrono_literals;
  if (!isWanted)
    return;
  std::lock_guard lock(mutex);
  text = next.str();
  if (text.empty())
    return draw();
  if (!thread.joinable())
    thread = std::thread([this] {
      std::unique_lock waiting(mutex);
      for (auto delay = 2000ms;
           !ending.wait_for(waiting, delay, [&] { return hasEnded; });
           delay = 100ms)
        draw();
    });
}

void ProgressLine::draw() {
  if (text == drawn)
    return;
  drawn = text;
  // A line that wraps could not be erased.
  unsigned columns = llvm::sys::Process::StandardErrColumns();
  llvm::errs() << "\r\x1B[K";
  EscapingStream(llvm::errs()) << text.substr(0, columns ? columns - 1 : 79);
}

void tool::showProgress(const Twine &text) { ProgressLine::get().set(text); }

bool tool::showCompileProgress(const JobProgress &progress) {
  if (progress.total == 0)
    showProgress(progress.stage);
  else
    showProgress(llvm::formatv("{0}: {1} of {2}", progress.stage, progress.done,
                               progress.total));
  return true;
}

raw_ostream &tool::out() {
  static EscapingStream stream(llvm::outs());
  showProgress("");
  return stream;
}

raw_ostream &tool::err() {
  static EscapingStream stream(llvm::errs());
  showProgress("");
  llvm::outs().flush();
  return stream;
}

/// Starts a message with its label, whose colors must not be escaped.
static raw_ostream &printLabel(Message::Severity severity) {
  raw_ostream &os = err();
  if (severity == Message::Severity::Error)
    WithColor::error();
  else if (severity == Message::Severity::Warning)
    WithColor::warning();
  else
    WithColor::note();
  return os;
}

void tool::printMessages(ArrayRef<Message> messages) {
  for (const Message &message : messages) {
    if (!message.position.empty())
      err() << message.position << ": ";
    printLabel(message.severity) << message.text << '\n';
  }
}

void tool::printDiagnostic(const Diagnostic &diagnostic) {
  std::vector<Message> messages;
  appendMessages(diagnostic, messages);
  printMessages(messages);
}

LogicalResult tool::fail(const Twine &message) {
  printLabel(Message::Severity::Error) << message << '\n';
  return failure();
}

LogicalResult tool::report(llvm::Error error) {
  if (!error)
    return success();
  error = llvm::handleErrors(std::move(error), [](const CompileError &refusal) {
    printMessages(refusal.messages);
  });
  return error ? fail(toString(std::move(error))) : failure();
}

void tool::note(const Twine &message) {
  printLabel(Message::Severity::Note) << message << '\n';
}

void tool::warn(const Twine &message) {
  printLabel(Message::Severity::Warning) << message << '\n';
}
