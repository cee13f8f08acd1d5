//! Turns an event's name into its numbers, through libpfm4 if that is installed.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use exegete_sandbox::Event;
use libloading::Library;

/// `PFM_PLM3`.
const USER_LEVEL: c_int = 8;
/// `PFM_OS_PERF_EVENT`.
const FOR_PERF: c_int = 1;

/// `pfm_perf_encode_arg_t`.
#[repr(C)]
struct Argument {
    attributes: *mut [u64; 32],
    full_name: *mut *mut c_char,
    size: usize,
    index_cpu_flags_padding: [c_int; 4],
}

type Encode = unsafe extern "C" fn(*const c_char, c_int, c_int, *mut Argument) -> c_int;

pub fn encode(name: &str) -> Option<Event> {
    static LIBRARY: OnceLock<Option<Mutex<Library>>> = OnceLock::new();
    let library = LIBRARY.get_or_init(load).as_ref()?.lock().ok()?;
    let name = CString::new(name).ok()?;
    // Larger than any `perf_event_attr`, whose type, config and config1 are words 0, 1 and 7.
    let mut attributes = [0; 32];
    let mut argument = Argument {
        attributes: &raw mut attributes,
        full_name: null_mut(),
        size: size_of::<Argument>(),
        index_cpu_flags_padding: [0; 4],
    };
    // SAFETY: the signature is that of <perfmon/pfmlib.h>, and the pointers outlive the call.
    let status = unsafe {
        let encode = library.get::<Encode>(b"pfm_get_os_event_encoding\0").ok()?;
        encode(name.as_ptr(), USER_LEVEL, FOR_PERF, &raw mut argument)
    };
    (status == 0).then_some(Event {
        kind: attributes[0] as u32,
        config: attributes[1],
        config1: attributes[7],
    })
}

fn load() -> Option<Mutex<Library>> {
    // SAFETY: libpfm runs nothing when it is loaded, and `pfm_initialize` takes no argument.
    unsafe {
        let library = Library::new("libpfm.so.4").ok()?;
        let status = library
            .get::<unsafe extern "C" fn() -> c_int>(b"pfm_initialize\0")
            .ok()?();
        (status == 0).then(|| Mutex::new(library))
    }
}
