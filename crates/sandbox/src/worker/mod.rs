//! The worker's side: set up the process, then run batches until the parent leaves.

mod memory;
mod rounds;
mod seccomp;
mod signals;
mod x86;

use std::io::{self, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;

use borsh::BorshDeserialize;
use rustix::thread::{CpuSet, sched_setaffinity};

use self::memory::Memory;
use self::x86 as arch;
use crate::Batch;
use crate::batch::Greeting;

/// Turns this process into a worker for the [`Sandbox`](crate::Sandbox) on its standard input.
///
/// When this returns, the process can do little else than exit.
pub fn serve() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut requests = BufReader::with_capacity(1 << 16, &socket);
    let core = usize::deserialize_reader(&mut requests)?;
    let memory = prepare(core, socket.as_raw_fd());
    let greeting: Greeting = memory
        .as_ref()
        .map(|_| rounds::clock_step())
        .map_err(String::clone);
    (&socket).write_all(&borsh::to_vec(&greeting)?)?;
    let Ok(mut memory) = memory else {
        return Ok(());
    };
    while let Ok(batch) = Batch::deserialize_reader(&mut requests) {
        (&socket).write_all(&borsh::to_vec(&rounds::run(&batch, &mut memory))?)?;
    }
    Ok(())
}

fn prepare(core: usize, socket: RawFd) -> Result<Memory, String> {
    let failed = |step: &'static str| move |error: io::Error| format!("cannot {step}: {error}");
    pin(core).map_err(|error| format!("cannot run on CPU {core}: {error}"))?;
    let memory = Memory::map().map_err(failed("map its memory"))?;
    arch::prepare();
    signals::install().map_err(failed("catch signals"))?;
    seccomp::install(socket).map_err(failed("install its seccomp filter"))?;
    Ok(memory)
}

fn pin(core: usize) -> io::Result<()> {
    if core >= CpuSet::MAX_CPU {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut only = CpuSet::new();
    only.set(core);
    Ok(sched_setaffinity(None, &only)?)
}
