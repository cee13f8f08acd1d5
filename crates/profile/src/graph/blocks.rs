//! Cuts a function's instructions into blocks, and joins them.

use smallvec::SmallVec;

use super::labels::Labels;
use super::scan::Scan;
use super::tables::{self, Table};
use super::{Block, Decoder, Graph, Instruction, Role, neighbours};
use crate::binary::FunctionId;

/// Why a block may start at an instruction.
#[derive(Clone, Copy, Default)]
struct Start {
    block: u32,
    is_label: bool,
    is_entry: bool,
    is_landing_pad: bool,
}

pub(super) fn build(
    decoder: &Decoder,
    id: FunctionId,
    scan: &Scan,
    labels: &Labels,
    tables: &[Table],
) -> Option<Graph> {
    let binary = decoder.binary;
    let function = binary.function(id);
    let instructions =
        Some(scan.instructions.unpack()).filter(|all| scan.is_whole && !all.is_empty())?;
    let ranks = scan.instructions.ranks();
    let position =
        |address: u64| ranks.position(u32::try_from(address.checked_sub(function.address)?).ok()?);
    let islands = decoder.islands(function.address..function.end());
    let mut starts = vec![Start::default(); instructions.len()];
    (starts[0].is_label, starts[0].is_entry) = (true, true);
    let mut splits_an_instruction = false;
    let mut label = |address: u64, is_entry: bool| match position(address) {
        Some(index) => {
            starts[index].is_label = true;
            starts[index].is_entry |= is_entry;
        }
        None => splits_an_instruction |= !islands.iter().any(|island| island.contains(&address)),
    };
    for instruction in &instructions {
        if instruction.role.is_direct() && function.contains(instruction.target) {
            label(instruction.target, false);
        }
    }
    labels
        .plain(function)
        .iter()
        .for_each(|&address| label(address, false));
    labels
        .entries(function)
        .iter()
        .for_each(|&address| label(address, true));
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
    let is_static_init = binary.layout.is_static() && binary.symbol_name(id) == b"_init";
    let is_known_to_bolt = function.has_sound_bounds
        && !scan.is_refused
        && !is_static_init
        && !splits_an_instruction
        && !neighbours::is_split(binary, id, &labels.split_names)
        && (!labels.has_relocations || has_plain_padding(decoder, id));
    let blocks = cut(&instructions, &mut starts, function.size);
    let mut graph = Graph {
        blocks,
        instructions,
        is_known_to_bolt,
    };
    join(&mut graph, tables, |target| {
        Some(starts[position(target)?].block as usize)
    });
    if decoder.is_x86() {
        decoder.find_x86_tail_calls(function.address, &mut graph);
    }
    Some(graph)
}

/// Notes each instruction's block in `starts`.
fn cut(instructions: &[Instruction], starts: &mut [Start], size: u32) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::with_capacity(instructions.len() / 4);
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
                successors: SmallVec::new(),
                is_entry: start.is_entry,
                is_landing_pad: start.is_landing_pad,
            });
        }
        start.block = blocks.len() as u32 - 1;
        previous = instruction.role;
    }
    blocks
}

fn join(graph: &mut Graph, tables: &[Table], block_at: impl Fn(u64) -> Option<usize>) {
    for block in 0..graph.blocks.len() {
        let mut successors = SmallVec::<[usize; 2]>::new();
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
                    successors.shrink_to_fit();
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
