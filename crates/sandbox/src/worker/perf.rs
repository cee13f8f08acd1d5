//! The worker's performance counters, as perf_event_open(2) gives them.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};

use perf_event_open_sys::bindings::{self as sys, perf_event_attr, perf_event_mmap_page};
use perf_event_open_sys::{ioctls, perf_event_open};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::param::page_size;

use super::samples;
use crate::{Branches, Counters, Event, Opened, Opening};

/// The pages of samples that the kernel keeps for us: a power of two.
const RING_PAGES: usize = 16;

#[derive(Default)]
pub struct Meters {
    pub clock: Option<Counter>,
    pub events: Vec<Option<Counter>>,
    pub branches: Option<Sampler>,
}

impl Meters {
    pub fn open(wanted: &Counters) -> (Self, Opened) {
        fn status<T>(opened: &io::Result<T>) -> Opening {
            let number = |error: &io::Error| error.raw_os_error().unwrap_or(libc::ENODEV);
            opened.as_ref().map(|_| ()).map_err(number)
        }
        let clock = wanted.clock.map(Counter::clock);
        let open = |&event| Counter::open(event, |attributes| attributes.set_disabled(1));
        let events: Vec<_> = wanted.events.iter().map(open).collect();
        let branches = (wanted.branches).map(|(event, period)| Sampler::open(event, period));
        let opened = Opened {
            clock: clock.as_ref().map(status),
            events: events.iter().map(status).collect(),
            branches: branches.as_ref().map(status),
        };
        let meters = Self {
            clock: clock.and_then(Result::ok),
            events: events.into_iter().map(Result::ok).collect(),
            branches: branches.and_then(Result::ok),
        };
        (meters, opened)
    }

    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        let sampler = self.branches.iter().map(|sampler| &sampler.counter);
        let counters = self.clock.iter().chain(self.events.iter().flatten());
        counters.chain(sampler).map(|counter| counter.0.as_raw_fd())
    }
}

pub struct Counter(OwnedFd);

#[derive(Clone, Copy)]
pub struct Reading {
    count: u64,
    /// The nanoseconds for which the event was enabled and had no counter.
    waited: u64,
}

impl Reading {
    /// `None` if the event missed part of the span.
    pub fn since(self, earlier: Self) -> Option<u64> {
        (self.waited == earlier.waited).then(|| self.count.wrapping_sub(earlier.count))
    }
}

impl Counter {
    fn open(event: Event, adjust: impl FnOnce(&mut perf_event_attr)) -> io::Result<Self> {
        let times = sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING;
        let mut attributes = perf_event_attr {
            type_: event.kind,
            size: size_of::<perf_event_attr>() as u32,
            config: event.config,
            read_format: times.into(),
            ..perf_event_attr::default()
        };
        attributes.__bindgen_anon_3.config1 = event.config1;
        // Without this, a perf_event_paranoid of 2, the kernel's default, refuses the event.
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        adjust(&mut attributes);
        // SAFETY: the attributes are valid, and a descriptor that comes back is new and ours.
        unsafe {
            match perf_event_open(&mut attributes, 0, -1, -1, sys::PERF_FLAG_FD_CLOEXEC.into()) {
                ..0 => Err(io::Error::last_os_error()),
                descriptor => Ok(Self(OwnedFd::from_raw_fd(descriptor))),
            }
        }
    }

    /// A pinned event never shares its counter. Some hypervisors accept one and leave it at zero.
    fn clock(event: Event) -> io::Result<Self> {
        let counter = Self::open(event, |attributes| attributes.set_pinned(1))?;
        let start = counter.read();
        (0..10_000).for_each(|count| _ = std::hint::black_box(count));
        match counter
            .read()
            .zip(start)
            .and_then(|(end, start)| end.since(start))
        {
            Some(1..) => Ok(counter),
            _ => Err(io::Error::from_raw_os_error(libc::EBUSY)),
        }
    }

    /// `None` once a pinned event has lost its counter.
    pub fn read(&self) -> Option<Reading> {
        let mut words = [[0; 8]; 3];
        let length = rustix::io::read(&self.0, words.as_flattened_mut()).ok()?;
        let [count, enabled, running] = words.map(u64::from_ne_bytes);
        (length == size_of_val(&words)).then_some(Reading {
            count,
            waited: enabled.wrapping_sub(running),
        })
    }

    pub fn set_enabled(&self, is_enabled: bool) {
        let request = if is_enabled {
            ioctls::ENABLE
        } else {
            ioctls::DISABLE
        };
        // SAFETY: the descriptor is an event's, and neither request takes a pointer.
        unsafe { request(self.0.as_raw_fd(), 0) };
    }
}

/// An event that samples the record of the last branches.
pub struct Sampler {
    pub counter: Counter,
    pub period: u64,
    /// The control page, which the ring follows. Both stay mapped.
    page: *mut perf_event_mmap_page,
}

impl Sampler {
    fn open(event: Event, period: u64) -> io::Result<Self> {
        let counter = Counter::open(event, |attributes| {
            attributes.set_disabled(1);
            attributes.__bindgen_anon_1.sample_period = period;
            attributes.sample_type = sys::PERF_SAMPLE_BRANCH_STACK.into();
            attributes.branch_sample_type =
                (sys::PERF_SAMPLE_BRANCH_ANY | sys::PERF_SAMPLE_BRANCH_USER).into();
        })?;
        let (length, access) = (
            (1 + RING_PAGES) * page_size(),
            ProtFlags::READ | ProtFlags::WRITE,
        );
        // SAFETY: the kernel chooses a free address.
        let page = unsafe { mmap(null_mut(), length, access, MapFlags::SHARED, &counter.0, 0) }?;
        Ok(Self {
            counter,
            period,
            page: page.cast(),
        })
    }

    /// The samples since the last call, as far as they lie in `code`. The event must be disabled.
    pub fn drain(&self, code: &Range<u64>) -> Vec<Branches> {
        // SAFETY: `open` mapped the page and the ring, and a disabled event writes to neither.
        let (head, tail, ring) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*self.page).data_head),
                AtomicU64::from_ptr(&raw mut (*self.page).data_tail),
                std::slice::from_raw_parts(
                    self.page
                        .cast::<u8>()
                        .add((*self.page).data_offset as usize),
                    (*self.page).data_size as usize,
                ),
            )
        };
        let unread = tail.load(Ordering::Relaxed)..head.load(Ordering::Acquire);
        let found = samples::branches(ring, unread.clone(), code);
        tail.store(unread.end, Ordering::Release);
        found
    }
}
