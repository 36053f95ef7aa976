// The assembling workloads on AsmJit.

#include <asmjit/core.h>
#include <asmjit/arm/a64assembler.h>

#include "tables.h"

using namespace asmjit;
using Row = RowOf<a64::GpX, a64::VecD>;

static inline void six(a64::Assembler& a, const Row* r) {
  a.add(r[0].d, r[0].n, r[0].m);
  a.sub(r[1].d, r[1].n, r[1].imm12);
  a.and_(r[2].d, r[2].n, r[2].mask);
  a.orr(r[3].d, r[3].n, r[3].m, a64::lsl(r[3].shift));
  a.ldr(r[4].d, a64::ptr(r[4].n, r[4].offset));
  a.str(r[5].d, a64::ptr(r[5].n, r[5].offset));
}

static inline void sixteen(a64::Assembler& a, const Row* r) {
  six(a, r);
  a.ldp(r[6].d, r[6].a, a64::ptr(r[6].n, r[6].pair_offset));
  a.stp(r[7].d, r[7].a, a64::ptr(r[7].n, r[7].pair_offset));
  a.movz(r[8].d, r[8].half, a64::lsl(r[8].half_shift));
  a.movk(r[9].d, r[9].half, a64::lsl(r[9].half_shift));
  a.cmp(r[10].n, r[10].m);
  a.csel(r[11].d, r[11].n, r[11].m, arm::CondCode::kLT);
  a.madd(r[12].d, r[12].n, r[12].m, r[12].a);
  a.lsl(r[13].d, r[13].n, r[13].shift);
  a.fadd(r[14].fd, r[14].fn, r[14].fm);
  a.fmov(r[15].fd, r[15].n);
}

static inline Error branch(a64::Assembler& a, size_t kind, const Row& r, const Label& label) {
  switch (kind % 4) {
    case 0: return a.b_ne(label);
    case 1: return a.tbz(r.d, r.shift, label);
    case 2: return a.cbz(r.d, label);
    default: return a.b(label);
  }
}

static void branchy(a64::Assembler& a, const Row* rows) {
  std::vector<Label> labels(kBranchyBlocks + 16);
  for (Label& label : labels) label = a.newLabel();
  for (size_t block = 0; block < kBranchyBlocks; block++) {
    const Row* r = rows + block % 512 * 8;
    a.bind(labels[block]);
    six(a, r);
    branch(a, block, r[6], labels[block + 1 + r[6].hops]);
    branch(a, block + 1, r[7], labels[block - std::min<size_t>(block, r[7].hops)]);
  }
  for (size_t rest = kBranchyBlocks; rest < labels.size(); rest++) a.bind(labels[rest]);
}

static void tiny(a64::Assembler& a, const Row* r) {
  const Label again = a.newLabel(), done = a.newLabel();
  a.bind(again);
  a.cbz(r[0].a, done);
  sixteen(a, r);
  a.b_ne(again);
  a.bind(done);
  a.mov(a64::x0, r[1].a);
  a.ret(a64::x30);
}

int main(int, char** argv) {
  const std::string workload = argv[1];
  const auto table = read_rows<a64::GpX, a64::VecD>(argv[2], [](int n) { return a64::x(n); },
                                                    [](int n) { return a64::d(n); });
  const Row* rows = table.data();
  const Environment environment(Arch::kAArch64);
  CodeHolder code;
  a64::Assembler a;
  const auto restart = [&] {
    code.reset(ResetPolicy::kSoft);
    code.init(environment);
    code.attach(&a);
  };
  restart();
  std::vector<uint8_t> last_new;

  print_least_time([&] {
    if (workload == "straight") {
      // Without labels, going back to the start keeps the buffer.
      a.setOffset(0);
      for (size_t i = 0; i < kStraightBlocks; i++) sixteen(a, rows + i % 256 * 16);
    } else if (workload == "branchy") {
      restart();
      // `reset` frees the buffer, and growing it again would copy the code.
      code.reserveBuffer(&code.textSection()->buffer(), kBranchyBlocks * 8 * 4);
      branchy(a, rows);
    } else if (workload == "tiny-reset") {
      for (size_t i = 0; i < kTinyFunctions; i++) {
        restart();
        tiny(a, rows + i % 256 * 16);
      }
    } else {
      for (size_t i = 0; i < kTinyFunctions; i++) {
        CodeHolder holder;
        holder.init(environment);
        a64::Assembler fresh(&holder);
        tiny(fresh, rows + i % 256 * 16);
        if (i + 1 == kTinyFunctions) last_new.assign(fresh.bufferData(), fresh.bufferPtr());
      }
    }
  });

  if (last_new.empty()) {
    write_bytes(argv[3], a.bufferData(), a.offset());
  } else {
    write_bytes(argv[3], last_new.data(), last_new.size());
  }
}
