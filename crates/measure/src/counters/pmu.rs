//! The kernel's unit of counters for the measured cores, and the events that need no name.

use std::fs;
use std::io::Error;
use std::path::Path;

use exegete_sandbox::Event;
use rustix::io::Errno;

use crate::host::EFFICIENCY;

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
        Self::among(Path::new("/sys/bus/event_source/devices"), core_kind)
    }

    /// The unit of a core is named `cpu`, or else lists its cores in `cpus`, as those of Arm do.
    fn among(devices: &Path, core_kind: Option<&str>) -> Option<Self> {
        let unit = if core_kind == Some(EFFICIENCY) {
            "cpu_atom/type"
        } else {
            "cpu_core/type"
        };
        let text = fs::read_to_string(devices.join(unit)).unwrap_or_default();
        let mut all = fs::read_dir(devices).ok()?.flatten();
        all.any(|unit| unit.file_name() == "cpu" || unit.path().join("cpus").exists())
            .then(|| Self {
                hybrid_type: text.trim().parse().ok(),
            })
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

    /// `BR_INST_RETIRED.NEAR_TAKEN` of Intel's performance cores.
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
    let error = Error::from_raw_os_error(number);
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
    } else if [Errno::NOENT, Errno::NODEV, Errno::OPNOTSUPP, Errno::INVAL]
        .into_iter()
        .any(is)
    {
        format!("this CPU or kernel lacks the event: {error}")
    } else if is(Errno::NOSYS) {
        "this kernel has no perf_event_open".to_owned()
    } else {
        format!("perf_event_open failed: {error}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(files: &[&str], core_kind: Option<&str>) -> Option<Option<u32>> {
        let devices = tempfile::tempdir().unwrap();
        for (number, file) in files.iter().enumerate() {
            let path = devices.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{number}\n")).unwrap();
        }
        Pmu::among(devices.path(), core_kind).map(|pmu| pmu.hybrid_type)
    }

    #[test]
    fn the_unit_of_the_cores_is_found_under_each_name_that_linux_gives_it() {
        assert_eq!(found(&["software/type", "uncore_imc/cpumask"], None), None);
        assert_eq!(found(&["cpu/type"], None), Some(None));
        assert_eq!(found(&["armv8_pmuv3_0/cpus"], None), Some(None));
        let hybrid = ["cpu_core/type", "cpu_atom/type", "cpu_atom/cpus"];
        assert_eq!(found(&hybrid, Some(EFFICIENCY)), Some(Some(1)));
    }

    #[test]
    fn a_lack_of_descriptors_is_not_blamed_on_the_cpu() {
        assert!(explain(Errno::MFILE.raw_os_error()).contains("failed: Too many open files"));
        assert!(explain(Errno::NOENT.raw_os_error()).contains("lacks the event"));
    }
}
