// The tables of src/assembling/tables.rs, with each library's own types of register.
#pragma once

#include "harness.h"

constexpr size_t kStraightBlocks = 62500, kBranchyBlocks = 125000, kTinyFunctions = 100000;

template <typename R, typename D>
struct RowOf {
  uint64_t mask;
  R d, n, m, a;
  D fd, fn, fm;
  uint8_t shift, half_shift, hops;
  uint16_t half, imm12, offset;
  int16_t pair_offset;
};

template <typename R, typename D, typename General, typename Float>
std::vector<RowOf<R, D>> read_rows(const char* path, General x, Float d) {
  const auto numbers = read_numbers(path);
  std::vector<RowOf<R, D>> rows;
  for (size_t i = 0; i + 15 <= numbers.size(); i += 15) {
    const int64_t* f = &numbers[i];
    rows.push_back({uint64_t(f[0]), x(f[1]), x(f[2]), x(f[3]), x(f[4]), d(f[5]), d(f[6]), d(f[7]),
                    uint8_t(f[8]), uint8_t(f[9]), uint8_t(f[10]), uint16_t(f[11]),
                    uint16_t(f[12]), uint16_t(f[13]), int16_t(f[14])});
  }
  return rows;
}
