//! A Lua that is linked from our objects alone, under QEMU and GDB.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::tools::{Toolchain, gdb, process};

/// It reaches the jump tables, the constants, `longjmp`, the collector and most libraries.
const SCRIPT: &str = r#"
local primes = {}
for n = 2, 2000 do
  local is_prime = true
  for _, p in ipairs(primes) do is_prime = is_prime and n % p ~= 0 end
  if is_prime then primes[#primes + 1] = n end
end
table.sort(primes, function(a, b) return a > b end)
local count = coroutine.wrap(function() for n = 1, 3 do coroutine.yield(n) end end)
local _, thrown = pcall(error, { code = 42 })
collectgarbage()
print(#primes, primes[1], count() + count(), thrown.code, ("%.5f"):format(math.sqrt(2)),
  (("a-b"):gsub("%a", string.upper)), string.unpack(">I2", "\1\2"))
"#;
const PRINTS: &str = "303\t1999\t3\t42\t1.41421\tA-B\t258\t3\n";

/// What GDB must print, in this order. The lines are those of the calls in Lua's sources.
const GDB_SHOWS: [&str; 8] = [
    "#0  math_sqrt (L=",
    "lmathlib.c:157",
    "precallC (",
    "ldo.c:529",
    "luaV_execute (",
    "lvm.c:1682",
    " main (count=",
    "main.c:11",
];

pub fn check(
    objects: impl Iterator<Item = PathBuf>,
    program: &Path,
    toolchain: &Toolchain,
) -> Result<()> {
    let mut gcc = Command::new(&toolchain.gcc);
    process::run(gcc.args(objects).args(["-lm", "-o"]).arg(program))?;

    let qemu = (toolchain.qemu.as_ref()).context("this needs QEMU, on a host that is not Arm")?;
    let mut lua = Command::new(&qemu.program);
    lua.envs(qemu.environment("max")).arg(program).arg(SCRIPT);
    let printed = process::read(&mut lua)?;
    ensure!(printed == PRINTS, "it printed {printed:?}, not {PRINTS:?}");

    let commands = ["break math_sqrt", "continue", "backtrace"];
    gdb::expect(qemu, program, &[SCRIPT], &commands, &GDB_SHOWS)
}
