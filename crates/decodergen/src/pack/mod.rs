//! Writes the table that `exegete_model::decode_table` reads.

mod forms;
mod formula;
mod shortcuts;

use exegete_model::Head;
use exegete_model::bitfield::Sections;
use exegete_model::container::{ContainerWriter, Pool};
use exegete_model::decode_table::Key;
use exegete_model::decode_table::layout::{self, Candidate, Entry, Leaf, NONE, code};
use exegete_model::reach::ReachPool;
use zerocopy::little_endian::U16;

use crate::tree::{Node, Tree};
use crate::{Decoder, Encoding, EncodingId, Hook, InstructionSet, Predicate};
use forms::Forms;
pub use formula::{Formula, QuickOperands, subsets};
use shortcuts::{Ranked, Shortcuts};

/// What a pack's table needs to know of the code that will read it.
pub trait PackTarget {
    /// The number by which the table names a hook, or `None` if there is no codec for it.
    fn hook(&mut self, name: &str) -> Option<u16>;

    /// The number of the `SubtargetFeature` with this record name.
    fn feature(&mut self, name: &str) -> Option<u16>;

    /// The finished operands of an encoding, for `DecodeTable::quick`. `None` leaves it to its hooks.
    fn quick_operands(
        &mut self,
        set: &InstructionSet,
        encoding: &Encoding,
    ) -> Option<QuickOperands>;
}

/// Why a pack's table cannot be written.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PackError {
    /// The target lacks a table that was named.
    #[error("the target has no decoder table `{0}`")]
    UnknownTable(String),
    /// [`PackTarget::hook`] does not know these.
    #[error("these decoder hooks have no codec: {}", .0.join(", "))]
    UnknownHooks(Vec<String>),
    /// [`PackTarget::feature`] does not know this.
    #[error("the pack has no feature `{0}`")]
    UnknownFeature(String),
    /// The instruction set exceeds the format.
    #[error("a pack's decode table cannot hold so many {0}")]
    TooMany(&'static str),
}

type Result<T> = std::result::Result<T, PackError>;

fn index(value: usize, what: &'static str) -> Result<U16> {
    let fitting = u16::try_from(value).ok().filter(|&value| value != NONE);
    fitting.map(U16::new).ok_or(PackError::TooMany(what))
}

/// Adds the sections of a `DecodeTable`, with shortcuts for each of `keys`.
///
/// `tables` are C++ names, in the order in which the target tries them. Their widths may differ, so
/// that one tree finds both the length and the opcode.
pub fn pack_table(
    decoder: &Decoder,
    tables: &[&str],
    keys: &[Key],
    target: &mut impl PackTarget,
    sections: &mut Sections<&mut ContainerWriter>,
) -> Result<()> {
    let set = decoder.set;
    let (tree, namespaces) = merge(decoder, tables)?;
    let mut ids = tree.ranked.clone();
    ids.sort_unstable_by_key(|&id| (set.encoding(id).opcode, id));
    ids.dedup();

    let mut writer = Writer::default();
    let mut entry_of = vec![U16::new(NONE); set.encodings.len()];
    for id in ids {
        entry_of[id as usize] = index(writer.entries.len(), "encodings")?;
        writer.entry(set, set.encoding(id), target)?;
    }
    if !writer.unknown_hooks.is_empty() {
        writer.unknown_hooks.sort_unstable();
        writer.unknown_hooks.dedup();
        return Err(PackError::UnknownHooks(writer.unknown_hooks));
    }
    let entry = |rank: usize| entry_of[tree.ranked[rank] as usize];
    writer.tree(&tree, |rank| Candidate {
        entry: entry(rank),
        namespace: namespaces[rank],
    })?;
    let entry_leaves = std::mem::take(&mut writer.entry_leaves);
    let ranked = tree.ranked.iter().enumerate().map(|(rank, &id)| Ranked {
        encoding: set.encoding(id),
        quick: entry_leaves[usize::from(entry(rank).get())].as_ref(),
        is_standard: tables[usize::from(namespaces[rank])]
            == format!("DecoderTable{}", set.encoding(id).width),
    });
    let mut shortcuts = Shortcuts::new(set, ranked.collect());
    let mut firsts = Vec::new();
    for &key in keys {
        firsts.extend(shortcuts.of(key)?);
    }
    let mut by_key = ReachPool::default();
    by_key.place(&firsts);
    sections.reach(layout::SHORTCUTS, &by_key);
    sections.reach(layout::RETRIES, &shortcuts.retries);
    sections.reach(layout::LEAVES, &shortcuts.leaves);
    if set.predicates.len() + shortcuts.predicates.len() >= layout::MAX_PREDICATES {
        return Err(PackError::TooMany("predicates"));
    }
    for predicate in set.predicates.iter().chain(&shortcuts.predicates) {
        writer.predicate(predicate, target)?;
        writer.predicates.push(code::END.into());
    }
    writer.finish(sections);
    Ok(())
}

