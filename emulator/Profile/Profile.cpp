//===- Profile.cpp - Prints profiles --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Emulator/Profile.h"

#include "Support/Text.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <numeric>

using namespace llvm;

namespace qdq::emulator {

constexpr unsigned kJSONVersion = 1;

static constexpr StringLiteral kClassNames[kNumInstructionClasses] = {
    "matrix",  "vector",        "scalar", "global", "lds",
    "scratch", "scalar_memory", "branch", "wait"};

uint64_t InstructionCounts::getTotal() const {
  return std::accumulate(byClass.begin(), byClass.end(), uint64_t(0));
}

BufferTraffic KernelProfile::getTraffic() const {
  BufferTraffic sum;
  for (const BufferTraffic &buffer : buffers) {
    sum.bytesRead += buffer.bytesRead;
    sum.bytesWritten += buffer.bytesWritten;
    sum.minimumBytes += buffer.minimumBytes;
    sum.cacheLines += buffer.cacheLines;
  }
  return sum;
}

//===----------------------------------------------------------------------===//
// Table
//===----------------------------------------------------------------------===//

using TableRow = std::vector<std::string>;

static std::string formatCount(uint64_t count) {
  if (count < 10000)
    return std::to_string(count);
  double scaled = count / 1e3;
  const char *unit = "kMGTPE";
  for (; scaled >= 999.95; scaled /= 1e3)
    ++unit;
  return formatv("{0:f1}{1}", scaled, *unit);
}

static std::string formatRatio(const char *format, double numerator,
                               double denominator) {
  if (denominator == 0)
    return "-";
  return formatv(format, numerator / denominator);
}

static void printTable(ArrayRef<TableRow> rows, raw_ostream &os) {
  std::vector<size_t> widths(rows.front().size());
  for (const TableRow &row : rows)
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  for (const TableRow &row : rows) {
    os << left_justify(row[0], widths[0]);
    for (size_t i = 1; i < row.size(); ++i)
      os << right_justify(row[i], widths[i] + 2);
    os << '\n';
  }
}

static TableRow getInstructionRow(StringRef name,
                                  const InstructionCounts &counts) {
  TableRow row = {name.str(), formatCount(counts.getTotal())};
  for (uint64_t count : counts.byClass)
    row.push_back(formatCount(count));
  return row;
}

static TableRow getEfficiencyRow(const KernelProfile &profile) {
  BufferTraffic traffic = profile.getTraffic();
  uint64_t bytes = traffic.bytesRead + traffic.bytesWritten;
  return {profile.kernel,
          profile.usefulMultiplyAdds == 0
              ? "-"
              : formatRatio("{0:P0}", profile.usefulMultiplyAdds,
                            profile.instructions.multiplyAdds),
          formatCount(bytes),
          formatRatio("{0:f2}x", bytes, traffic.minimumBytes),
          formatCount(profile.ldsCycles),
          formatRatio("{0:P0}", profile.ldsConflictCycles, profile.ldsCycles),
          std::to_string(profile.vectorRegisters),
          std::to_string(profile.scalarRegisters),
          std::to_string(profile.spilledRegisters),
          std::to_string(profile.scratchBytes),
          formatv("{0}/{1}", profile.occupancy, profile.maxOccupancy),
          formatv("{0}/{1}", profile.workgroups, profile.computeUnits),
          profile.bound.str()};
}

void printProfileTable(ArrayRef<KernelProfile> profiles, raw_ostream &os) {
  std::vector<TableRow> instructions = {{"kernel", "instructions"}};
  instructions[0].insert(instructions[0].end(), std::begin(kClassNames),
                         std::end(kClassNames));
  std::vector<TableRow> efficiency = {{"kernel", "useful", "bytes", "/minimum",
                                       "lds_cycles", "conflicts", "vgprs",
                                       "sgprs", "spills", "scratch",
                                       "occupancy", "groups/CUs", "bound"}};
  InstructionCounts total;
  bool isSampled = false;
  for (const KernelProfile &profile : profiles) {
    instructions.push_back(
        getInstructionRow(profile.kernel, profile.instructions));
    efficiency.push_back(getEfficiencyRow(profile));
    for (unsigned i = 0; i < kNumInstructionClasses; ++i)
      total.byClass[i] += profile.instructions.byClass[i];
    isSampled |= profile.emulatedWorkgroups != profile.workgroups;
  }
  instructions.push_back(getInstructionRow("total", total));

  printTable(instructions, os);
  os << '\n';
  printTable(efficiency, os);
  if (isSampled)
    os << "\nCounts are scaled up from a sample of workgroups.\n";
}

//===----------------------------------------------------------------------===//
// JSON
//===----------------------------------------------------------------------===//

static void printCounts(const InstructionCounts &counts, json::OStream &json) {
  json.attribute("total", counts.getTotal());
  for (unsigned i = 0; i < kNumInstructionClasses; ++i)
    json.attribute(kClassNames[i], counts.byClass[i]);
  json.attribute("multiply_adds", counts.multiplyAdds);
}

static void printTraffic(const BufferTraffic &traffic, json::OStream &json) {
  json.attribute("bytes_read", traffic.bytesRead);
  json.attribute("bytes_written", traffic.bytesWritten);
  json.attribute("minimum_bytes", traffic.minimumBytes);
  json.attribute("cache_lines", traffic.cacheLines);
}

static void printLaunch(const KernelProfile &profile, json::OStream &json) {
  json.attribute("kernel", toUTF8(profile.kernel));
  json.attribute("workgroups", profile.workgroups);
  json.attribute("emulated_workgroups", profile.emulatedWorkgroups);
  json.attribute("waves_per_workgroup", profile.wavesPerWorkgroup);
  json.attribute("compute_units", profile.computeUnits);
  json.attributeObject("instructions",
                       [&] { printCounts(profile.instructions, json); });
  json.attributeObject("main_loop",
                       [&] { printCounts(profile.mainLoop, json); });
  if (profile.usefulMultiplyAdds != 0)
    json.attribute("useful_multiply_adds", profile.usefulMultiplyAdds);
  json.attributeObject("global",
                       [&] { printTraffic(profile.getTraffic(), json); });
  json.attributeArray("buffers", [&] {
    for (const BufferTraffic &buffer : profile.buffers)
      json.object([&] {
        json.attribute("name", toUTF8(buffer.name));
        printTraffic(buffer, json);
      });
  });
  json.attribute("lds_bytes", profile.ldsBytes);
  json.attribute("lds_cycles", profile.ldsCycles);
  json.attribute("lds_conflict_cycles", profile.ldsConflictCycles);
  json.attribute("vector_registers", profile.vectorRegisters);
  json.attribute("scalar_registers", profile.scalarRegisters);
  json.attribute("spilled_registers", profile.spilledRegisters);
  json.attribute("scratch_bytes", profile.scratchBytes);
  json.attribute("occupancy", profile.occupancy);
  json.attribute("max_occupancy", profile.maxOccupancy);
  json.attribute("bound", profile.bound);
  json.attributeObject("mnemonics", [&] {
    for (const auto &[mnemonic, count] : profile.mnemonics)
      json.attribute(mnemonic, count);
  });
}

void printProfileJSON(ArrayRef<KernelProfile> profiles, raw_ostream &os) {
  json::OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("version", kJSONVersion);
    json.attributeArray("launches", [&] {
      for (const KernelProfile &profile : profiles)
        json.object([&] { printLaunch(profile, json); });
    });
  });
  os << '\n';
}

} // namespace qdq::emulator
