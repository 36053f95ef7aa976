//! The two files through which Linux's perf learns about generated code.

mod jitdump;
mod map;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicBool, Ordering};

use arm64_asm::Code;
use arm64_object::code::functions;

use crate::Error;
use crate::os::{self, Lock};
use jitdump::Jitdump;
use map::Map;

/// Spares installing the lock until a file has been started.
static IS_STARTED: AtomicBool = AtomicBool::new(false);
static FILES: Lock<(Option<Map>, Option<Jitdump>)> = Lock::new((None, None));

/// Names code that is installed from now on in `/tmp/perf-PID.map`, and gives that path.
///
/// `perf report` reads the file by itself. It has no source lines, and cannot say that an address
/// was used again for another function; a [jitdump](start_jitdump) can.
///
/// perf applies the file only to some kinds of memory, so code memory moves to System V segments,
/// at the same addresses. A second call changes nothing. The file is not removed, and is only
/// appended to, so remove one that an earlier process with the same number has left.
///
/// # Errors
///
/// [`Error::System`] if the file cannot be made or the system has no such segments. If it cannot be
/// written later, that one installation fails and the file is given up.
pub fn start_perf_map() -> Result<PathBuf, Error> {
    let (map, _) = &mut *FILES.lock();
    if map.is_none() {
        let new = Map::create().map_err(Error::system("create perf's map file in /tmp"))?;
        os::use_segments()?;
        *map = Some(new);
        IS_STARTED.store(true, Ordering::Relaxed);
    }
    Ok(Map::path())
}

/// Records code that is installed from now on in `folder/jit-PID.dump`, and gives that path.
///
/// The file has each function's name, bytes and source lines, and the time of its installation:
///
/// ```sh
/// perf record -k mono PROGRAM
/// perf inject --jit -i perf.data -o jit.data
/// perf report -i jit.data
/// ```
///
/// A second call changes nothing, and gives the first one's path. The file is not removed.
///
/// # Errors
///
/// [`Error::System`] if the file cannot be made, or mapped as executable. If it cannot be written
/// later, that one installation fails and the file is given up.
pub fn start_jitdump(folder: impl AsRef<Path>) -> Result<PathBuf, Error> {
    let folder = folder.as_ref();
    let (_, dump) = &mut *FILES.lock();
    let dump = match dump {
        Some(dump) => dump,
        None => dump.insert(Jitdump::create(folder).map_err(Error::system("create a jitdump"))?),
    };
    IS_STARTED.store(true, Ordering::Relaxed);
    Ok(dump.path())
}

pub(super) fn announce(code: &Code, address: u64) -> Result<(), Error> {
    if !IS_STARTED.load(Ordering::Relaxed) {
        return Ok(());
    }
    let symbols = functions(code, address);
    let (map, dump) = &mut *FILES.lock();
    use_or_give_up(map, |map| map.add(&symbols, address))
        .map_err(Error::system("write perf's map file"))?;
    use_or_give_up(dump, |dump| dump.add(code, &symbols, address))
        .map_err(Error::system("write the jitdump"))
}

/// After a failed write a file may end in half a record, so nothing more is added to it.
fn use_or_give_up<T>(
    file: &mut Option<T>,
    write: impl FnOnce(&mut T) -> io::Result<()>,
) -> io::Result<()> {
    (file.as_mut().map_or(Ok(()), write)).inspect_err(|_| *file = None)
}

/// A file that belongs to one process. The child of a `fork` starts its own.
struct ProcessFile {
    file: File,
    process: u32,
}

impl ProcessFile {
    fn open(path: &Path, options: &mut OpenOptions) -> io::Result<Self> {
        // The name can be foreseen and the folder may be public, so someone may have put a link, a
        // pipe or a file of their own there. The addresses of code are nobody else's business.
        let options = options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = options.mode(0o600).create(true).open(path)?;
        // SAFETY: it touches no memory.
        let (found, user) = (file.metadata()?, unsafe { libc::geteuid() });
        if !found.is_file() || found.nlink() != 1 || found.uid() != user {
            let complaint = format!("{path:?} is not a plain file of this user, with one name");
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, complaint));
        }
        let process = process::id();
        Ok(Self { file, process })
    }

    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    /// Nothing is buffered, so the file is whole however the process ends.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }
}