/// One tree over several tables, and the table of each of its encodings.
fn merge(decoder: &Decoder, names: &[&str]) -> Result<(Tree, Vec<u8>)> {
    let (mut ranked, mut namespaces) = (Vec::<EncodingId>::new(), Vec::new());
    for (position, &name) in names.iter().enumerate() {
        let found = decoder.tables().find(|(table, _)| table.name() == name);
        let (_, tree) = found.ok_or_else(|| PackError::UnknownTable(name.to_owned()))?;
        let position = u8::try_from(position).map_err(|_| PackError::TooMany("namespaces"))?;
        ranked.extend(&tree.ranked);
        namespaces.resize(ranked.len(), position);
    }
    Ok((Tree::build(decoder.set, ranked), namespaces))
}

#[derive(Default)]
struct Writer {
    nodes: Vec<layout::Node>,
    /// The leaf of each entry.
    entry_leaves: Vec<Option<(Leaf, QuickOperands)>>,
    slots: Vec<U16>,
    candidates: Pool<Candidate>,
    entries: Vec<Entry>,
    operands: Pool<layout::Operand>,
    pieces: Pool<layout::Piece>,
    predicates: Vec<U16>,
    forms: Forms,
    unknown_hooks: Vec<String>,
}

impl Writer {
    fn entry(
        &mut self,
        set: &InstructionSet,
        encoding: &Encoding,
        target: &mut impl PackTarget,
    ) -> Result<()> {
        if encoding.width > u64::BITS {
            return Err(PackError::TooMany("bits in an instruction"));
        }
        let mut number = |hook: Option<Hook>, called: bool| {
            let name = hook.map(|hook| set.hook(hook.id));
            let number = name.and_then(|name| target.hook(name));
            if number.is_none() && called {
                self.unknown_hooks.extend(name.map(str::to_owned));
            }
            U16::new(number.unwrap_or(NONE))
        };
        let may_decline = |hook: Option<Hook>| u8::from(hook.is_some_and(|hook| hook.may_decline));
        let hook = number(encoding.hook, true);
        let operands = encoding.operands.iter().map(|operand| {
            let field = operand.field.clone().unwrap_or_default();
            let pieces = field.pieces.iter().map(|piece| layout::Piece {
                start: piece.start as u8,
                width: piece.width as u8,
                offset: piece.offset as u8,
            });
            layout::Operand {
                constant: field.constant.into(),
                pieces: (self.pieces.place(&pieces.collect::<Vec<_>>()) as u32).into(),
                hook: number(operand.hook, encoding.hook.is_none()),
                piece_count: field.pieces.len() as u8,
                may_decline: may_decline(operand.hook),
            }
        });
        let operands: Vec<_> = operands.collect();
        let operands = (self.operands.place(&operands) as u32).into();
        let quick = target.quick_operands(set, encoding);
        let entry = Entry {
            value: encoding.value.0[0].into(),
            opcode: index(encoding.opcode as usize, "opcodes")?,
            predicate: (encoding.predicate_number() as u16).into(),
            size: encoding.width.div_ceil(8) as u8,
            may_decline: may_decline(encoding.hook),
            mask: encoding.mask.0[0].into(),
            operands,
            operand_count: index(encoding.operands.len(), "operands")?,
            hook,
        };
        let leaf = quick.and_then(|quick| Some((self.leaf(encoding, &entry, &quick)?, quick)));
        self.entry_leaves.push(leaf);
        self.entries.push(entry);
        Ok(())
    }

