//! Keeping what a program prints.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

/// A stream that keeps what is written to it and to its clones.
#[derive(Clone, Debug, Default)]
pub struct Output(Rc<RefCell<Vec<u8>>>);

impl Output {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// What has been written since this was last called.
    pub fn take(&self) -> Vec<u8> {
        self.0.take()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
