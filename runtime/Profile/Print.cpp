//===- Print.cpp - Prints the times of launches ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Profile.h"
#include "Support/Text.h"
#include "runtime/Profile/Rows.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace qdq;
using namespace llvm;

constexpr unsigned kJSONVersion = 1;

static void printAsTable(ArrayRef<LaunchTime> launches, double total,
                         raw_ostream &os) {
  auto formatTime = [](double time) { return formatv("{0:f3}", time).str(); };
  std::vector<TableRow> table = {
      {"ms", "kernel", "share", "launches", "nodes"}};
  for (const auto &row : runtime::sortIntoRows(
           launches, [](const LaunchTime &time) { return time.milliseconds; }))
    table.push_back({formatTime(row.cost), row.launches.front()->kernel,
                     formatShare(row.cost, total),
                     std::to_string(row.launches.size()), row.describeNodes()});
  table.push_back(
      {formatTime(total), "total", "", std::to_string(launches.size())});
  printTable(table, "rlrrl", os);
}

static void printAsJSON(ArrayRef<LaunchTime> launches, double total,
                        raw_ostream &os) {
  json::OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("format_version", kJSONVersion);
    json.attributeArray("kernels", [&] {
      for (const LaunchTime &launch : launches)
        json.object([&] {
          json.attribute("kernel", toUTF8(launch.kernel));
          json.attribute("milliseconds", launch.milliseconds);
          json.attribute("nodes", json::Array(map_range(launch.nodes, toUTF8)));
        });
    });
    json.attribute("total_milliseconds", total);
  });
  os << '\n';
}

void qdq::printProfile(ArrayRef<LaunchTime> launches, ProfileFormat format,
                       raw_ostream &os) {
  double total = 0;
  for (const LaunchTime &launch : launches)
    total += launch.milliseconds;
  (format == ProfileFormat::JSON ? printAsJSON : printAsTable)(launches, total,
                                                               os);
}
