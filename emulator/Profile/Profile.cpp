//===- Profile.cpp - Prints profiles --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Emulator/Profile.h"

#include "Support/Text.h"
#include "runtime/Profile/Rows.h"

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

/// The instructions, traffic and LDS cycles of all `launches`, with the other
/// figures of the one that executes the most instructions.
template <typename Range>
static KernelProfile addUp(const Range &launches) {
  auto largest = max_element(launches, [](const auto &lhs, const auto &rhs) {
    return lhs.instructions.getTotal() < rhs.instructions.getTotal();
  });
  if (largest == launches.end())
    return {};
  KernelProfile sum = *largest;
  for (const KernelProfile &launch : launches) {
    if (&launch == &*largest)
      continue;
    for (unsigned i = 0; i < kNumInstructionClasses; ++i)
      sum.instructions.byClass[i] += launch.instructions.byClass[i];
    sum.instructions.multiplyAdds += launch.instructions.multiplyAdds;
    sum.usefulMultiplyAdds += launch.usefulMultiplyAdds;
    sum.buffers.push_back(launch.getTraffic());
    sum.ldsCycles += launch.ldsCycles;
    sum.ldsConflictCycles += launch.ldsConflictCycles;
  }
  return sum;
}

//===----------------------------------------------------------------------===//
// Table
//===----------------------------------------------------------------------===//

static std::string formatRatio(const char *format, double numerator,
                               double denominator) {
  if (denominator == 0)
    return "-";
  return formatv(format, numerator / denominator);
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
  append_range(instructions[0], map_range(kClassNames, [](StringRef name) {
                 return name.str();
               }));
  std::vector<TableRow> efficiency = {{"kernel", "useful", "bytes", "/minimum",
                                       "lds_cycles", "conflicts", "vgprs",
                                       "sgprs", "spills", "scratch",
                                       "occupancy", "groups/CUs", "bound"}};
  auto rows = runtime::sortIntoRows(profiles, [](const KernelProfile &profile) {
    return profile.instructions.getTotal();
  });
  for (const auto &row : rows) {
    KernelProfile sum = addUp(make_pointee_range(row.launches));
    instructions.push_back(getInstructionRow(sum.kernel, sum.instructions));
    efficiency.push_back(getEfficiencyRow(sum));
  }
  instructions.push_back(
      getInstructionRow("total", addUp(profiles).instructions));

  // Another compiler's bundle may have nothing to put in these columns.
  if (rows.size() != profiles.size() ||
      any_of(profiles,
             [](const auto &launch) { return !launch.nodes.empty(); })) {
    append_values(instructions.front(), "launches", "nodes");
    for (auto [row, cells] : zip_first(rows, drop_begin(instructions)))
      append_values(cells, std::to_string(row.launches.size()),
                    row.describeNodes());
    instructions.back().push_back(std::to_string(profiles.size()));
  }

  printTable(instructions, "lrrrrrrrrrrrl", os);
  os << '\n';
  printTable(efficiency, "lrrrrrrrrrrrr", os);
  if (any_of(profiles, [](const KernelProfile &profile) {
        return profile.emulatedWorkgroups != profile.workgroups;
      }))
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
  json.attribute("nodes", json::Array(map_range(profile.nodes, toUTF8)));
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
    json.attributeObject("total", [&] {
      KernelProfile sum = addUp(profiles);
      json.attributeObject("instructions",
                           [&] { printCounts(sum.instructions, json); });
      json.attributeObject("global",
                           [&] { printTraffic(sum.getTraffic(), json); });
    });
  });
  os << '\n';
}

} // namespace qdq::emulator
