//! The worker's side: set up the process, then run batches until the parent leaves.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
mod arch;
mod census;
mod memory;
mod perf;
mod rounds;
mod samples;
mod seccomp;
mod signals;
mod space;
mod warming;

use std::io::{self, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;

use borsh::BorshDeserialize;
use rustix::process::{Resource, Rlimit, setrlimit};
use rustix::thread::{CpuSet, sched_setaffinity};

pub use self::arch::CLOCK;
use self::memory::Memory;
use self::perf::Meters;
pub use self::seccomp::is_emulated;
use self::warming::Warming;
use crate::batch::{Greeting, Request};
use crate::{Counters, Opened};

/// Turns this process into a worker for the [`Sandbox`](crate::Sandbox) on its standard input.
///
/// When this returns, the process can do little else than exit.
pub fn serve() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut requests = BufReader::with_capacity(1 << 16, &socket);
    let (core, counters) = <(usize, Counters)>::deserialize_reader(&mut requests)?;
    let prepared = prepare(core, &counters, socket.as_raw_fd());
    let greeting: Greeting = match &prepared {
        Ok((_, meters, opened)) if meters.clock.is_some() => Ok((1, opened.clone())),
        Ok((.., opened)) => Ok((rounds::clock_step(), opened.clone())),
        Err(cause) => Err(cause.clone()),
    };
    (&socket).write_all(&borsh::to_vec(&greeting)?)?;
    let Ok((mut memory, meters, _)) = prepared else {
        return Ok(());
    };
    let mut warming = Warming::default();
    while let Ok(request) = <Request>::deserialize_reader(&mut requests) {
        let memory = &mut memory;
        let reply = match request {
            Request::Time(batch, heater) => {
                let heater = heater.as_ref().map(|heater| (heater, &mut warming));
                borsh::to_vec(&rounds::run(&batch, heater, memory, &meters))
            }
            Request::Count(jobs) => borsh::to_vec(&census::count(&jobs, memory, &meters)),
            Request::Sample(program, runs) => {
                borsh::to_vec(&census::sample(&program, runs, memory, &meters))
            }
        };
        (&socket).write_all(&reply?)?;
    }
    Ok(())
}

fn prepare(
    core: usize,
    counters: &Counters,
    socket: RawFd,
) -> Result<(Memory, Meters, Opened), String> {
    let failed = |step: &'static str| move |error: io::Error| format!("cannot {step}: {error}");
    pin(core).map_err(|error| format!("cannot run on CPU {core}: {error}"))?;
    // A program can make the kernel kill the worker, which must leave no core file behind.
    let nothing = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    setrlimit(Resource::Core, nothing)
        .map_err(|error| failed("turn off core files")(error.into()))?;
    let memory = Memory::map().map_err(failed("map its memory"))?;
    arch::prepare();
    signals::install().map_err(failed("catch signals"))?;
    let (meters, opened) = Meters::open(counters);
    if !is_emulated() {
        seccomp::install(socket, meters.descriptors())
            .map_err(failed("install its seccomp filter"))?;
    }
    Ok((memory, meters, opened))
}

fn pin(core: usize) -> io::Result<()> {
    if core >= CpuSet::MAX_CPU {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut only = CpuSet::new();
    only.set(core);
    Ok(sched_setaffinity(None, &only)?)
}
