//! Runs static Linux programs. It needs the cargo feature `linux`.
//!
//! A program has its arguments, standard streams, memory, clocks, random bytes and exit status. It
//! reaches no file, process or network of the host: other system calls return `ENOSYS`.
//!
//! ```no_run
//! use arm64_sim::linux::{self, Output, Process};
//! use arm64_sim::{Event, Simulator};
//!
//! let mut sim = Simulator::new(linux::options(Simulator::FEATURES));
//! let output = Output::new();
//! Process::new()
//!     .arguments(["sort", "-r"])
//!     .stdin(&b"a\nb\n"[..])
//!     .stdout(output.clone())
//!     .start_elf(&mut sim, &std::fs::read("sort")?)?;
//! assert_eq!(sim.resume()?, Event::Exited(0));
//! assert_eq!(output.take(), b"b\na\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod calls;
mod elf;
mod error;
mod functions;
mod output;
mod stack;

use std::cell::RefCell;
use std::fmt;
use std::io::{self, IsTerminal, Read, Write};

use arm64_asm::{FeatureSet, Platform, Target};

use crate::{Check, Options, Simulator};
use calls::{Kernel, Streams};
use elf::{Elf, Layout};
pub use error::Error;
use functions::Functions;
pub use output::Output;

/// The options for a program with a C library, on a processor with these features.
///
/// All default checks are on but [`Check::BelowStackPointer`], which correct programs fail: string
/// functions read whole aligned blocks, and coroutines may have their stacks inside the main one.
pub const fn options(features: FeatureSet) -> Options {
    Options::new(Target::new(Platform::Linux, features)).without(Check::BelowStackPointer)
}

/// What the simulator remembers of the program that it has started.
#[derive(Default)]
pub(crate) struct Loaded {
    pub functions: Functions,
    /// From this GDB learns where a position-independent program lies.
    #[cfg_attr(not(feature = "gdb"), expect(dead_code))]
    pub auxiliary_vector: Vec<u8>,
}

/// What a program gets from outside.
///
/// At first that is nothing: no arguments, no environment, an empty standard input, and outputs
/// that are discarded.
#[derive(Default)]
#[must_use]
pub struct Process {
    arguments: Vec<Vec<u8>>,
    environment: Vec<Vec<u8>>,
    streams: Streams,
}

impl Process {
    /// A process that gets nothing from outside.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the arguments. The first is the program's name.
    pub fn arguments(mut self, arguments: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        self.arguments = owned(arguments);
        self
    }

    /// Sets the environment, with a `NAME=VALUE` for each variable.
    pub fn environment(mut self, variables: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        self.environment = owned(variables);
        self
    }

    /// Sets standard input.
    pub fn stdin(mut self, input: impl Read + 'static) -> Self {
        self.streams.input = Box::new(input);
        self
    }

    /// Sets standard output, which is flushed after each write.
    pub fn stdout(mut self, output: impl Write + 'static) -> Self {
        self.streams.outputs[0] = Box::new(output);
        self
    }

    /// Sets standard error, which is flushed after each write.
    pub fn stderr(mut self, output: impl Write + 'static) -> Self {
        self.streams.outputs[1] = Box::new(output);
        self
    }

    /// Sets which of the three streams look like terminals, on which a C library prints each line
    /// at once. The others look like pipes.
    pub fn terminals(mut self, are_terminals: [bool; 3]) -> Self {
        self.streams.are_terminals = are_terminals;
        self
    }

    /// Gives the program the host's three streams, and tells it which are terminals.
    pub fn host_streams(self) -> Self {
        let (input, output, error) = (io::stdin(), io::stdout(), io::stderr());
        self.terminals([
            input.is_terminal(),
            output.is_terminal(),
            error.is_terminal(),
        ])
        .stdin(input)
        .stdout(output)
        .stderr(error)
    }

    /// Loads a static ELF program, and stops before its first instruction.
    ///
    /// [`Simulator::resume`] then runs it until [`Event::Exited`](crate::Event::Exited) or
    /// [`Event::Killed`](crate::Event::Killed). It is told that the processor has the features of
    /// the simulator's target. Use a new simulator for each program.
    ///
    /// # Errors
    ///
    /// If the file is no such program or is damaged, or it or its arguments do not fit.
    pub fn start_elf(self, sim: &mut Simulator, file: &[u8]) -> Result<(), Error> {
        require_own_memory(sim)?;
        let elf = Elf::parse(file)?;
        let layout = elf.load(sim)?;
        self.start(sim, &layout, elf.functions())
    }

    /// As [`start_elf`](Self::start_elf), for a program that is already in memory.
    ///
    /// # Errors
    ///
    /// [`Error::Arguments`] or [`Error::SharedMemory`].
    pub fn start_at(self, sim: &mut Simulator, entry: u64) -> Result<(), Error> {
        require_own_memory(sim)?;
        self.start(sim, &Layout::bare(entry), Functions::default())
    }

    /// Only serves system calls, for code that is called as a function. If that exits inside
    /// [`Simulator::call`], the call ends as [`FaultKind::Paused`](crate::FaultKind::Paused).
    ///
    /// # Errors
    ///
    /// [`Error::SharedMemory`].
    pub fn serve_calls(self, sim: &mut Simulator) -> Result<(), Error> {
        require_own_memory(sim)?;
        self.set_hook(sim, Layout::bare(0).heap);
        Ok(())
    }

    fn start(
        self,
        sim: &mut Simulator,
        layout: &Layout,
        functions: Functions,
    ) -> Result<(), Error> {
        let (sp, auxiliary_vector) = stack::fill(sim, &self.arguments, &self.environment, layout)?;
        let program = Loaded {
            functions,
            auxiliary_vector,
        };
        sim.start_program(layout.entry, sp, program);
        self.set_hook(sim, layout.heap);
        Ok(())
    }

    fn set_hook(self, sim: &mut Simulator, heap: u64) {
        let kernel = RefCell::new(Kernel::new(self.streams, heap));
        // Linux ignores the immediate.
        sim.set_svc_hook(move |sim, _| {
            kernel.borrow_mut().serve(sim);
            Ok(())
        });
    }
}

fn owned(strings: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<Vec<u8>> {
    (strings.into_iter().map(|it| it.as_ref().to_vec())).collect()
}

fn require_own_memory(sim: &Simulator) -> Result<(), Error> {
    match sim.shares_memory() {
        true => Err(Error::SharedMemory),
        false => Ok(()),
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments = self.arguments.iter().map(|it| String::from_utf8_lossy(it));
        f.debug_struct("Process")
            .field("arguments", &Vec::from_iter(arguments))
            .finish_non_exhaustive()
    }
}
