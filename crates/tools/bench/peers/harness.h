// What every peer program does: `PROGRAM WORKLOAD INPUT OUTPUT` prints its least time in
// nanoseconds, and writes what it has made to OUTPUT.
#pragma once

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

inline std::vector<int64_t> read_numbers(const char* path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<int64_t> numbers;
  for (int64_t number; file.read(reinterpret_cast<char*>(&number), sizeof number);) {
    numbers.push_back(number);
  }
  return numbers;
}

inline void write_bytes(const char* path, const void* bytes, size_t size) {
  std::ofstream(path, std::ios::binary).write(static_cast<const char*>(bytes), size);
}

template <typename Run>
void print_least_time(Run run) {
  // Our side reuses its memory. Where a library frees its own between repetitions, malloc must not
  // give it back to the kernel, or each repetition would pay for page faults.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  using Clock = std::chrono::steady_clock;
  auto best = Clock::duration::max();
  const auto begun = Clock::now();
  for (int round = 0; round < 5 || Clock::now() - begun < std::chrono::seconds(2); round++) {
    const auto start = Clock::now();
    run();
    best = std::min(best, Clock::now() - start);
  }
  std::printf("%.0f\n", std::chrono::duration<double, std::nano>(best).count());
}
