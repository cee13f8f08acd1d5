//! Cuts a function's instructions into blocks, and joins them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::decode::{Scan, find};
use super::references::References;
use super::tables::{self, Table};
use super::{Block, Decoder, Graph, Instruction, Role, neighbours};
use crate::binary::{Binary, FunctionId};

/// The addresses at which blocks start for reasons that lie outside their functions' branches.
pub(super) struct Labels<'a> {
    entries: Vec<u64>,
    plain: Vec<u64>,
    has_relocations: bool,
    /// Without relocations, BOLT leaves these families alone.
    split_names: FxHashSet<&'a [u8]>,
}

fn within(sorted: &[u64], addresses: std::ops::Range<u64>) -> &[u64] {
    let position = |address| sorted.partition_point(|&other| other < address);
    &sorted[position(addresses.start)..position(addresses.end)]
}

impl<'a> Labels<'a> {
    pub fn collect(
        binary: &'a Binary<'a>,
        references: &References,
        branch_entries: &[(u64, FunctionId)],
        scans: &FxHashMap<FunctionId, Scan>,
        tables: &[Table],
    ) -> Self {
        let mut entries = references.entries.clone();
        entries.extend(branch_entries.iter().map(|entry| entry.0));
        let mut plain = references.labels.clone();
        for (&id, scan) in scans {
            let function = binary.function(id);
            let symbols = binary.symbols.within(function.address..function.end());
            let named = symbols.filter(|&symbol| !binary.symbols.text(symbol).starts_with(b".L"));
            entries.extend(named.map(|symbol| binary.symbols[symbol].address));
            entries.extend(&scan.code_addresses);
        }
        for table in tables {
            for &target in &table.targets {
                let is_end = table
                    .owners
                    .iter()
                    .any(|&(id, _)| binary.function(id).end() == target);
                match table.owners[..] {
                    _ if is_end => {}
                    [(id, _)] if binary.function(id).contains(target) => plain.push(target),
                    _ => entries.push(target),
                }
            }
        }
        entries.sort_unstable();
        plain.sort_unstable();
        let has_relocations = references.are_kept;
        let split_names = if has_relocations {
            FxHashSet::default()
        } else {
            neighbours::split_names(binary)
        };
        Self {
            entries,
            plain,
            has_relocations,
            split_names,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Start {
    is_label: bool,
    is_entry: bool,
    is_landing_pad: bool,
}

pub(super) fn build(
    decoder: &Decoder,
    id: FunctionId,
    scan: Scan,
    labels: &Labels,
    tables: &[Table],
) -> Option<Graph> {
    let binary = decoder.binary;
    let function = binary.function(id);
    if !scan.is_whole || scan.instructions.is_empty() {
        return None;
    }
    let instructions = scan.instructions;
    let position = |address: u64| {
        let offset = u32::try_from(address.checked_sub(function.address)?).ok()?;
        instructions
            .binary_search_by_key(&offset, |instruction| instruction.offset)
            .ok()
    };
    let addresses = function.address..function.end();
    let islands = decoder.islands(addresses.clone());
    let mut starts = vec![Start::default(); instructions.len()];
    let mut splits_an_instruction = false;
    let is_local = |i: &&Instruction| {
        matches!(i.role, Role::Jump | Role::ConditionalJump | Role::Call)
            && function.contains(i.target)
    };
    let targets = instructions
        .iter()
        .filter(is_local)
        .map(|instruction| &instruction.target);
    let plain = targets
        .chain(within(&labels.plain, addresses.clone()))
        .map(|&address| (address, false));
    let entries = within(&labels.entries, addresses)
        .iter()
        .chain([&function.address]);
    for (address, is_entry) in plain.chain(entries.map(|&address| (address, true))) {
        match position(address) {
            Some(index) => {
                starts[index] = Start {
                    is_label: true,
                    is_entry: is_entry || starts[index].is_entry,
                    is_landing_pad: false,
                }
            }
            None => {
                splits_an_instruction |= !islands.iter().any(|island| island.contains(&address))
            }
        }
    }
    // BOLT reads no exception table of a function whose jump tables lead into its fragments.
    let is_spread = |table: &Table| {
        table
            .targets
            .iter()
            .any(|&target| !function.contains(target) && target != function.end())
    };
    let has_spread_table = scan
        .tables
        .iter()
        .filter_map(|table| tables::containing(tables, table.0))
        .any(is_spread);
    let pads = binary
        .landing_pads(id)
        .into_iter()
        .take_while(|&pad| !has_spread_table && function.contains(pad));
    for index in pads.filter_map(position) {
        (starts[index].is_label, starts[index].is_landing_pad) = (true, true);
    }
    let is_static_init = binary.symbol_name(id) == b"_init" && binary.layout.is_static();
    let is_known_to_bolt = function.has_sound_bounds
        && !scan.is_refused
        && !is_static_init
        && !splits_an_instruction
        && !neighbours::is_split(binary, id, &labels.split_names)
        && (!labels.has_relocations || has_plain_padding(decoder, id));
    let blocks = cut(&instructions, &starts, function.size);
    let mut graph = Graph {
        blocks,
        instructions,
        is_known_to_bolt,
        table_loads: scan.table_loads,
    };
    graph.table_loads.sort_unstable();
    join(&mut graph, function.address, tables);
    if decoder.is_x86() {
        decoder.find_x86_tail_calls(function.address, &mut graph);
    }
    Some(graph)
}

fn cut(instructions: &[Instruction], starts: &[Start], size: u32) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut previous = Role::Return;
    for (index, (instruction, start)) in instructions.iter().zip(starts).enumerate() {
        // A jump stays in the block of the conditional jump before it.
        let is_second_exit = instruction.role == Role::Jump
            && matches!(
                previous,
                Role::ConditionalJump | Role::TailCall | Role::Stop
            );
        if start.is_label || (previous.ends_block() && !is_second_exit) {
            if let Some(last) = blocks.last_mut() {
                (last.offsets.end, last.instructions.end) = (instruction.offset, index);
            }
            blocks.push(Block {
                offsets: instruction.offset..size,
                instructions: index..instructions.len(),
                successors: Vec::new(),
                is_entry: start.is_entry,
                is_landing_pad: start.is_landing_pad,
            });
        }
        previous = instruction.role;
    }
    blocks
}

fn join(graph: &mut Graph, start: u64, tables: &[Table]) {
    for block in 0..graph.blocks.len() {
        let block_at = |target: u64| {
            let offset = u32::try_from(target.checked_sub(start)?).ok()?;
            find(&graph.instructions, offset).and(graph.block_at(offset))
        };
        let mut successors = Vec::new();
        for instruction in graph.instructions_of(block).iter().rev().take(2).rev() {
            match instruction.role {
                Role::Jump | Role::ConditionalJump => {
                    successors.extend(block_at(instruction.target))
                }
                Role::Switch => {
                    let table = tables::containing(tables, instruction.target);
                    successors.extend(
                        table
                            .iter()
                            .flat_map(|table| &table.targets)
                            .filter_map(|&target| block_at(target)),
                    );
                    successors.sort_unstable();
                    successors.dedup();
                }
                _ => {}
            }
        }
        let last = graph.last_of(block).role;
        let falls_through =
            !last.ends_block() || matches!(last, Role::ConditionalJump | Role::ConditionalTailCall);
        successors
            .extend(Some(block + 1).filter(|&next| falls_through && next < graph.blocks.len()));
        graph.blocks[block].successors = successors;
    }
}

/// Whether only filler lies between a function and the next symbol. Anything else may be code.
fn has_plain_padding(decoder: &Decoder, id: FunctionId) -> bool {
    let function = decoder.binary.function(id);
    let end = function.address + u64::from(function.padded_size);
    let padding = decoder.binary.bytes_at(function.end());
    let mut padding = &padding[..padding.len().min((end - function.end()) as usize)];
    let islands = decoder.islands(function.address..end);
    while let [first, rest @ ..] = padding {
        let address = end - padding.len() as u64;
        if *first == 0
            || (decoder.is_x86() && *first == 0xcc)
            || islands.iter().any(|island| island.contains(&address))
        {
            padding = rest;
            continue;
        }
        let is_filler = |role| role == Role::Nop || (role == Role::Jump && decoder.is_x86());
        match decoder
            .decode(padding)
            .filter(|(inst, _)| is_filler(decoder.role(inst)))
        {
            Some((_, size)) => padding = &padding[size.into()..],
            None => return false,
        }
    }
    true
}
