// The assembling workloads on VIXL.

#include <memory>

#include "aarch64/macro-assembler-aarch64.h"
#include "tables.h"

using namespace vixl::aarch64;
using Row = RowOf<Register, VRegister>;

// VIXL's plain assembler does not grow its buffer.
constexpr size_t kLarge = 8 << 20, kTiny = 256;

static inline void six(Assembler& a, const Row* r) {
  a.add(r[0].d, r[0].n, r[0].m);
  a.sub(r[1].d, r[1].n, r[1].imm12);
  a.and_(r[2].d, r[2].n, r[2].mask);
  a.orr(r[3].d, r[3].n, Operand(r[3].m, LSL, r[3].shift));
  a.ldr(r[4].d, MemOperand(r[4].n, r[4].offset));
  a.str(r[5].d, MemOperand(r[5].n, r[5].offset));
}

static inline void sixteen(Assembler& a, const Row* r) {
  six(a, r);
  a.ldp(r[6].d, r[6].a, MemOperand(r[6].n, r[6].pair_offset));
  a.stp(r[7].d, r[7].a, MemOperand(r[7].n, r[7].pair_offset));
  a.movz(r[8].d, r[8].half, r[8].half_shift);
  a.movk(r[9].d, r[9].half, r[9].half_shift);
  a.cmp(r[10].n, r[10].m);
  a.csel(r[11].d, r[11].n, r[11].m, lt);
  a.madd(r[12].d, r[12].n, r[12].m, r[12].a);
  a.lsl(r[13].d, r[13].n, r[13].shift);
  a.fadd(r[14].fd, r[14].fn, r[14].fm);
  a.fmov(r[15].fd, r[15].n);
}

static inline void six(MacroAssembler& a, const Row* r) {
  a.Add(r[0].d, r[0].n, r[0].m);
  a.Sub(r[1].d, r[1].n, r[1].imm12);
  a.And(r[2].d, r[2].n, r[2].mask);
  a.Orr(r[3].d, r[3].n, Operand(r[3].m, LSL, r[3].shift));
  a.Ldr(r[4].d, MemOperand(r[4].n, r[4].offset));
  a.Str(r[5].d, MemOperand(r[5].n, r[5].offset));
}

static inline void sixteen(MacroAssembler& a, const Row* r) {
  six(a, r);
  a.Ldp(r[6].d, r[6].a, MemOperand(r[6].n, r[6].pair_offset));
  a.Stp(r[7].d, r[7].a, MemOperand(r[7].n, r[7].pair_offset));
  {
    // There is no `Movz`, and `Mov` would search for a sequence, which our side does not.
    SingleEmissionCheckScope guard(&a);
    a.movz(r[8].d, r[8].half, r[8].half_shift);
  }
  a.Movk(r[9].d, r[9].half, r[9].half_shift);
  a.Cmp(r[10].n, r[10].m);
  a.Csel(r[11].d, r[11].n, r[11].m, lt);
  a.Madd(r[12].d, r[12].n, r[12].m, r[12].a);
  a.Lsl(r[13].d, r[13].n, r[13].shift);
  a.Fadd(r[14].fd, r[14].fn, r[14].fm);
  a.Fmov(r[15].fd, r[15].n);
}

static inline void branch(Assembler& a, size_t kind, const Row& r, Label* label) {
  switch (kind % 4) {
    case 0: return a.b(label, ne);
    case 1: return a.tbz(r.d, r.shift, label);
    case 2: return a.cbz(r.d, label);
    default: return a.b(label);
  }
}

static inline void branch(MacroAssembler& a, size_t kind, const Row& r, Label* label) {
  switch (kind % 4) {
    case 0: return a.B(label, ne);
    case 1: return a.Tbz(r.d, r.shift, label);
    case 2: return a.Cbz(r.d, label);
    default: return a.B(label);
  }
}

static inline void bind_label(Assembler& a, Label* label) { a.bind(label); }
static inline void bind_label(MacroAssembler& a, Label* label) { a.Bind(label); }

