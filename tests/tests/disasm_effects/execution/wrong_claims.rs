//! The proof can fail: each kind of wrong claim is caught.

use arm64_disasm::Instruction;
use arm64_disasm::effects::Register::{self, Ffr, Flags, Fpcr, Fpsr, Za};
use arm64_disasm::effects::{Flow, RegisterSet, Role};
use arm64_disasm::internal::{Candidate, encoding, form};

use super::claims::Claims;
use super::prover::Verdict;
use crate::rows::{identity, rows};

#[derive(Clone, Copy, Debug)]
enum Mistake {
    DropRead(Register),
    DropWrite(Register),
    AddRead(Register),
    AddWrite(Register),
    /// The first operand gets this role, and the sets are changed to agree with it.
    First(Role),
    /// Only the role is changed.
    RoleAlone(Role),
    /// Of each Z register, only the V register is said to be read.
    ReadLowBits,
    /// The same for those that are written.
    WriteLowBits,
    Memory {
        loads: bool,
        stores: bool,
    },
    Bytes(usize),
    Goes(Flow),
}

impl Mistake {
    fn make(self, claims: &mut Claims, instruction: &Instruction) {
        let set = |register: Register| RegisterSet::from_iter([register]);
        let low = |register| match register {
            Register::Z(number) => Register::V(number),
            other => other,
        };
        match self {
            Self::DropRead(register) => claims.reads = claims.reads.without(set(register)),
            Self::DropWrite(register) => claims.writes = claims.writes.without(set(register)),
            Self::AddRead(register) => claims.reads |= set(register),
            Self::AddWrite(register) => claims.writes |= set(register),
            Self::First(role) => {
                let (first, others) = instruction.operands().split_first().unwrap();
                let first = first.registers();
                let is_shared = others.iter().any(|one| one.registers().intersects(first));
                claims.roles[0] = role;
                match role {
                    Role::Write if !is_shared => claims.reads = claims.reads.without(first),
                    Role::Read if !is_shared => claims.writes = claims.writes.without(first),
                    _ => claims.writes |= first,
                }
                if role != Role::Write {
                    claims.reads |= first;
                }
            }
            Self::RoleAlone(role) => claims.roles[0] = role,
            Self::ReadLowBits => claims.reads = claims.reads.iter().map(low).collect(),
            Self::WriteLowBits => claims.writes = claims.writes.iter().map(low).collect(),
            Self::Memory { loads, stores } => (claims.loads, claims.stores) = (loads, stores),
            Self::Bytes(bytes) => claims.bytes = Some(bytes),
            Self::Goes(flow) => claims.flow = flow,
        }
    }
}

fn row_of(text: &str, rows: &[Candidate]) -> Candidate {
    let instruction = arm64_parse::parse(text).unwrap();
    let wanted = identity(form(&instruction), encoding(&instruction));
    let is_wanted = |row: &&Candidate| identity(row.form, row.encoding) == wanted;
    *rows.iter().find(is_wanted).unwrap()
}

#[test]
fn each_kind_of_wrong_claim_is_caught() {
    use Mistake::*;
    let Some(mut prover) = super::prover() else {
        return;
    };
    let memory = |loads, stores| Memory { loads, stores };
    let gather = "ld1w {z0.s}, p0/z, [z1.s]";
    let rows = rows();
    for (text, mistake, expected) in [
        ("adc x0, x1, x2", DropRead(Flags), "it reads nzcv"),
        ("fadd s0, s1, s2", DropRead(Fpcr), "it reads fpcr"),
        ("fadd s0, s1, s2", DropRead(Fpsr), "it reads fpsr"),
        ("rdffr p0.b", DropRead(Ffr), "it reads ffr"),
        ("paciasp", DropRead(Register::Sp), "it reads sp"),
        ("movk x0, #1", First(Role::Write), "it reads x"),
        ("abs z0.s, p0/m, z1.s", First(Role::Write), "it reads z"),
        ("zero {za0.d}", First(Role::Write), "it reads za"),
        ("add z0.s, z1.s, z2.s", ReadLowBits, "it reads something"),
        ("add z0.s, z1.s, z2.s", WriteLowBits, "ClearsUpperBits"),
        ("adds x0, x1, #1", DropWrite(Flags), "it writes nzcv"),
        ("sqadd b0, b1, b2", DropWrite(Fpsr), "it writes fpsr"),
        ("ldnf1b {z0.b}, p0/z, [x0]", DropWrite(Ffr), "it writes ffr"),
        ("smstart za", DropWrite(Za), "it writes za"),
        (
            "swp x0, x1, [x2]",
            First(Role::ReadWrite),
            "mattered: Writes(Operand(0",
        ),
        ("clz x0, x1", First(Role::Read), "it writes x"),
        (
            "clz x0, x1",
            First(Role::ReadWrite),
            "mattered: Reads(Operand(0",
        ),
        ("clz x0, x1", AddRead(Fpcr), "mattered: Reads(Implicit(Fpcr"),
        ("fabs s0, s1", AddWrite(Flags), "it reads nzcv"),
        (
            "adc x0, x1, x2",
            AddWrite(Flags),
            "mattered: Writes(Implicit(Flags",
        ),
        ("clz x0, x1", RoleAlone(Role::ReadWrite), "operand 0 is not"),
        ("ldr x0, [x1]", memory(false, false), "it loads"),
        ("str x0, [x1]", memory(false, false), "it stores"),
        ("stadd x0, [x1]", memory(false, true), "it loads"),
        ("cas x0, x1, [x2]", memory(true, false), "it stores"),
        ("ldr x0, [x1]", memory(true, true), "mattered: Stores"),
        ("str x0, [x1]", memory(true, true), "mattered: Loads"),
        ("ldp x0, x1, [x2]", Bytes(15), "it accesses 16 bytes"),
        ("strh w0, [x1]", Bytes(3), "mattered: Accesses"),
        (gather, Bytes(32), "it accesses 64 bytes"),
        ("st2g x0, [x1]", Bytes(16), "it accesses 32 bytes"),
        ("cbz x0, #8", Goes(Flow::Jump), "its flow is Next"),
        ("b #8", Goes(Flow::Branch), "mattered: Goes(Next"),
        ("bl #8", Goes(Flow::Jump), "its flow is Call"),
        ("br x0", Goes(Flow::Return), "its flow is IndirectJump"),
        ("svc #0", Goes(Flow::Next), "its flow is SystemCall"),
    ] {
        let row = row_of(text, &rows);
        let honest = prover.prove(row, &Claims::of);
        assert!(
            matches!(honest, Ok(Verdict::Proven)),
            "{text}: {:?}",
            honest.err()
        );
        let wrong = |instruction: &Instruction, vector_bytes| {
            let mut claims = Claims::of(instruction, vector_bytes);
            mistake.make(&mut claims, instruction);
            claims
        };
        let problem = prover.prove(row, &wrong).err().unwrap_or_default();
        assert!(
            problem.contains(expected),
            "{text} with {mistake:?}: {problem:?}"
        );
    }
}
