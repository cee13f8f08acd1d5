//! Between counts at offsets and BOLT's YAML, which numbers blocks and hashes them.

mod bat;
mod read;

use std::path::Path;

use exegete_fdata::{Kind, Profile, yaml};
use rayon::prelude::*;

pub(crate) use self::read::from_yaml;
use crate::attach::{Attached, BlockCounts, Call, FunctionCounts};
use crate::binary::FunctionId;
use crate::graph::{Graph, Role};

/// The YAML form of `profile`, which is `attached` to the binary at `binary_path`.
pub fn to_yaml(
    attached: &Attached,
    profile: &Profile,
    binary_path: &Path,
) -> Result<yaml::Profile, exegete_fdata::Error> {
    let binary = attached.binary;
    let bat = binary
        .bat
        .as_ref()
        .filter(|_| profile.header.bolted == Some(true));
    let is_translated =
        |id| bat.is_some_and(|bat| bat.fragment(binary.function(id).address).is_some());
    let plain = attached
        .functions
        .par_iter()
        .filter(|(id, _)| !is_translated(**id));
    let mut functions: Vec<_> = plain
        .map(|(&id, counts)| function(attached, id, counts, bat.is_some()))
        .collect();
    functions.extend(
        bat.map(|bat| bat::functions(attached, bat, profile))
            .unwrap_or_default(),
    );
    let header = yaml::Header {
        binary_name: binary_path.display().to_string(),
        build_id: binary.build_id(),
        kind: profile.header.kind.or(Some(Kind::Branches)),
        origins: ["exegete".to_owned()].into(),
        events: profile.header.events.clone(),
        ..yaml::Header::default()
    };
    yaml::Profile { header, functions }.normalized()
}

fn function(
    attached: &Attached,
    id: FunctionId,
    counts: &FunctionCounts,
    has_bat: bool,
) -> yaml::Function {
    let binary = attached.binary;
    let name = if has_bat {
        binary.name_with_file(id)
    } else {
        binary.name(id)
    };
    let hashes = attached.graphs.hashes(id);
    let mut blocks = Vec::new();
    if let Some(graph) = attached
        .graphs
        .get(id)
        .filter(|_| !hashes.blocks.is_empty())
    {
        let block = |(index, &hash)| yaml::Block {
            hash,
            ..block(graph, index, &counts.blocks[index])
        };
        blocks = hashes.blocks.iter().enumerate().map(block).collect();
        for call in &counts.calls {
            if let Some((block, site)) = call_site(attached, graph, call, has_bat) {
                blocks[block].calls.push(site);
            }
        }
        let is_branches = attached.kind == Some(Kind::Branches);
        blocks.retain(|block| {
            let index = block.index as usize;
            block.samples > 0
                || (is_branches && (counts.blocks[index].runs > 0 || graph.blocks[index].is_entry))
        });
        blocks
            .iter_mut()
            .filter(|_| !is_branches)
            .for_each(|block| block.successors.clear());
    }
    yaml::Function {
        name: String::from_utf8_lossy(&name).into_owned(),
        id: binary.function(id).number,
        hash: hashes.function,
        entries: counts.entries,
        external_entries: counts.external_entries,
        block_count: hashes.blocks.len() as u32,
        blocks,
    }
}

fn block(graph: &Graph, index: usize, counts: &BlockCounts) -> yaml::Block {
    let successors = graph.blocks[index].successors.iter().zip(&counts.edges);
    yaml::Block {
        index: index as u32,
        instructions: graph.blocks[index].instructions.len() as u32,
        entries: counts.entries,
        samples: counts.samples,
        successors: successors
            .map(|(&next, &counts)| yaml::Successor {
                index: next as u32,
                counts,
            })
            .collect(),
        ..yaml::Block::default()
    }
}

/// The block that `call` is in, and its entry there.
fn call_site(
    attached: &Attached,
    graph: &Graph,
    call: &Call,
    has_bat: bool,
) -> Option<(usize, yaml::Call)> {
    let (binary, block) = (attached.binary, graph.block_at(call.offset)?);
    let instruction = graph.instruction_at(call.offset)?;
    let is_direct = matches!(
        instruction.role,
        Role::Call | Role::TailCall | Role::ConditionalTailCall
    );
    let target = if is_direct && !has_bat {
        binary.locate(instruction.target)
    } else {
        call.target
    };
    let (callee, entry) = target.map_or((0, 0), |target| entry_of(attached, target));
    let mut counts = call.counts;
    if is_direct && instruction.role != Role::ConditionalTailCall {
        counts.mispredicted = 0;
    }
    Some((
        block,
        yaml::Call {
            offset: call.offset - graph.blocks[block].offsets.start,
            callee,
            entry,
            counts,
        },
    ))
}

/// The id of a function, and the number of its entry point at an offset.
fn entry_of(attached: &Attached, (id, offset): (FunctionId, u32)) -> (u32, u32) {
    let function = attached.binary.function(id);
    let entry = match attached
        .binary
        .bat
        .as_ref()
        .and_then(|bat| bat.fragment(function.address))
    {
        Some((_, input)) => input
            .entries
            .iter()
            .position(|&entry| entry == offset)
            .map(|at| at as u32 + 1),
        None => attached
            .graphs
            .get(id)
            .map(|graph| graph.entry_number(offset)),
    };
    (function.number, entry.unwrap_or(0))
}
