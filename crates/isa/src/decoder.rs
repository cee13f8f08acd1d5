//! Decoding one instruction, or a run of them.

use exegete_model::FeatureSet;

use crate::bitfield::Selection;
use crate::isa::{Engine, with_engine};
use crate::{DecodeError, Inst, Isa, Style, Text};

/// Decodes the instructions of an [`Isa`]: all of them, or those of some features.
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    isa: &'a Isa,
    features: Option<FeatureSet>,
    /// What `features` enable, for the bit-field engine.
    selection: Option<Selection>,
}

impl Isa {
    /// A decoder for every extension. On RISC-V, where extensions overlap, it has the standard ones
    /// that fit beside RV64GC's: see [`Isa::usual_features`].
    #[inline]
    pub fn decoder(&self) -> Decoder<'_> {
        Decoder {
            isa: self,
            features: None,
            selection: None,
        }
    }

    /// A decoder to which an instruction is invalid if `features` do not suffice for it.
    pub fn decoder_for(&self, features: FeatureSet) -> Decoder<'_> {
        Decoder {
            isa: self,
            features: Some(features),
            selection: match &self.engine {
                Engine::X86(_) => None,
                Engine::BitField(engine) => Some(engine.selection(&features)),
            },
        }
    }

    /// The instruction at the start of `bytes`. [`Inst::size`] says how many of them it takes.
    #[inline]
    pub fn decode(&self, bytes: &[u8]) -> Result<Inst, DecodeError> {
        self.decoder().decode(bytes)
    }
}

impl<'a> Decoder<'a> {
    /// Sets `inst` to the instruction at the start of `bytes`, and returns its size. This is the
    /// fastest way to decode, since no [`Inst`] is moved. After an error `inst` holds nothing of use.
    #[inline(always)]
    pub fn decode_into(&self, bytes: &[u8], inst: &mut Inst) -> Result<usize, DecodeError> {
        let size = match &self.isa.engine {
            Engine::X86(engine) => engine.decode(self.isa, bytes, inst)?,
            Engine::BitField(engine) => {
                return engine.decode(
                    self.selection.as_ref().unwrap_or(&engine.usual),
                    bytes,
                    inst,
                );
            }
        };
        match &self.features {
            Some(features) if !self.is_enabled(inst, features) => Err(DecodeError::Invalid),
            _ => Ok(size),
        }
    }

    #[inline(never)]
    fn is_enabled(&self, inst: &Inst, features: &FeatureSet) -> bool {
        self.isa.opcode(inst.opcode()).runs_with(features)
    }

    /// The instruction at the start of `bytes`.
    pub fn decode(&self, bytes: &[u8]) -> Result<Inst, DecodeError> {
        let mut inst = Inst::default();
        self.decode_into(bytes, &mut inst).map(|_| inst)
    }

    /// As [`Isa::print`], with only the aliases and register names that its features have.
    #[inline]
    pub fn print(&self, inst: &Inst, address: u64, style: Style, text: &mut Text) {
        match (&self.isa.engine, &self.selection) {
            (Engine::BitField(engine), Some(selection)) => {
                engine.print(self.isa, selection, inst, address, style, text)
            }
            _ => self.isa.print(inst, address, style, text),
        }
    }

    /// How many of `bytes`, which do not decode, to step over: at least one, if there are any.
    pub fn skip(&self, bytes: &[u8]) -> usize {
        with_engine!(self.isa, engine => engine.skip(bytes)).min(bytes.len())
    }
}
