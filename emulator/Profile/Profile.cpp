//===- Profile.cpp - Prints profiles --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Emulator/Profile.h"

#include "Support/Text.h"
#include "runtime/Profile/Rows.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <numeric>

using namespace llvm;

namespace qdq::emulator {

constexpr unsigned kJSONVersion = 1;
/// The multiply-adds of a 16x16x16 product, the unit that chips compare by.
constexpr double kTileMultiplyAdds = 16 * 16 * 16;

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
    sum.instructions.dotProducts += launch.instructions.dotProducts;
    sum.usefulMultiplyAdds += launch.usefulMultiplyAdds;
    sum.buffers.push_back(launch.getTraffic());
    sum.busiestUnitBytes += launch.busiestUnitBytes;
    sum.ldsCycles += launch.ldsCycles;
    sum.ldsConflictCycles += launch.ldsConflictCycles;
  }
  return sum;
}

namespace {
/// What some launches ask of the matrix unit, against what their problems need.
struct MatrixWork {
  template <typename Range>
  explicit MatrixWork(const Range &launches) {
    for (const KernelProfile &launch : launches) {
      executed += launch.instructions.multiplyAdds;
      vectorInstructions += launch.instructions[InstructionClass::Vector];
      if (launch.instructions.multiplyAdds != 0)
        useful += launch.usefulMultiplyAdds;
    }
  }

  double executed = 0, useful = 0, vectorInstructions = 0;
};

/// The kernels whose main loop runs on one unit, and those of them that stall.
struct LoopTally {
  LoopTally(ArrayRef<KernelProfile> launches, StringRef unit);

  StringSet<> all, stalling;
};
} // namespace

/// Empty if there is no main loop.
static StringRef getLoopUnit(const KernelProfile &profile) {
  if (profile.mainLoop.getTotal() == 0)
    return "";
  return profile.mainLoop.multiplyAdds != 0 ? "matrix" : "vector";
}

LoopTally::LoopTally(ArrayRef<KernelProfile> launches, StringRef unit) {
  for (const KernelProfile &launch : launches) {
    if (getLoopUnit(launch) != unit)
      continue;
    all.insert(launch.kernel);
    if (!launch.stalls.empty())
      stalling.insert(launch.kernel);
  }
}

static bool isScaled(const KernelProfile &profile) {
  return profile.emulatedWorkgroups != profile.workgroups;
}

static uint64_t getMedianWorkgroups(ArrayRef<KernelProfile> launches) {
  auto sizes = map_to_vector(launches, std::mem_fn(&KernelProfile::workgroups));
  sort(sizes);
  return sizes.empty() ? 0 : sizes[sizes.size() / 2];
}

