//! Between counts at offsets and BOLT's YAML, which numbers blocks and hashes them.

mod bat;
mod read;

use std::io::Write;
use std::path::Path;

use exegete_fdata::{Error, Kind, yaml};
use rayon::prelude::*;

pub(crate) use self::read::from_yaml;
use crate::attach::{Attacher, BlockCounts, Call};
use crate::binary::{FunctionId, Place};
use crate::graph::{Decoded, Graph, Role};

/// Writes the profile for the binary at `binary_path`, with few functions in memory at a time.
pub(crate) fn write(
    attacher: &Attacher,
    is_stored: bool,
    binary_path: &Path,
    out: impl Write,
) -> Result<(), Error> {
    let (binary, profile) = (attacher.decoded.binary, attacher.profile);
    let mut functions = attacher.functions();
    if functions.is_empty() {
        return Err(Error::Incompatible(format!(
            "no function of the profile is in {}",
            binary_path.display()
        )));
    }
    functions.sort_by_key(|&id| binary.function(id).number);
    let bat = binary
        .bat
        .as_ref()
        .filter(|_| profile.header.bolted == Some(true));
    let translated = bat
        .map(|bat| bat::functions(attacher, bat))
        .unwrap_or_default();
    let header = yaml::Header {
        binary_name: binary_path.display().to_string(),
        build_id: binary.build_id(),
        kind: profile.header.kind.or(Some(Kind::Branches)),
        origins: ["exegete".to_owned()].into(),
        events: profile.header.events.clone(),
        ..yaml::Header::default()
    };
    let describe = |&id: &FunctionId| {
        let function = translated.get(&id).cloned();
        let mut function =
            function.unwrap_or_else(|| self::function(attacher, id, bat.is_some(), is_stored));
        function.normalize().map(|()| function)
    };
    let mut writer = yaml::Writer::new(out, &header)?;
    for stripe in binary.code_stripes(&functions, |&id| id) {
        for function in stripe.par_iter().map(describe).collect::<Vec<_>>() {
            writer.add(&function?)?;
        }
    }
    Ok(writer.finish()?)
}

fn function(attacher: &Attacher, id: FunctionId, has_bat: bool, is_stored: bool) -> yaml::Function {
    let decoded = attacher.decoded;
    let graph = decoded.graph(id);
    let (counts, _) = attacher.count(id, graph.as_ref());
    let mut function = yaml::Function {
        name: String::from_utf8_lossy(&decoded.binary.profile_name(id, has_bat)).into_owned(),
        id: decoded.binary.function(id).number,
        entries: counts.entries,
        external_entries: counts.external_entries,
        ..yaml::Function::default()
    };
    // Under the hashes of the code at hand, counts from other code would pass for its own.
    let is_of_other_code = is_stored && counts.is_stale;
    let Some(graph) = graph.filter(|graph| graph.is_known_to_bolt && !is_of_other_code) else {
        return function;
    };
    let hashes = decoded.hashes(id, &graph);
    (function.hash, function.block_count) = (hashes.function, hashes.blocks.len() as u32);
    let is_branches = attacher.profile.header.kind == Some(Kind::Branches);
    let mut calls = &counts.calls[..];
    for (index, (counts, hash)) in counts.blocks.iter().zip(hashes.blocks).enumerate() {
        let (is_entry, offsets) = (graph.blocks[index].is_entry, &graph.blocks[index].offsets);
        let own;
        (own, calls) = calls.split_at(calls.partition_point(|call| call.offset < offsets.end));
        if counts.samples > 0 || (is_branches && (counts.runs > 0 || is_entry)) {
            let site = |call| call_site(decoded, &graph, offsets.start, call, has_bat);
            function.blocks.push(yaml::Block {
                index: index as u32,
                instructions: graph.blocks[index].instructions.len() as u32,
                hash,
                entries: counts.entries,
                samples: counts.samples,
                calls: own.iter().filter_map(site).collect(),
                successors: if is_branches {
                    successors(&graph, index, counts)
                } else {
                    Vec::new()
                },
            });
        }
    }
    function.blocks.shrink_to_fit();
    function
}

fn successors(graph: &Graph, block: usize, counts: &BlockCounts) -> Vec<yaml::Successor> {
    let successor = |(&next, &counts): (&usize, _)| yaml::Successor {
        index: next as u32,
        counts,
    };
    graph.blocks[block]
        .successors
        .iter()
        .zip(&counts.edges)
        .map(successor)
        .collect()
}

/// The entry for `call`, in the block at the offset `start`.
fn call_site(
    decoded: &Decoded,
    graph: &Graph,
    start: u32,
    call: &Call,
    has_bat: bool,
) -> Option<yaml::Call> {
    let instruction = graph.instruction_at(call.offset)?;
    let is_direct = instruction.role.is_direct();
    let target = if is_direct && !has_bat {
        decoded.binary.locate(instruction.target)
    } else {
        call.target
    };
    let (callee, entry) = target.map_or((0, 0), |target| entry_of(decoded, target));
    let mut counts = call.counts;
    if is_direct && instruction.role != Role::ConditionalTailCall {
        counts.mispredicted = 0;
    }
    Some(yaml::Call {
        offset: call.offset - start,
        callee,
        entry,
        counts,
    })
}

/// The id of a function, and the number of its entry point at an offset.
fn entry_of(decoded: &Decoded, (id, offset): Place) -> (u32, u32) {
    let function = decoded.binary.function(id);
    let is_there = |entry: u32| entry == offset;
    let entry = match decoded
        .binary
        .bat
        .as_ref()
        .and_then(|bat| bat.fragment(function.address))
    {
        _ if offset == 0 => None,
        Some((_, input)) => input
            .entries
            .iter()
            .copied()
            .position(is_there)
            .map(|at| at + 1),
        None => decoded.entries(id).position(is_there),
    };
    (function.number, entry.unwrap_or(0) as u32)
}
