//! The server for GDB, with a client that speaks just enough of its protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;

use arm64_sim::asm::prelude::*;
use arm64_sim::gdb::{Error, Server};
use arm64_sim::{Event, FaultKind, Protection, Simulator};

use crate::code;

struct Client(BufReader<TcpStream>);

impl Client {
    fn send(&mut self, request: &str) {
        let sum = request.bytes().fold(0, u8::wrapping_add);
        self.send_raw(&format!("${request}#{sum:02x}"));
    }

    fn send_raw(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    fn receive(&mut self) -> String {
        let (mut packet, mut text) = (Vec::new(), String::new());
        self.0.skip_until(b'$').unwrap();
        self.0.read_until(b'#', &mut packet).unwrap();
        self.0.read_exact(&mut [0; 2]).unwrap();
        let mut bytes = packet[..packet.len() - 1].iter();
        while let Some(&byte) = bytes.next() {
            match byte {
                // The last character is repeated.
                b'*' => {
                    let count = usize::from(bytes.next().unwrap() - 29);
                    text += &text[text.len() - 1..].repeat(count);
                }
                _ => text.push(byte.into()),
            }
        }
        text
    }

    fn ask(&mut self, request: &str) -> String {
        self.send(request);
        self.receive()
    }
}

/// Calls a function at 0x1000 with 5, which waits until x0 is not zero, and then loads from x0.
fn debug(script: fn(&mut Client)) -> Result<Event, Error> {
    let function = code(|asm| {
        let again = asm.label();
        asm.bind(again);
        asm.cbz(X0, again);
        asm.ldrb(W0, X0.at(0));
        asm.ret();
    });
    let mut sim = Simulator::new(Target::linux());
    (sim.install_at(&function, 0x1000, Protection::ReadExecute)).unwrap();
    sim.start(0x1000, (5_u64,)).unwrap();
    let server = Server::bind(0).unwrap();
    let address = server.address();
    assert!(address.ip().is_loopback());
    let client = thread::spawn(move || {
        script(&mut Client(BufReader::new(
            TcpStream::connect(address).unwrap(),
        )));
    });
    let ending = server.serve(&mut sim);
    client.join().unwrap();
    ending
}

#[test]
fn an_endless_loop_can_be_interrupted_and_killed() {
    let ending = debug(|gdb| {
        assert_eq!(gdb.ask("P0=0000000000000000"), "OK");
        gdb.send("c");
        gdb.send_raw("\x03");
        assert_eq!(gdb.receive(), "S02");
        gdb.send("k");
    });
    assert_eq!(ending.unwrap(), Event::Killed(9));
}

#[test]
fn a_fault_stands_if_its_signal_is_passed_on() {
    let ending = debug(|gdb| {
        assert!(gdb.ask("c").starts_with('O'));
        assert_eq!(gdb.receive(), "S0b");
        assert_eq!(gdb.ask("vCont;C0b"), "X0b");
    });
    let Err(Error::Fault(fault)) = ending else {
        panic!("{ending:?}");
    };
    assert!(matches!(
        fault.kind(),
        FaultKind::Unmapped { address: 5, .. }
    ));
}

#[test]
fn the_code_runs_on_without_the_breakpoints_of_a_debugger_that_has_left() {
    let ending = debug(|gdb| {
        assert_eq!(gdb.ask("P0=0010000000000000"), "OK");
        assert_eq!(gdb.ask("Z0,1008,4"), "OK");
        assert_eq!(gdb.ask("Z3,1000,4"), "OK");
        assert_eq!(gdb.ask("D"), "OK");
    });
    assert_eq!(ending.unwrap(), Event::Returned);
}

#[test]
fn bad_requests_are_refused() {
    let ending = debug(|gdb| {
        for request in [
            "m0,4",
            "mffffffffffffffff,8",
            "M0,1:00",
            "p999",
            "P0=00",
            "G00",
        ] {
            assert!(gdb.ask(request).starts_with('E'), "{request}");
        }
        assert_eq!(gdb.ask("m1008,4"), "c0035fd6");
    });
    assert!(matches!(ending, Err(Error::Connection(_))), "{ending:?}");
}
