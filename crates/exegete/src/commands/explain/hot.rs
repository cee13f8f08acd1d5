//! What to explain of a program: its hottest loops, and the hottest blocks outside them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use exegete_isa::Isa;
use exegete_profile::{Attached, Graph, HotBlock, HotLoop};

use super::costing::Costing;
use super::{Options, Origin, Subject, lines};
use crate::commands::profile::report::demangle;
use crate::commands::profile::samples::{Sources, percent};
use crate::failure::warn;
use crate::input;

/// A block is worth a detour if it has this share of the loop's mean weight an instruction.
const WARM: f64 = 1.0 / 3.0;
/// How BOLT's name for a function with no symbol starts.
const UNNAMED: &[u8] = b"__BOLT_FDE_FUNC";

pub fn subjects(sources: &Sources, options: &Options) -> Result<(Costing, Vec<Subject>)> {
    let file = input::bytes(&sources.binary)?;
    let binary = sources.parse(&file)?;
    let arch = binary.arch();
    let costing = Costing::new(options, Some(arch))?;
    let mut loaded = sources.load(&binary, &sources.options())?;
    let attached = loaded.attach();
    let fit = &attached.fit;
    if loaded.has_stored {
        sources.ensure_some_fit(fit)?;
    }
    if !fit.stale.is_empty() || !fit.missing.is_empty() {
        let share = 100.0 - percent(fit.fitting, fit.total());
        warn(format_args!(
            "{share:.1}% of the profile is of code that {} does not have",
            sources.binary.display()
        ));
    }

    let loops = attached.hot_loops();
    let in_loops: HashSet<u64> = loops
        .iter()
        .flat_map(|hot| &hot.blocks)
        .map(|block| block.address)
        .collect();
    let blocks = attached
        .hot_blocks()
        .into_iter()
        .filter(|block| !options.loops && !in_loops.contains(&block.address));
    let alone = |block: HotBlock| {
        (
            false,
            HotLoop {
                function: block.function,
                weight: block.weight,
                blocks: vec![block],
            },
        )
    };
    let mut pieces: Vec<(bool, HotLoop)> = loops
        .into_iter()
        .map(|hot| (true, hot))
        .chain(blocks.map(alone))
        .collect();
    pieces.sort_by_key(|(_, hot)| Reverse(hot.weight));
    pieces.truncate(options.top.get());
    ensure!(
        !pieces.is_empty(),
        "no sample is in a {} of {} that exegete can find",
        if options.loops { "loop" } else { "basic block" },
        sources.binary.display()
    );

    let total = attached
        .hot_functions()
        .iter()
        .fold(0, |sum: u64, function| sum.saturating_add(function.1));
    let subject =
        |(is_loop, hot): &(bool, HotLoop)| subject(&attached, hot, *is_loop, total, costing.isa());
    let mut subjects = pieces.iter().map(subject).collect::<Result<Vec<_>>>()?;
    lines::add(&mut subjects, &file, binary.build_id());
    Ok((costing, subjects))
}

fn subject(
    attached: &Attached,
    hot: &HotLoop,
    is_loop: bool,
    total: u64,
    isa: &Isa,
) -> Result<Subject> {
    let graph = attached
        .graph(hot.function)
        .context("a hot function has no blocks")?;
    let (binary, start) = (
        attached.binary,
        attached.binary.function(hot.function).address,
    );
    let path = usual_path(graph, &hot.blocks);
    let samples = attached
        .functions
        .get(&hot.function)
        .map_or(&[][..], |counts| &counts.samples);
    let mut at_offset: HashMap<u32, u64> = HashMap::new();
    for &(offset, count) in samples {
        let sum = at_offset.entry(offset).or_default();
        *sum = sum.saturating_add(count);
    }
    let symbol = binary.symbol_name(hot.function);
    let mut subject = Subject {
        location: format!("{:#x}", hot.blocks[0].address),
        is_loop,
        function: Some(if symbol.starts_with(UNNAMED) {
            format!("{start:#x}")
        } else {
            demangle(symbol)
        }),
        share: Some(percent(hot.weight, total)),
        ..Subject::default()
    };
    for instruction in path
        .iter()
        .flat_map(|block| graph.instructions_of(block.index))
    {
        let address = start + u64::from(instruction.offset);
        let inst = isa
            .decode(binary.bytes_at(address))
            .with_context(|| format!("cannot decode {address:#x}"))?;
        subject.code.push((address, inst));
        subject.origins.push(Origin {
            place: format!("{address:#x}"),
            share: at_offset
                .get(&instruction.offset)
                .map(|&count| percent(count, total)),
            source: None,
        });
    }
    if path.len() < hot.blocks.len() {
        let weight = path
            .iter()
            .fold(0, |sum: u64, block| sum.saturating_add(block.weight));
        subject.notes.push(format!(
            "This is the hottest path through the loop: {} of its {} blocks, with {:.0}% of its weight.",
            path.len(),
            hot.blocks.len(),
            percent(weight, hot.weight)
        ));
    }
    if !is_loop {
        subject.notes.push(
            "The block is in no innermost loop. The figures are for repeating it back to back."
                .to_owned(),
        );
    }
    Ok(subject)
}

/// The way from the first of `blocks` back to it that takes in the most weight and the least cold code.
fn usual_path(graph: &Graph, blocks: &[HotBlock]) -> Vec<HotBlock> {
    let positions: HashMap<usize, usize> = (0..)
        .zip(blocks)
        .map(|(at, block)| (block.index, at))
        .collect();
    let successors = |at: usize| {
        graph.blocks[blocks[at].index]
            .successors
            .iter()
            .filter_map(|index| positions.get(index).copied())
    };
    let length = |at: usize| graph.instructions_of(blocks[at].index).len() as f64;
    let weight: f64 = blocks.iter().map(|block| block.weight as f64).sum();
    let toll = WARM * weight / (0..blocks.len()).map(length).sum::<f64>();

    // For each block that the search has left: the gain from it to the end of the pass, and the next block.
    let mut best: Vec<Option<(f64, usize)>> = vec![None; blocks.len()];
    let mut is_seen = vec![false; blocks.len()];
    let mut stack = vec![(0, successors(0))];
    while let Some((at, rest)) = stack.last_mut() {
        let at = *at;
        is_seen[at] = true;
        if let Some(next) = rest.find(|&next| !is_seen[next]) {
            stack.push((next, successors(next)));
            continue;
        }
        let onward = successors(at)
            .filter_map(|next| Some((if next == 0 { 0.0 } else { best[next]?.0 }, next)));
        let gain = blocks[at].weight as f64 - toll * length(at);
        best[at] = onward
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(later, next)| (gain + later, next));
        stack.pop();
    }
    let path = std::iter::successors(Some(0), |&at| Some(best[at]?.1).filter(|&next| next != 0));
    path.map(|at| blocks[at]).collect()
}
