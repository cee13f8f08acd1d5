//! Writes the table that `exegete_model::decode_table` reads.

mod forms;
mod formula;
mod pool;

use exegete_model::decode_table::layout::{self, Candidate, Entry, Header, Leaf, NONE, code};
use zerocopy::IntoBytes;
use zerocopy::little_endian::{U16, U32};

use crate::tree::{Goal, Node, Tree};
use crate::{Decoder, Encoding, EncodingId, Hook, InstructionSet, Predicate};
use forms::Forms;
pub use formula::{Formula, QuickOperands};
use pool::Pool;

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
    /// A tree names a table that the target lacks.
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

/// The bytes of a `DecodeTable` with one tree for each of `trees`.
///
/// Each lists tables by their C++ names, in the order in which the target tries them. Their widths may
/// differ, so that one tree finds both the length and the opcode.
pub fn pack_table(
    decoder: &Decoder,
    trees: &[&[&str]],
    target: &mut impl PackTarget,
) -> Result<Vec<u8>> {
    let set = decoder.set;
    let trees = trees.iter().map(|names| merge(decoder, names));
    let trees = trees.collect::<Result<Vec<_>>>()?;
    let mut ids: Vec<_> = trees
        .iter()
        .flat_map(|(tree, _)| tree.ranked.clone())
        .collect();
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
    for (tree, namespaces) in &trees {
        writer.tree(tree, |rank| Candidate {
            entry: entry_of[tree.ranked[rank] as usize],
            namespace: namespaces[rank],
        })?;
    }
    if set.predicates.len() >= layout::MAX_PREDICATES {
        return Err(PackError::TooMany("predicates"));
    }
    for predicate in &set.predicates {
        writer.predicate(predicate, target)?;
        writer.predicates.push(code::END.into());
    }
    Ok(writer.finish())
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
    Ok((Tree::build(decoder.set, ranked, Goal::Speed), namespaces))
}

#[derive(Default)]
struct Writer {
    roots: Vec<layout::Node>,
    seconds: Vec<layout::Node>,
    nodes: Vec<layout::Node>,
    leaves: Vec<Leaf>,
    /// The leaf of each entry.
    entry_leaves: Vec<Option<Leaf>>,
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
                pieces: self.pieces.add(pieces.collect()),
                hook: number(operand.hook, encoding.hook.is_none()),
                piece_count: field.pieces.len() as u8,
                may_decline: may_decline(operand.hook),
                has_bits: operand.field.is_some().into(),
            }
        });
        let operands = self.operands.add(operands.collect());
        let quick = target.quick_operands(set, encoding);
        let form = quick.and_then(|quick| self.forms.add(&quick));
        let entry = Entry {
            value: encoding.value.0[0].into(),
            strict_mask: (encoding.mask | encoding.soft_mask).0[0].into(),
            opcode: index(encoding.opcode as usize, "opcodes")?,
            predicate: (encoding.predicate_number() as u16).into(),
            size: encoding.width.div_ceil(8) as u8,
            may_decline: may_decline(encoding.hook),
            mask: encoding.mask.0[0].into(),
            operands,
            operand_count: index(encoding.operands.len(), "operands")?,
            hook,
        };
        let mask = u32::try_from(entry.strict_mask.get()).ok();
        self.entry_leaves
            .push(form.zip(mask).map(|(form, mask)| Leaf {
                value: (entry.value.get() as u32).into(),
                mask: mask.into(),
                form,
                predicate: entry.predicate,
                opcode: entry.opcode,
                size: entry.size,
                ..Leaf::default()
            }));
        self.entries.push(entry);
        Ok(())
    }

    fn tree(&mut self, tree: &Tree, candidate: impl Fn(usize) -> Candidate) -> Result<()> {
        let first = self.nodes.len();
        let id = |node: u32| index(first + node as usize, "nodes");
        // The encoding of highest precedence under each node: a word that matches it needs no more steps.
        let mut firsts: Vec<Option<u32>> = Vec::new();
        let unmatchable = Leaf {
            value: 1.into(),
            ..Leaf::default()
        };
        for (position, node) in tree.nodes.iter().enumerate() {
            let mut written = layout::Node {
                slots: (self.slots.len() as u32).into(),
                ..Default::default()
            };
            match node {
                Node::Switch(selector, cases) => {
                    let (low, high) = (selector.low.len(), selector.high.len());
                    written.low_mask = ((1 << low) - 1).into();
                    written.high_mask = (((1 << high) - 1) << low).into();
                    written.low_shift = selector.low.start as u8;
                    written.high_shift = selector.high.start as u8 - low as u8;
                    for &case in cases {
                        self.slots.push(id(case)?);
                    }
                }
                Node::Candidates(list) => {
                    let mut list: Vec<_> =
                        list.iter().map(|&rank| candidate(rank as usize)).collect();
                    list.push(Candidate {
                        entry: NONE.into(),
                        namespace: 0,
                    });
                    written.candidates = self.candidates.add(list);
                    self.slots.push(id(position as u32)?);
                }
            }
            self.nodes.push(written);
            let rank = match node {
                Node::Switch(_, cases) => {
                    cases.iter().filter_map(|&case| firsts[case as usize]).min()
                }
                Node::Candidates(list) => list.first().copied(),
            };
            firsts.push(rank);
            let leaf = rank.and_then(|rank| {
                self.entry_leaves[usize::from(candidate(rank as usize).entry.get())]
            });
            self.leaves.push(leaf.unwrap_or(unmatchable));
        }
        let mut root = self.nodes[first + tree.root as usize];
        let slots = &self.slots[root.slots.get() as usize..];
        let count = usize::from(root.low_mask.get() | root.high_mask.get()) + 1;
        root.slots = (self.seconds.len() as u32).into();
        self.seconds.extend(
            slots[..count]
                .iter()
                .map(|slot| self.nodes[usize::from(slot.get())]),
        );
        self.roots.push(root);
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

    fn finish(self) -> Vec<u8> {
        let mut bytes = vec![0; size_of::<Header>()];
        fn put<T: IntoBytes + zerocopy::Immutable>(bytes: &mut Vec<u8>, items: &[T]) -> U32 {
            bytes.extend(items.as_bytes());
            (items.len() as u32).into()
        }
        let header = Header {
            roots: put(&mut bytes, &self.roots),
            seconds: put(&mut bytes, &self.seconds),
            nodes: put(&mut bytes, &self.nodes),
            leaves: put(&mut bytes, &self.leaves),
            slots: put(&mut bytes, &self.slots),
            candidates: put(&mut bytes, &self.candidates.items),
            entries: put(&mut bytes, &self.entries),
            operands: put(&mut bytes, &self.operands.items),
            pieces: put(&mut bytes, &self.pieces.items),
            predicates: put(&mut bytes, &self.predicates),
            lookups: put(&mut bytes, &self.forms.lookups.items),
            sums: put(&mut bytes, &self.forms.sums()),
        };
        bytes[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        bytes
    }
}
