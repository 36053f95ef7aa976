//! `--trace`

use std::cell::RefCell;
use std::io::{self, BufWriter, Stderr, Write};
use std::rc::Rc;

use arm64_sim::Simulator;

/// The lines on their way to standard error.
#[derive(Clone)]
pub struct Trace(Rc<RefCell<BufWriter<Stderr>>>);

impl Trace {
    pub fn new() -> Self {
        Self(Rc::new(RefCell::new(BufWriter::new(io::stderr()))))
    }

    pub fn follow(&self, sim: &mut Simulator) {
        let trace = self.clone();
        sim.start_trace(move |step| {
            // A tracer cannot stop the program, which may never end.
            if let Err(error) = writeln!(trace.0.borrow_mut(), "{step}") {
                std::process::exit((error.kind() != io::ErrorKind::BrokenPipe).into());
            }
        });
    }

    pub fn flush(&self) -> io::Result<()> {
        self.0.borrow_mut().flush()
    }

    /// A stream for the program, whose output comes after the lines that led to it.
    pub fn before<W: Write>(&self, stream: W) -> impl Write + use<W> {
        AfterTrace(self.clone(), stream)
    }
}

struct AfterTrace<W>(Trace, W);

impl<W: Write> Write for AfterTrace<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.flush()?;
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
