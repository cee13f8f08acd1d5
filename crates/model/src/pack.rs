//! A target's facts, read in place.

use std::fmt;

use crate::container::{Container, PackError, Span, U16};
use crate::schema::{self, *};
use crate::{ClassId, Cpu, Feature, FeatureId, Opcode, OpcodeId, Reg, RegClass, Register, x86};

/// The facts of one target: opcodes, registers, features and CPUs.
///
/// Methods that take a number panic if it is not one of this pack's, as indexing does.
pub struct Pack<'a> {
    container: Container<'a>,
    meta: &'a MetaRow,
    strings: &'a [u8],
    lists: &'a [U16],
    opcodes: &'a [OpcodeRow],
    by_name: &'a [U16],
    pub(crate) shapes: &'a [ShapeRow],
    pub(crate) operands: &'a [OperandRow],
    registers: &'a [RegisterRow],
    classes: &'a [ClassRow],
    features: &'a [FeatureRow],
    cpus: &'a [CpuRow],
    aliases: &'a [AliasRow],
    pub(crate) words: &'a [WordsRow],
    pub(crate) x86: &'a [x86::OpcodeEncoding],
    pub(crate) x86_rows: &'a [x86::EncodingRow],
}

/// Implements equality, hashing and formatting for a view, by its `id` and `name`.
macro_rules! view {
    ($view:ident) => {
        impl PartialEq for $view<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.id == other.id
            }
        }
        impl Eq for $view<'_> {}
        impl std::hash::Hash for $view<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.id.hash(state);
            }
        }
        impl std::fmt::Display for $view<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
        impl std::fmt::Debug for $view<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use view;

