//! Basic blocks of the host's C library are measured with no annotation.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};
use exegete_isa::{Flow, Isa};
use exegete_measure::block::{Assembler, Block, Staging};
use exegete_measure::host::{self, Cores};
use exegete_measure::{Planner, Session};
use exegete_results::Status;

use crate::conformance::isa::corpus::{HOST_LIBC, text_section};
use crate::sweep::{report_share, sandbox};

const BLOCKS: usize = 1000;

pub fn run() -> Result<()> {
    let isa = Isa::x86_64();
    let text = text_section(HOST_LIBC)?;
    let mut all = basic_blocks(isa, &text);
    fastrand::Rng::with_seed(1).shuffle(&mut all);
    let host = host::describe(&Cores::allowed()?);
    let planner = Planner::named(isa, &host.features)?;
    // Each goes the way of a user's text: printed, then assembled again.
    let assembler = Assembler {
        program: Some("as".into()),
        ..Assembler::default()
    };
    let pasted = |code: &&[u8]| {
        let text = planner
            .describe(&Block::new(code), assembler.syntax)
            .asm
            .replace("; ", "\n");
        assembler
            .assemble(&text, isa)
            .with_context(|| text)
            .map(|assembled| assembled.block)
    };
    let blocks: Vec<Block> = all.iter().take(BLOCKS).map(pasted).collect::<Result<_>>()?;
    ensure!(blocks.len() == BLOCKS, "{HOST_LIBC} has too few blocks");

    let mut session = Session::new(&planner, vec![Box::new(sandbox()?)])?.on(&host);
    let mut fates: BTreeMap<&str, usize> = BTreeMap::new();
    let mut measured = 0;
    for block in session
        .measure_blocks(&blocks, Staging::default())?
        .into_iter()
        .flatten()
    {
        let fate = match &block.row.rthroughput {
            None => {
                println!("  not measured: {:.160}", block.row.note.replace('\n', ""));
                continue;
            }
            Some(_) if block.row.status == Status::Noisy => "noisy",
            Some(figure) if figure.upper_bound => "with registers reset in each pass",
            Some(_) if block.row.note.contains("pages") => "beyond the first-level cache",
            Some(_) => "as they are",
        };
        *fates.entry(fate).or_default() += 1;
        measured += 1;
    }
    let is_met = report_share(
        &format!("of {} distinct libc blocks, a sample measured", all.len()),
        measured,
        BLOCKS,
        95.0,
    );
    fates
        .iter()
        .for_each(|(fate, count)| println!("  {count} {fate}"));
    ensure!(is_met, "too few blocks of libc are measured");
    Ok(())
}

/// The distinct blocks of `text`, without the padding before them and the branch that ends them.
pub fn basic_blocks<'a>(isa: &Isa, text: &'a [u8]) -> Vec<&'a [u8]> {
    let (mut instructions, mut targets, mut offset) = (Vec::new(), BTreeSet::new(), 0);
    while offset < text.len() {
        let inst = isa.decode(&text[offset..]).ok();
        targets.extend(inst.and_then(|inst| isa.effects(&inst).target(offset as u64)));
        instructions.push((offset, inst));
        offset += inst.map_or(1, |inst| inst.size());
    }
    let (mut blocks, mut start) = (Vec::new(), None);
    for (offset, inst) in instructions {
        let inside = inst.filter(|inst| isa.effects(inst).flow() == Flow::Next);
        if inside.is_none() || targets.contains(&(offset as u64)) {
            blocks.extend(start.take().map(|start| &text[start..offset]));
        }
        if inside.is_some_and(|inst| isa.opcode(inst.opcode()).mnemonic() != "nop") {
            start.get_or_insert(offset);
        }
    }
    let mut seen = HashSet::new();
    blocks.retain(|block| seen.insert(*block));
    blocks
}
