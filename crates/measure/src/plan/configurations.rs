//! An opcode's snippets as llvm-exegesis has them: a list, the most telling first, with one
//! figure each.

use exegete_isa::{Inst, Opcode, Reg};
use exegete_results::PathKind;

use super::{
    Architecture, CHAIN_BODY, Draft, Experiment, File, Form, Goal, Plan, Planner, Refusal, Role,
    Slot, Snippet, Template, Value, latency, throughput,
};
use crate::Error;

/// What configurations need to know of an architecture.
pub(crate) trait Vary {
    /// Why llvm-exegesis builds no code for `opcode`, if it does not.
    fn withheld(&self, opcode: Opcode) -> Option<&'static str>;

    /// `form` with each value of the operands that have only a few, such as a condition.
    fn enumerate(&self, form: &Form, is_latency: bool) -> Vec<Form>;

    fn is_early_clobber(&self, form: &Form) -> bool;

    /// `inst` of `snippet` as the pseudo-instruction `opcode`, if it stands for that.
    fn as_pseudo(&self, _opcode: Opcode, _inst: &Inst, _snippet: &Snippet) -> Option<Inst> {
        None
    }

    /// The `config` of a benchmark of `inst`.
    fn configuration_name(&self, inst: &Inst) -> String;

    /// Sets the implicit state that `opcode` touches.
    fn set_state(&self, opcode: Opcode, snippet: &mut Snippet);

    /// The registers that `snippet` starts from, as little-endian bytes.
    fn initial_values(&self, opcode: Opcode, snippet: &Snippet) -> Vec<(Reg, Vec<u8>)>;

    /// The set-up, four instructions or more, and a return.
    fn snippet_excerpt(&self, snippet: &Snippet) -> Result<Vec<u8>, Error>;

    /// Keeps to the first eight vector registers.
    fn keep_to_low_vectors(&mut self);
}

#[derive(Clone, Debug)]
pub struct Configuration {
    pub name: String,
    /// Its experiments are tries at one figure.
    pub plan: Plan,
    /// Why its code must not run.
    pub refusal: Option<Refusal>,
}

impl Planner {
    pub fn keep_to_low_vectors(&mut self) {
        self.arch.keep_to_low_vectors();
    }

    /// Up to `most` configurations, and one at least; or why there is none.
    pub fn configurations(
        &self,
        opcode: Opcode<'static>,
        is_latency: bool,
        most: usize,
    ) -> Result<Vec<Configuration>, String> {
        let arch = &*self.arch;
        if let Some(reason) = arch.withheld(opcode) {
            return Err(reason.to_owned());
        }
        let (template, refusal) = match self.arch.template(opcode) {
            Ok(template) => (template, None),
            Err(refusal) => match arch.form(opcode).filter(|_| opcode.is_encodable()) {
                Some(mut form) => {
                    // Code that never runs needs no values that keep it on its normal path.
                    let data = form.slots.iter_mut().filter(|slot| !slot.is_pinned);
                    data.for_each(|slot| slot.value = Value::Bits(0));
                    (Template::Forms(vec![form]), Some(refusal))
                }
                None => return Err(refusal.reason),
            },
        };
        let experiments = match template {
            Template::Planned(plan) => plan.experiments,
            Template::Forms(forms) => {
                let mut variants = arch.enumerate(&forms[0], is_latency);
                variants.extend(forms.into_iter().skip(1));
                variants.truncate(most);
                let copied = variants
                    .iter()
                    .filter(|_| refusal.is_some())
                    .filter_map(|form| copied_chain(arch, form));
                copied
                    .chain(experiments(arch, &variants, is_latency))
                    .collect()
            }
        };
        let mut found: Vec<Configuration> = Vec::new();
        for mut experiment in experiments {
            let listing = self.listing(opcode, &experiment.snippet);
            let Some(&instance) = listing
                .first()
                .filter(|_| is_latency != (experiment.goal == Goal::Throughput))
            else {
                continue;
            };
            arch.set_state(opcode, &mut experiment.snippet);
            let is_same = |known: &Configuration| {
                let (known, new) = (&known.plan.experiments[0].snippet, &experiment.snippet);
                self.listing(opcode, known) == listing && known.definitions == new.definitions
            };
            if experiment.is_retry
                && let Some(last) = found.last_mut()
            {
                last.plan.experiments.push(experiment);
            } else if found.len() == most {
                break;
            } else if !found.iter().any(is_same) {
                found.push(Configuration {
                    name: arch.configuration_name(&instance),
                    plan: Plan {
                        instance,
                        experiments: vec![experiment],
                        note: "",
                    },
                    refusal: refusal.clone(),
                });
            }
        }
        match (found.is_empty(), is_latency) {
            (true, true) => Err("no chain leads from an output back to an input".to_owned()),
            (true, false) => Err("it needs more registers than there are".to_owned()),
            _ => Ok(found),
        }
    }

    pub fn initial_values(&self, opcode: Opcode, snippet: &Snippet) -> Vec<(Reg, Vec<u8>)> {
        self.arch.initial_values(opcode, snippet)
    }

    pub fn excerpt(&self, snippet: &Snippet) -> Result<Vec<u8>, Error> {
        self.arch.snippet_excerpt(snippet)
    }

