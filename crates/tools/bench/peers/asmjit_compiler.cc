// The workload `allocate` on AsmJit's Compiler. src/allocating/asmjit.rs writes its input.

#include <asmjit/core.h>
#include <asmjit/arm/a64compiler.h>

#include <cstdlib>

#include "harness.h"

using namespace asmjit;

enum Kind { kConstant, kDecrement, kAdd, kEor, kMadd, kLoad, kStore, kCall, kLoop, kChoice, kEnd };

// A function's first row has its number of registers as `kind`, and the one that it returns.
struct Row {
  uint32_t kind, result, a, b, c, number;
};

struct Exit : ErrorHandler {
  void handleError(Error, const char* message, BaseEmitter*) override {
    std::fprintf(stderr, "%s\n", message);
    std::exit(1);
  }
};

// Emits one list of statements, and returns the row after its end.
static const Row* emit(a64::Compiler& cc, const a64::Gp* x, const Row* next) {
  for (;;) {
    const Row& r = *next++;
    switch (r.kind) {
      case kConstant: cc.mov(x[r.result], r.number); break;
      case kDecrement: cc.sub(x[r.result], x[r.a], 1); break;
      case kAdd: cc.add(x[r.result], x[r.a], x[r.b]); break;
      case kEor: cc.eor(x[r.result], x[r.a], x[r.b]); break;
      case kMadd: cc.madd(x[r.result], x[r.a], x[r.b], x[r.c]); break;
      case kLoad: cc.ldr(x[r.result], a64::ptr(x[r.a], 8 * r.number)); break;
      case kStore: cc.str(x[r.b], a64::ptr(x[r.a], 8 * r.number)); break;
      case kCall: {
        InvokeNode* call;
        cc.invoke(&call, x[r.a], FuncSignatureT<uint64_t, uint64_t, uint64_t>(CallConvId::kCDecl));
        call->setArg(0, x[r.b]);
        call->setArg(1, x[r.c]);
        call->setRet(0, x[r.result]);
        break;
      }
      case kLoop: {
        const Label again = cc.newLabel();
        cc.bind(again);
        next = emit(cc, x, next);
        cc.cbnz(x[r.a], again);
        break;
      }
      case kChoice: {
        const Label even = cc.newLabel(), done = cc.newLabel();
        cc.tbz(x[r.a], 0, even);
        next = emit(cc, x, next);
        cc.b(done);
        cc.bind(even);
        next = emit(cc, x, next);
        cc.bind(done);
        break;
      }
      default: return next;
    }
  }
}

int main(int, char** argv) {
  const auto numbers = read_numbers(argv[2]);
  std::vector<Row> rows;
  for (size_t i = 0; i + 6 <= numbers.size(); i += 6) {
    const auto field = [&](size_t index) { return uint32_t(numbers[i + index]); };
    rows.push_back({field(0), field(1), field(2), field(3), field(4), field(5)});
  }

  const Environment environment(Arch::kAArch64);
  Exit on_error;
  CodeHolder code;
  a64::Compiler cc;
  std::vector<a64::Gp> x;
  const auto compile_all = [&](auto take) {
    for (const Row* next = rows.data(); next != rows.data() + rows.size();) {
      const Row& first = *next++;
      code.reset(ResetPolicy::kSoft);
      code.init(environment);
      code.setErrorHandler(&on_error);
      code.attach(&cc);
      FuncNode* function = cc.addFunc(FuncSignatureT<uint64_t, uint64_t>(CallConvId::kCDecl));
      x.clear();
      while (x.size() < first.kind) x.push_back(cc.newUInt64());
      function->setArg(0, x[0]);
      next = emit(cc, x.data(), next);
      cc.ret(x[first.result]);
      cc.endFunc();
      if (const Error error = cc.finalize()) cc.reportError(error);
      take(code.textSection()->buffer());
    }
  };

  print_least_time([&] { compile_all([](const CodeBuffer&) {}); });

  // Each function's size in four bytes, and its code.
  std::vector<uint8_t> output;
  compile_all([&](const CodeBuffer& buffer) {
    for (int shift = 0; shift < 32; shift += 8) output.push_back(uint8_t(buffer.size() >> shift));
    output.insert(output.end(), buffer.begin(), buffer.end());
  });
  write_bytes(argv[3], output.data(), output.size());
}