template <typename AnyAssembler>
static void branchy(AnyAssembler& a, const Row* rows) {
  std::vector<Label> labels(kBranchyBlocks + 16);
  for (size_t block = 0; block < kBranchyBlocks; block++) {
    const Row* r = rows + block % 512 * 8;
    bind_label(a, &labels[block]);
    six(a, r);
    branch(a, block, r[6], &labels[block + 1 + r[6].hops]);
    branch(a, block + 1, r[7], &labels[block - std::min<size_t>(block, r[7].hops)]);
  }
  for (size_t rest = kBranchyBlocks; rest < labels.size(); rest++) bind_label(a, &labels[rest]);
}

static void tiny(Assembler& a, const Row* r) {
  Label again, done;
  a.bind(&again);
  a.cbz(r[0].a, &done);
  sixteen(a, r);
  a.b(&again, ne);
  a.bind(&done);
  a.mov(x0, r[1].a);
  a.ret();
  a.FinalizeCode();
}

// Ten numbers a group: four constants, an offset, a double, three registers and a bit.
static void macros(MacroAssembler& a, const std::vector<int64_t>& numbers) {
  const size_t groups = numbers.size() / 10;
  std::vector<Label> labels(groups + 1);
  for (size_t place = 0; place < groups; place++) {
    const int64_t* g = &numbers[place * 10];
    const XRegister d(g[6]), n(g[7]);
    a.Bind(&labels[place]);
    a.Mov(d, g[0]);
    a.Add(d, n, g[1]);
    a.And(d, n, g[2]);
    a.Cmp(n, g[3]);
    a.B(ne, &labels[place + 1]);
    a.Ldr(d, MemOperand(n, g[4]));
    a.Ldr(DRegister(g[8]), vixl::RawbitsToDouble(g[5]));
    a.Tbz(d, g[9], &labels[std::min(place + (place % 16 == 0 ? 2048 : 1), groups)]);
  }
  a.Bind(&labels[groups]);
}

int main(int, char** argv) {
  const std::string workload = argv[1];
  const auto numbers = read_numbers(argv[2]);
  const auto table = workload == "macro" ? std::vector<Row>()
      : read_rows<Register, VRegister>(argv[2], [](int n) { return XRegister(n); },
                                       [](int n) { return DRegister(n); });
  const Row* rows = table.data();
  MacroAssembler masm(kLarge);
  Assembler reused(kLarge);
  std::unique_ptr<vixl::byte[]> memory;
  const bool uses_macros = workload == "macro" || workload.find("-masm") != std::string::npos;

  print_least_time([&] {
    masm.Reset();
    reused.Reset();
    if (workload == "straight") {
      for (size_t i = 0; i < kStraightBlocks; i++) sixteen(reused, rows + i % 256 * 16);
    } else if (workload == "straight-masm") {
      for (size_t i = 0; i < kStraightBlocks; i++) sixteen(masm, rows + i % 256 * 16);
    } else if (workload == "branchy") {
      branchy(reused, rows);
    } else if (workload == "branchy-masm") {
      branchy(masm, rows);
    } else if (workload == "macro") {
      macros(masm, numbers);
    } else if (workload == "tiny-reset") {
      for (size_t i = 0; i < kTinyFunctions; i++) {
        reused.Reset();
        tiny(reused, rows + i % 256 * 16);
      }
    } else {
      // On memory from the heap: VIXL's own buffer would cost an mmap for each function.
      for (size_t i = 0; i < kTinyFunctions; i++) {
        memory.reset(new vixl::byte[kTiny]);
        Assembler fresh(memory.get(), kTiny);
        tiny(fresh, rows + i % 256 * 16);
      }
    }
    masm.FinalizeCode();
    reused.FinalizeCode();
  });

  Assembler& used = uses_macros ? masm : reused;
  if (memory) {
    write_bytes(argv[3], memory.get(), 20 * 4);
  } else {
    write_bytes(argv[3], used.GetBuffer()->GetStartAddress<void*>(), used.GetSizeOfCodeGenerated());
  }
}