    /// The shortest code that the unit repeats, from its first copy of `opcode`.
    pub fn listing(&self, opcode: Opcode, snippet: &Snippet) -> Vec<Inst> {
        let named = |inst| self.arch.as_pseudo(opcode, inst, snippet).unwrap_or(*inst);
        let mut code: Vec<Inst> = snippet.instructions().map(named).collect();
        let repeats = |&period: &usize| {
            code.len().is_multiple_of(period) && code[period..] == code[..code.len() - period]
        };
        code.truncate((1..code.len()).find(repeats).unwrap_or(code.len()));
        let first = code.iter().position(|inst| inst.opcode() == opcode.id());
        code.rotate_left(first.unwrap_or(0));
        code
    }
}

/// The first experiment of each variant, then the other chains.
fn experiments(arch: &dyn Architecture, variants: &[Form], is_latency: bool) -> Vec<Experiment> {
    if !is_latency {
        return variants
            .iter()
            .flat_map(|form| throughput::experiments(arch, form))
            .collect();
    }
    let (mut firsts, mut others) = (Vec::new(), Vec::new());
    for form in variants {
        let slots = || 0..form.slots.len();
        let own = slots().map(|slot| (slot, slot));
        let pairs = own.chain(slots().flat_map(|input| slots().map(move |output| (input, output))));
        let bare = pairs.filter_map(|(input, output)| bare_chain(arch, form, input, output));
        let mut chains: Vec<Experiment> = bare.chain(latency::paths(arch, form)).collect();
        chains.sort_by_key(|chain| match chain.goal {
            Goal::Latency { kind, .. } => Some((kind, chain.is_upper_bound)),
            Goal::Throughput => None,
        });
        let mut chains = chains.into_iter();
        firsts.extend(chains.next());
        others.extend(chains);
    }
    firsts.into_iter().chain(others).collect()
}

/// A copy from a fixed result to a fixed input. It lets the input drift, so it is only for code
/// that never runs.
fn copied_chain(arch: &dyn Architecture, form: &Form) -> Option<Experiment> {
    let fixed = |has_role: fn(&Slot) -> bool| {
        let is_it = |slot: &Slot| slot.file == File::Integer && slot.is_fixed() && has_role(slot);
        form.slots.iter().position(is_it)
    };
    let (input, output) = (
        fixed(|slot| slot.output.is_none())?,
        fixed(|slot| slot.input.is_none())?,
    );
    let (from, to) = (form.slots[input].input?, form.slots[output].output?);
    let mut draft = Draft::new(arch, [form]);
    let registers = draft.assign_once(form)?;
    let [copy, _] = arch.move_and_add()?;
    let operands =
        [input, output].map(|slot| arch.register(registers[slot][0].with_bytes(4)).into());
    let unit = [
        draft.instance(form, &registers, 0),
        Inst::new(copy).with_all(operands),
    ];
    let why = format!("a copy carries {to} back to {from}");
    let snippet = draft
        .finish([form], unit.map(Into::into).to_vec(), 1, why)
        .sized(CHAIN_BODY);
    Some(Experiment::new(
        Goal::Latency {
            from,
            to,
            kind: PathKind::Register,
        },
        snippet,
    ))
}

/// One instruction that waits for its own last copy, with no helper.
fn bare_chain(
    arch: &dyn Architecture,
    form: &Form,
    input: usize,
    output: usize,
) -> Option<Experiment> {
    let (source, sink) = (&form.slots[input], &form.slots[output]);
    let (from, to) = (source.input?, sink.output?);

    let stores = form.access.as_ref().is_some_and(|access| access.stores);
    if stores || source.role != Role::Data || form.slots.iter().any(Slot::needs_refresh) {
        return None;
    }
    let mut shared = form.clone();
    if input != output {
        let is_free = |slot: &Slot| !slot.is_fixed() && !slot.is_pinned && slot.span == 1;
        // Two inputs in one register can be an idiom that reads neither, unless flags link the copies.
        let links_flags = form
            .slots
            .iter()
            .any(|slot| slot.file == File::Flags && slot.carries());
        let may_be_idiom = sink.input.is_some() && !links_flags;
        // An output that is written early may not be an input: the instruction would be illegal.
        let is_clobbered = arch.is_early_clobber(form);
        if source.file != sink.file
            || !is_free(source)
            || !is_free(sink)
            || source.is_written()
            || may_be_idiom
            || is_clobbered
        {
            return None;
        }
        shared.slots[input].choices &= sink.choices;
    }
    let mut draft = Draft::new(arch, [form]);
    let mut registers = draft.assign_once(&shared)?;
    registers[output] = vec![registers[input][0].with_bytes(sink.bytes)];
    let unit = vec![draft.instance(form, &registers, 0).into()];
    let why = format!("{from} and {to} are one register");
    let mut snippet =
        draft
            .finish([form], unit, 1, why)
            .sized(if form.is_slow { 1 } else { CHAIN_BODY });
    snippet.is_chain = true;
    snippet.keeps_flags = form
        .slots
        .iter()
        .any(|slot| slot.file == File::Flags && slot.input.is_some());
    let kind = if source.file == File::Flags {
        PathKind::Flags
    } else {
        PathKind::Register
    };
    Some(Experiment::new(Goal::Latency { from, to, kind }, snippet))
}
