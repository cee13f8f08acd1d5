//! Between LLVM's registers and the planner's views of them.

use exegete_isa::{Isa, Reg, RegClass};

use crate::plan::{File, View, split_name};

/// The width that stands for a pair of masks.
pub const MASK_PAIR: u8 = 16;

const LEGACY: [[&str; 8]; 4] = [
    ["AL", "CL", "DL", "BL", "SPL", "BPL", "SIL", "DIL"],
    ["AX", "CX", "DX", "BX", "SP", "BP", "SI", "DI"],
    ["EAX", "ECX", "EDX", "EBX", "ESP", "EBP", "ESI", "EDI"],
    ["RAX", "RCX", "RDX", "RBX", "RSP", "RBP", "RSI", "RDI"],
];

pub struct Names {
    /// By LLVM's number.
    views: Vec<Option<View>>,
    /// By file, the logarithm of the width, and number.
    registers: Box<[[[Reg; 32]; 7]; File::COUNT]>,
    high_byte: Reg,
    /// By class: the view of its first member, and the numbers of all.
    classes: Vec<Option<(View, u32)>>,
}

impl Names {
    pub fn new(isa: &Isa) -> Option<Self> {
        let mut names = Self {
            views: vec![None; isa.registers().len() + 1],
            registers: Box::new([[[Reg::NONE; 32]; 7]; File::COUNT]),
            high_byte: isa.register_named("AH")?.id(),
            classes: Vec::new(),
        };
        for register in isa.registers() {
            if let Some(view) = view_named(register.name()) {
                names.views[register.id().index()] = Some(view);
                names.registers[view.file as usize][view.bytes.ilog2() as usize]
                    [usize::from(view.number)] = register.id();
            }
        }
        names.classes = isa.classes().map(|class| names.describe(class)).collect();
        Some(names)
    }

    pub fn register(&self, view: View) -> Reg {
        self.registers[view.file as usize][view.bytes.ilog2() as usize][usize::from(view.number)]
    }

    /// `None` for a register that carries no dependency worth a path, such as MXCSR.
    pub fn view(&self, reg: Reg) -> Option<View> {
        let view = self.views.get(reg.index()).copied().flatten();
        view.or((reg == self.high_byte).then(|| View::new(File::Integer, super::RAX, 1)))
    }

    /// The view of a class's first member, and the numbers of all its members.
    pub fn class(&self, class: RegClass) -> Option<(View, u32)> {
        self.classes
            .get(usize::from(class.id().0))
            .copied()
            .flatten()
    }

    fn describe(&self, class: RegClass) -> Option<(View, u32)> {
        let mut views = class
            .members()
            .filter_map(|reg| self.views[reg.index()])
            .peekable();
        Some((
            *views.peek()?,
            views.fold(0, |numbers, view| numbers | 1 << view.number),
        ))
    }
}

fn view_named(name: &str) -> Option<View> {
    for (width, row) in LEGACY.iter().enumerate() {
        if let Some(number) = row.iter().position(|legacy| *legacy == name) {
            return Some(View::new(File::Integer, number as u8, 1 << width));
        }
    }
    if name == "EFLAGS" {
        return Some(View::new(File::Flags, 0, 4));
    }
    let (prefix, number, suffix) = split_name(name)?;
    let (file, bytes) = match (prefix, suffix) {
        ("R", "B") => (File::Integer, 1),
        ("R", "W") => (File::Integer, 2),
        ("R", "D") => (File::Integer, 4),
        ("R", "") => (File::Integer, 8),
        ("XMM", "") => (File::Vector, 16),
        ("YMM", "") => (File::Vector, 32),
        ("ZMM", "") => (File::Vector, 64),
        ("MM", "") => (File::Mmx, 8),
        ("K", "") => (File::Mask, 8),
        ("K", _) => (File::Mask, MASK_PAIR),
        _ => return None,
    };
    Some(View::new(file, number, bytes))
}