/// The most that a launch of one workgroup moves.
static uint64_t getLoneWorkgroupBytes(ArrayRef<KernelProfile> launches) {
  uint64_t most = 0;
  for (const KernelProfile &launch : launches)
    if (launch.workgroups == 1)
      most = std::max(most, launch.getTraffic().getBytes());
  return most;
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
  uint64_t bytes = traffic.getBytes();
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

template <typename Range>
static TableRow getCostRow(StringRef name, const Range &launches) {
  MatrixWork work(launches);
  return {name.str(), formatCount(addUp(launches).busiestUnitBytes),
          formatRatio("{0:f2}x", work.executed, work.useful),
          formatRatio("{0:f1}", work.vectorInstructions,
                      work.useful / kTileMultiplyAdds)};
}

static std::string describeMainLoop(const KernelProfile &profile) {
  StringRef unit = getLoopUnit(profile);
  if (unit.empty())
    return "-";
  if (profile.stalls.empty())
    return unit.str();
  const Stall &first = profile.stalls.front();
  std::string text = formatv(
      "{0}, stalls at +{1:x} for {2} at +{3:x}", unit, first.wait.offset,
      StringRef(first.load.text).split(' ').first, first.load.offset);
  if (profile.stalls.size() > 1)
    text += formatv(" and {0} more", profile.stalls.size() - 1);
  return text;
}

static void printSummary(ArrayRef<KernelProfile> profiles,
                         const RunTraffic &traffic, raw_ostream &os) {
  LoopTally matrix(profiles, "matrix"), vector(profiles, "vector");
  os << formatv("host: {0} bytes to the card, {1} back, {2} in mid-run; {3} "
                "bytes copied on the card\n",
                formatCount(traffic.bytesToDevice),
                formatCount(traffic.bytesToHost),
                countNouns(traffic.reads, "read"),
                formatCount(traffic.bytesCopied))
     << formatv("launches: {0}, with a median of {1}; at most {2} bytes in a "
                "lone one\n",
                profiles.size(),
                countNouns(getMedianWorkgroups(profiles), "workgroup"),
                formatCount(getLoneWorkgroupBytes(profiles)))
     << formatv("main loops that stall: {0} of {1} on the matrix unit, {2} of "
                "{3} on the vector unit\n",
                matrix.stalling.size(), matrix.all.size(),
                vector.stalling.size(), vector.all.size());
  if (any_of(profiles, isScaled))
    os << "\nCounts are scaled up from a sample of workgroups.\n";
  SetVector<StringRef> uneven;
  for (const KernelProfile &launch : profiles)
    if (launch.isSampleUneven)
      uneven.insert(launch.kernel);
  if (!uneven.empty())
    os << "They are rough where workgroups do unequal work: "
       << abridgeNames(std::vector<std::string>(uneven.begin(), uneven.end()))
       << ".\n";
}

void printProfileTable(ArrayRef<KernelProfile> profiles, raw_ostream &os,
                       const RunTraffic &traffic) {
  std::vector<TableRow> instructions = {{"kernel", "instructions"}};
  append_range(instructions[0], map_range(kClassNames, [](StringRef name) {
                 return name.str();
               }));
  std::vector<TableRow> efficiency = {{"kernel", "useful", "bytes", "/minimum",
                                       "lds_cycles", "conflicts", "vgprs",
                                       "sgprs", "spills", "scratch",
                                       "occupancy", "groups/CUs", "bound"}};
  std::vector<TableRow> costs = {{"kernel", "busiest_unit", "matrix/useful",
                                  "vector/16x16x16", "main_loop"}};
  auto rows = runtime::sortIntoRows(profiles, [](const KernelProfile &profile) {
    return profile.instructions.getTotal();
  });
  for (const auto &row : rows) {
    KernelProfile sum = addUp(make_pointee_range(row.launches));
    instructions.push_back(getInstructionRow(sum.kernel, sum.instructions));
    efficiency.push_back(getEfficiencyRow(sum));
    costs.push_back(getCostRow(sum.kernel, make_pointee_range(row.launches)));
    costs.back().push_back(describeMainLoop(sum));
  }
  costs.push_back(getCostRow("total", profiles));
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
  os << '\n';
  printTable(costs, "lrrrl", os);
  os << '\n';
  printSummary(profiles, traffic, os);
}

//===----------------------------------------------------------------------===//
// JSON
//===----------------------------------------------------------------------===//

static void printCounts(const InstructionCounts &counts, json::OStream &json) {
  json.attribute("total", counts.getTotal());
  for (unsigned i = 0; i < kNumInstructionClasses; ++i)
    json.attribute(kClassNames[i], counts.byClass[i]);
  json.attribute("multiply_adds", counts.multiplyAdds);
  json.attribute("dot_products", counts.dotProducts);
}

static void printTraffic(const BufferTraffic &traffic, json::OStream &json) {
  json.attribute("bytes_read", traffic.bytesRead);
  json.attribute("bytes_written", traffic.bytesWritten);
  json.attribute("minimum_bytes", traffic.minimumBytes);
  json.attribute("cache_lines", traffic.cacheLines);
}

static void printMatrixWork(ArrayRef<KernelProfile> launches,
                            json::OStream &json) {
  MatrixWork work(launches);
  if (work.useful == 0)
    return;
  json.attribute("matrix_work_over_useful", work.executed / work.useful);
  json.attribute("vector_per_useful_16x16x16",
                 work.vectorInstructions * kTileMultiplyAdds / work.useful);
}

static void printStall(const Stall &stall, json::OStream &json) {
  json.attribute("wait", stall.wait.text);
  json.attribute("wait_offset", stall.wait.offset);
  json.attribute("load", stall.load.text);
  json.attribute("load_offset", stall.load.offset);
  json.attribute("count", stall.count);
}

static void printLaunch(const KernelProfile &profile, json::OStream &json) {
  json.attribute("kernel", toUTF8(profile.kernel));
  json.attribute("nodes", json::Array(map_range(profile.nodes, toUTF8)));
  json.attribute("workgroups", profile.workgroups);
  json.attribute("emulated_workgroups", profile.emulatedWorkgroups);
  json.attribute("uneven_sample", profile.isSampleUneven);
  json.attribute("waves_per_workgroup", profile.wavesPerWorkgroup);
  json.attribute("compute_units", profile.computeUnits);
  json.attributeObject("instructions",
                       [&] { printCounts(profile.instructions, json); });
  json.attributeObject("main_loop",
                       [&] { printCounts(profile.mainLoop, json); });
  json.attributeArray("stalls", [&] {
    for (const Stall &stall : profile.stalls)
      json.object([&] { printStall(stall, json); });
  });
  if (profile.usefulMultiplyAdds != 0)
    json.attribute("useful_multiply_adds", profile.usefulMultiplyAdds);
  printMatrixWork(profile, json);
  json.attribute("busiest_unit_bytes", profile.busiestUnitBytes);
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

static void printTotal(ArrayRef<KernelProfile> profiles,
                       const RunTraffic &traffic, json::OStream &json) {
  KernelProfile sum = addUp(profiles);
  json.attribute("scaled", any_of(profiles, isScaled));
  json.attribute("uneven_sample",
                 any_of(profiles, std::mem_fn(&KernelProfile::isSampleUneven)));
  json.attributeObject("host", [&] {
    json.attribute("bytes_to_device", traffic.bytesToDevice);
    json.attribute("bytes_to_host", traffic.bytesToHost);
    json.attribute("reads", traffic.reads);
  });
  json.attribute("copied_bytes", traffic.bytesCopied);
  json.attribute("busiest_unit_bytes", sum.busiestUnitBytes);
  json.attribute("launches", profiles.size());
  json.attribute("median_workgroups", getMedianWorkgroups(profiles));
  json.attribute("lone_workgroup_bytes", getLoneWorkgroupBytes(profiles));
  for (std::string unit : {"matrix", "vector"}) {
    LoopTally loops(profiles, unit);
    json.attribute(unit + "_loops", loops.all.size());
    json.attribute("stalling_" + unit + "_loops", loops.stalling.size());
  }
  json.attribute("useful_multiply_adds", sum.usefulMultiplyAdds);
  printMatrixWork(profiles, json);
  json.attribute("lds_cycles", sum.ldsCycles);
  json.attribute("lds_conflict_cycles", sum.ldsConflictCycles);
  json.attributeObject("instructions",
                       [&] { printCounts(sum.instructions, json); });
  json.attributeObject("global", [&] { printTraffic(sum.getTraffic(), json); });
}

void printProfileJSON(ArrayRef<KernelProfile> profiles, raw_ostream &os,
                      const RunTraffic &traffic) {
  json::OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("version", kJSONVersion);
    json.attributeArray("launches", [&] {
      for (const KernelProfile &profile : profiles)
        json.object([&] { printLaunch(profile, json); });
    });
    json.attributeObject("total", [&] { printTotal(profiles, traffic, json); });
  });
  os << '\n';
}

} // namespace qdq::emulator
