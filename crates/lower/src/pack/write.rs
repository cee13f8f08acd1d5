//! Lays a description out as the sections that every pack has.

use exegete_model::bitfield::Role;
use exegete_model::container::{Pool, Span, U16, index16};
use exegete_model::schema::{self, *};
use exegete_model::{Arch, Flow, PackError};

use super::{Description, Output, asm, opcodes};

type Result<T> = std::result::Result<T, PackError>;

/// The sections whose rows are shared.
#[derive(Default)]
struct Pools {
    strings: Pool<u8>,
    lists: Pool<U16>,
    words: Pool<WordsRow>,
    shapes: Pool<ShapeRow>,
    operands: Pool<OperandRow>,
    pieces: Pool<Piece>,
}

impl Description<'_> {
    pub(super) fn write(&self, arch: Arch, llvm_version: &str, output: Output) -> Result<Vec<u8>> {
        let Output {
            mut sections,
            strings,
        } = output;
        let mut pools = Pools {
            strings,
            ..Pools::default()
        };
        let meta = MetaRow {
            arch: pools.strings.text(arch.pack_name())?,
            llvm_version: pools.strings.text(llvm_version)?,
        };
        sections.section(schema::META, &[meta]);

        let registers = each(&self.registers.all, |register| {
            Ok(RegisterRow {
                name: pools.strings.text(&register.name)?,
                asm_name: pools.strings.text(register.asm_name)?,
                subs: pools.list(&register.subs)?,
                supers: pools.list(&register.supers)?,
                overlaps: pools.list(&register.overlaps)?,
                encoding: register.encoding.into(),
                bits: register.bits.into(),
            })
        });
        sections.section(schema::REGISTERS, &registers?);
        let classes = each(&self.registers.classes, |class| {
            let name = pools.strings.text(class.record.name())?;
            Ok(ClassRow {
                name,
                members: pools.list(&class.members)?,
                bits: class.bits.into(),
            })
        });
        sections.section(schema::CLASSES, &classes?);
        let features = each(&self.features.all, |feature| {
            Ok(FeatureRow {
                name: pools.strings.text(feature.name)?,
                record: pools
                    .strings
                    .text(feature.record.map_or("", |record| record.name()))?,
                implies: pools.list(&feature.implies)?,
            })
        });
        sections.section(schema::FEATURES, &features?);
        let cpus = each(&self.features.cpus, |cpu| {
            let name = pools.strings.text(cpu.name)?;
            Ok(CpuRow {
                name,
                features: pools.list(&cpu.features)?,
                tuning: pools.list(&cpu.tuning)?,
            })
        });
        sections.section(schema::CPUS, &cpus?);

        let aliases = each(&self.features.aliases, |[alias, name]| {
            Ok(AliasRow {
                alias: pools.strings.text(alias)?,
                name: pools.strings.text(name)?,
            })
        });
        sections.section(schema::CPU_ALIASES, &aliases?);

        if arch == Arch::X86_64 {
            sections.section(
                schema::TEMPLATES,
                &each(&self.opcodes, |opcode| pools.templates(opcode))?,
            );
            sections.section(schema::PIECES, pools.pieces.rows());
        }
        sections.section(
            schema::OPCODES,
            &each(&self.opcodes, |opcode| pools.opcode(arch, opcode))?,
        );
        let mut by_name: Vec<usize> = (0..self.opcodes.len()).collect();
        by_name.sort_by_cached_key(|&index| {
            let name = self.opcodes[index].record.name();
            (name.to_ascii_uppercase(), name)
        });
        sections.section(
            schema::OPCODES_BY_NAME,
            &each(&by_name, |&index| index16(index))?,
        );

        sections.section(schema::LISTS, pools.lists.rows());
        sections.section(schema::SHAPES, pools.shapes.rows());
        sections.section(schema::OPERANDS, pools.operands.rows());
        sections.section(schema::WORDS, pools.words.rows());
        sections.section(
            schema::STRINGS,
            &[pools.strings.rows(), &[0; STRING_PADDING]].concat(),
        );
        sections.finish()
    }
}

