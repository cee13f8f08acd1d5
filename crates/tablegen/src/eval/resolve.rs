//! Evaluates one expression as far as a stage allows.

use super::{Bound, Evaluator, Moment, Stage};
use crate::limits;
use crate::store::{DefId, Needs, Node, Op, Res, Run, Stamp, Sym, Val};

impl Stage {
    /// The stage within the body of an iterator.
    fn in_body(&self) -> Self {
        if self.keeps_references {
            Self {
                keeps_references: false,
                stamp: Stamp(self.stamp.0 + 1),
                ..*self
            }
        } else {
            *self
        }
    }

    /// The stage within the arguments of a call. What they leave open, the called class settles.
    fn in_arguments(&self) -> Self {
        if !self.moment.is_final {
            return *self;
        }
        let stamp = Stamp(self.stamp.0 - self.stamp.0 % super::STAMPS_PER_STAGE + 2);
        let moment = Moment {
            is_final: false,
            ..self.moment
        };
        Self {
            keeps_references: false,
            stamp,
            moment,
            provides: self.provides.without(Needs::FINAL),
            ..*self
        }
    }

    /// The final stage itself, from within a body or arguments.
    fn outermost(&self) -> Self {
        let stamp = Stamp(self.stamp.0 - self.stamp.0 % super::STAMPS_PER_STAGE);
        let moment = Moment {
            is_final: true,
            ..self.moment
        };
        Self {
            keeps_references: true,
            stamp,
            moment,
            provides: self.provides | Needs::FINAL,
            ..*self
        }
    }
}

impl Evaluator {
    #[inline(always)]
    pub(super) fn resolve(&mut self, value: Val, stage: &Stage) -> Res<Val> {
        if value.may_need(stage.summary) {
            self.resolve_open(value, stage)
        } else {
            Ok(value)
        }
    }

    fn resolve_open(&mut self, value: Val, stage: &Stage) -> Res<Val> {
        let node = self.store.nodes.get(value);
        if !node.needs.meets(stage.provides) {
            return Ok(value);
        }
        if node.op.is_variable() {
            return self.variable(value, node, stage);
        }
        match self.store.nodes.recall(value, stage.stamp) {
            Some(result) => Ok(result),
            None => self.evaluate(value, stage),
        }
    }

