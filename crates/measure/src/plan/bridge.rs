//! The helpers that carry a result back to an input, and what they cost alone.

use super::{Architecture, CHAIN_BODY, Draft, File, Form, Slot, Snippet, Step, Value, View};

/// One step of a bridge. Each architecture has an instruction or two for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    /// From an integer to this value, which waits for it. It may destroy the integer.
    Pin(Value),
    /// From an integer to an integer, in one cycle on every core.
    Add,
    /// From an integer to the flags.
    SetFlags,
    /// From the flags to this integer value.
    Select(Value),
    VectorPin(Value),
    VectorCopy,
    /// The same among floating-point units, for a form that runs in those. A result that passes
    /// through an integer unit may take a cycle longer each way.
    FloatCopy,
    /// From one register file to another, which cannot be timed one way.
    Cross,
}

/// A link whose cost can be measured alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    Pin,
    SetFlags,
    Select,
    VectorPin,
    VectorCopy,
    FloatCopy,
}

impl Helper {
    /// Each comes after those that its calibration includes.
    pub const ALL: [Self; 6] = [
        Self::Pin,
        Self::SetFlags,
        Self::Select,
        Self::VectorPin,
        Self::VectorCopy,
        Self::FloatCopy,
    ];

    /// A chain of this helper, and the other helpers in that chain.
    pub(crate) fn calibration(
        self,
        arch: &dyn Architecture,
    ) -> Option<(Snippet, &'static [Helper])> {
        let one = Value::Bits(1);
        let (file, links, others): (_, &[Link], &[Helper]) = match self {
            Self::Pin => (File::Integer, &[Link::Pin(one)], &[]),
            Self::SetFlags => (File::Integer, &[Link::SetFlags], &[]),
            Self::Select => (
                File::Integer,
                &[Link::SetFlags, Link::Select(one)],
                &[Self::SetFlags],
            ),
            Self::VectorPin => (File::Vector, &[Link::VectorPin(one)], &[]),
            Self::VectorCopy => (File::Vector, &[Link::VectorCopy], &[]),
            Self::FloatCopy => (File::Vector, &[Link::FloatCopy], &[]),
        };
        Some((chain(arch, file, links)?, others))
    }
}

/// `links` from one register back to itself, again and again.
pub(super) fn chain(arch: &dyn Architecture, file: File, links: &[Link]) -> Option<Snippet> {
    let mut draft = Draft::new(arch, []);
    let register = draft.constant(
        file,
        if file == File::Vector { 16 } else { 8 },
        Value::Bits(3),
    )?;
    let mut unit = Vec::new();
    for &link in links {
        unit.extend(
            arch.link(&mut draft, None, link, register, register)?
                .into_iter()
                .map(Step::from),
        );
    }
    let snippet = draft.finish([], unit, 1, "the helper alone".to_owned());
    Some(Snippet {
        is_chain: true,
        ..snippet.sized(2 * CHAIN_BODY)
    })
}

#[derive(Default)]
pub(super) struct Bridge {
    /// The mnemonics of its instructions.
    pub through: Vec<&'static str>,
    pub subtract: Vec<Helper>,
    pub is_round_trip: bool,
}

impl Bridge {
    /// Appends code that makes `input`, the register of `slot`, wait for `result`.
    pub fn build(
        draft: &mut Draft,
        form: &Form,
        result: View,
        slot: &Slot,
        input: View,
        code: &mut Vec<Step>,
    ) -> Option<Self> {
        use File::*;
        let (pin, select) = (Link::Pin(slot.value), Link::Select(slot.value));
        // Routes of several links pass through a spare integer. The first that the CPU has counts.
        let routes: &[&[Link]] = match (result.file, input.file, slot.is_pinned) {
            (Integer, Integer, _) => &[&[pin]],
            (Integer, Flags, _) => &[&[Link::SetFlags]],
            (Flags, Integer, _) => &[&[select]],
            (Flags, ..) => &[&[select, Link::Cross]],
            (_, Flags, _) => &[&[Link::Cross, Link::SetFlags]],
            // A crossing writes one lane, and so keeps only a vector of zeros.
            (Vector, Vector, true) if slot.value == Value::Bits(0) => &[
                &[Link::VectorPin(slot.value)],
                &[Link::Cross, pin, Link::Cross],
            ],
            (Vector, Vector, true) => &[&[Link::VectorPin(slot.value)]],
            (Vector, Vector, false) => &[&[Link::FloatCopy], &[Link::VectorCopy]],
            (_, Integer, true) => &[&[Link::Cross, pin]],
            _ => &[&[Link::Cross]],
        };
        routes.iter().find_map(|route| {
            let (mut bridge, mut steps) = (Self::default(), Vec::new());
            let mut from = result;
            for (index, &link) in route.iter().enumerate() {
                let to = if index + 1 == route.len() {
                    input
                } else {
                    draft.spare(Integer, 8)?
                };
                steps.extend(draft.arch.link(draft, Some(form), link, from, to)?);
                bridge.account_for(link);
                from = to;
            }
            let isa = draft.arch.isa();
            bridge.through = steps
                .iter()
                .map(|inst| isa.opcode(inst.opcode()).mnemonic())
                .collect();
            code.extend(steps.into_iter().map(Step::from));
            Some(bridge)
        })
    }

    fn account_for(&mut self, link: Link) {
        match link {
            Link::Pin(_) => self.subtract.push(Helper::Pin),
            Link::SetFlags => self.subtract.push(Helper::SetFlags),
            Link::Select(_) => self.subtract.push(Helper::Select),
            Link::VectorPin(_) => self.subtract.push(Helper::VectorPin),
            Link::VectorCopy => self.subtract.push(Helper::VectorCopy),
            Link::FloatCopy => self.subtract.push(Helper::FloatCopy),
            Link::Add | Link::Cross => self.is_round_trip = true,
        }
    }
}
