//! True branch stacks with no hardware for them, from qemu's log of the blocks that it runs.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use exegete_profile::perf;
use object::{Object, ObjectSegment, SegmentFlags};
use rustc_hash::FxHashMap;

use super::recording::{BRANCHES, Branch, CYCLES, Event, Recording, record as raw_record};
use super::workloads::Program;

const DEPTH: usize = 32;
/// One stack in this many is kept.
const STRIDE: usize = 4;
/// The run is stopped here, as logging is slow.
const MOST_BLOCKS: usize = 8_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trace {
    Stacks,
    Addresses,
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

/// Follows the log.
#[derive(Default)]
struct Follower {
    /// For each block's address: that of its last instruction, and its end.
    blocks: FxHashMap<u64, (u64, u64)>,
    listed: Option<u64>,
    previous: Option<(u64, u64)>,
    start_of_code: Option<u64>,
    count: usize,
}

impl Follower {
    /// The taken branch that `line` shows, if any.
    fn follow(&mut self, line: &str) -> Option<(u64, u64)> {
        if line.starts_with("Trace ") {
            // Trace 0: HOST [FLAGS/ADDRESS/…
            let address = hex(line.split('/').nth(1)?)?;
            (self.listed, self.count) = (None, self.count + 1);
            let (last, end) =
                std::mem::replace(&mut self.previous, self.blocks.get(&address).copied())?;
            // A `rep` instruction runs again as a block of its own.
            return (address != end && address != last).then_some((last, address));
        }
        if let Some(address) = line.strip_prefix("start_code") {
            self.start_of_code = hex(address);
        }
        // 0xADDRESS:  BYTES  TEXT, or only more bytes of a long instruction.
        let (address, rest) = line.strip_prefix("0x")?.split_once(":  ")?;
        let (address, (bytes, text)) = (hex(address)?, rest.split_once("  ").unwrap_or((rest, "")));
        let block = self
            .blocks
            .entry(*self.listed.get_or_insert(address))
            .or_default();
        let size = bytes.bytes().filter(u8::is_ascii_hexdigit).count() as u64 / 2;
        *block = (
            if text.trim().is_empty() {
                block.0
            } else {
                address
            },
            address + size,
        );
        None
    }
}

fn branches(program: &Program) -> Result<(Vec<Branch>, u64)> {
    let mut qemu = Command::new(program.emulator);
    if program.emulator == "qemu-aarch64" {
        qemu.args(["-L", "/usr/aarch64-linux-gnu"]);
    }
    qemu.args(["-d", "in_asm,exec,nochain,page"])
        .arg(&program.path)
        .args(&program.arguments);
    qemu.env("PYTHONHASHSEED", "0")
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut child = qemu
        .spawn()
        .with_context(|| format!("cannot run {qemu:?}"))?;
    let mut log = BufReader::with_capacity(1 << 20, child.stderr.take().context("no log")?);
    let (mut follower, mut branches, mut seen) = (Follower::default(), Vec::new(), 0);
    let (mut line, mut random) = (String::new(), fastrand::Rng::with_seed(7));
    while follower.count < MOST_BLOCKS && log.read_line(&mut line)? > 0 {
        if let Some((from, to)) = follower.follow(&line) {
            branches.extend(
                (seen / DEPTH)
                    .is_multiple_of(STRIDE)
                    .then(|| (from, to, random.u8(..) < 16)),
            );
            seen += 1;
        }
        line.clear();
    }
    child.kill()?;
    child.wait()?;
    ensure!(
        branches.len() > 1000,
        "{qemu:?} logged only {seen} branches"
    );
    Ok((
        branches,
        follower
            .start_of_code
            .context("qemu did not say where the code is")?,
    ))
}

pub fn record(program: &Program, trace: Trace) -> Result<Recording> {
    let (branches, start_of_code) = branches(program)?;
    let mut recording = Recording::new(&[if trace == Trace::Stacks {
        BRANCHES
    } else {
        CYCLES
    }]);
    let (bytes, path) = (
        std::fs::read(&program.path)?,
        program.path.to_string_lossy(),
    );
    let file = object::File::parse(&*bytes)?;
    let code = file.segments().filter(
        |segment| matches!(segment.flags(), SegmentFlags::Elf { p_flags } if p_flags & 1 != 0),
    );
    let mut bias = None;
    for segment in code {
        let start = segment.address() + *bias.get_or_insert(start_of_code - segment.address());
        let end = (start + segment.size()).next_multiple_of(4096);
        recording.map(
            &path,
            start & !4095,
            end - (start & !4095),
            segment.file_range().0 & !4095,
        );
    }
    add_build_id(&mut recording, program)?;
    for stack in branches.chunks_exact(DEPTH) {
        match trace {
            Trace::Stacks => recording.stack(stack),
            Trace::Addresses => recording.sample(stack[0].0).sample(stack[DEPTH / 2].1),
        };
    }
    Ok(recording)
}

fn add_build_id(recording: &mut Recording, program: &Program) -> Result<()> {
    let bytes = std::fs::read(&program.path)?;
    let id = object::File::parse(&*bytes)?
        .build_id()?
        .context("no build id")?;
    recording.build_id(&program.path.to_string_lossy(), id.try_into()?);
    Ok(())
}

/// The emulated run of `program`, taken apart: a recording of `event` with only its mappings, and its stacks.
pub fn read_back(program: &Program, event: Event) -> Result<(Recording, Vec<Vec<Branch>>)> {
    let (file, metadata) = perf::Recording::open(&program.emulated(Trace::Stacks)?)?;
    let (mut records, mut chunk) = (file.records()?, perf::Chunk::default());
    let (mut mappings, mut stacks) = (Recording::new(&[event]), Vec::new());
    while records.next(&mut chunk)? {
        for record in chunk.records() {
            let Some(sample) = metadata.sample(record)? else {
                mappings
                    .records
                    .extend(raw_record(record.kind, record.misc, record.body));
                continue;
            };
            let mut stack =
                Vec::from_iter(sample.branches().map(|b| (b.from, b.to, b.is_mispredicted)));
            stack.reverse();
            stacks.push(stack);
        }
    }
    mappings.time *= 2;
    add_build_id(&mut mappings, program)?;
    Ok((mappings, stacks))
}
