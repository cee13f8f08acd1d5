//! Builds the decoder's tables, by letting opcodes compete for each context, opcode byte and ModRM byte.

use std::collections::BTreeMap;

use exegete_model::container::{ContainerWriter, Pool, U16, index16};
use exegete_model::x86::decoding::{self, Cell, Choice, Context, Recipe, Split, spare};
use exegete_model::x86::{Attributes, Field, ModRm, Space};
use exegete_model::{Flags, NEAR_SLOTS, PackError};
use rustc_hash::FxHashMap;

use super::banks::Banks;
use super::encoding::Encoding;
use super::{contexts, plain, recipes};
use crate::pack::opcodes::Opcode;

type Result<T> = std::result::Result<T, PackError>;

/// An opcode that can be decoded.
struct Candidate {
    opcode: U16,
    recipe: Recipe,
    modrm: ModRm,
    modrm_bits: u8,
    modrm_mask: u8,
    /// The [`spare`] prefixes that it has no use for.
    spare: u16,
}

impl Candidate {
    fn accepts(&self, modrm: u8) -> bool {
        let fits = (self.modrm == ModRm::Register) == (modrm >= 0xc0);
        self.modrm == ModRm::None || fits && modrm & self.modrm_mask == self.modrm_bits
    }
}

/// A claim on a cell: its opcode byte, the claim's rank, and the index of the candidate.
type Claim = (u8, u8, usize);

#[derive(Default)]
pub struct Tables {
    candidates: Vec<Candidate>,
    /// By the index of the context.
    claims: BTreeMap<usize, (Context, Vec<Claim>)>,
}

/// The rows that are shared.
#[derive(Default)]
struct Pools {
    recipes: Pool<Recipe>,
    choices: Pool<Choice>,
    /// The cell for some spare prefixes and candidates, from the weakest.
    cells: FxHashMap<(u16, Vec<usize>), Cell>,
}

impl Tables {
    /// Adds an opcode, unless another one stands for its bytes.
    pub fn add(
        &mut self,
        number: usize,
        opcode: &Opcode<'_>,
        encoding: &Encoding<'_>,
    ) -> Result<()> {
        let is_forced = opcode.record.bit("ForceDisassemble").unwrap_or(false);
        let is_alias = opcode.flags.contains(Flags::ASM_PARSER_ONLY)
            || opcode.flags.contains(Flags::CODEGEN_ONLY) && !is_forced;
        if is_alias || !opcode.flags.contains(Flags::ENCODABLE) {
            return Ok(());
        }
        let recipe = recipes::recipe(opcode, encoding);
        let is_near = recipe.memory < NEAR_SLOTS || recipe.memory == decoding::SPARE_SLOT;
        if recipe.count > decoding::SPARE_SLOT || !is_near {
            return Err(PackError::TooLarge);
        }
        let has = |field: Field| {
            opcode
                .operands
                .iter()
                .any(|operand| operand.field == field as u8)
        };
        let offsets = if has(Field::Condition) {
            0..16
        } else if has(Field::OpcodeReg) {
            0..8
        } else {
            0..1
        };
        // `nop` takes the place of `xchg %eax, %eax`, whatever the operand size.
        let bonus = if opcode.record.name() == "NOOP" {
            12
        } else {
            0
        };
        for pattern in contexts::patterns(encoding) {
            for bits in pattern.matches(encoding.space) {
                let context = Context {
                    space: encoding.space,
                    map: encoding.map,
                    bits,
                };
                let (_, claims) = self
                    .claims
                    .entry(context.index())
                    .or_insert((context, Vec::new()));
                let claim = |offset: u8| {
                    (
                        encoding.opcode | offset,
                        pattern.rank + bonus,
                        self.candidates.len(),
                    )
                };
                claims.extend(offsets.clone().map(claim));
            }
        }
        let unless = |is_needed, prefix| if is_needed { 0 } else { prefix };
        self.candidates.push(Candidate {
            opcode: index16(number)?,
            recipe,
            modrm: encoding.modrm,
            modrm_bits: encoding.modrm_bits,
            modrm_mask: encoding.modrm_mask,
            spare: unless(encoding.has(Attributes::W), spare::REX_W)
                | unless(contexts::has_66(encoding), spare::DATA16),
        });
        Ok(())
    }

