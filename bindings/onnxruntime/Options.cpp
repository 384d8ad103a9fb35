//===- Options.cpp - A session's settings for the provider ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Options.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include "onnxruntime_session_options_config_keys.h"

using llvm::StringRef;

namespace qdq::provider {

[[noreturn]] static void refuse(StringRef name, StringRef expected,
                                StringRef value) {
  fail(ORT_INVALID_ARGUMENT,
       "{0}: expected option '{1}' to be {2}, but got '{3}'", kProviderName,
       name, expected, value);
}

static QDQDevice parseDevice(StringRef value) {
  auto device = llvm::StringSwitch<std::optional<QDQDevice>>(value)
                    .Case("auto", QDQDeviceAuto)
                    .Case("cpu", QDQDeviceCpu)
                    .Case("hip", QDQDeviceHip)
                    .Case("emulator", QDQDeviceEmulator)
                    .Default(std::nullopt);
  if (!device)
    refuse("device", "auto, cpu, hip or emulator", value);
  return *device;
}

/// Python gives `True`, and ONNX Runtime's own options take `1`.
static const char *parseFlag(StringRef name, StringRef value) {
  if (value == "1" || value.equals_insensitive("true"))
    return "true";
  if (value == "0" || value.equals_insensitive("false"))
    return "false";
  refuse(name, "true or false", value);
}

static unsigned parseCount(StringRef name, StringRef value) {
  unsigned count = 0;
  if (value.getAsInteger(10, count))
    refuse(name, "a number", value);
  return count;
}

static std::pair<int64_t, int64_t> parseBounds(StringRef name,
                                               StringRef value) {
  auto [lowText, highText] =
      value.contains(':') ? value.split(':') : std::pair(value, value);
  int64_t low = 0, high = 0;
  if (lowText.getAsInteger(10, low) || highText.getAsInteger(10, high) ||
      low < 0 || high < low || high > INT32_MAX)
    refuse(name, "a size such as 8, or bounds such as 1:4096", value);
  return {low, high};
}

static void setOption(Options &options, StringRef name, StringRef value) {
  if (name == "device") {
    options.device = parseDevice(value);
  } else if (name == "target") {
    options.target = value;
  } else if (name == "threads") {
    options.threads = parseCount(name, value);
  } else if (StringRef dimension = name; dimension.consume_front("dim.")) {
    options.bounds[dimension.str()] = parseBounds(name, value);
  } else if (name == "cache") {
    options.compilerOptions["cache"] = parseFlag(name, value);
  } else if (name == "cache_dir") {
    options.compilerOptions["cache-dir"] = value;
  } else if (name == "compile_threads") {
    options.compilerOptions["compile-threads"] =
        std::to_string(parseCount(name, value));
  } else if (name == "precision") {
    if (value != "f16" && value != "bf16")
      refuse(name, "f16 or bf16", value);
    options.compilerOptions["precision"] = value;
  } else if (name == "int8_activations") {
    options.compilerOptions["int8-activations"] = parseFlag(name, value);
  } else {
    fail(ORT_INVALID_ARGUMENT,
         "{0} has no option '{1}'; it has device, target, threads, dim.NAME, "
         "precision, int8_activations, cache, cache_dir and compile_threads",
         kProviderName, name);
  }
}

Options Options::read(const OrtSessionOptions &session) {
  OrtKeyValuePairs *pairs = nullptr;
  Ort::ThrowOnError(
      Ort::GetApi().GetSessionOptionsConfigEntries(&session, &pairs));
  auto entries = Ort::KeyValuePairs(pairs).GetKeyValuePairs();

  Options options;
  std::string prefix = "ep." + StringRef(kProviderName).lower() + ".";
  for (const auto &[key, value] : entries)
    if (StringRef name = key; name.consume_front(prefix))
      setOption(options, name, value);
  options.context = {entries[kOrtSessionOptionEpContextEnable] == "1",
                     entries[kOrtSessionOptionEpContextEmbedMode] == "1",
                     entries[kOrtSessionOptionEpContextFilePath],
                     entries[kOrtSessionOptionEpContextNodeNamePrefix]};
  return options;
}

} // namespace qdq::provider
