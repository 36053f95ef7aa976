//! Lets GDB debug simulated code. It needs the cargo feature `gdb`.
//!
//! ```no_run
//! # use arm64_sim::asm::prelude::*;
//! use arm64_sim::Simulator;
//! use arm64_sim::gdb::Server;
//!
//! # let mut sim = Simulator::new(Target::linux());
//! # let function = 0;
//! sim.start(function, (6_u64, 7_u64))?;
//! let server = Server::bind(1234)?;
//! eprintln!("in GDB, type: target remote {}", server.address());
//! let ending = server.serve(&mut sim)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod connection;
mod description;
mod registers;
mod running;
mod target;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use gdbstub::stub::{DisconnectReason, GdbStub};

use crate::{Event, Fault, Simulator};
use connection::Connection;
use target::Session;

/// Holds all the registers in hex, with the longest vectors.
const PACKET_BYTES: usize = 32 << 10;

/// Why the code did not come to its end under GDB.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The code faulted, and GDB passed the signal on or detached.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The connection broke, or what came through it was not GDB's protocol.
    #[error("the connection to GDB failed: {0}")]
    Connection(String),
}

/// Waits for one connection from GDB, on the loopback address.
///
/// Any user of the machine can connect, and then read and change all that the code can.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// Listens at 127.0.0.1 on `port`, or with 0 on any that is free.
    ///
    /// # Errors
    ///
    /// If the port is taken or forbidden.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let address = listener.local_addr()?;
        Ok(Self { listener, address })
    }

    /// What to give to GDB's `target remote`.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Waits for GDB, and lets it drive the call or the program that `sim` has started.
    ///
    /// It gives how that ended: [`Event::Returned`], [`Event::Exited`] or [`Event::Killed`]. If GDB
    /// detaches, the code runs on as with [`Simulator::resume`].
    ///
    /// # Errors
    ///
    /// A fault that GDB has let stand, or a broken connection.
    pub fn serve(self, sim: &mut Simulator) -> Result<Event, Error> {
        let failed = |cause: &dyn ToString| Error::Connection(cause.to_string());
        let connection = Connection::accept(self.listener).map_err(|it| failed(&it))?;
        let stub = GdbStub::builder(connection).packet_buffer_size(PACKET_BYTES);
        let stub = stub.build().map_err(|it| failed(&it))?;
        let mut session = Session::new(sim);
        let reason = stub.run_blocking::<Session>(&mut session);
        let ending = session.finish();
        Ok(match (ending, reason.map_err(|it| failed(&it))) {
            (Some(ending), _) => ending.inspect_err(|_| sim.kill())?,
            (None, Ok(DisconnectReason::Disconnect)) => sim.resume()?,
            (None, Ok(_)) => {
                sim.kill();
                Event::Killed(9)
            }
            (None, Err(error)) => return Err(error),
        })
    }
}
