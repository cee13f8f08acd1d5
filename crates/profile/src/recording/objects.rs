//! The files that a recording maps, and where the binary's code would lie in each mapping.

use rustc_hash::FxHashMap;

use crate::binary::{Binary, Segment};
use crate::perf::{KERNEL, Mapping, Metadata};

const PAGE_SIZES: [u64; 3] = [1 << 12, 1 << 14, 1 << 16];

pub(super) type ObjectId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub path: Vec<u8>,
    pub inode: u64,
    /// Only with `perf record --buildid-mmap`. Others are in [`Metadata::build_ids`].
    pub build_id: Option<Vec<u8>>,
}

#[derive(Debug)]
pub(super) struct Object {
    pub identity: Identity,
    /// Whether a mapping of it ends where the binary's code does.
    pub has_same_size: bool,
    /// The length of its longest mapping.
    pub mapped_size: u64,
}

/// Addresses at which an object has what would be the binary's code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub start: u64,
    pub end: u64,
    /// An address at run time, less that in the file.
    pub bias: u64,
    pub object: ObjectId,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Placed {
    pub pid: u32,
    pub start: u64,
    pub end: u64,
    pub object: ObjectId,
    /// Present if the object may be the binary.
    pub window: Option<Window>,
    pub is_kernel: bool,
    pub is_anonymous: bool,
}

pub(super) struct Objects<'a> {
    binary: &'a Binary<'a>,
    /// The file name, or whole path, under which the binary may have been recorded.
    names: Vec<Vec<u8>>,
    pub all: Vec<Object>,
    index: FxHashMap<Identity, ObjectId>,
}

impl<'a> Objects<'a> {
    pub fn new(binary: &'a Binary<'a>, names: Vec<Vec<u8>>) -> Self {
        Self {
            binary,
            names,
            all: Vec::new(),
            index: FxHashMap::default(),
        }
    }

    pub fn has_name(&self, object: ObjectId) -> bool {
        let path = &self.all[object].identity.path;
        if self.binary.layout.is_kernel() {
            return path == KERNEL;
        }
        let ends_with = |name: &Vec<u8>| {
            path.strip_suffix(&name[..])
                .is_some_and(|rest| matches!(rest, [] | [.., b'/']))
        };
        self.names.iter().any(ends_with)
    }

    pub fn build_ids<'m>(&'m self, object: ObjectId, metadata: &'m Metadata) -> &'m [Vec<u8>] {
        let identity = &self.all[object].identity;
        let listed = || {
            metadata
                .build_ids
                .get(&identity.path)
                .map_or(&[][..], Vec::as_slice)
        };
        identity
            .build_id
            .as_ref()
            .map_or_else(listed, std::slice::from_ref)
    }

    /// Whether the object has the binary's build id, if both have one.
    pub fn has_build_id(&self, object: ObjectId, metadata: &Metadata) -> Option<bool> {
        let ours = self.binary.layout.build_id?;
        // perf cuts ids to 20 bytes, and used to pad shorter ones.
        let padded =
            |id: &[u8]| -> [u8; 20] { std::array::from_fn(|at| id.get(at).copied().unwrap_or(0)) };
        let recorded = self.build_ids(object, metadata);
        (!recorded.is_empty()).then(|| recorded.iter().any(|id| padded(id) == padded(ours)))
    }

    pub fn place(&mut self, mapping: Mapping, metadata: &Metadata) -> Placed {
        let anchor = mapping.path.strip_prefix(KERNEL);
        let identity = Identity {
            path: if anchor.is_some() {
                KERNEL
            } else {
                mapping.path
            }
            .to_vec(),
            inode: mapping.inode,
            build_id: mapping.build_id.map(<[u8]>::to_vec),
        };
        let object = *self.index.entry(identity).or_insert_with_key(|identity| {
            self.all.push(Object {
                identity: identity.clone(),
                has_same_size: false,
                mapped_size: 0,
            });
            self.all.len() - 1
        });
        let (start, end) = (mapping.start, mapping.start.saturating_add(mapping.length));
        let fit = match anchor {
            _ if anchor.is_some() != self.binary.layout.is_kernel() => None,
            Some(symbol) => Some((self.kernel_bias(symbol, mapping.offset), true)),
            None => self.fit(&mapping),
        };
        let has_same_size = fit.is_some_and(|(_, has_same_size)| has_same_size);
        let entry = &mut self.all[object];
        entry.has_same_size |= has_same_size;
        entry.mapped_size = entry.mapped_size.max(mapping.length);
        // A stream gives its build ids last, so anything of the right size may yet be the binary.
        let may_be_binary =
            self.has_name(object) || self.has_build_id(object, metadata).unwrap_or(has_same_size);
        let window = fit.filter(|_| may_be_binary).map(|(bias, _)| {
            let code = &self.binary.layout.code;
            let (first, last) = (code.start.wrapping_add(bias), code.end.wrapping_add(bias));
            let (start, end) = if anchor.is_some() {
                (first, last)
            } else {
                (start.max(first), end.min(last))
            };
            Window {
                start,
                end,
                bias,
                object,
            }
        });
        let is_anonymous = [&b"//anon"[..], b"/anon_hugepage", b"[anon"]
            .iter()
            .any(|name| mapping.path.starts_with(name));
        Placed {
            pid: mapping.pid,
            start,
            end,
            object,
            window,
            is_kernel: anchor.is_some(),
            is_anonymous,
        }
    }

    /// How far the kernel was moved, given where `symbol` was. perf writes 0 if it may not know.
    fn kernel_bias(&self, symbol: &[u8], address: u64) -> u64 {
        let linked = self
            .binary
            .symbols
            .address_of(symbol)
            .filter(|_| address != 0);
        linked.map_or(0, |linked| address.wrapping_sub(linked))
    }

    /// The bias if `mapping` is of the binary, and whether it ends where the binary's code does.
    fn fit(&self, mapping: &Mapping) -> Option<(u64, bool)> {
        let layout = &self.binary.layout;
        let fit = |segment: &Segment, page: u64| {
            let pages = segment.offset & !(page - 1)..segment.offset + segment.file_size;
            let address = segment
                .address
                .wrapping_sub(segment.offset)
                .wrapping_add(mapping.offset);
            let bias = mapping.start.wrapping_sub(address);
            let end = address.wrapping_add(mapping.length);
            // A loader first maps the whole image with the protection of its first segment.
            let ends = [
                segment.address + segment.file_size,
                segment.address + segment.size,
                layout.image().end,
            ];
            let ends_here = |page: u64| {
                ends.iter()
                    .any(|&last| last == end || last.next_multiple_of(page) == end)
            };
            let is_possible = pages.contains(&mapping.offset) && (bias == 0 || !layout.is_fixed);
            is_possible.then(|| (bias, PAGE_SIZES.into_iter().any(ends_here)))
        };
        let code = layout.segments.iter().filter(|segment| segment.is_code);
        PAGE_SIZES
            .into_iter()
            .find_map(|page| code.clone().rev().find_map(|segment| fit(segment, page)))
    }
}
