// Unicorn on the code in INPUT, a function of a buffer and its size, which is WORKLOAD, with a hook
// that counts each instruction.
#include <unicorn/unicorn.h>

#include <cstdlib>

#include "harness.h"

static void check(uc_err error) {
  if (error != UC_ERR_OK) {
    std::fprintf(stderr, "%s\n", uc_strerror(error));
    std::exit(1);
  }
}

static void count(uc_engine*, uint64_t, uint32_t, void* total) { ++*static_cast<uint64_t*>(total); }

int main(int, char** argv) {
  std::ifstream file(argv[2], std::ios::binary);
  const std::vector<char> code(std::istreambuf_iterator<char>(file), {});
  const uint64_t start = 0x10000, end = 0x10ff0, buffer = 0x100000, size = std::stoul(argv[1]);

  uc_engine* engine;
  uc_hook hook;
  uint64_t total = 0, result = 0;
  check(uc_open(UC_ARCH_ARM64, UC_MODE_ARM, &engine));
  check(uc_mem_map(engine, start, 0x1000, UC_PROT_READ | UC_PROT_EXEC));
  check(uc_mem_map(engine, buffer, size, UC_PROT_READ | UC_PROT_WRITE));
  check(uc_mem_write(engine, start, code.data(), code.size()));
  check(uc_hook_add(engine, &hook, UC_HOOK_CODE, reinterpret_cast<void*>(count), &total, 1, 0));
  print_least_time([&] {
    check(uc_reg_write(engine, UC_ARM64_REG_X0, &buffer));
    check(uc_reg_write(engine, UC_ARM64_REG_X1, &size));
    check(uc_reg_write(engine, UC_ARM64_REG_LR, &end));
    check(uc_emu_start(engine, start, end, 0, 0));
    check(uc_reg_read(engine, UC_ARM64_REG_X0, &result));
  });
  write_bytes(argv[3], &result, sizeof result);
  return total == 0;
}