fn each<T, R>(items: &[T], row: impl FnMut(&T) -> Result<R>) -> Result<Vec<R>> {
    items.iter().map(row).collect()
}

impl Pools {
    fn list<'a>(&mut self, numbers: impl IntoIterator<Item = &'a u16>) -> Result<Span> {
        self.lists.add(
            &numbers
                .into_iter()
                .map(|&number| number.into())
                .collect::<Vec<_>>(),
        )
    }

    fn templates(&mut self, opcode: &opcodes::Opcode<'_>) -> Result<[Template; 2]> {
        let name = asm::Template {
            head: opcode.record.name().to_owned(),
            pieces: Vec::new(),
        };
        let [att, intel] =
            [0, 1].map(|syntax| self.template(opcode.templates.get(syntax).unwrap_or(&name)));
        Ok([att?, intel?])
    }

    fn template(&mut self, template: &asm::Template) -> Result<Template> {
        let pieces = each(&template.pieces, |piece| {
            Ok(Piece {
                text: self.strings.text(&piece.text)?,
                codec: piece.codec.into(),
                operand: piece.operand,
                argument: piece.argument,
            })
        })?;
        Ok(Template {
            head: self.strings.text(&template.head)?,
            pieces: self.pieces.add(&pieces)?,
        })
    }

    fn opcode(&mut self, arch: Arch, opcode: &opcodes::Opcode<'_>) -> Result<OpcodeRow> {
        let operands = each(&opcode.operands, |operand| {
            let row = OperandRow {
                name: self.strings.text(operand.name)?,
                type_name: self.strings.text(operand.record.name())?,
                class: operand.class.unwrap_or(NO_CLASS).into(),
                bytes: operand.bytes.into(),
                kind: operand.kind as u8,
                first: operand.first,
                count: operand.count,
                tie: operand.tie.unwrap_or(NO_TIE),
                is_def: operand.is_def.into(),
                early_clobber: operand.early_clobber.into(),
                field: operand.field,
                coding: operand.coding,
            };
            index16(self.operands.place(&[row]))
        })?;
        let all = || opcode.operands.iter();
        let label = all().rposition(|operand| operand.kind == Kind::PcRelative);
        let first_address = all().position(|operand| is_address(arch, operand));
        let outputs = all().filter(|operand| operand.is_def);
        let outputs = outputs.flat_map(|operand| operand.first..operand.first + operand.count);
        let ties = all().filter_map(|operand| {
            let other = opcode.operands[usize::from(operand.tie?)].first;
            (operand.first < other).then(|| U16::from_bytes([operand.first, other]))
        });
        let shape = ShapeRow {
            ties: self.lists.add(&ties.collect::<Vec<_>>())?,
            flat_count: all().next_back().map_or(0, |last| last.first + last.count),
            flags: (opcode.flags.bits() as u32).into(),
            operands: self.lists.add(&operands)?,
            uses: self.list(&opcode.uses)?,
            defs: self.list(&opcode.defs)?,
            outputs: outputs
                .fold(0, |bits, flat| bits | 1u16.unbounded_shl(flat.into()))
                .into(),
            flow: opcode
                .flow
                .unwrap_or(Flow::stated(opcode.flags, label.is_some())) as u8,
            label: label.unwrap_or(operands.len()) as u8,
            first_address: first_address.unwrap_or(operands.len()) as u8,
        };
        let words = WordsRow {
            mnemonic: self.strings.text(&opcode.mnemonic)?,
            asm_start: self.strings.text(&opcode.asm_start)?,
            features: self.list(&opcode.features)?,
        };
        Ok(OpcodeRow {
            name: self.strings.text(opcode.record.name())?,
            words: index16(self.words.place(&[words]))?,
            shape: index16(self.shapes.place(&[shape]))?,
        })
    }
}

fn is_address(arch: Arch, operand: &opcodes::Operand<'_>) -> bool {
    let has_role = arch != Arch::X86_64
        && matches!(Role::from_byte(operand.field), Role::Base | Role::Literal);
    has_role
        || !matches!(
            operand.kind,
            Kind::Other | Kind::Register | Kind::Immediate | Kind::PcRelative
        )
}
