//! What llvm-exegesis's configurations and users' own code need to know of these architectures.

use exegete_isa::{Inst, Opcode, Reg};
use exegete_sandbox::Fault;

use super::Risc;
use crate::Error;
use crate::block::{Block, Problem, Stage, Staged, Staging};
use crate::plan::{File, Form, Snippet, Value, Vary, encode};

impl Vary for Risc {
    fn withheld(&self, _: Opcode) -> Option<&'static str> {
        None
    }

    fn enumerate(&self, form: &Form, _: bool) -> Vec<Form> {
        vec![form.clone()]
    }

    fn is_early_clobber(&self, form: &Form) -> bool {
        // Groups of vectors and the registers of a pair or an exclusive store may not overlap, and
        // the descriptions do not always say so.
        let is_marked = self
            .isa
            .opcode(form.opcode())
            .operands()
            .any(|operand| operand.is_early_clobber());
        is_marked || form.is_special || form.slots.iter().any(|slot| slot.span > 1)
    }

    fn as_pseudo(&self, opcode: Opcode, inst: &Inst, snippet: &Snippet) -> Option<Inst> {
        self.dialect
            .as_pseudo(self, opcode, inst, &snippet.prologue)
    }

    fn configuration_name(&self, _: &Inst) -> String {
        String::new()
    }

    fn set_state(&self, _: Opcode, _: &mut Snippet) {}

    fn initial_values(&self, _: Opcode, snippet: &Snippet) -> Vec<(Reg, Vec<u8>)> {
        let live = snippet
            .definitions
            .iter()
            .filter(|definition| definition.is_live);
        live.filter_map(|definition| {
            let Value::Bits(bits) = definition.value else {
                return None;
            };
            let register = definition.register;
            let bytes = if register.file == File::Mask {
                2
            } else {
                register.bytes.min(16).into()
            };
            Some((
                self.names.register(register),
                bits.to_le_bytes().repeat(2)[..bytes].to_vec(),
            ))
        })
        .collect()
    }

    fn snippet_excerpt(&self, snippet: &Snippet) -> Result<Vec<u8>, Error> {
        let mut code = Vec::new();
        self.set_up(snippet, &mut code)?;
        let way_back = self
            .dialect
            .way_back(self)
            .ok_or(Error::Architecture(self.isa.arch()))?;
        let repeats = 4usize.div_ceil(snippet.instructions().count().max(1));
        encode(
            self.isa,
            (0..repeats)
                .flat_map(|_| snippet.instructions())
                .chain(&way_back),
            &mut code,
        )?;
        Ok(code)
    }

    fn keep_to_low_vectors(&mut self) {}
}

impl Stage for Risc {
    fn stage(&self, _: &Block, _: Staging) -> Result<Option<Staged>, Problem> {
        Err(Problem::anywhere(format!(
            "exegete times your own code only for x86_64, not for {}",
            self.isa.arch()
        )))
    }

    fn suspect(&self, _: &[(usize, Inst)], _: Fault) -> Option<usize> {
        None
    }
}