    fn leaf(&mut self, encoding: &Encoding, entry: &Entry, quick: &QuickOperands) -> Option<Leaf> {
        let kinds = quick.operands.iter().rev();
        let registers = kinds.fold(0, |bits, operand| {
            bits << 1 | u16::from(operand.is_register)
        });
        Some(Leaf {
            value: (entry.value.get() as u32).into(),
            mask: u32::try_from((encoding.mask | encoding.soft_mask).0[0])
                .ok()?
                .into(),
            head: Head {
                opcode: entry.opcode,
                registers: registers.into(),
                count: quick.operands.len() as u8,
                size: entry.size,
                ..Head::default()
            },
            form: self.forms.add(quick)?,
            predicate: entry.predicate,
            ..Leaf::default()
        })
    }

    fn tree(&mut self, tree: &Tree, candidate: impl Fn(usize) -> Candidate) -> Result<()> {
        for node in &tree.nodes {
            let mut written = layout::Node::default();
            match node {
                Node::Switch(selector, cases) => {
                    let (low, high) = (selector.low.len(), selector.high.len());
                    written.slots = (self.slots.len() as u32).into();
                    written.low_mask = ((1 << low) - 1).into();
                    written.high_mask = (((1 << high) - 1) << low).into();
                    written.low_shift = selector.low.start as u8;
                    written.high_shift = selector.high.start as u8 - low as u8;
                    for &case in cases {
                        self.slots.push(index(case as usize, "nodes")?);
                    }
                }
                Node::Candidates(list) => {
                    let mut list: Vec<_> =
                        list.iter().map(|&rank| candidate(rank as usize)).collect();
                    list.push(Candidate {
                        entry: NONE.into(),
                        namespace: 0,
                    });
                    written.slots = (self.candidates.place(&list) as u32).into();
                }
            }
            self.nodes.push(written);
        }
        self.nodes.truncate(tree.root as usize + 1);
        Ok(())
    }

    fn predicate(&mut self, predicate: &Predicate, target: &mut impl PackTarget) -> Result<()> {
        let (terms, operator) = match predicate {
            Predicate::Feature(name) => {
                let feature = target.feature(name).filter(|&feature| feature < code::OR);
                let feature =
                    feature.ok_or_else(|| PackError::UnknownFeature((*name).to_owned()))?;
                self.predicates.push(feature.into());
                return Ok(());
            }
            Predicate::Not(inner) => {
                self.predicate(inner, target)?;
                self.predicates.push(code::NOT.into());
                return Ok(());
            }
            Predicate::All(terms) => (terms, code::AND),
            Predicate::Any(terms) => (terms, code::OR),
        };
        for (position, term) in terms.iter().enumerate() {
            self.predicate(term, target)?;
            self.predicates
                .extend((position > 0).then_some(U16::new(operator)));
        }
        Ok(())
    }

    fn finish(self, sections: &mut Sections<&mut ContainerWriter>) {
        sections.reach(layout::LOOKUPS, &self.forms.lookups);
        sections.reach(layout::SUMS, &self.forms.sums);
        sections.section(layout::NODES, &self.nodes);
        sections.section(layout::SLOTS, &self.slots);
        sections.section(layout::CANDIDATES, self.candidates.rows());
        sections.section(layout::ENTRIES, &self.entries);
        sections.section(layout::OPERANDS, self.operands.rows());
        sections.section(layout::PIECES, self.pieces.rows());
        sections.section(layout::PREDICATES, &self.predicates);
    }
}
