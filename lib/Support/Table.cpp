//===- Table.cpp - Columns and numbers for people to read -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Table.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <algorithm>

using namespace qdq;
using namespace llvm;

/// A line break in a name must not pass for the start of another row.
static std::string spellLineBreaks(StringRef cell) {
  return join(split(cell, '\n'), "\\u000a");
}

void qdq::printTable(ArrayRef<TableRow> rows, StringRef alignment,
                     raw_ostream &os) {
  constexpr size_t kMaxWidth = 44;
  std::vector<size_t> widths(alignment.size());
  for (const TableRow &row : rows)
    for (auto [cell, width] : zip_first(row, widths))
      if (cell.size() <= kMaxWidth)
        width = std::max(width, cell.size());

  for (const TableRow &row : rows) {
    std::string line;
    raw_string_ostream stream(line);
    for (auto [cell, width, side] : zip_first(row, widths, alignment))
      stream << (side == 'l' ? left_justify
                             : right_justify)(spellLineBreaks(cell), width)
             << "  ";
    os << StringRef(line).rtrim(' ') << '\n';
  }
}

std::string qdq::formatCount(double count) {
  if (count < 10000)
    return formatv("{0:f0}", count);
  StringRef units = "kMGTPE";
  for (count /= 1e3; count >= 999.95 && units.size() > 1; count /= 1e3)
    units = units.drop_front();
  return formatv("{0:f1}{1}", count, units.front());
}

std::string qdq::formatShare(double part, double whole) {
  if (part <= 0)
    return "0%";
  if (part >= whole)
    return "100%";
  double percent = 100 * part / whole;
  if (percent < 0.05)
    return "<0.1%";
  return formatv("{0:f1}%", std::min(percent, 99.9));
}

std::string qdq::countNouns(size_t count, StringRef noun) {
  StringRef ending = count == 1 ? "" : noun.ends_with("ch") ? "es" : "s";
  return formatv("{0:N} {1}{2}", count, noun, ending);
}

std::string qdq::abridgeNames(ArrayRef<std::string> names) {
  constexpr size_t kMaxLength = 48;
  if (names.empty())
    return "";
  std::string text = names.consume_front();
  while (!names.empty() && text.size() + names.front().size() <= kMaxLength)
    text += ", " + names.consume_front();
  if (!names.empty())
    text += formatv(" and {0:N} more", names.size()).str();
  return text;
}