    pub fn write(mut self, banks: &Banks, sections: &mut ContainerWriter) -> Result<()> {
        let mut pools = Pools::default();
        pools.recipes.place(&[recipes::empty()]);
        pools.choices.place(&[Choice::default()]);
        let mut rows = BTreeMap::new();
        for (index, (context, claims)) in std::mem::take(&mut self.claims) {
            rows.insert(index, self.row(context, claims, &mut pools)?);
        }
        let empty = [Cell::default(); 256];
        let row = |index| rows.get(&index).unwrap_or(&empty);
        let common = Context::COMMON.map(|context| *row(context.index()));
        let general = plain::General {
            rows: &common,
            choices: pools.choices.rows(),
            recipes: pools.recipes.rows(),
        };
        plain::write(&general, banks, sections)?;
        let (mut blocks, mut block_rows) = (Pool::default(), Pool::default());
        let mut number = |row: &[Cell; 256]| {
            let numbers = row
                .chunks(16)
                .map(|block| index16(blocks.place(block) / 16));
            index16(block_rows.place(&numbers.collect::<Result<Vec<_>>>()?) / 16)
        };
        let mut contexts = vec![number(&empty)?; Context::COUNT];
        for (&index, row) in &rows {
            contexts[index] = number(row)?;
        }
        sections.section(decoding::CONTEXTS, &contexts);
        sections.section(decoding::ROWS, block_rows.rows());
        sections.section(decoding::CELLS, blocks.rows());
        sections.section(decoding::CHOICES, pools.choices.rows());
        sections.section(decoding::RECIPES, pools.recipes.rows());
        Ok(())
    }

    fn row(
        &self,
        context: Context,
        mut claims: Vec<Claim>,
        pools: &mut Pools,
    ) -> Result<[Cell; 256]> {
        let present = |bit, prefix| {
            if context.space == Space::Legacy && context.bits & bit != 0 {
                prefix
            } else {
                0
            }
        };
        let spare =
            present(Context::W, spare::REX_W) | present(Context::OPERAND_SIZE, spare::DATA16);
        let mut row = [Cell::default(); 256];
        claims.sort_unstable();
        for rivals in claims.chunk_by(|a, b| a.0 == b.0) {
            let key = (spare, rivals.iter().map(|claim| claim.2).collect());
            row[usize::from(rivals[0].0)] = match pools.cells.get(&key) {
                Some(&cell) => cell,
                None => {
                    let cell = self.cell(spare, &key.1, pools)?;
                    *pools.cells.entry(key).or_insert(cell)
                }
            };
        }
        Ok(row)
    }

    fn cell(&self, spare: u16, rivals: &[usize], pools: &mut Pools) -> Result<Cell> {
        let rivals = || rivals.iter().rev().map(|&index| &self.candidates[index]);
        let split = match rivals()
            .map(|rival| rival.modrm_mask)
            .fold(0, |all, mask| all | mask)
        {
            _ if rivals().all(|rival| rival.modrm == ModRm::None) => Split::Whole,
            0 => Split::Mod,
            0x38 => Split::Reg,
            _ => Split::Full,
        };
        let mut choices = Vec::new();
        for modrm in split.modrms() {
            let mut choice = Choice::default();
            if let Some(winner) = rivals().find(|rival| rival.accepts(modrm)) {
                let recipe = Recipe {
                    prefixes: (spare & winner.spare).into(),
                    ..winner.recipe
                };
                choice = Choice {
                    opcode: winner.opcode,
                    recipe: index16(pools.recipes.place(&[recipe]))?,
                };
            }
            choices.push(choice);
        }
        Ok(Cell {
            choices: index16(pools.choices.place(&choices))?,
            split: split as u8,
        })
    }
}
