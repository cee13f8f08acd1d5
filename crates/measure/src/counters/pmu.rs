//! The kernel's unit of counters for the measured cores, and the events that need no name.

use std::fs;
use std::io::Error;

use exegete_sandbox::Event;
use rustix::io::Errno;

const HARDWARE: u32 = 0;
const CACHE: u32 = 3;
const RAW: u32 = 4;

/// llvm-exegesis's names, with the kernel's type and config. A cache event is the cache, the
/// operation in the second byte, and 1 for a miss in the third.
pub const VALIDATION_EVENTS: [(&str, u32, u64); 8] = [
    ("instructions-retired", HARDWARE, 1),
    ("l1d-cache-load-misses", CACHE, 0x1_00_00),
    ("l1d-cache-store-misses", CACHE, 0x1_01_00),
    ("l1i-cache-load-misses", CACHE, 0x1_00_01),
    ("data-tlb-load-misses", CACHE, 0x1_00_03),
    ("data-tlb-store-misses", CACHE, 0x1_01_03),
    ("instruction-tlb-load-misses", CACHE, 0x1_00_04),
    ("branch-prediction-misses", HARDWARE, 5),
];

#[derive(Clone, Copy, Debug, Default)]
pub struct Pmu {
    /// A hybrid CPU has a unit for each kind of core, and every event must name one by its type.
    pub hybrid_type: Option<u32>,
}

impl Pmu {
    pub(super) fn find(core_kind: Option<&str>) -> Option<Self> {
        let type_of = |name| {
            let text = fs::read_to_string(format!("/sys/bus/event_source/devices/{name}/type"));
            text.ok()?.trim().parse().ok()
        };
        let hybrid_type = type_of(if core_kind == Some("efficiency") {
            "cpu_atom"
        } else {
            "cpu_core"
        });
        hybrid_type
            .or_else(|| type_of("cpu"))
            .map(|_| Self { hybrid_type })
    }

    /// `event`, for this unit.
    pub(super) fn own(self, event: Event) -> Event {
        match (self.hybrid_type, event.kind) {
            (Some(unit), HARDWARE | CACHE) => Event {
                config: event.config | u64::from(unit) << 32,
                ..event
            },
            (Some(unit), RAW) => Event {
                kind: unit,
                ..event
            },
            _ => event,
        }
    }

    pub(super) fn cycles(self) -> Event {
        self.own(Event::default())
    }

    pub(super) fn generic(self, name: &str) -> Option<Event> {
        let &(_, kind, config) = VALIDATION_EVENTS
            .iter()
            .find(|(known, ..)| *known == name)?;
        Some(Event {
            kind,
            config,
            config1: 0,
        })
    }

    /// Intel's `BR_INST_RETIRED.NEAR_TAKEN`. Only its cores record cycles with each branch.
    pub(super) fn taken_branches(self) -> Event {
        self.own(Event {
            kind: RAW,
            config: 0x20c4,
            config1: 0,
        })
    }
}

/// Why a counter did not open, from the system's error number; 0 if it was not tried.
pub fn explain(number: i32) -> String {
    let is = |error: Errno| error.raw_os_error() == number;
    if is(Errno::ACCESS) || is(Errno::PERM) {
        let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
        match level.trim().parse() {
            Ok(level @ 3..) => {
                format!("kernel.perf_event_paranoid is {level}, and must be 2 or less")
            }
            Ok(..=2i32) | Err(_) => "a security policy forbids perf_event_open".to_owned(),
        }
    } else if is(Errno::BUSY) {
        "the counter is taken, or does not advance".to_owned()
    } else if number == 0 {
        "this machine has no hardware counters".to_owned()
    } else {
        format!(
            "this CPU or kernel lacks the event: {}",
            Error::from_raw_os_error(number)
        )
    }
}
