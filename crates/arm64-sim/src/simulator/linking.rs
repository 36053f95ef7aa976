//! Code that refers to other code, and to the host, by name.

use arm64_asm::Code;
use arm64_link::{Batch, LinkError};

use super::Simulator;
use crate::Error;
use crate::memory::process;

impl Simulator {
    /// Gives a name to a [host function](Self::host_function) or to data, for [`link`](Self::link).
    ///
    /// # Errors
    ///
    /// [`Error::Link`] if the name is taken.
    pub fn define(&mut self, name: &str, address: u64) -> Result<(), Error> {
        Ok(self.symbols.define(name, address)?)
    }

    /// Installs `codes`, defines their exports, and gives their addresses. Their imports may be
    /// each other's exports, those of earlier calls, and what [`define`](Self::define) has named.
    ///
    /// A symbol keeps its address for good, even if its code is unmapped. To redefine and free
    /// symbols, use [`Machine::linker`](crate::Machine::linker).
    ///
    /// ```
    /// # use arm64_asm::prelude::*;
    /// # use arm64_sim::Simulator;
    /// let mut sim = Simulator::new(Target::linux());
    /// let sqrt = sim.host_function(|_: &mut Simulator, x: f64| x.sqrt());
    /// sim.define("sqrt", sqrt)?;
    ///
    /// let mut asm = Assembler::new(Target::linux());
    /// let (start, sqrt) = (asm.label(), asm.symbol("sqrt"));
    /// asm.export("geometric_mean", start);
    /// asm.bind(start);
    /// asm.fmul(D0, D0, D1);
    /// asm.b(sqrt);
    /// sim.link([&asm.finish()?])?;
    ///
    /// let mean = sim.address_of("geometric_mean")?;
    /// assert_eq!(sim.call::<f64>(mean, (2.0, 8.0))?, 4.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Link`], which names the symbol, or as for [`install`](Self::install). Nothing is
    /// installed or defined then.
    pub fn link<'a>(
        &mut self,
        codes: impl IntoIterator<Item = &'a Code>,
    ) -> Result<Vec<u64>, Error> {
        let codes = Vec::from_iter(codes);
        let mut symbols = std::mem::take(&mut self.symbols);
        let addresses = symbols.link(codes, |batch| {
            Ok(self
                .load_all(batch)?
                .into_iter()
                .map(|at| (at, ()))
                .collect())
        });
        self.symbols = symbols;
        addresses
    }

    /// The address of a symbol that [`define`](Self::define) or [`link`](Self::link) has defined.
    ///
    /// # Errors
    ///
    /// [`Error::Link`] if there is none.
    pub fn address_of(&self, name: &str) -> Result<u64, Error> {
        let address = self.symbols.address_of(name);
        Ok(address.ok_or_else(|| LinkError::Undefined(name.into()))?)
    }

    fn load_all(&mut self, batch: &Batch<'_>) -> Result<Vec<u64>, Error> {
        (batch.codes().iter()).try_for_each(|code| self.cpu.options.admit(code))?;
        if let Some(sharing) = &mut self.sharing {
            let installed = process::install_all(batch)?.into_iter();
            return Ok(installed.map(|code| sharing.keep(code)).collect());
        }
        // Each piece is a region to itself, so the layout only says whether the set is too large.
        batch.layout(|_| 0)?;
        let mut addresses = Vec::new();
        if let Err(error) = self.place_each(batch, &mut addresses) {
            addresses.into_iter().try_for_each(|at| self.unmap(at))?;
            return Err(error);
        }
        Ok(addresses)
    }

    /// Adds to `addresses` each region that it makes.
    fn place_each(&mut self, batch: &Batch<'_>, addresses: &mut Vec<u64>) -> Result<(), Error> {
        for code in batch.codes() {
            addresses.push((self.cpu.memory).allocate_code(code.bytes().len(), code.alignment())?);
        }
        for (index, (code, &address)) in batch.codes().iter().zip(&*addresses).enumerate() {
            (self.cpu.memory).initialize(address, |bytes| batch.write(index, addresses, bytes))?;
            self.remember(code, address);
        }
        Ok(())
    }
}