impl<'a> Pack<'a> {
    /// Finds the tables in `bytes`. Nothing is copied or built.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, PackError> {
        let container = Container::parse(bytes)?;
        Ok(Self {
            container,
            meta: container.single(schema::META)?,
            strings: container.section(schema::STRINGS)?,
            lists: container.section(schema::LISTS)?,
            opcodes: container.section(schema::OPCODES)?,
            by_name: container.section(schema::OPCODES_BY_NAME)?,
            shapes: container.section(schema::SHAPES)?,
            operands: container.section(schema::OPERANDS)?,
            registers: container.section(schema::REGISTERS)?,
            classes: container.section(schema::CLASSES)?,
            features: container.section(schema::FEATURES)?,
            cpus: container.section(schema::CPUS)?,
            aliases: container.section(schema::CPU_ALIASES)?,
            words: container.section(schema::WORDS)?,
            x86: container.section(x86::OPCODE_ENCODINGS).unwrap_or_default(),
            x86_rows: container.section(x86::ENCODINGS).unwrap_or_default(),
        })
    }

    /// The name of the architecture that it was lowered for.
    pub fn arch_name(&self) -> &'a str {
        self.string(self.meta.arch)
    }

    /// The version of LLVM that it was derived from, such as `22.1.8`.
    pub fn llvm_version(&self) -> &'a str {
        self.string(self.meta.llvm_version)
    }

    /// Every opcode, in the order of their numbers.
    pub fn opcodes(&self) -> impl ExactSizeIterator<Item = Opcode<'_>> + Clone {
        (0..self.opcodes.len()).map(|index| self.opcode(OpcodeId(index as u16)))
    }

    /// The opcode with this number.
    #[inline]
    pub fn opcode(&self, id: OpcodeId) -> Opcode<'_> {
        Opcode {
            pack: self,
            id,
            row: &self.opcodes[id.index()],
        }
    }

    /// The opcode with this number, if there is one.
    #[inline]
    pub fn get_opcode(&self, id: OpcodeId) -> Option<Opcode<'_>> {
        (id.index() < self.opcodes.len()).then(|| self.opcode(id))
    }

    /// The opcode with this name. Letter case matters only between names that differ in no other way.
    pub fn opcode_named(&self, name: &str) -> Option<Opcode<'_>> {
        let opcode = |id: &U16| self.opcode(OpcodeId(id.get()));
        let start = self.by_name.partition_point(|id| {
            let other = opcode(id).row.name.of(self.strings).iter();
            other
                .map(u8::to_ascii_uppercase)
                .lt(name.bytes().map(|b| b.to_ascii_uppercase()))
        });
        let alike = self.by_name[start..].iter().map(opcode);
        let mut alike = alike.take_while(|opcode| opcode.name().eq_ignore_ascii_case(name));
        alike
            .clone()
            .find(|opcode| opcode.name() == name)
            .or_else(|| alike.next())
    }

    /// Every register, in the order of their numbers, which start at 1.
    pub fn registers(&self) -> impl ExactSizeIterator<Item = Register<'_>> + Clone {
        (1..self.registers.len()).map(|index| self.register(Reg(index as u16)))
    }

    /// The register with this number. [`Reg::NONE`] has empty names and overlaps nothing.
    #[inline]
    pub fn register(&self, id: Reg) -> Register<'_> {
        Register {
            pack: self,
            id,
            row: &self.registers[id.index()],
        }
    }

    /// The register with this number, if there is one.
    #[inline]
    pub fn get_register(&self, id: Reg) -> Option<Register<'_>> {
        (id.index() < self.registers.len()).then(|| self.register(id))
    }

    /// The register with this LLVM name, in any letter case. It searches, so keep the result.
    pub fn register_named(&self, name: &str) -> Option<Register<'_>> {
        self.registers()
            .find(|register| self.is_named(register.row.name, name))
    }

    /// The register classes that the descriptions declare, by name.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = RegClass<'_>> + Clone {
        (0..self.classes.len()).map(|index| self.class(ClassId(index as u16)))
    }

    /// The register class with this number.
    #[inline]
    pub fn class(&self, id: ClassId) -> RegClass<'_> {
        RegClass {
            pack: self,
            id,
            row: &self.classes[usize::from(id.0)],
        }
    }

    /// The register class with this name, in any letter case.
    pub fn class_named(&self, name: &str) -> Option<RegClass<'_>> {
        self.classes()
            .find(|class| self.is_named(class.row.name, name))
    }

    /// Every feature.
    pub fn features(&self) -> impl ExactSizeIterator<Item = Feature<'_>> + Clone {
        (0..self.features.len()).map(|index| self.feature(FeatureId(index as u16)))
    }

    /// The feature with this number.
    pub fn feature(&self, id: FeatureId) -> Feature<'_> {
        Feature {
            pack: self,
            id,
            row: &self.features[usize::from(id.0)],
        }
    }

    /// The feature with this name, such as `avx512bw`, in any letter case.
    pub fn feature_named(&self, name: &str) -> Option<Feature<'_>> {
        self.features()
            .find(|feature| self.is_named(feature.row.name, name))
    }

    /// Every CPU, by name.
    pub fn cpus(&self) -> impl ExactSizeIterator<Item = Cpu<'_>> + Clone {
        self.cpus.iter().enumerate().map(|(id, row)| Cpu {
            pack: self,
            id,
            row,
        })
    }

    /// The CPU with this name or alias, in any letter case.
    pub fn cpu_named(&self, name: &str) -> Option<Cpu<'_>> {
        let alias = self
            .aliases
            .iter()
            .find(|row| self.is_named(row.alias, name));
        let name = alias.map_or(name, |row| self.string(row.name));
        self.cpus().find(|cpu| self.is_named(cpu.row.name, name))
    }

    /// The sections, for an architecture's own tables.
    pub fn container(&self) -> Container<'a> {
        self.container
    }

    /// The section that text spans point into.
    #[inline]
    pub fn strings(&self) -> &'a [u8] {
        self.strings
    }

    /// The text of a span.
    pub fn string(&self, span: Span) -> &'a str {
        span.text(self.strings)
    }

    /// The numbers of a span.
    #[inline]
    pub fn list(&self, span: Span) -> &'a [U16] {
        span.of(self.lists)
    }

    #[inline]
    pub(crate) fn regs(&self, span: Span) -> impl ExactSizeIterator<Item = Reg> + Clone + use<'a> {
        self.list(span).iter().map(|number| Reg(number.get()))
    }

    fn is_named(&self, span: Span, name: &str) -> bool {
        span.of(self.strings).eq_ignore_ascii_case(name.as_bytes())
    }
}

impl fmt::Debug for Pack<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Pack({}, LLVM {})",
            self.arch_name(),
            self.llvm_version()
        )
    }
}
