//! The socket. gdbstub reads and writes single bytes, so both ways are buffered.

use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};

pub(super) struct Connection {
    reader: BufReader<TcpStream>,
    writer: BufWriter<TcpStream>,
}

impl Connection {
    /// Takes the first that comes, and refuses any later one.
    pub fn accept(listener: TcpListener) -> io::Result<Self> {
        let (stream, _) = listener.accept()?;
        stream.set_nodelay(true)?;
        Ok(Self {
            reader: BufReader::new(stream.try_clone()?),
            writer: BufWriter::new(stream),
        })
    }

    /// Shows a line to GDB's user, while the code runs. gdbstub does so only for `monitor`.
    pub fn print(&mut self, line: &str) -> io::Result<()> {
        let mut packet = b"O".to_vec();
        (line.bytes().chain([b'\n'])).try_for_each(|byte| write!(packet, "{byte:02x}"))?;
        let sum = packet.iter().fold(0_u8, |sum, &it| sum.wrapping_add(it));
        write!(self.writer, "${}#{sum:02x}", packet.escape_ascii())
    }

    fn next(&mut self) -> io::Result<u8> {
        let closed = || io::Error::new(ErrorKind::UnexpectedEof, "it was closed");
        self.reader.fill_buf()?.first().copied().ok_or_else(closed)
    }
}

impl gdbstub::conn::Connection for Connection {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.writer.write_all(&[byte])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl gdbstub::conn::ConnectionExt for Connection {
    fn read(&mut self) -> io::Result<u8> {
        // An acknowledgement may be waiting.
        self.writer.flush()?;
        self.next().inspect(|_| self.reader.consume(1))
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        self.writer.flush()?;
        self.reader.get_ref().set_nonblocking(true)?;
        let next = self.next();
        self.reader.get_ref().set_nonblocking(false)?;
        match next {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            _ => next.map(Some),
        }
    }
}
