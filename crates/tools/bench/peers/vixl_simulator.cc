// VIXL's simulator on the code in INPUT, a function of a buffer and its size, which is WORKLOAD.
#include "aarch64/decoder-aarch64.h"
#include "aarch64/simulator-aarch64.h"
#include "harness.h"

using namespace vixl::aarch64;

int main(int, char** argv) {
  std::ifstream file(argv[2], std::ios::binary);
  const std::vector<char> code(std::istreambuf_iterator<char>(file), {});
  std::vector<uint8_t> buffer(std::stoul(argv[1]));

  Decoder decoder;
  Simulator simulator(&decoder);
  uint64_t result = 0;
  print_least_time([&] {
    simulator.WriteXRegister(0, reinterpret_cast<int64_t>(buffer.data()));
    simulator.WriteXRegister(1, buffer.size());
    simulator.RunFrom(reinterpret_cast<const Instruction*>(code.data()));
    result = simulator.ReadXRegister(0);
  });
  write_bytes(argv[3], &result, sizeof result);
}