    /// Runs `work` one level deeper.
    #[inline(always)]
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        self.depth += 1;
        self.store
            .within(self.depth, limits::RECURSION, "levels of recursion")?;
        self.store.charge(2)?;
        let result = work(self)?;
        self.depth -= 1;
        Ok(result)
    }

    #[inline(never)]
    fn evaluate(&mut self, value: Val, stage: &Stage) -> Res<Val> {
        let node = self.store.nodes.get(value);
        let result = self.nested(|this| match node.op {
            Op::Member => this.resolve_member(value, node, stage),
            Op::List | Op::Dag => match this.resolve_operands(node, stage)? {
                Some(base) => this.store.pop_node(node.op, node.ty, base),
                None => Ok(value),
            },
            Op::Bits => this.resolve_bits(node, stage),
            Op::If => this.resolve_if(node, stage),
            Op::Cond => this.resolve_cond(node, stage),
            Op::StrConcat => this.resolve_concatenation(node, stage),
            Op::Call => this.resolve_call(value, node, stage),
            Op::Anonymous => this.resolve_anonymous(value, node, stage),
            _ => this.resolve_operator(value, node, stage),
        })?;
        // A call that was put off in a doubtful branch must be tried again where it is certain.
        let put_off = node.needs.meets(Needs::ANY)
            || self.speculating && self.store.needs(result).meets(Needs::ANY);
        if !put_off {
            self.store.nodes.remember(value, stage.stamp, result);
        }
        Ok(result)
    }

    #[inline(always)]
    fn variable(&mut self, value: Val, node: Node, stage: &Stage) -> Res<Val> {
        let operands = self.store.nodes.operands(node);
        match (stage.bound, operands) {
            (Bound::Arguments { template, first }, &[_, owner, index]) => {
                if owner.to_index() != template.0 as usize {
                    return Ok(value);
                }
                let at = first + index.to_index();
                match self.bindings[at].value {
                    Val::NONE => Ok(value),
                    bound if bound.is_open() => self.open_argument(at, stage),
                    bound => Ok(bound),
                }
            }
            (Bound::Arguments { .. }, &[name]) => {
                let bound = self
                    .loop_values
                    .iter()
                    .rev()
                    .find(|(variable, _)| *variable == name.to_sym());
                Ok(bound.map_or(value, |&(_, element)| element))
            }
            (Bound::Items(items), &[_, _, index]) => Ok(items[index.to_index()]),
            (Bound::Fields { def, cache, .. }, &[name]) => Ok(self
                .field(def, cache, name.to_sym(), stage)?
                .unwrap_or(value)),
            _ => Ok(value),
        }
    }

    #[inline(never)]
    fn open_argument(&mut self, at: usize, stage: &Stage) -> Res<Val> {
        let binding = self.bindings[at];
        if !binding.is_default
            && !self
                .store
                .needs(binding.value)
                .meets(stage.provides.without(Needs::ARGUMENT))
        {
            return Ok(binding.value);
        }
        // It is unbound meanwhile, so that evaluating it cannot come back to it.
        self.bindings[at].value = Val::NONE;
        let result = self.nested(|this| this.resolve(binding.value, stage));
        self.bindings[at] = binding;
        result
    }

    /// The value of a field of the def being finished, unless it is unset or depends on itself.
    #[inline(always)]
    fn field(&mut self, def: DefId, cache: usize, name: Sym, stage: &Stage) -> Res<Option<Val>> {
        let def = self.store[def];
        let Some(slot) = self.store.seek_slot(def.head.layout, name) else {
            return Ok(None);
        };
        let value = self.store.values[def.first as usize + slot];
        if value.is_open() {
            self.open_field(value, cache + slot, stage)
        } else {
            Ok(Some(value).filter(|&value| value != Val::UNSET))
        }
    }

    #[inline(never)]
    fn open_field(&mut self, value: Val, cached: usize, stage: &Stage) -> Res<Option<Val>> {
        // In the cache, `?` marks a field that was not visited, and `NONE` one being evaluated.
        match self.store.stack[cached] {
            Val::NONE => return Ok(None),
            Val::UNSET => self.store.stack[cached] = Val::NONE,
            known => return Ok(Some(known)),
        }
        let speculating = std::mem::replace(&mut self.speculating, false);
        let result = self.nested(|this| this.resolve(value, &stage.outermost()))?;
        self.speculating = speculating;
        self.store.stack[cached] = result;
        Ok(Some(result))
    }

    /// Pushes the evaluated operands and returns where they start, unless none changed.
    #[inline(always)]
    fn resolve_operands(&mut self, node: Node, stage: &Stage) -> Res<Option<usize>> {
        let base = self.store.stack.len();
        let mut changed = node.op == Op::Call;
        self.store.push_operands(node);
        for at in base..base + node.len {
            let operand = self.store.stack[at];
            if operand.may_need(stage.summary) {
                let result = self.resolve_open(operand, stage)?;
                changed |= result != operand;
                self.store.stack[at] = result;
            }
        }
        if !changed {
            self.store.charge(node.len)?;
            self.store.stack.truncate(base);
        }
        Ok(changed.then_some(base))
    }

    #[inline(always)]
    fn resolve_operand(&mut self, node: Node, index: usize, stage: &Stage) -> Res<Val> {
        self.resolve(self.store.nodes.operand(node, index), stage)
    }

    #[inline(always)]
    fn resolve_member(&mut self, value: Val, node: Node, stage: &Stage) -> Res<Val> {
        let record = self.resolve_operand(node, 0, stage)?;
        if record == self.store.nodes.operand(node, 0) {
            return Ok(value);
        }
        self.member(
            record,
            self.store.nodes.operand(node, 1).to_sym(),
            node.ty,
            stage.moment,
        )
    }

    #[inline(never)]
    fn resolve_operator(&mut self, value: Val, node: Node, stage: &Stage) -> Res<Val> {
        let mut operands = [Val::UNSET; 5];
        let operands = &mut operands[..node.len];
        let mut changed = stage.moment.is_final && node.needs.meets(Needs::FINAL);
        for (index, result) in operands.iter_mut().enumerate() {
            let operand = self.store.nodes.operand(node, index);
            *result = if node.op.is_iterator() && index + 2 == node.len {
                self.resolve(operand, &stage.in_body())?
            } else {
                self.resolve(operand, stage)?
            };
            changed |= *result != operand;
            if index == 0
                && matches!(node.op, Op::And | Op::Or)
                && let Some(number) = self.store.short_circuit(node.op, *result)
            {
                return self.store.int(number);
            }
        }
        if changed {
            self.apply(node.op, node.ty, operands, stage.moment)
        } else {
            Ok(value)
        }
    }

    #[inline(never)]
    fn resolve_bits(&mut self, node: Node, stage: &Stage) -> Res<Val> {
        self.store.charge(node.len)?;
        let mut bits = self.store.start_bits();
        for index in (0..node.len).step_by(2) {
            let run = Run::unpack([
                self.store.nodes.operand(node, index),
                self.store.nodes.operand(node, index + 1),
            ]);
            let source = self.resolve(run.source, stage)?;
            self.store.push_bits(
                &mut bits,
                Run { source, ..run },
                stage.keeps_references.then_some(run),
            )?;
        }
        self.store.finish_bits(bits)
    }

    fn speculate(&mut self, node: Node, index: usize, stage: &Stage) -> Res<Val> {
        let speculating = std::mem::replace(&mut self.speculating, true);
        let result = self.resolve_operand(node, index, stage);
        self.speculating = speculating;
        result
    }

    #[inline(never)]
    fn resolve_if(&mut self, node: Node, stage: &Stage) -> Res<Val> {
        let condition = self.resolve_operand(node, 0, stage)?;
        if let Some(number) = self.store.number(condition) {
            return self.resolve_operand(node, if number != 0 { 1 } else { 2 }, stage);
        }
        let operands = [
            condition,
            self.speculate(node, 1, stage)?,
            self.speculate(node, 2, stage)?,
        ];
        self.store.node(Op::If, node.ty, &operands)
    }

    #[inline(never)]
    fn resolve_cond(&mut self, node: Node, stage: &Stage) -> Res<Val> {
        let base = self.store.stack.len();
        let (mut chosen, mut undecided) = (None, false);
        self.store.charge(node.len)?;
        self.store.push_operands(node);
        for index in 0..node.len {
            let is_value = index % 2 == 1;
            let condition = is_value.then(|| self.store.number(self.store.stack[base + index - 1]));
            undecided |= chosen.is_none() && condition == Some(None);
            if chosen.is_none() && !undecided && condition != Some(Some(0)) {
                let result = self.resolve_operand(node, index, stage)?;
                self.store.stack[base + index] = result;
                chosen = is_value.then_some(result);
            } else if self
                .store
                .needs(self.store.stack[base + index])
                .meets(Needs::CALL)
            {
                // LLVM evaluates the cases that are not chosen too, which shows in the defs they make.
                self.store.stack[base + index] = self.speculate(node, index, stage)?;
            }
        }
        if let Some(value) = chosen {
            self.store.stack.truncate(base);
            return Ok(self.convert(value, node.ty)?.unwrap_or(value));
        }
        if undecided {
            for index in 0..node.len {
                self.store.stack[base + index] = self.speculate(node, index, stage)?;
            }
        }
        self.pop_cond(node.ty, base)
    }

    /// Evaluates `a # (b # (c # ...))` without interning the strings that its tails give.
    #[inline(never)]
    fn resolve_concatenation(&mut self, mut node: Node, stage: &Stage) -> Res<Val> {
        let base = self.store.stack.len();
        loop {
            let part = self.resolve_operand(node, 0, stage)?;
            self.store.stack.push(part);
            let rest = self.store.nodes.operand(node, 1);
            let is_chain = |next: &Node| {
                next.needs.meets(stage.provides)
                    && self.store.nodes.recall(rest, stage.stamp).is_none()
            };
            match self.store.node_if(rest, Op::StrConcat).filter(is_chain) {
                Some(next) => node = next,
                None => {
                    let part = self.resolve(rest, stage)?;
                    self.store.stack.push(part);
                    break;
                }
            }
        }
        let known = self.store.stack[base..]
            .iter()
            .rev()
            .take_while(|part| part.as_sym().is_some())
            .count();
        if known > 1 {
            let joined = self.store.join_stack(self.store.stack.len() - known)?;
            self.store.stack.push(joined);
        }
        while self.store.stack.len() > base + 1 {
            let joined = self
                .store
                .pop_node(Op::StrConcat, node.ty, self.store.stack.len() - 2)?;
            self.store.stack.push(joined);
        }
        Ok(self.store.stack.swap_remove(base))
    }

    #[inline(never)]
    fn resolve_call(&mut self, value: Val, node: Node, stage: &Stage) -> Res<Val> {
        match self.resolve_operands(node, &stage.in_arguments())? {
            Some(base) => self.pop_call(node.ty, base, self.store.nodes.call_site(value)),
            None => Ok(value),
        }
    }

    #[cold]
    fn resolve_anonymous(&mut self, value: Val, node: Node, stage: &Stage) -> Res<Val> {
        match stage.bound {
            Bound::Fields {
                def,
                provisional_name,
                ..
            } if provisional_name == value => self.name_as_string(def),
            _ => self
                .store
                .anonymous_string(self.store.nodes.operand(node, 0).to_index() as u32),
        }
    }
}
